"""Who is speaking, and how loudly, judged from the separated tracks.

A track also carries noise and a little of the other talkers, and a quiet talker may be no louder than that
leakage is in someone else's track. So a sound counts as speech when it stands clear of the track's noise and
either rivals the other tracks, which leakage does not, or comes near the talker's own usual level.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamsep.dsp.compiled import kernel
from streamsep.dsp.levels import OCTAVES, ceiling, ratio
from streamsep.dsp.tracking import octave, track_ceiling, track_floor
from streamsep.results import Audio, Source
from streamsep.tuning import talkers as tuning
from streamsep.tuning.levels import FLOOR_SPAN_SECONDS
from streamsep.tuning.talkers import FRAME_SECONDS

SILENCE_DB = -200.0

_FLOOR_FRAMES, _PAUSE_FRAMES, _LEAST_FRAMES, _STEADY_FRAMES = (
    round(seconds / FRAME_SECONDS)
    for seconds in (FLOOR_SPAN_SECONDS / 2, tuning.PAUSE_SECONDS, tuning.LEAST_SECONDS, tuning.STEADY_SECONDS)
)
_LEAKAGE_DECAY = ratio(-tuning.LEAKAGE_DB_PER_SECOND * FRAME_SECONDS)
_METER_DECAY = ratio(-tuning.METER_DB_PER_SECOND * FRAME_SECONDS)
_ABOVE_NOISE, _RIVALS, _BURIED = ratio(tuning.ABOVE_NOISE_DB), ratio(tuning.RIVALS_DB), ratio(tuning.BURIED_DB)
_NEAR_USUAL, _FAR_BELOW_USUAL = ratio(tuning.NEAR_USUAL_DB), ratio(tuning.FAR_BELOW_USUAL_DB)
_DIP = ratio(tuning.DIP_DB)

# A talker's state is a row. It begins with their present turn: its first frame and the one after its last, its peak
# power, and how many frames were speech, rivalled the others or fell in a dip. It ends with two histograms by level.
_START, _END, _PEAK, _SPOKEN, _RIVALLED, _DIPS, _TALKER, _TURN = range(8)
_SUM, _SQUARES, _POWER, _LEAKAGE, _METER, _USUAL, _ALL_ENERGY, _COUNTS = range(_TURN, _TURN + 8)
_SPOKEN_ENERGY = _COUNTS + OCTAVES
_CHUNK_FRAMES = 64


class ActivityMeter:
    """Follows tracks as they arrive. The result depends on neither the block size nor the overall level."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._stride = max(1, rate // tuning.SAMPLED_HZ)
        self._frame = round(rate * FRAME_SECONDS / self._stride) * self._stride
        self._position = self._talkers = 0
        self._state = np.zeros((1, _SPOKEN_ENERGY + OCTAVES))
        self._minima = np.zeros((2, 1), np.float32)
        self._ended = np.zeros((_CHUNK_FRAMES + 1, _TURN))
        self._turns = bytearray()  # rows of float64: a day of talk takes a megabyte or two

    def process(self, tracks: Audio, arrivals: Mapping[int, int] = {}, others: Audio | None = None) -> None:
        """Take the next (samples, talkers) of the mono tracks. Later blocks may have more talkers.

        `arrivals` are those of a `Piece`: talkers who were speaking before they had a track. What leaks into a
        track from `others` (samples,), such as music, is told from speech as what leaks from a talker is.
        """
        self._make_room(tracks.shape[1])
        heard = np.zeros((len(tracks), len(self._state)), np.float32)
        heard[:, : tracks.shape[1]], heard[:, -1] = tracks, 0 if others is None else others
        for talker, sample in arrivals.items():
            if not (own := self._state[talker])[_SPOKEN]:
                own[_START], own[_END] = (
                    max(0, self._position + min(sample, 0)) // self._frame,
                    self._position // self._frame,
                )
                own[_TALKER], own[[_SPOKEN, _RIVALLED, _DIPS]] = talker, _LEAST_FRAMES
        step = _CHUNK_FRAMES * self._frame
        for start in range(0, len(heard), step):
            chunk = heard[start : start + step]
            ended = _follow(chunk, self._position, self._stride, self._frame, self._state, self._minima, self._ended)
            self._position += len(chunk)
            if ended:
                turns = self._ended[:ended]
                self._turns += turns[turns[:, _TALKER] < self._talkers].tobytes()

    def _make_room(self, talkers: int) -> None:
        """The last row is that of the other sounds. It starts anew, so that no newcomer takes over its past."""
        if talkers > (known := self._talkers):
            new, self._talkers = (0, talkers + 1 - known), talkers
            self._state = np.pad(self._state[:known], (new, (0, 0)))
            self._minima = np.pad(self._minima[:, :known], ((0, 0), new))
            self._ended = np.zeros(((_CHUNK_FRAMES + 1) * (talkers + 1), _TURN))

    @property
    def speaking(self) -> list[bool]:
        """Whether each talker is in a turn now."""
        return [turn is not None for turn in self.turns]

    @property
    def turns(self) -> list[tuple[float, float] | None]:
        """Each talker's present turn so far, as (start, end) seconds, or None while they are not speaking."""
        rows = self._state[:-1, :_TURN].tolist()
        return [self._span(row[_START], row[_END]) if row[_SPOKEN] >= _LEAST_FRAMES else None for row in rows]

    @property
    def meter_db(self) -> list[float]:
        """Each track's level now, in dB of full scale, falling gently as a meter's needle does."""
        return [_decibels(power) for power in self._state[:-1, _METER].tolist()]

    def describe(self, sources: Sequence[Source]) -> list[Source]:
        """The sources with `level_db` and `active` filled in from all that was heard so far.

        A track with no speech, such as a tone, has the level of its whole length.
        """
        turns = np.vstack([np.frombuffer(bytes(self._turns)).reshape(-1, _TURN), self._state[:, :_TURN]])
        turns = turns[turns[:, _SPOKEN] >= _LEAST_FRAMES]
        described = list(sources)
        for talker, source in enumerate(described[: self._talkers]):
            own = _speech(turns[turns[:, _TALKER] == talker], self._state[talker, _USUAL])
            if len(own):
                counts, energy = self._state[talker, _COUNTS:].reshape(2, OCTAVES)
                energy = energy[: octave(ceiling(counts, FRAME_SECONDS))].sum()  # a knock is not their voice
                level_db = _decibels(energy / (own[:, _END] - own[:, _START]).sum())
            else:
                level_db = _decibels(self._state[talker, _ALL_ENERGY] / max(1, self._position // self._frame))
            described[talker] = replace(source, level_db=level_db, active=self._spans(own))
        return described

    def _spans(self, turns: NDArray[np.float64]) -> tuple[tuple[float, float], ...]:
        joined: list[list[float]] = []
        for start, end in turns[:, [_START, _END]].tolist():
            if joined and start - joined[-1][1] < _PAUSE_FRAMES:
                joined[-1][1] = end
            else:
                joined.append([start, end])
        return tuple(self._span(start, end) for start, end in joined)

    def _span(self, start: float, end: float) -> tuple[float, float]:
        """Frames as seconds. A word's soft edges lie a little outside the frames that prove it."""
        seconds, length = self._frame / self._rate, self._position / self._rate
        return round(max(0.0, (start - 2) * seconds), 3), min(length, round((end + 3) * seconds, 3))


def with_floor(tracks: Audio, rest: Audio, channels: Sequence[int]) -> Audio:
    """The tracks as the meter should hear them, each with a little of the rest at its microphone, if that is known."""
    return tracks + np.float32(ratio(tuning.REST_DB / 2)) * rest.take(channels, axis=1) if channels else tracks


def _speech(turns: NDArray[np.float64], usual: float) -> NDArray[np.float64]:
    """Drop what hindsight shows to be leakage from before the talker first spoke, or a noise switched on."""
    rivalled = turns[:, _RIVALLED] >= _LEAST_FRAMES
    loud = turns[:, _PEAK] > usual * np.where(rivalled, _FAR_BELOW_USUAL, _NEAR_USUAL)
    steady = (turns[:, _END] - turns[:, _START] >= _STEADY_FRAMES) & (turns[:, _DIPS] == 0)
    return turns[loud & ~steady]


def _decibels(power: float) -> float:
    return max(SILENCE_DB, 10 * math.log10(power)) if power > 0 else SILENCE_DB


@kernel
def _follow(
    tracks: Audio,
    position: int,
    stride: int,
    frame: int,
    state: NDArray[np.float64],
    minima: Audio,
    ended: NDArray[np.float64],
) -> int:
    """Advance `state` over the block. Turns that end are put in `ended`; returns how many."""
    talkers, count, done = len(state), 0, 0
    powers, noise = np.empty(talkers, np.float32), np.empty(talkers, np.float32)
    while done < len(tracks):
        stop = min(len(tracks), done + frame - (position + done) % frame)
        for talker in range(talkers):
            total, squares = 0.0, 0.0
            for sample in range(done + -(position + done) % stride, stop, stride):
                value = np.float64(tracks[sample, talker])
                total += value
                squares += value * value
            state[talker, _SUM] += total
            state[talker, _SQUARES] += squares
        done = stop
        if (position + done) % frame:
            break

        now = (position + done) // frame
        for talker in range(talkers):
            own = state[talker]
            mean, square = own[_SUM] * stride / frame, own[_SQUARES] * stride / frame
            power = square - mean * mean
            own[_POWER] = power if power > 1e-12 * square else 0.0  # what is left of a constant is rounding
            own[_SUM] = own[_SQUARES] = 0.0
            own[_ALL_ENERGY] += own[_POWER]
            own[_LEAKAGE] = max(own[_POWER], own[_LEAKAGE] * _LEAKAGE_DECAY)
            own[_METER] = max(own[_POWER], own[_METER] * _METER_DECAY)
            powers[talker] = own[_POWER]
        track_floor(powers, now % _FLOOR_FRAMES == 0, minima, noise)

        for talker in range(talkers):
            own = state[talker]
            power, others = own[_POWER], 0.0
            for other in range(talkers):
                if other != talker:
                    others = max(others, state[other, _LEAKAGE])
            rivals = power > others * _RIVALS
            sounding = power > noise[talker] * _ABOVE_NOISE and power > others * _BURIED
            most = track_ceiling(power * (sounding and rivals), own[_COUNTS:_SPOKEN_ENERGY], FRAME_SECONDS)
            own[_USUAL] = min(own[_USUAL], most)
            speech = sounding and power > own[_USUAL] * (_FAR_BELOW_USUAL if rivals else _NEAR_USUAL)
            # A leap in level starts a new turn, so that hindsight can drop the leakage before it.
            leap = speech and power * _NEAR_USUAL > own[_PEAK] and own[_RIVALLED] == 0
            leap = leap and own[_END] - own[_START] > _PAUSE_FRAMES
            if own[_SPOKEN] > 0 and (leap or now - own[_END] > _PAUSE_FRAMES):
                for field in range(_TURN):
                    ended[count, field] = own[field]
                    own[field] = 0.0
                count += 1
            if not speech:
                continue
            if own[_SPOKEN] == 0:
                own[_TALKER], own[_START] = talker, now - 1
            elif power < own[_PEAK] * _DIP or own[_END] < now - 1:
                own[_DIPS] += 1
            own[_END] = now
            own[_SPOKEN_ENERGY + octave(power)] += power
            own[_PEAK] = max(own[_PEAK], power)
            own[_SPOKEN] += 1
            own[_RIVALLED] += rivals
            # Only sure speech lowers the usual level, or a long silence would let it sink to the leakage.
            if power > most:  # a knock
                continue
            if power > own[_USUAL]:
                own[_USUAL] += FRAME_SECONDS / tuning.USUAL_RISE_SECONDS * (power - own[_USUAL])
            elif rivals:
                own[_USUAL] += FRAME_SECONDS / tuning.USUAL_FALL_SECONDS * (power - own[_USUAL])
    return count
