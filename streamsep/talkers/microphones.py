"""Which microphone is whose."""

from dataclasses import replace

import numpy as np

from streamsep.dsp.levels import ratio
from streamsep.localise.steering import Steering
from streamsep.results import Layout, Source
from streamsep.tuning.talkers import NEARER_MS, OWN_MICROPHONE_DB, SWAY_MS, UNHEARD_GAIN


def nearest(layout: Layout) -> Layout:
    """`layout` with each talker at the microphone that they sit at, even if a low gain makes another louder.

    Gains shift every talker's levels alike, so the talkers are compared with each other. A microphone that hears
    someone at the same time as the louder one is no nearer.
    """
    if layout.mixing == "panned" or not layout.sources:
        return layout
    levels_db = 10 * np.log10(np.square([source.gains for source in layout.sources]) + 1e-12)
    levels_db -= levels_db.mean(axis=1, keepdims=True)
    levels_db -= (levels_db.max(axis=0) + levels_db.min(axis=0)) / 2
    sources = []
    for source, favour_db in zip(layout.sources, levels_db, strict=True):
        own, delays = int(favour_db.argmax()), source.delays_ms
        nearer = not any(delays) or delays[own] < delays[source.channel] - NEARER_MS
        clear = favour_db[own] > favour_db[source.channel] + OWN_MICROPHONE_DB / 2
        is_known = abs(source.gains[source.channel]) > UNHEARD_GAIN
        sources.append(replace(source, channel=own) if nearer and clear and is_known else source)
    return replace(layout, sources=tuple(sources))


def one_seat(one: Source, other: Source) -> bool:
    """Whether two places have one microphone and the same delays, which are long enough to mean much."""
    is_telling = one.channel == other.channel and max(map(abs, one.delays_ms)) > 2 * NEARER_MS
    return is_telling and np.allclose(one.delays_ms, other.delays_ms, 0, SWAY_MS)


def standing_in(layout: Layout, dead: list[int]) -> Layout:
    """`layout` with each talker whose microphone is `dead` at the best of the others."""
    sources = list(layout.sources)
    for talker, source in enumerate(sources):
        if source.channel in dead:
            gains = np.abs(source.gains) * ~np.isin(range(len(source.gains)), dead)
            sources[talker] = replace(source, channel=int(gains.argmax()))
    return replace(layout, sources=tuple(sources)) if dead else layout


def held(layout: Layout, earlier: Layout) -> Layout:
    """A stream's next layout, with each talker `staying` at their microphone."""
    kept = tuple(map(staying, layout.sources, earlier.sources))
    return replace(layout, sources=kept + layout.sources[len(kept) :])


def staying(now: Source, before: Source) -> Source:
    """A change of channel would be heard, so a track keeps its own until another is far louder, or nearer."""
    kept, best = now.gains[before.channel] ** 2, now.gains[now.channel] ** 2
    return replace(now, channel=before.channel) if kept < best < kept * ratio(OWN_MICROPHONE_DB) else now


def owners(layout: Layout, channels: int) -> np.ndarray:
    """(talkers, channels): 1 where a talker sits at a microphone, and favours it far more than anyone else does."""
    power = Steering.of(layout.sources, channels).gains[0] ** 2 + 1e-12
    favour_db = 10 * np.log10(power / (power.sum(axis=1, keepdims=True) - power + 1e-12))
    favour_db[[not source.confidence for source in layout.sources]] = -np.inf
    owns = np.zeros(power.shape, np.float32)
    for microphone, favour in enumerate(favour_db.T if layout.sources else ()):
        talker = favour.argmax()
        owns[talker, microphone] = favour[talker] > max([0, *np.delete(favour, talker) + OWN_MICROPHONE_DB])
    return owns
