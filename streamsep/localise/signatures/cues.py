"""What the learner is fed: every 64 ms, the direction of the sound in each bin, and how far it is to be trusted.

A cue is (M * M + 1, bins): in each bin a packed outer product of unit trace, and then its weight. The bins are the
same at any sample rate. They come view by view, from low to high.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.compiled import kernel
from streamsep.dsp.hermitian import Size, add_weighted, outer, squared_length
from streamsep.dsp.lanes import LANES, fetch, filled, load, maximum, minimum, put, registers, store, total
from streamsep.dsp.levels import ratio
from streamsep.dsp.stft import STFT, Spectra
from streamsep.dsp.tracking import track_floor
from streamsep.localise.signatures.directions import DelayMeter, pure_points
from streamsep.results import Audio
from streamsep.tuning import learner as tuning
from streamsep.tuning.learner import TILE_BINS, VIEWS
from streamsep.tuning.levels import FLOOR_SPAN_SECONDS

TILES = sum(view.tiles for view in VIEWS)
BINS = TILES * TILE_BINS
VIEW_OF_TILE = np.repeat(np.arange(len(VIEWS)), [view.tiles for view in VIEWS])
_PITCH_BINS = slice(*(round(hertz * VIEWS[-1].seconds) for hertz in tuning.PITCH_HZ))
_TRIANGLE = np.bartlett(2 * tuning.SYLLABLES_CUES + 1)[1:-1].astype(np.float32)


@dataclass(frozen=True)
class Cues:
    points: np.ndarray  # (cues, M * M + 1, BINS)
    weights: np.ndarray  # (cues, TILES)
    numbers: np.ndarray  # each one's place in time, counted in hops
    powers: np.ndarray  # of the trusted sound
    fundamentals: np.ndarray  # (cues, bins), the long view's amplitudes where a voice's pitch is, of unit length
    delays_ms: np.ndarray  # of the second channel
    peaks: np.ndarray  # of the GCC-PHAT there
    pure_tiles: np.ndarray  # (cues, PURE_POINTS), as are the next two
    pans: np.ndarray
    pan_variances: np.ndarray

    @property
    def sharpness(self) -> np.ndarray:
        """How much each cue's delay counts."""
        return self.peaks**4 * np.sqrt(self.weights.sum(axis=1))

    @property
    def delay_steps(self) -> np.ndarray:
        """The delays on a scale as fine as they are measured: 8 microseconds a step near zero, and 50 at 3 ms."""
        return 60 * np.arcsinh(2 * self.delays_ms)

    def pure_owners(self, shares: np.ndarray) -> np.ndarray:
        """Who won each pure point, given each place's `shares` (cues, places, TILES)."""
        best = shares == shares.max(axis=1, keepdims=True)  # several times quicker than argmax on this axis
        owners = (best * np.arange(shares.shape[1], dtype=np.float32)[:, None]).max(axis=1).astype(np.intp)
        return owners.take(self.pure_tiles + TILES * np.arange(len(self))[:, None])

    def pooling(self) -> Callable[[np.ndarray], np.ndarray]:
        """A function from values (cues, columns) to each cue's sum of them over the syllables around it."""
        order, slots = self.numbers.argsort(), np.full(len(self), tuning.SYLLABLES_CUES)
        slots[order[1:]] += np.minimum(np.diff(self.numbers[order]), tuning.SYLLABLES_CUES).cumsum()

        def pooled(values: np.ndarray) -> np.ndarray:
            line = np.zeros((values.shape[1], slots[order[-1]] + tuning.SYLLABLES_CUES), np.float32)
            line[:, slots] = values.T
            return np.convolve(line.ravel(), _TRIANGLE, "same").reshape(line.shape).T[slots]

        return pooled

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> "Cues":
        return Cues(*(values[rows] for values in vars(self).values()))


