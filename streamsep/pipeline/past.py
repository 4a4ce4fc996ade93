"""A stream's past, which is all that the recipe may look at there.

Each step sees only the newest frame. Its window is long, for resolution, but only its tail is turned back into
sound. The next step reads that sound at once, before it is final, so the steps add no latency to each other.
"""

import math
from collections.abc import Hashable, Iterable

import numpy as np

from streamsep.dsp import hermitian
from streamsep.dsp.bands import regridded
from streamsep.dsp.compiled import kernel
from streamsep.dsp.levels import knock_gain
from streamsep.dsp.stft import STFT, OverlapAdd, Spectra
from streamsep.localise.steering import Steering
from streamsep.results import Audio
from streamsep.separation.recipe import step_bins
from streamsep.separation.wiener import TINY
from streamsep.spatial.background import Background, Noise
from streamsep.spatial.replay import NOBODY, ReplayBuffer
from streamsep.tuning import separation as tuning
from streamsep.tuning.separation import Step


class Past:
    """An `Excerpt` that moves on by `hop` samples at a time. An image is final once it is `latency` samples old.

    The recipe's result is not yet final, so it is added to `output`, from which `finish` takes what is.
    """

    def __init__(self, rate: int, channels: int, hop: int, latency: int) -> None:
        self.hop, self.latency = hop, latency
        self.stft = STFT.causal(rate, tuning.CLUSTER_SECONDS, hop, latency)
        self.sound = np.zeros((channels, self.stft.size + latency), np.float32)
        self.background = Background(self.stft, channels)
        self._replay = ReplayBuffer(self.stft, channels, self.background)
        self.output = OverlapAdd(0, channels, latency)
        self._steps: dict[Step, _NewestFrame] = {}
        self.talkers: list[int] = []
        self.gain, self._now = 1.0, 0.0
        self._heard: np.ndarray | None = None

    def arrange(self, columns: int, talkers: list[int], steps: list[Step]) -> None:
        """Go on with these steps, and these of the output's columns. A change forgets what was pooled."""
        if columns > len(self.output.sums):
            self.output.sums = np.pad(self.output.sums, ((0, columns - len(self.output.sums)), (0, 0), (0, 0)))
        if talkers != self.talkers or steps != list(self._steps):
            self.talkers, self._masks = talkers, np.zeros((1, len(talkers), self.stft.bins), np.float32)
            self._steps = {step: _NewestFrame(self, step, step == steps[-1]) for step in steps}
            self._rescale()

    def mute(self, channels: tuple[int, ...]) -> None:
        """Go without these microphones. They are still remembered, so nothing need be relearnt when they are back."""
        heard = ~np.isin(np.arange(2 * len(self.sound)) // 2, channels)
        self._heard = heard[:, None].astype(np.float32) if channels else None
        self._replay.mute(self._heard)
        self._rescale()

    def muted(self, frame: Spectra) -> Spectra:
        return frame if self._heard is None else frame * self._heard

    def advance(self, block: Audio) -> None:
        """Move on to the next hop (hop, M)."""
        self.sound[:, : -self.hop] = self.sound[:, self.hop :]
        self.sound[:, -self.hop :] = block.T
        self._now += self.stft.hop_seconds
        self._whole = self.stft.analyse(self.sound, self.sound.shape[1] - self.stft.size, 1)
        self.frame = self.muted(self._whole)
        self.background.process(self.frame)
        if abs(10 * math.log10(self.background.ceiling * self.gain**2)) > tuning.RESCALING_DB:
            self._rescale()
        self._clustered = False

    def finish(self, unfinished: int) -> Audio:
        """After the recipe has run: the images (columns, M, hop) that are now final, or `unfinished` samples newer."""
        if not self._clustered:  # the frame will be wanted once there is a room to learn
            owner = self.talkers[0] if len(self.talkers) == 1 else NOBODY
            self._replay.remember(self._whole[0], 0, owner, self._now)
        return self.output.advance(self.hop, self.hop + unfinished)[..., unfinished:]

    def frames(self, step: Step) -> "_NewestFrame":
        return self._steps[step].renewed()

    def project(self, projections: np.ndarray) -> Audio:
        fade, lag = self.stft.fade, self.latency - self.stft.tail
        images = projections[0] @ (self.sound[:, -self.latency :][:, : len(fade)] * fade)
        self.output.add(images, fade, lag, self.talkers)
        return images

    def cluster(self, steering: Steering) -> tuple[np.ndarray, np.ndarray]:
        if self._replay.follow(self.talkers, steering, self._now):
            self._rescale()
        model, self._clustered = self._replay.replay(), True
        for _ in range(tuning.MASK_ROUNDS):
            model.expect(self.frame, self._masks, learn=False)
        owner = self.talkers[(self._masks[0] @ self.background.frame_power).argmax()]
        self._replay.remember(self._whole[0], self._masks[0], owner, self._now)
        return model.covariances, self._masks

    def _rescale(self) -> None:
        self.gain = self.background.ceiling**-0.5
        for frames in self._steps.values():
            frames.forget()


class _NewestFrame:
    """`StepFrames` of the frame that ends with this hop. A long window has one only every few hops."""

    def __init__(self, past: Past, step: Step, is_last: bool) -> None:
        self.cluster, self._past = past.cluster, past
        hops = min(step.seconds / tuning.ONLINE_OVERLAP / past.stft.hop_seconds, past.latency / past.hop / 2)
        self._stride, self._hops = max(1, int(hops + 0.01)), 0
        self.stft = STFT.causal(past.stft.rate, step.seconds, self._stride * past.hop, past.latency)
        self._bins = step_bins(step, self.stft)
        self._images = None if is_last else OverlapAdd(len(past.talkers), *past.sound.shape)
        # The last step waits out any latency that its window cannot use, and so reads sound that is more final.
        self._lag = past.latency - self.stft.tail if is_last else 0

    def forget(self) -> None:
        self._pools: dict[Hashable, np.ndarray] = {}
        self._variances: np.ndarray | None = None
        self._measures = -1

    def renewed(self) -> "_NewestFrame":
        past, background = self._past, self._past.background
        self._hops += 1
        if (self._hops - 1) % self._stride:
            self.mixture = past.frame[:0]
            return self
        is_shared = self.stft == past.stft and not self._lag
        frame = past.frame if is_shared else past.muted(self._analysed(past.sound, self.stft.bins)[0])
        # A knock is turned down while the frame is worked on, or it would outweigh all the speech.
        level = float(np.vdot(frame, frame)) / self.stft.bins
        self._gain = past.gain * (float(knock_gain(level, background.ceiling)) if level > background.ceiling else 1)
        self.mixture = frame[..., : self._bins] * self._gain
        if self._measures != background.measures:
            self._measures, scale = background.measures, self.stft.bin_hz / past.stft.bin_hz
            usual, covariance, power = (
                regridded(values, scale, self._bins) for values in (background.usual_power, *background.noise)
            )
            self.usual_power, self._noise = (
                usual * past.gain * past.gain + TINY,
                Noise(covariance, power * past.gain * past.gain),
            )
            self._usual_spectra = self.usual_power[None].repeat(len(past.talkers) + 1, axis=0)
        return self

    def analyse(self, images: Audio) -> list[Spectra]:
        return self._analysed(images * self._gain, self._bins, self.stft.bins)

    def synthesise(self, batches: Iterable[Spectra]) -> Audio:
        past, stft = self._past, self.stft
        if len(self.mixture):
            tails = stft.synthesise(batches, stft.tail, stft.tail - stft.size) / self._gain
            if self._images is None:
                past.output.add(tails, stft.fade, self._lag, past.talkers)
            else:
                self._images.add(tails, stft.fade)
        return past.output.sums if self._images is None else self._images.advance(past.hop)

    def noise(self) -> Noise:
        return Noise(self._noise.covariance, self._noise.power * (self._gain / self._past.gain) ** 2)

    def context(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before, self._variances = variances if self._variances is None else self._variances, variances
        return self._usual_spectra, before[-1]

    def pooled(self, name: Hashable, sums: np.ndarray) -> np.ndarray:
        if name not in self._pools:
            self._pools[name] = np.zeros_like(sums)
        least, most = self.stft.hop_seconds / tuning.IDLE_SECONDS, self.stft.hop_seconds / tuning.POOLED_SECONDS
        rows = (-1, sums.shape[-2] * self._bins)
        _pool(sums.reshape(rows), hermitian.size(sums) * self._bins, least, most, self._pools[name].reshape(rows))
        return self._pools[name]

    def _analysed(self, sound: Audio, *edges: int) -> list[Spectra]:
        return self.stft.analyse_bands(sound, (0, *edges), sound.shape[-1] - self._lag - self.stft.size, 1)


@kernel
def _pool(sums: np.ndarray, diagonal: int, least: float, most: float, pools: np.ndarray) -> None:
    """Add each row of `sums` to its pool, which forgets as much as it gains, within two shares of itself.

    So a silent talker is remembered. The first `diagonal` values of a row tell its weight.
    """
    for k in range(len(sums)):
        new, old = np.float32(0), np.float32(1e-30)
        for f in range(diagonal):
            new += sums[k, f]
            old += pools[k, f]
        kept = np.float32(1 - min(max(float(new / old), least), most))
        for i in range(sums.shape[1]):
            pools[k, i] = kept * pools[k, i] + sums[k, i]
