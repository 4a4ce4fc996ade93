"""A talker's turns, packed end to end for a recogniser, and its words put back in them.

Whisper pays for 30 s whatever it is given, and invents lines in silence. So it gets only the turns, in one piece.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from streamsep.dsp.recordings import excerpts, resampled
from streamsep.io.transcript import joined_words
from streamsep.models.whisper import Word
from streamsep.results import Audio, Recording
from streamsep.tuning import transcription as tuning
from streamsep.tuning.transcription import RATE

_GAP = round(tuning.GAP_SECONDS * RATE)


class PackedTurns:
    """`turns` are a talker's (start, end) seconds in their `track`, which has this level while they speak."""

    def __init__(self, track: Recording, turns: Sequence[Sequence[float]], level_db: float) -> None:
        self._track, self._turns, self._gain = track, turns, np.float32(10 ** ((tuning.LEVEL_DB - level_db) / 20))
        margins = np.reshape(turns, (-1, 2)) + np.array([-1, 1]) * tuning.MARGIN_SECONDS
        self._spans = np.rint(margins.clip(min=0) * RATE).astype(int)
        self._starts = np.r_[0, np.cumsum(np.diff(self._spans)[:, 0] + _GAP)]
        self.seconds = self._starts[-1] / RATE

    def speech(self, most_seconds: float = np.inf) -> Audio:
        packed = np.zeros(int(min(self.seconds, most_seconds) * RATE + 0.5), np.float32)
        spans = self._spans[self._starts[:-1] < len(packed)].tolist()
        for start, sound in zip(self._starts, excerpts(resampled(self._track, RATE), spans), strict=False):
            packed[start : start + len(sound)] = sound[: len(packed) - start].mean(axis=1) * self._gain
        return packed

    def lines(self, words: Iterable[Word]) -> list[dict[str, Any]]:
        """One for each turn that has words, with their times in the track."""
        lines = []
        for turn, own in groupby(words, self._turn_of):
            (start, end), shift = self._turns[turn], (self._spans[turn, 0] - self._starts[turn]) / RATE
            timed: list[dict[str, Any]] = []
            for word in own:
                first, last = np.clip(np.add([word.start, word.end], shift), start, end).round(3).tolist()
                if timed and first > end - tuning.TAIL_SECONDS and word.probability < tuning.GUESSED:
                    break  # Whisper is finishing a sentence that the talker did not
                timed.append(
                    {"word": word.text, "start": first, "end": last, "probability": round(float(word.probability), 3)}
                )
            if any(char.isalnum() for char in joined_words(timed)):
                lines.append({"start": start, "end": end, "text": joined_words(timed), "words": timed})
        return lines

    def _turn_of(self, word: Word) -> int:
        # A word's start is often stretched back over the pause before it, so its end counts for more.
        time = max((word.start + word.end) / 2, word.end - tuning.GAP_SECONDS / 2) * RATE
        return int(np.searchsorted(self._starts[1:-1] - _GAP / 2, time))
