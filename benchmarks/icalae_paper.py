"""The four experiments of Lee, Vrins and Verleysen (2008) beside peers, and mixtures of speech.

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

from benchmarks.common import main, row, table
from benchmarks.icalae_stages import contrast, endpoint_alone, on_cells, one_source, whitened
from streamsep import ICALAE, separate

PASS_DB = 15
SPEECH_SECONDS = 10
PAPER, SLOW_RUNS = "The paper's algorithm", 2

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


def qndiag(mixtures: np.ndarray, rate: int) -> np.ndarray:
    """Pham's joint diagonalisation of the covariances of 20 ms blocks: it uses a voice's non-stationarity too."""
    from qndiag import qndiag

    whitening, size = whitened(mixtures), rate // 50
    blocks = whitening.apply(mixtures[: len(mixtures) // size * size]).T.reshape(-1, size, whitening.rank)
    return qndiag(blocks.mT @ blocks / size + 1e-9 * np.eye(whitening.rank))[0] @ whitening.forward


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
    all_problems = [make(np.random.default_rng([2008, run, *setting.encode()])) for run in range(runs)]
    for name, method in methods.items():
        problems = all_problems[: SLOW_RUNS if name.startswith(PAPER) else None]
        started, runs = time.process_time(), len(problems)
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


def contrasts(counts: list[int], tail: int = 100) -> None:
    """Why uniform sources are lost among many: the paper's contrast is then lower by chance than at such a source."""
    table(f"The contrast in 5,000 samples, q = {tail}", "Sources", "A sparse source", "A uniform one", "Gaussian noise")
    for count in counts:
        rng = np.random.default_rng(count)
        sources = paper_sources(count, 5000, rng)
        sparse, noise = ~sources.all(axis=0), rng.standard_normal((5000, count))
        sources, noise = (sources - sources.mean(axis=0)) / sources.std(axis=0), whitened(noise).apply(noise).T
        depths = np.array([contrast(axis, sources, tail)[0] for axis in np.eye(count)])
        chance = [contrast(one_source(noise, noise[:0], tail, rng), noise, tail)[0] for _ in range(3)]
        row(count, *(f"{np.median(each):.2f}" for each in (depths[sparse], depths[~sparse], chance)))


def run(speech: Path, quick: bool) -> None:
    def methods(tail: int) -> dict[str, Method]:
        """`tail` is the paper's q for the experiment."""
        paper = partial(endpoint_alone, tail=tail)
        return {"ICALAE": icalae, PAPER: paper, "FastICA": fastica, "Picard": picard}

    def runs(full: int) -> int:
        return 1 if quick else full

    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for method in methods(100).values():  # imports and compilation are not timed
            method(random_problem(6, 500, np.random.default_rng(0), 30)[0])

        print_head("Many sources, 5,000 samples (the paper passes past 400)")
        for count, full in [(50, 10), (100, 3)] + ([] if quick else [(200, 1), (500, 1)]):
            most = {"Picard": 100, PAPER: 200}  # beyond these they take many minutes
            chosen = {name: method for name, method in methods(100).items() if count <= most.get(name, count)}
            print_rows(f"{count} sources", partial(random_problem, count, 5000), chosen, runs(full))
        contrasts([50, 100] if quick else [50, 100, 200, 500])

        print_head("Few samples, 50 sources (the paper passes under 250)")
        for samples in (500, 250, 150):
            print_rows(f"{samples} samples", partial(random_problem, 50, samples), methods(20), runs(10))

        print_head("Hilbert-conditioned mixing, 5,000 samples (the paper passes up to 13)")
        for count in (10, 13, 15):
            print_rows(f"{count} sources", partial(hilbert_problem, count, 5000), methods(25), runs(10))

        print_head("Noise, 50 sources in 5,000 samples (the paper degrades quickly)")
        for snr_db in (20, 40, 60):
            print_rows(f"SNR {snr_db} dB", partial(random_problem, 50, 5000, snr_db=snr_db), methods(100), runs(3))

        print_head(f"Speech, {SPEECH_SECONDS} s, as many channels as talkers")
        clips = sorted(speech.rglob("*.flac"))
        rate = soundfile.info(clips[0]).samplerate
        on_speech = {
            "--method icalae": partial(icalae_on_sound, rate=rate),
            "Its start alone": partial(on_cells, rate=rate, start=True, finish=False),
            "Its finish alone": partial(on_cells, rate=rate, start=False, finish=True),
            f"{PAPER}, on the waveform": partial(endpoint_alone, tail=100),
            "qndiag": partial(qndiag, rate=rate),
            "Picard": picard,
        }
        for method in on_speech.values():
            method(speech_problem(clips, 2, rate, np.random.default_rng(0))[0])
        for count in (count for count in (2, 4, 8) if count <= len(clips)):
            print_rows(f"{count} talkers", partial(speech_problem, clips, count, rate), on_speech, runs(3))


if __name__ == "__main__":
    main(run, __doc__)
