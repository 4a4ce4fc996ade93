"""Train the model that says whether two separated tracks are the same person.

The shipped weights come from the default options and 116 readers: 112 from LibriSpeech (15 of them for up to
8 minutes, the rest for about 10 s), and Rhasspy's kerstin, flemishguy, kathleen and nathalie.
"""

import argparse
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.optimize
import scipy.signal
import soundfile
import soxr
from threadpoolctl import threadpool_limits

from streamsep.dsp.levels import ratio
from streamsep.models.arrays import Model
from streamsep.talkers import voice
from streamsep.talkers.speech import band_powers
from training.recordings import read
from training.rooms import EARLY_ORDER, log_uniform, random_room, ripple, seats

WEIGHTS = Path(__file__).parent.parent / "streamsep" / "models" / "weights" / "voice.npz"
RATE = 8000  # the telephone band is all that every recording has
HOP_SECONDS, BANDS = 0.024, 96
# The lower bands resolve the harmonics of a deep voice.
HERTZ = (np.geomspace(1570, 5200, BANDS) - 1500).astype(np.float32)
COSINES = scipy.fft.dct(np.eye(BANDS, dtype=np.float32), norm="ortho")
PITCHES, HARMONICS_HERTZ = np.geomspace(70, 380, 64), 2000
CEPSTRA, SPREAD_CEPSTRA, SPREAD_COSINES, PITCH_BINS = 40, 8, 16, 10


def combs() -> np.ndarray:
    """Templates (bands, pitches) of the harmonics in a log spectrum, blind to its broad shape."""
    hertz, broad = HERTZ[:, None], COSINES[:, :6]
    teeth = np.cos(2 * np.pi * hertz / PITCHES) * (1 - hertz / HARMONICS_HERTZ).clip(0) * (hertz > 0.6 * PITCHES)
    teeth -= broad @ broad.T @ teeth
    return (teeth / np.linalg.norm(teeth, axis=0)).astype(np.float16)


CONFIGURATION = {
    "hop_seconds": np.float32(HOP_SECONDS),
    "band_hertz": HERTZ,
    "loudness": HERTZ**4 / (HERTZ**4 + 200**4),  # rumble counts little
    "floor_db": np.float32(-50),  # of a band, under all of its frame
    "cepstra": np.array([CEPSTRA, SPREAD_CEPSTRA, SPREAD_COSINES]),
    "combs": combs(),
    # The bins of the pitch histogram overlap, so that a small change of pitch changes it little.
    "pitch_bins": np.exp(
        -np.square(np.linspace(0, PITCH_BINS - 1, len(PITCHES))[:, None] - np.arange(PITCH_BINS)), dtype=np.float32
    ),
}
FOLDS, PEOPLE, SEATS, MEETINGS_PER_ROOM = 4, 8, 4, 3
SPEED_SPREAD = 0.07  # played faster or slower, a reader is someone of another size
SEAT_COLOUR_DB, RECORDER_COLOUR_DB, LOW_CUT_HERTZ = (1, 4), 3, (20, 300)
# People in one room share a microphone, but each reader has their own, so some of a reader's colour is taken away.
FLATTENED_SHARE, COLOUR_CEPSTRA = 0.75, 8
SHRINKAGE, RIDGE, PRIOR_LOG_ODDS = 0.08, 0.15, -2.0
REPORTED_SECONDS = (0, 1, 2, 4, 30)

Meetings = tuple[np.ndarray, np.ndarray]  # statistics (meetings, tracks, values) and seconds (meetings, tracks)


def one_per_reader(paths: list[Path]) -> list[np.ndarray]:
    """One clip for each reader, who is named by what follows a file name's last hyphen. The longest file is used."""
    readers = {}
    for path in sorted(paths, key=lambda path: (soundfile.info(path).duration, path.name)):
        readers[path.stem.split("-")[-1]] = path
    return [read(path, RATE) for path in readers.values()]


def flattening(clips: list[np.ndarray]) -> np.ndarray:
    """Power gains (readers, bands) that bring each reader's colour nearer to the average."""
    colours = np.array(
        [np.log(voice.own_frames(CONFIGURATION, band_powers(CONFIGURATION, clip, RATE))).mean(axis=0) for clip in clips]
    )
    cepstra = scipy.fft.dct(colours - colours.mean(axis=0))[:, :COLOUR_CEPSTRA]
    return np.exp(-FLATTENED_SHARE * scipy.fft.idct(cepstra, n=BANDS))


