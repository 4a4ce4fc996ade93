"""Whether a separated track is a person, or music, an animal or a machine.

A small convolutional network reads the telephone band, which every recording has. It gives each moment a verdict and
a weight, and the track gets the weighted mean (attention pooling; Ilse, Tomczak and Welling 2018). So one clear
sentence outweighs a minute of hiss, and a dog outweighs the talkers who leak in under it.
`python -m training.speech_detector` makes the weights.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamsep.dsp.levels import ratio, speaking_level
from streamsep.dsp.stft import STFT
from streamsep.models.arrays import Model, load
from streamsep.results import Audio
from streamsep.tuning import speech as tuning


def person_probability(tracks: Audio, rate: int) -> np.ndarray:
    """The probability (talkers,) that the dominant sound of each of `tracks` (samples, talkers) is a person.

    The level does not matter, and `rate` may be 8 kHz or more. A track too short to judge gets 0.5.
    """
    model = load("person")
    return np.array([judge(model, band_powers(model, track, rate)) for track in tracks.T])


def person_log_odds(track: Audio, rate: int) -> float:
    """The network's own verdict on a track (samples,), however short."""
    model = load("person")
    return _log_odds(model, band_powers(model, track, rate)[:-1])  # the last frame hears it break off


def band_powers(model: Model, track: Audio, rate: int) -> np.ndarray:
    """The power (frames, bands) of a track (samples,) that is scaled to a peak of 1."""
    stft, bands = _filterbank(rate, float(model["hop_seconds"]), tuple(model["band_hertz"].tolist()))
    track = np.array(track, np.float32)
    track /= max(track.max(initial=0), -track.min(initial=0)) or 1
    spectra = stft.analyse(track[None])[..., : len(bands)]
    return np.einsum("tpf,tpf->tf", spectra, spectra) @ bands


@cache
def _filterbank(rate: int, hop_seconds: float, centres: tuple[float, ...]) -> tuple[STFT, np.ndarray]:
    stft, widths = STFT.symmetric(rate, 2 * hop_seconds, 2), np.gradient(centres)
    hertz = stft.hertz[stft.hertz < centres[-1] + widths[-1], None]
    return stft, (1 - abs(hertz - centres) / widths).clip(min=0).astype(np.float32)


def judge(model: Model, powers: np.ndarray) -> float:
    """The probability of a person, from `band_powers`."""
    starts = np.arange(0, len(powers), round(tuning.STRETCH_SECONDS / float(model["hop_seconds"])))
    stretches = np.add.reduceat(powers.sum(axis=1), starts)
    heard = np.sum(stretches > stretches.max() * ratio(tuning.AUDIBLE_DB)) * tuning.STRETCH_SECONDS
    if heard < tuning.LEAST_SECONDS:
        return 0.5
    return float(1 + np.tanh(_log_odds(model, powers) / 2)) / 2


def _log_odds(model: Model, powers: np.ndarray) -> float:
    verdicts, attention = network(model, patches(model, powers)).T[:2]
    pooled = float(np.average(verdicts, weights=np.exp(attention - attention.max())))
    return (pooled - tuning.LEANING) / tuning.OVERCONFIDENCE


def patches(model: Model, powers: np.ndarray) -> np.ndarray:
    """Tiles (moments, tiles, values) of the log spectrogram, with silence at each end for the network to reach into."""
    (frames, bands), (frame_step, band_step) = model["patch"], model["patch_step"]
    margin = model["dilations"].sum() * frame_step + frames // 2
    level = speaking_level(powers.sum(axis=1), float(model["hop_seconds"])) or 1
    logs = np.zeros((len(powers) + 2 * margin, powers.shape[1]), np.float32)
    logs[margin:-margin] = np.log(1 + powers / np.float32(level * ratio(float(model["floor_db"]))))
    tiles = sliding_window_view(logs * model["scale"] - 1, (frames, bands))[::frame_step, ::band_step]
    return tiles.reshape(*tiles.shape[:2], -1)


def network(model: Model, tiles: np.ndarray) -> np.ndarray:
    """Each moment's log odds and log weight (..., moments, outputs). Training runs this on PyTorch's tensors."""
    # All tiles share the first layer, so a gliding harmonic looks the same at any pitch.
    shapes = (tiles.reshape(-1, tiles.shape[-1]) @ model["tile"]).reshape(*tiles.shape[:-2], -1)
    state = (shapes + model["tile_bias"]).clip(min=0) @ model["merge"]
    for layer, reach in enumerate(model["dilations"]):
        before, now, after = state[..., : -2 * reach, :], state[..., reach:-reach, :], state[..., 2 * reach :, :]
        change = before @ model[f"before{layer}"] + now @ model[f"now{layer}"] + after @ model[f"after{layer}"]
        state = now + (change + model[f"bias{layer}"]).clip(min=0)
    return state @ model["out"] + model["out_bias"]
