"""Whether two separated tracks are the same person.

A track's loud frames are summed up by their pitch and by the shape and spread of their cepstra. Two-covariance PLDA
(Ioffe 2006) weighs how much these vary between people against how much they vary with the seat and the words, which
is more the less was said. `python -m training.voice_model` makes the weights.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

from streamsep.dsp.levels import ratio
from streamsep.models.arrays import Model, load
from streamsep.results import Audio
from streamsep.talkers.speech import band_powers
from streamsep.tuning import voice as tuning


def voice_sums(track: Audio, rate: int) -> np.ndarray:
    """The seconds of clear speech in a track (samples,), and then its statistics times those, so that turns add up.

    The level does not matter, and `rate` may be 8 kHz or more.
    """
    model = load("voice")
    frames = own_frames(model, band_powers(model, track, rate))
    return np.r_[1, statistics(model, frames)] * len(frames) * model["hop_seconds"]


def same_voice(sums: np.ndarray) -> np.ndarray:
    """The log likelihood ratio (..., voices, voices) that two `voice_sums` (..., voices, values) are one person.

    They come from one room and recorder. Little speech gives a ratio near 0, and silence 0.
    """
    model, seconds = load("voice"), sums[..., :1].clip(min=0)
    return calibrated(model["calibration"], compare(model, sums[..., 1:] / (seconds + 1e-6), seconds[..., 0]))


def own_frames(model: Model, powers: np.ndarray) -> np.ndarray:
    """The `band_powers` (frames, bands) in which the track's own talker is clear."""
    power, span = powers @ model["loudness"], round(tuning.PHRASE_SECONDS / float(model["hop_seconds"]))
    around = sliding_window_view(np.pad(power, (span // 2, span)), span)[: len(power)]
    phrase = np.sort(around)[:, -round(tuning.VOWEL_SHARE * span)]
    return powers[(phrase > phrase.max(initial=0) * ratio(tuning.OWN_DB)) & (power > phrase * ratio(tuning.CLEAR_DB))]


def statistics(model: Model, frames: np.ndarray) -> np.ndarray:
    """One vector that describes the voice in `own_frames`."""
    if not len(frames):  # any values will do, since 0 s of them carry no weight
        frames = np.ones((1, frames.shape[1]))
    logs = np.log(frames / frames.sum(axis=1, keepdims=True) + ratio(float(model["floor_db"])))
    fine, broad, smooth = model["cepstra"]
    cepstra, harmonics = dct(logs, norm="ortho")[:, 1:fine], logs @ model["combs"]
    voicing = harmonics.max(axis=1).clip(min=1e-3)
    pitches = np.average(model["pitch_bins"][harmonics.argmax(axis=1)], axis=0, weights=voicing**2)
    # How the spectrum moves from sound to sound is the same through any microphone.
    moves = cepstra - cepstra.mean(axis=0)
    variances, axes = np.linalg.eigh(moves[:, :broad].T @ moves[:, :broad] / len(moves))
    shape = ((axes * np.log1p(variances)) @ axes.T)[np.triu_indices(broad)]
    spread = dct(np.log1p(logs.var(axis=0)), norm="ortho")[:smooth]
    return np.r_[cepstra.mean(axis=0), shape, spread, np.sqrt(pitches), voicing.mean(), voicing.std()]


def compare(model: Model, voices: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """PLDA's log ratio for each pair of `statistics` (..., tracks, values), from that many `seconds` of frames."""
    # Each trait has a variance of 1 between people, and `precision` is the inverse of its variance within one.
    precision = seconds[..., None] / (model["seat_variance"] * seconds[..., None] + model["word_variance"])
    weighted = precision * ((voices - model["mean"]) @ model["traits"])

    def paired(values: np.ndarray) -> np.ndarray:
        return values[..., None, :, :] + values[..., None, :]

    alone, joint = 1 + precision, 1 + paired(precision)
    return (paired(weighted) ** 2 / joint - np.log(joint) - paired(weighted**2 / alone - np.log(alone))).sum(-1) / 2


def calibrated(calibration: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """PLDA is too sure, since voices are not Gaussian and it knows those that it was trained on best."""
    slope, knee = calibration
    return knee * np.arcsinh(slope * scores / knee)