def two_excerpts(rng: np.random.Generator, clip: np.ndarray) -> Iterator[np.ndarray]:
    """Different words of one reader, at most a few minutes apart."""
    clip = clip[rng.integers(max(1, len(clip) - 120 * RATE)) :][: 120 * RATE]
    speed = np.exp(rng.normal(0, SPEED_SPREAD))
    for part in np.split(clip, [round(len(clip) * rng.uniform(0.3, 0.7))]):
        count = min(len(part), round(RATE * log_uniform(rng, 1, 30)))
        cut = part[rng.integers(len(part) - count + 1) :][:count]
        yield soxr.resample(cut, RATE * speed * rng.lognormal(0, 0.01), RATE, "MQ")


def separated(rng: np.random.Generator, own: np.ndarray, rival: np.ndarray) -> np.ndarray:
    """Band powers as separation leaves them: with holes, noise and a rival's leakage that outlasts the speech."""
    rival = rival.take(rng.integers(len(rival)) + np.arange(len(own) + rng.integers(400)), axis=0, mode="wrap")
    own = np.pad(own, ((0, len(rival) - len(own)), (0, 0)))
    if rng.random() < 0.3:
        own = own * np.maximum(own / (own + 1e-9 + rival * ratio(rng.uniform(-20, 0))), 0.2) ** 2
    noise = ripple(rng, HERTZ, 4) ** 2 / (1 + HERTZ / 200) ** rng.uniform(0, 2)
    noise *= ratio(rng.uniform(-45, -15)) / noise.sum()
    leakage = rival * ripple(rng, HERTZ, 3) ** 2 * ratio(rng.uniform(-32, -15))
    return own + leakage + noise * rng.standard_exponential(own.shape, np.float32)


def meetings(rng: np.random.Generator, clips: list[np.ndarray], gains: np.ndarray, rooms: int) -> Iterator[list]:
    """The `own_frames` of 2 * PEOPLE tracks from one room and recorder. Each person has two in a row, at two seats."""
    odds = np.minimum([len(clip) for clip in clips], 40 * RATE)
    for _ in range(rooms):
        room = random_room(rng)
        mouths = seats(rng, room, rng.uniform(0, 360, SEATS), rng.uniform(0.3, 2, SEATS))
        responses = room.quick_responses(mouths, RATE, EARLY_ORDER, rng).astype(np.float32)
        for _ in range(MEETINGS_PER_ROOM):
            recorder, depth, heard = ripple(rng, HERTZ, RECORDER_COLOUR_DB), rng.uniform(*SEAT_COLOUR_DB), []
            recorder /= np.hypot(1, (log_uniform(rng, *LOW_CUT_HERTZ) / HERTZ) ** 2)
            for reader in rng.choice(len(clips), PEOPLE, replace=False, p=odds / odds.sum()):
                for seat, words in zip(rng.permutation(SEATS), two_excerpts(rng, clips[reader]), strict=False):
                    sound = scipy.signal.fftconvolve(words, responses[seat, :, rng.integers(2)])[: len(words)]
                    powers = band_powers(CONFIGURATION, sound, RATE) * gains[reader]
                    powers *= (recorder * ripple(rng, HERTZ, depth)) ** 2
                    heard.append(powers * (len(powers) / powers.sum()))
            tracks = (separated(rng, own, heard[index - 2]) for index, own in enumerate(heard))
            yield [voice.own_frames(CONFIGURATION, track.astype(np.float32)) for track in tracks]


def described(heard: Iterable[list]) -> Meetings:
    voices, seconds = [], []
    for tracks in heard:
        voices.append([voice.statistics(CONFIGURATION, frames) for frames in tracks])
        seconds.append([len(frames) * HOP_SECONDS for frames in tracks])
    return np.array(voices), np.array(seconds)


