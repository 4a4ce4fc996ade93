"""Where one file's samples lie on the timeline of a recording that several recorders made."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from streamsep.dsp.blocks import BLOCK_SAMPLES, Reblocker
from streamsep.dsp.recordings import LazyRecording, delayed, excerpt, resampled, silence, with_gaps
from streamsep.results import Audio, Recording

Gap = tuple[float, float]  # the second in the file at which its recorder lost sound, and how many it lost


@dataclass(frozen=True)
class Clock:
    """With its `gaps` filled, the file's second t is the timeline's `offset + stretch * t`."""

    offset: float = 0.0
    stretch: float = 1.0
    gaps: tuple[Gap, ...] = ()

    @property
    def drift_ppm(self) -> float:
        """How much faster than the timeline's it runs."""
        return (1 / self.stretch - 1) * 1e6

    def on(self, other: "Clock") -> "Clock":
        """The same file on the timeline of the `other`."""
        return Clock((self.offset - other.offset) / other.stretch, self.stretch / other.stretch, self.gaps)

    def with_gap(self, time: float, seconds: float) -> "Clock":
        """With so many `seconds` put into the timeline at a `time`."""
        if (own := (time - self.offset) / self.stretch) <= 0:
            return replace(self, offset=self.offset + seconds)
        for at, missing in self.gaps:
            own -= min(missing, max(0.0, own - at))
        return replace(self, gaps=tuple(sorted([*self.gaps, (own, seconds / self.stretch)])))

    def filled(self, sound: Recording) -> Recording:
        return with_gaps(sound, self._gaps(sound.rate))

    def placed(self, sound: Recording, rate: int) -> Recording:
        """The file on the timeline, at that rate."""
        sound = resampled(self.filled(sound), rate, stretch=self.stretch)
        return delayed(sound, lead) if (lead := round(self.offset * rate)) else sound

    def restored(self, sound: Recording, rate: int, samples: int) -> Recording:
        """The inverse of `placed`, for a file of this rate and length."""

        def blocks() -> Iterator[Audio]:
            own = resampled(excerpt(sound, round(self.offset * sound.rate), None), rate, stretch=1 / self.stretch)
            queue, done = Reblocker(sound.channels, chain(own.blocks(), silence(samples, sound.channels))), 0
            for at, missing in [*self._gaps(rate), (samples, 0)]:
                while len(block := queue.take(min(BLOCK_SAMPLES, at - done, samples - done))):
                    done += len(block)
                    yield block
                queue.skip_to(queue.position + missing)

        return LazyRecording(rate, sound.channels, samples / rate, blocks)

    def _gaps(self, rate: int) -> list[tuple[int, int]]:
        return [(round(at * rate), round(missing * rate)) for at, missing in self.gaps]


def timing_of(clock: Clock) -> dict[str, Any]:
    """As a report has it."""
    jumps = [{"at_seconds": round(at, 2), "missing_seconds": round(missing, 5)} for at, missing in clock.gaps]
    return {
        "offset_seconds": round(clock.offset, 5) + 0.0,
        "drift_ppm": round(clock.drift_ppm, 2) + 0.0,
        "jumps": jumps,
    }


def clock_of(timing: dict[str, Any]) -> Clock:
    gaps = tuple((jump["at_seconds"], jump["missing_seconds"]) for jump in timing["jumps"])
    return Clock(timing["offset_seconds"], 1 / (1 + timing["drift_ppm"] / 1e6), gaps)
