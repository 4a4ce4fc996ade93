"""Separating a stream frame by frame, from its past alone."""

from collections import deque

import numpy as np
import scipy.fft

from streamsep.frames import Framing, Spectra
from streamsep.inference import prior as speech
from streamsep.inference.variances import PANNED, ROOM, TINY, improve, programme_power, with_noise
from streamsep.inference.wiener import filtered
from streamsep.spatial.places import Places
from streamsep.results import Audio, Layout
from streamsep.spatial import covariances as spatial
from streamsep.spatial.bands import smoothed
from streamsep.spatial.hermitian import power
from streamsep.spatial.rehearsal import Rehearsal

# The spatial filter's window, in the prior's windows.
RATIO = 2
ASSIGNS, ROOM_ROUNDS, PANNED_ROUNDS = 3, 4, 3
USUAL_SECONDS = 4.0
NOISE_FRAMES, NOISE_SPACING_SECONDS, NOISE_REFRESH = 64, 0.1, 8
MOVED_MS = 0.08


class CausalFilter:
    """Turns each hop of a stream into the images of the talkers that it is told of."""

    def __init__(self, rate: int, latency_ms: float, prior: speech.Prior | None) -> None:
        short = 2 * scipy.fft.next_fast_len(round(rate * speech.WINDOW_SECONDS / 2), real=True)
        self.hop = int(rate * min(latency_ms / 1000, speech.WINDOW_SECONDS) / 2)
        self.prior_framing = Framing(rate, short, self.hop, 2 * self.hop)
        self._long = Framing(rate, RATIO * short, self.hop, 2 * self.hop)
        self._prior = prior
        self._history = np.zeros((2, self._long.size), np.float32)
        self._pending = np.zeros((0, 2, 2 * self.hop), np.float32)
        self._rehearsal = Rehearsal(self._long)
        self._recent: deque[Spectra] = deque(maxlen=NOISE_FRAMES)
        self._noise, self._noise_power = spatial.steady_noise(np.zeros((1, 4, self._long.bins), np.float32))
        self._usual = np.zeros(self._long.bins, np.float32)
        self._smooth_usual = self._usual
        self._peak, self._hops = 0.0, 0
        self._talkers: list[int] = []
        self._learnt_delays: dict[int, float] = {}
        self._places = Places(True, np.zeros((1, 0)), np.zeros((1, 0)))
        self._begin()

    def arrange(self, layout: Layout) -> None:
        """Take up the learner's latest view of who is where."""
        present = {talker: source for talker, source in enumerate(layout.sources) if source.confidence}
        places = Places.of(layout.mixing, list(present.values()))
        changed = list(present) != self._talkers or places.panned != self._places.panned
        self._talkers, self._places = list(present), places
        if len(layout.sources) > len(self._pending):
            self._pending = np.pad(self._pending, ((0, len(layout.sources) - len(self._pending)), (0, 0), (0, 0)))
        if changed:
            self._begin()
        if len(present) < 2:
            return
        if places.panned:
            self._panned_covariances = places.panned_covariances(self._long.bins)[0]
            return
        moved = [t for t, s in present.items() if abs(s.delay_ms - self._learnt_delays.get(t, s.delay_ms)) > MOVED_MS]
        for talker in moved:
            self._rehearsal.forget(talker)
        if changed or moved:
            self._learnt_delays = {talker: source.delay_ms for talker, source in present.items()}
            self._rehearsal.restart(self._talkers, places.room_covariances(self._long.hertz))

    def step(self, sound: Audio) -> Audio:
        """Take a hop (2, hop). Returns the images (talkers, 2, hop) of the hop before it."""
        self._history[:, : -self.hop] = self._history[:, self.hop :]
        self._history[:, -self.hop :] = sound
        frame = self._long.analyse(self._history, 0, 1)
        frame_power = power(frame[0])
        self._follow_levels(frame, frame_power)
        if len(self._talkers) < 2:
            framing, images = self._long, frame[:, None][:, : len(self._talkers)]
            self._rehearsal.hear(frame[0], None, self._talkers[0] if self._talkers else -1)
        else:
            framing, images = self._separated(frame, frame_power)
        if self._talkers:
            tails = np.zeros((len(self._talkers), 2, framing.tail), np.float32)
            framing.add_to(tails.reshape(-1, framing.tail), images, framing.tail - framing.size)
            self._pending[self._talkers] += tails
        done = self._pending[..., : self.hop].copy()
        self._pending[..., : self.hop] = self._pending[..., self.hop :]
        self._pending[..., self.hop :] = 0
        return done

    def _begin(self) -> None:
        shape = (len(self._talkers), self._long.bins)
        self._shares = np.zeros((1, *shape), np.float32)
        self._variances = with_noise(np.zeros((2, *shape), np.float32), np.zeros(1))
        self._mixture = np.zeros((2, 4, self._long.bins), np.float32)

    def _follow_levels(self, frame: Spectra, frame_power: np.ndarray) -> None:
        self._hops += 1
        self._peak = max(self._peak, float(frame_power.mean()))
        self._usual += np.float32(max(1 / self._hops, self._long.hop_seconds / USUAL_SECONDS)) * (
            frame_power - self._usual
        )
        spacing = round(NOISE_SPACING_SECONDS / self._long.hop_seconds)
        if self._hops % spacing == 0:
            self._recent.append(frame)
        if self._hops % (spacing * NOISE_REFRESH) == 0 and not self._places.panned:
            self._noise, self._noise_power = spatial.steady_noise(np.concatenate(self._recent))
        if self._hops % spacing == 1:
            self._smooth_usual = smoothed(self._usual, 15)

    def _separated(self, frame: Spectra, frame_power: np.ndarray) -> tuple[Framing, Spectra]:
        gain = np.float32((self._peak + 1e-30) ** -0.5)
        self._mixture[0], self._mixture[1] = self._mixture[1], frame[0] * gain
        mixture = self._mixture[1:]
        if self._places.panned:
            covariances, noise_power = self._panned_covariances, np.zeros(self._long.bins, np.float32)
            talker_power = programme_power(mixture, self._places.pan_degrees)
            smoothing, rounds = PANNED, PANNED_ROUNDS
        else:
            self._rehearsal.step()
            clustering = self._rehearsal.clustering
            for _ in range(ASSIGNS):
                clustering.assign(mixture, self._shares, learn=False)
            covariances, noise_power = (
                np.concatenate([clustering.covariances, self._noise]),
                self._noise_power * gain**2,
            )
            talker_power = self._shares * (frame_power * gain**2)
            smoothing, rounds = ROOM, ROOM_ROUNDS
        owner = self._talkers[talker_power[0].sum(axis=1).argmax()]
        self._rehearsal.hear(frame[0], None if self._places.panned else self._shares[0], owner)

        usual = self._smooth_usual * gain**2 + TINY
        self._variances[0], self._variances[1] = self._variances[1], with_noise(talker_power, noise_power)[0]
        spectra = np.repeat(usual[None], len(self._talkers), axis=0)
        for _ in range(rounds):
            improve(self._mixture, covariances, self._variances, spectra, smoothing, self._long.bin_hz)
        images = filtered(mixture, covariances, self._variances[1:])
        if self._prior is None:
            return self._long, images / gain
        short = self._long.shortened(np.concatenate([mixture, images[0]]), self.prior_framing)
        shown = (spatial.coarser(values, RATIO) for values in (covariances, noise_power, usual))
        return self.prior_framing, self._prior(speech.Estimate(short[:1], short[None, 1:], *shown)) / gain