class CueMaker:
    """A stage from whole hops of sound (samples, M) to cues. Pauses give none. `hertz` (BINS,) is each bin's."""

    def __init__(self, rate: int, channels: int) -> None:
        shortest = STFT.symmetric(rate, VIEWS[0].seconds, 2)
        self.hop = shortest.hop * round(2 * tuning.CUE_SECONDS / VIEWS[0].seconds)
        sizes = [shortest.size * round(view.seconds / VIEWS[0].seconds) for view in VIEWS]
        self._views = [_View(view, STFT(rate, size, size // 2, size)) for view, size in zip(VIEWS, sizes, strict=True)]
        self.hertz = np.concatenate([view.hertz for view in self._views])
        self.delay_meter = DelayMeter(self._views[0].hertz)
        self.channels = channels
        self._dither = np.random.default_rng(0).normal(0, ratio(tuning.DITHER_DB / 2), (channels, self.hop))
        self._before, self.made = np.zeros((channels, max(sizes) // 2), np.float32), 0

    def process(self, block: Audio) -> Cues:
        count, overlap = len(block) // self.hop, self._before.shape[1]
        sound = np.concatenate([self._before, block[: count * self.hop].T], axis=1, dtype=np.float32)
        if len(sound) > 2:
            self._fill_silence(sound[:, overlap:].reshape(len(sound), count, self.hop))
        self._before = sound[:, -overlap:]
        points, powers = np.zeros((count, len(sound) ** 2 + 1, BINS), np.float32), np.zeros(count)
        first, spectra = 0, np.zeros((0, 2, _PITCH_BINS.stop), np.float32)
        for view in self._views if count else ():
            spectra = view.add(sound, overlap, self.made, points, first, powers)
            first += len(view.hertz)
        weights = points[:, -1].reshape(-1, TILES, TILE_BINS) @ np.ones(TILE_BINS, np.float32)
        heard = np.flatnonzero(weights.sum(axis=1) > tuning.LEAST_POINTS)
        numbers, self.made = self.made + heard, self.made + count
        low = hermitian.power(spectra[heard, :, _PITCH_BINS]) + np.float32(1e-30)
        fundamentals = np.sqrt(low / low.sum(axis=1, keepdims=True))
        return self._measured(points[heard], weights[heard], numbers, powers[heard], fundamentals)

    def _fill_silence(self, hops: np.ndarray) -> None:
        """Behind a closed gate a channel is exactly zero, and no signature can be compared with one of lower rank.

        Of two channels, one that is silent is left so: that is how `Listener` knows an outage.
        """
        channels, numbers = np.nonzero(~hops.any(axis=2))
        hops[channels, numbers] = self._dither[channels] * np.abs(hops[:, numbers]).max(axis=0)

    def without(self, cues: Cues, channels: tuple[int, ...]) -> Cues:
        """As if there were no such channels."""
        if not channels:
            return cues
        points = np.delete(cues.points, hermitian.rows_with(self.channels, channels), axis=1)
        points[:, :-1] /= hermitian.trace(points[:, :-1]) + np.float32(1e-20)
        return self._measured(np.ascontiguousarray(points), cues.weights, cues.numbers, cues.powers, cues.fundamentals)

    def _measured(
        self, points: np.ndarray, weights: np.ndarray, numbers: np.ndarray, powers: np.ndarray, fundamentals: np.ndarray
    ) -> Cues:
        delays_ms, peaks = self.delay_meter.measure(points[:, :-1], points[:, -1:])
        bins, *pure = pure_points(points)
        return Cues(
            points, weights, numbers, powers, fundamentals, delays_ms[:, 0], peaks[:, 0], bins // TILE_BINS, *pure
        )


class _View:
    def __init__(self, view: tuning.View, stft: STFT) -> None:
        self._stft, self._lowest, bins = stft, round(view.lowest_hz * view.seconds), view.tiles * TILE_BINS
        self.hertz = (self._lowest + np.arange(bins, dtype=np.float32)) * np.float32(stft.bin_hz)
        self._peaks, self._minima = np.zeros(bins, np.float32), np.zeros((2, view.tiles), np.float32)
        self._level, self._floor = np.zeros((2, view.tiles), np.float32)
        fading = ratio(-tuning.FADING_DB_PER_SECOND * stft.hop_seconds)
        self._numbers = np.array([view.rise, fading, tuning.OVER_FLOOR], np.float32)

    def add(self, sound: Audio, start: int, made: int, points: np.ndarray, first: int, powers: np.ndarray) -> Spectra:
        """Fill in the bins from `first` on, of the cues whose new sound begins at `start`. Returns the spectra."""
        stft = self._stft
        spectra = stft.analyse(sound, start - stft.hop, (sound.shape[1] - start) // stft.hop)
        span = round(FLOOR_SPAN_SECONDS / stft.hop_seconds)
        seen = made * len(spectra) // len(points)
        size, state = hermitian.typed_size(points), (self._peaks, self._minima, self._level, self._floor)
        _weigh(size, spectra, self._lowest, seen, span, self._numbers, *state, points, first, powers)
        return spectra


@kernel
def _weigh(
    m: Size,
    spectra: Spectra,
    lowest: int,
    seen: int,
    span: int,
    numbers: np.ndarray,
    peaks: np.ndarray,
    minima: np.ndarray,
    level: np.ndarray,
    floor: np.ndarray,
    points: np.ndarray,
    first: int,
    powers: np.ndarray,
) -> None:
    """Sum each cue's frames, of which `seen` came before. The floor's minima are renewed every `span` frames."""
    rise, fading, over_floor = numbers[0], numbers[1], numbers[2]
    parts, per_cue = len(m) * len(m), len(spectra) // len(points)
    vector, product, sums = registers(2 * len(m)), registers(parts), registers(parts + 1)
    heard = min(len(level), (spectra.shape[2] - lowest + LANES - 1) // LANES)  # a low rate lacks the top tiles
    for n in range(len(spectra)):
        for tile in range(heard):
            fetch(vector, 2 * len(m), spectra, n, lowest + tile * LANES)
            level[tile] = total(squared_length(m, vector)) / LANES
        track_floor(level, (seen + n) % span == 0, minima, floor)
        trusted = filled(0)
        for tile in range(heard):
            f = tile * LANES
            fetch(vector, 2 * len(m), spectra, n, lowest + f)
            power, peak = squared_length(m, vector), load(peaks, f)
            own = maximum(power - over_floor * floor[tile] - rise * peak, 0)
            store(fading * maximum(power, peak) + 1e-30, peaks, f)
            share, trusted = own / (power + 1e-30), trusted + own
            fetch(sums, parts + 1, points, n // per_cue, first + f)
            outer(m, vector, product)
            add_weighted(m, product, share / (power + 1e-30), sums)
            sums[parts] += share
            if (n + 1) % per_cue == 0:
                for part in range(parts):
                    sums[part] *= 1 / (sums[parts] + 1e-9)
                sums[parts] = minimum(sums[parts], 1)
            put(sums, parts + 1, points, n // per_cue, first + f)
        powers[n // per_cue] += total(trusted)