def fit(folds: list[Meetings]) -> Model:
    """The traits that differ most between two people in a room, against how they differ between one person's tracks."""
    voices, seconds = map(np.concatenate, zip(*folds, strict=True))
    first, second, strangers = voices[:, ::2], voices[:, 1::2], np.roll(voices[:, 1::2], PEOPLE // 2, axis=1)
    brevity = (1 / seconds[:, ::2].clip(HOP_SECONDS) + 1 / seconds[:, 1::2].clip(HOP_SECONDS)).ravel() / 2
    same, other = ((first - each).reshape(len(brevity), -1) / np.sqrt(2) for each in (second, strangers))
    weights = 1 / (1 + brevity) ** 2  # brief tracks are noisy
    within, total = (np.cov(each.T, aweights=weights) for each in (same, other))
    gains, traits = scipy.linalg.eigh(total - within, within + RIDGE * np.diag(within.diagonal()))
    # So few readers exaggerate the best traits and miss others, so all are drawn towards the average.
    traits /= np.sqrt((1 - SHRINKAGE) * gains.clip(0) + SHRINKAGE * gains.mean())
    design = np.c_[np.ones_like(brevity), brevity] * weights[:, None]
    seat, word = np.transpose([scipy.optimize.nnls(design, each**2 * weights)[0] for each in (same @ traits).T])
    model = {"mean": voices.mean(axis=(0, 1)), "traits": traits, "seat_variance": seat, "word_variance": word}
    return CONFIGURATION | {name: each.astype(np.float32) for name, each in model.items()}


def trials(model: Model, fold: Meetings) -> np.ndarray:
    """Rows of each pair's score, its lesser seconds of clear speech, and 1 if it is one person."""
    pairs = []
    for voices, seconds in zip(*fold, strict=True):
        a, b = np.triu_indices(len(voices), 1)
        scores = voice.compare(model, voices, seconds)
        pairs.append([scores[a, b], np.minimum(seconds[a], seconds[b]), a // 2 == b // 2])
    return np.hstack(pairs)


def calibrate(pairs: np.ndarray) -> np.ndarray:
    """Logistic regression (Brümmer and du Preez 2006), at prior odds that stress the ratios which join two tracks."""
    scores, _, same = pairs

    def cost(logs: np.ndarray) -> float:
        odds = voice.calibrated(np.exp(logs), scores) + PRIOR_LOG_ODDS
        missed, joined = np.logaddexp(0, -odds[same == 1]), np.logaddexp(0, odds[same == 0])
        return missed.mean() + joined.mean() / np.exp(PRIOR_LOG_ODDS)

    return np.exp(scipy.optimize.minimize(cost, [0, 1], method="Nelder-Mead").x).astype(np.float32)


def report(calibration: np.ndarray, pairs: np.ndarray) -> None:
    ratios, seconds, same = voice.calibrated(calibration, pairs[0]), pairs[1], pairs[2] == 1
    for low, high in pairwise(REPORTED_SECONDS):
        line = f"{low} to {high} s of clear speech, over log ratios of 0, 2 and 4:"
        for name, kind in (("same", same), ("different", ~same)):
            if len(chosen := ratios[kind & (low <= seconds) & (seconds < high)]):
                line += f"  {len(chosen)} {name} " + " ".join(f"{np.mean(chosen > bar):.1%}" for bar in (0, 2, 4))
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.voice_model", description=__doc__)
    parser.add_argument("speech", type=Path, nargs="+", help="files of one reader each, named [anything-]READER")
    parser.add_argument("--rooms", type=int, default=200)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    threadpool_limits(1)
    rng, clips = np.random.default_rng(options.seed), one_per_reader(options.speech)
    if len(clips) < FOLDS * PEOPLE or options.rooms < 10 * FOLDS:
        parser.error(f"it takes at least {FOLDS * PEOPLE} readers and {10 * FOLDS} rooms")

    gains, rooms = flattening(clips), options.rooms // FOLDS
    folds = [described(meetings(rng, clips[k::FOLDS], gains[k::FOLDS], rooms)) for k in range(FOLDS)]
    # Each fold's readers are scored by a model that never heard them.
    pairs = np.hstack([trials(fit(folds[:k] + folds[k + 1 :]), folds[k]) for k in range(FOLDS)])
    calibration = calibrate(pairs)
    report(calibration, pairs)
    np.savez_compressed(options.output, **fit(folds), calibration=calibration)


if __name__ == "__main__":
    main()
