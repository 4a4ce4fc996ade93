"""Measuring the lag between two recorders from the sound that both heard.

First the onsets in the two recordings are matched, which gives the lag to a hundredth of a second however far
apart they started. Then each quarter second votes, by GCC-PHAT, for its exact lag near that.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from streamsep.dsp import gcc_phat
from streamsep.dsp.levels import ratio
from streamsep.dsp.stft import STFT
from streamsep.io.spool import Spooled
from streamsep.progress import Progress, divided, reported
from streamsep.results import Audio
from streamsep.tuning import synchronisation as tuning

# What the first recorder heard at `time`, the second holds `lag` seconds later. The first is `balance` dB louder.
VOTE = np.dtype([(name, float) for name in ("time", "lag", "weight", "balance")])
Votes = NDArray[np.void]

_RATE, _STEP = tuning.RATE_HZ, tuning.ONSET_STEP_SECONDS
_HOP, _FRAME = round(_STEP * _RATE), round(tuning.VOTE_SECONDS * _RATE)
_ONSET_STFT, _VOTE_STFT = STFT(_RATE, 2 * _HOP, _HOP, 2 * _HOP), STFT(_RATE, _FRAME, _FRAME, _FRAME)
_OVERSAMPLING = 4
_ONSETS_AT_ONCE, _VOTES_AT_ONCE = 2000, 32
_TINY = np.finfo(np.float32).tiny


class LagMeter:
    """Takes two mono recordings at `tuning.RATE_HZ`. `lag` and `drift` are the rough line that their onsets give."""

    def __init__(self, first: Spooled, second: Spooled, guess: float, progress: Progress) -> None:
        self._sounds = first, second
        self._onsets = [_onsets(*each) for each in zip(self._sounds, divided(progress, 1, 1), strict=True)]
        self.seconds = [onsets.shape[1] * _STEP for onsets in self._onsets]
        self.lag, self.drift = _rough_line(self._onsets[0], self._onsets[1], guess)

    def votes(self, start: float, end: float, lag: float, drift: float) -> Votes:
        """The clear votes from `start` to `end` in the first recording, near the line lag + drift * time."""
        band = (tuning.VOTE_BAND_HZ[0] < _VOTE_STFT.hertz) & (tuning.VOTE_BAND_HZ[1] > _VOTE_STFT.hertz)
        deviation = np.sqrt(2 * band.sum())  # of the correlation, if the phases were random
        reach = round(tuning.VOTE_REACH_SECONDS * _RATE * _OVERSAMPLING)
        start, end = max(start, 0, -lag / (1 + drift)), min(end, self.seconds[0], (self.seconds[1] - lag) / (1 + drift))
        frames, votes = np.arange(np.ceil(start * _RATE / _FRAME), end * _RATE // _FRAME, dtype=int), []
        for batch in (frames[at : at + _VOTES_AT_ONCE] for at in range(0, len(frames), _VOTES_AT_ONCE)):
            times = (batch + 0.5) * tuning.VOTE_SECONDS
            shifts = np.rint((lag + drift * times) * _RATE).astype(int)
            first, second = (
                _spectra(sound, batch * _FRAME + moved) * band
                for sound, moved in zip(self._sounds, (0, shifts), strict=True)
            )
            cross = second * first.conj()
            correlations = gcc_phat.correlate(cross * (1 / (np.abs(cross) + _TINY)), _OVERSAMPLING * _FRAME)
            balances = 10 * np.log10(np.divide(*(np.vecdot(x, x).real.astype(float) + _TINY for x in (first, second))))
            for time, shift, correlation, balance in zip(times, shifts, correlations, balances, strict=True):
                top, top_lag, bottom, bottom_lag = gcc_phat.peaks(correlation, reach)
                height, place = max((top, top_lag), (bottom, bottom_lag))
                if (weight := height / deviation - tuning.LEAST_PEAK) > 0:
                    votes.append((time, (shift + place / _OVERSAMPLING) / _RATE, weight, balance))
        return np.array(votes, VOTE)

    def completed(self, votes: Votes, drift: float) -> Votes:
        """`votes`, and more for the stretches that have none, at any lag that keeps the sound in order."""
        votes = _merged([votes, *self._searched(votes, drift)])
        # A lag that was found for part of a stretch may hold for more of it.
        further = [
            self.votes(before[0], after[0], heard - (1 + drift) * time, drift)
            for before, after in self._unexplained(votes, drift)
            for time, heard in (before, after)
            if abs(heard - (1 + self.drift) * time - self.lag) > tuning.VOTE_REACH_SECONDS / 2
        ]
        return _merged([votes, *further])

    def _unexplained(self, votes: Votes, drift: float) -> list[tuple[NDArray[np.float64], ...]]:
        """The start and end of each stretch without votes, as times in the two recordings."""
        lags, is_backed = heights(votes, drift), np.zeros(len(votes), bool)
        for apart in range(1, tuning.LEAST_VOTES + 1):  # a stray vote has no neighbour at its lag
            agree = np.abs(lags[apart:] - lags[:-apart]) < tuning.SWAY_SECONDS
            is_backed[apart:] |= agree
            is_backed[:-apart] |= agree
        places = [np.zeros(2), *np.c_[votes["time"], votes["time"] + votes["lag"]][is_backed], np.array(self.seconds)]
        # Between two votes, those beyond would show a jump. At either end only the stretch itself can.
        least = np.full(len(places) - 1, tuning.UNEXPLAINED_SECONDS)
        least[[0, -1]] = tuning.VOTE_SECONDS
        return [ends for ends, seconds in zip(pairwise(places), least, strict=True) if min(ends[1] - ends[0]) > seconds]

    def _searched(self, votes: Votes, drift: float) -> Iterator[Votes]:
        for before, after in self._unexplained(votes, drift):
            parts = min(int(np.ceil((after[0] - before[0]) / tuning.RETRY_SECONDS)), tuning.MOST_PROBES)
            edges, low = np.linspace(before[0], after[0], parts + 1), int(max(before[1], 0) / _STEP)
            searched = _Matcher(self._onsets[1][:, low : int(after[1] / _STEP)])
            expected = before[1] - before[0] if before[0] else after[1] - after[0]
            for start, end in pairwise(edges):
                probe = self._onsets[0][:, int(start / _STEP) : int(min(end, start + tuning.PROBE_SECONDS) / _STEP)]
                lag = low * _STEP - start + searched.match(probe, expected + start - low * _STEP)[0]
                yield self.votes(start, end, lag - drift * start, drift)


def heights(votes: Votes, drift: float) -> NDArray[np.float64]:
    """The lag that each vote implies for time zero."""
    return votes["lag"] - drift * votes["time"]


def _merged(parts: list[Votes]) -> Votes:
    """In order of time, with only the clearest vote for each."""
    votes = np.sort(np.concatenate(parts), order="weight")[::-1]
    return votes[np.unique(votes["time"], return_index=True)[1]]


def _spectra(sound: Spooled, starts: NDArray[np.intp]) -> NDArray[np.complex64]:
    samples = sound.read(starts[0], starts[-1] - starts[0] + _FRAME)[:, 0]
    frames = np.concatenate([samples[start : start + _FRAME] for start in starts - starts[0]])
    parts = _VOTE_STFT.analyse(frames[None], 0, len(starts))
    return parts[:, 0] + 1j * parts[:, 1]


def _onsets(sound: Spooled, progress: Progress) -> Audio:
    """(bands, steps): how the level changes, which is the same at any gain and through any microphone."""
    steps = sum(map(len, reported(sound, progress))) // _HOP + 3
    edges = np.round(np.array(tuning.ONSET_BAND_EDGES_HZ) / _ONSET_STFT.bin_hz).astype(int)
    powers = []
    for step in range(0, steps, _ONSETS_AT_ONCE):
        count = min(_ONSETS_AT_ONCE, steps - step)
        spectra = _ONSET_STFT.analyse(sound.read(step * _HOP, (count + 1) * _HOP).reshape(1, -1), 0, count)
        powers.append(np.add.reduceat(np.square(spectra).sum(axis=1), edges, axis=1)[:, :-1])
    power = np.concatenate(powers)
    level = np.log(power + power.mean(axis=0) * ratio(-tuning.ONSET_RANGE_DB) + _TINY)
    # Reverberation blurs the ends of sounds, so only rises count.
    rises = np.maximum(level[2:] - level[:-2], 0)
    return np.ascontiguousarray((rises - rises.mean(axis=0)).T)


class _Matcher:
    """Finds short probes in `onsets` (bands, steps) by cross-correlation."""

    def __init__(self, onsets: Audio) -> None:
        self._margin = round(tuning.PROBE_SECONDS / _STEP) + 1
        self._size = fft.next_fast_len(onsets.shape[1] + self._margin, real=True)
        self._spectra = fft.rfft(onsets, self._size)

    def match(self, probe: Audio, expected: float) -> tuple[float, float]:
        """Where `probe` starts in seconds, and how clear the match is. Of equals, the nearest to `expected` counts."""
        match = fft.irfft((self._spectra * fft.rfft(probe, self._size).conj()).sum(axis=0), self._size)
        match = np.roll(match, self._margin)
        good = np.flatnonzero(match >= min(match.max(), tuning.AS_GOOD_A_MATCH * match.max()))
        starts = (good - self._margin) * _STEP
        return float(starts[np.abs(starts - expected).argmin()]), float(match.max() / (match.std() + _TINY))


def _rough_line(first: Audio, second: Audio, guess: float) -> tuple[float, float]:
    """The lag and drift that most probes agree on."""
    if second.shape[1] < first.shape[1]:
        # Probes from the shorter recording are the likelier to lie within the other.
        lag, drift = _rough_line(second, first, -guess)
        return -lag / (1 + drift), -drift / (1 + drift)
    length, matcher = min(round(tuning.PROBE_SECONDS / _STEP), first.shape[1]), _Matcher(second)
    count = min(tuning.MOST_PROBES, 2 * first.shape[1] // length - 1)
    starts = np.linspace(0, first.shape[1] - length, count).astype(int)
    found, strengths = np.transpose([matcher.match(first[:, at : at + length], at * _STEP + guess) for at in starts])
    times, lags = (starts + length / 2) * _STEP, found - starts * _STEP

    later, earlier = np.tril_indices(count, -1)
    slopes = (lags[later] - lags[earlier]) / (times[later] - times[earlier])
    plausible = np.abs(slopes) < tuning.MAX_DRIFT
    slopes, anchors = np.r_[np.zeros(count), slopes[plausible]], np.r_[np.arange(count), earlier[plausible]]
    misses = lags - lags[anchors, None] - slopes[:, None] * (times - times[anchors, None])
    agreeing = np.abs(misses) < tuning.PROBE_AGREEMENT_SECONDS
    best = agreeing[(agreeing @ strengths**4).argmax()]
    # Over a short span the steps are too coarse to show a slope.
    is_long = np.ptp(times[best]) * tuning.MAX_DRIFT > 2 * tuning.PROBE_AGREEMENT_SECONDS
    drift = float(np.polyfit(times[best], lags[best], 1)[0]) if is_long else 0.0
    return float(np.mean(lags[best] - drift * times[best])), drift
