"""A stream's tracks cut into turns, each from its true start, for a program that acts on what is said."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from streamsep.dsp.blocks import Reblocker
from streamsep.pipeline.causal import AlignedStream
from streamsep.results import Audio, Piece
from streamsep.tuning import live as tuning


@dataclass(frozen=True)
class TurnEvent:
    """A turn of talker number `source`, from 1, is a "start", one or more "audio", and a "stop".

    `sample` counts from the start of the input: it is where the turn starts, where `audio` (samples,) does, or where
    the turn has ended. A turn's audio has no gaps. Turns of different talkers may be interleaved.
    """

    kind: Literal["start", "audio", "stop"]
    source: int
    sample: int
    audio: Audio


class TurnCutter:
    """A stage that feeds `stream`. A pause is held back until the talker goes on, so a turn ends with its speech."""

    def __init__(self, stream: AlignedStream, rate: int, channels: int) -> None:
        self._stream, self._rate, self._input = stream, rate, Reblocker(channels)
        self._tracks: list[Reblocker] = []
        self._speaking: set[int] = set()
        self._position, self._kept = 0, round(tuning.HINDSIGHT_SECONDS * rate)

    def process(self, block: Audio) -> Iterator[TurnEvent]:
        for start in range(0, len(block), step := round(tuning.STEP_SECONDS * self._rate)):
            self._input.push(part := block[start : start + step].copy())
            self._input.skip_to(self._input.position + len(self._input) - self._kept)
            yield from self._cut(self._stream.process(part))

    def flush(self) -> Iterator[TurnEvent]:
        yield from self._cut(self._stream.flush())
        yield from map(self._stop, sorted(self._speaking))

    def _cut(self, piece: Piece) -> Iterator[TurnEvent]:
        tracks = piece.tracks if piece.tracks.ndim == 2 else piece.tracks[:, range(len(piece.channels)), piece.channels]
        while len(self._tracks) < tracks.shape[1]:
            self._tracks.append(Reblocker(1))
            self._tracks[-1].position = self._position
        self._position += len(tracks)
        for talker, (track, turn) in enumerate(zip(self._tracks, self._stream.turns, strict=False)):
            track.push(tracks[:, talker, None])
            if talker in piece.arrivals and talker not in self._speaking:
                track = self._tracks[talker] = self._with_first_words(talker)
            if not turn:
                if talker in self._speaking:
                    yield self._stop(talker)
                track.skip_to(self._position - self._kept)
                continue
            start, end = (round(seconds * self._rate) for seconds in turn)
            if talker not in self._speaking:
                self._speaking.add(talker)
                track.skip_to(start)
                yield TurnEvent("start", talker + 1, track.position, _NOTHING)
            if end > (sample := track.position) and len(track):
                yield TurnEvent("audio", talker + 1, sample, track.take(end - sample)[:, 0])

    def _with_first_words(self, talker: int) -> Reblocker:
        """A newcomer's first words came before their track, so the last seconds are separated again."""
        start, track = self._input.position, Reblocker(1)
        again = self._stream.in_hindsight(talker, self._input.peek(len(self._input)), start)
        track.position = start
        track.push(again[: self._position - start, None])
        return track

    def _stop(self, talker: int) -> TurnEvent:
        self._speaking.remove(talker)
        return TurnEvent("stop", talker + 1, self._tracks[talker].position, _NOTHING)


_NOTHING = np.zeros(0, np.float32)
