"""When the count may be wrong, a layout says so."""

from dataclasses import replace

from streamsep.results import Layout, Source
from streamsep.tuning import learner as tuning

ONE_DIRECTION = (
    "Some talkers seem to be in one direction from the microphones, and cannot be told apart well. "
    "Turn the microphones or move them apart."
)
_UNSURE = "Two of the tracks may be one person, or one may hold only noise."
MAYBE_FEWER = f"{_UNSURE} If you know how many talk, use --sources."
MAYBE_MORE = (
    "Some sound fits none of the talkers well, so there may be one more. If you know how many talk, use --sources."
)
_TOO_FEW = (
    "Only {heard} of the {asked} talkers asked for could be told apart. The others may be silent, or in one "
    "direction with another talker, and their tracks are silent."
)


def doubted(layout: Layout, one_more: float) -> Layout:
    """`layout` with a warning for each doubt. `one_more` is the probability that a place was missed."""
    unsure = any(0 < source.confidence < tuning.SURE for source in layout.sources)
    warnings = (MAYBE_FEWER,) * unsure + (MAYBE_MORE,) * (one_more > tuning.SUSPICIOUS and bool(layout.sources))
    return replace(layout, warnings=layout.warnings + warnings)


def made_up(layout: Layout, wanted: int | None, channels: int) -> Layout:
    """`layout` with `wanted` sources. Those that it lacks have confidence 0, and no sound."""
    heard = len(layout.sources)
    if not wanted or heard >= wanted:
        is_forced = wanted and any(source.confidence < tuning.GIVEN_UP for source in layout.sources)
        return replace(layout, warnings=(*layout.warnings, _UNSURE)) if is_forced else layout
    nobody = Source(45, 0, 0, gains=(channels**-0.5,) * channels, delays_ms=(0.0,) * channels)
    sources = layout.sources + (nobody,) * (wanted - heard)
    return Layout(layout.mixing, sources, (*layout.warnings, _TOO_FEW.format(heard=heard, asked=wanted)))
