"""The four experiments of Lee, Vrins and Verleysen (2008) beside FastICA and Picard, and mixtures of speech.

python -m benchmarks.icalae_paper SPEECH_FOLDER [--quick]

The paper passes a setting when the mean SIR is above 15 dB in 90% of runs. A few exact outputs can carry that mean,
and so can repeats, so the tables also count the distinct sources above 15 dB. The peers run with their defaults.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from scipy.linalg import hilbert
from threadpoolctl import threadpool_limits

from benchmarks.common import main
from streamsep import ICALAE, separate

PASS_DB = 15
SPEECH_SECONDS = 10

Problem = tuple[np.ndarray, np.ndarray]
"""The mixtures (samples, channels), and the mixing matrix of the standardised sources."""
Method = Callable[[np.ndarray], np.ndarray]
"""From the mixtures to an unmixing matrix (outputs, channels)."""


def paper_sources(count: int, samples: int, rng: np.random.Generator) -> np.ndarray:
    """(samples, count), each at even odds uniform, or exponential and zero half of the time."""
    sparse = rng.exponential(size=(samples, count)) * (rng.random((samples, count)) < 0.5)
    return np.where(rng.random(count) < 0.5, sparse, rng.random((samples, count)))


def random_problem(count: int, samples: int, rng: np.random.Generator, snr_db: float = np.inf) -> Problem:
    sources, mixing = paper_sources(count, samples, rng), rng.uniform(-0.5, 0.5, (count, count))
    mixtures = sources @ mixing.T
    noise = rng.standard_normal(mixtures.shape) * mixtures.std(axis=0) * 10 ** (-snr_db / 20)
    return mixtures + noise, mixing * sources.std(axis=0)


def hilbert_problem(count: int, samples: int, rng: np.random.Generator) -> Problem:
    givens, pair, angle = np.eye(count), rng.choice(count, 2, replace=False), rng.uniform(0, 2 * np.pi)
    givens[np.ix_(pair, pair)] = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    sources, mixing = paper_sources(count, samples, rng), hilbert(count) @ givens
    return sources @ mixing.T, mixing * sources.std(axis=0)


def speech_problem(clips: list[Path], count: int, rate: int, rng: np.random.Generator) -> Problem:
    chosen = rng.choice(len(clips), count, replace=False)
    voices = np.column_stack([np.resize(soundfile.read(clips[i])[0], SPEECH_SECONDS * rate) for i in chosen])
    mixing = rng.uniform(-0.5, 0.5, (count, count)) / 10
    return (voices / voices.std(axis=0) @ mixing.T).astype(np.float32).astype(np.float64), mixing


def sir_db(transfer: np.ndarray) -> np.ndarray:
    """The paper's equation 13 for each row of (outputs, sources). A missing output scores the worst possible."""
    power = np.sort(transfer**2, axis=1)
    found = 10 * np.log10(power[:, -1] / np.maximum(power[:, :-1].sum(axis=1), power[:, -1] * np.finfo(float).eps ** 2))
    count = transfer.shape[1]
    return np.concatenate([found, np.full(count - len(found), -10 * np.log10(count - 1))])


def distinct_sources(transfer: np.ndarray) -> int:
    return len(set(np.abs(transfer).argmax(axis=1)[sir_db(transfer)[: len(transfer)] > PASS_DB]))


def icalae(mixtures: np.ndarray) -> np.ndarray:
    return ICALAE(random_state=0).fit(mixtures).components_


def fastica(mixtures: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import FastICA

    return FastICA(random_state=0).fit(mixtures).components_


def picard(mixtures: np.ndarray) -> np.ndarray:
    from picard import picard

    whitening, rotation, _ = picard(mixtures.T, random_state=0)
    return rotation @ whitening


def icalae_on_sound(mixtures: np.ndarray, rate: int) -> np.ndarray:
    """The matrix that `--method icalae` applied, read back from its tracks."""
    tracks = separate(mixtures, rate, method="icalae").tracks
    return np.linalg.lstsq(mixtures - mixtures.mean(axis=0), tracks, rcond=None)[0].T


def print_head(title: str) -> None:
    print(f"\n### {title}\n")
    print("| Setting | Method | Runs | Mean SIR, dB | In 90% of runs, dB | Passes | Distinct, mean (least) | CPU s |")
    print("|---|---|--:|--:|--:|---|--:|--:|")


def print_rows(
    setting: str, make: Callable[[np.random.Generator], Problem], methods: dict[str, Method], runs: int
) -> None:
    problems = [make(np.random.default_rng([2008, run, *setting.encode()])) for run in range(runs)]
    for name, method in methods.items():
        started = time.process_time()
        transfers = [method(mixtures) @ mixing for mixtures, mixing in problems]
        seconds = (time.process_time() - started) / runs
        means = [sir_db(transfer).mean() for transfer in transfers]
        distinct = [distinct_sources(transfer) for transfer in transfers]
        usual = np.sort(means)[runs // 10]
        passes = "yes" if usual > PASS_DB else "no"
        print(
            f"| {setting} | {name} | {runs} | {np.mean(means):.1f} | {usual:.1f} | {passes} "
            f"| {np.mean(distinct):.1f} ({min(distinct)}) | {seconds:.2f} |",
            flush=True,
        )


def run(speech: Path, quick: bool) -> None:
    methods = {"ICALAE": icalae, "FastICA": fastica, "Picard": picard}

    def runs(full: int) -> int:
        return 1 if quick else full

    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for method in methods.values():  # imports and compilation are not timed
            method(random_problem(6, 500, np.random.default_rng(0), 30)[0])

        print_head("Many sources, 5,000 samples (the paper passes past 400)")
        for count, full in [(50, 10), (100, 3)] + ([] if quick else [(200, 3), (500, 1)]):
            # At 500 Picard takes minutes, and it has failed long before.
            chosen = {name: method for name, method in methods.items() if count < 500 or name != "Picard"}
            print_rows(f"{count} sources", partial(random_problem, count, 5000), chosen, runs(full))

        print_head("Few samples, 50 sources (the paper passes under 250)")
        for samples in (500, 250, 200, 150):
            print_rows(f"{samples} samples", partial(random_problem, 50, samples), methods, runs(10))

        print_head("Hilbert-conditioned mixing, 5,000 samples (the paper passes up to 13)")
        for count in (10, 13, 14, 15):
            print_rows(f"{count} sources", partial(hilbert_problem, count, 5000), methods, runs(10))

        print_head("Noise, 50 sources (the paper degrades quickly)")
        for samples in (1000, 5000):
            for snr_db in range(0, 61, 30 if quick else 10):
                make = partial(random_problem, 50, samples, snr_db=snr_db)
                print_rows(f"{samples} samples, SNR {snr_db} dB", make, methods, runs(3))

        print_head(f"Speech, {SPEECH_SECONDS} s, as many channels as talkers")
        clips = sorted(speech.rglob("*.flac"))
        rate = soundfile.info(clips[0]).samplerate
        methods["ICALAE"] = partial(icalae_on_sound, rate=rate)
        methods["ICALAE"](speech_problem(clips, 2, rate, np.random.default_rng(0))[0])
        for count in range(2, min(8, len(clips)) + 1):
            print_rows(f"{count} talkers", partial(speech_problem, clips, count, rate), methods, runs(3))


if __name__ == "__main__":
    main(run, __doc__)
