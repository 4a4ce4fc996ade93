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


def same_voice(tracks: Audio, rate: int) -> np.ndarray:
    """The natural-log likelihood ratio (talkers, talkers) that two of `tracks` (samples, talkers) are one person.

    The tracks come from one room and recorder. Their levels do not matter, and `rate` may be 8 kHz or more.
    Little speech gives a ratio near 0, and silence 0.
    """
    model = load("voice")
    frames = [own_frames(model, band_powers(model, track, rate)) for track in tracks.T]
    voices = np.reshape([statistics(model, each) for each in frames], (len(frames), len(model["mean"])))
    seconds = np.array([len(each) for each in frames]) * model["hop_seconds"]
    return calibrated(model["calibration"], compare(model, voices, seconds))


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
    """PLDA's log ratio for each pair of `statistics` (tracks, values), from that many `seconds` (tracks,) of frames."""
    # Each trait has a variance of 1 between people, and `precision` is the inverse of its variance within one.
    precision = seconds[:, None] / (model["seat_variance"] * seconds[:, None] + model["word_variance"])
    weighted = precision * ((voices - model["mean"]) @ model["traits"])
    alone, joint = 1 + precision, 1 + precision + precision[:, None]
    apart = (weighted**2 / alone - np.log(alone)).sum(axis=-1)
    together = ((weighted + weighted[:, None]) ** 2 / joint - np.log(joint)).sum(axis=-1)
    return (together - (apart + apart[:, None])) / 2


def calibrated(calibration: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """PLDA is too sure, since voices are not Gaussian and it knows those that it was trained on best."""
    slope, knee = calibration
    return knee * np.arcsinh(slope * scores / knee)
