"""Table 1 and the three-talker example of Sandmair, Zaib and Puente León (2010), and the learner's speed.

The paper leaves its protocol open. Here a trial has 46,000 samples, directions drawn on the half circle at
least 20 degrees apart, and either different readers at equal level or Laplacian values that are zero nine
times in ten. E(A, B) is the median over the trials whose count is right; the others are left out.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from benchmarks.common import main
from benchmarks.hard_scenes import RATE, SECONDS, Draw, readers
from streamsep import GeometricLearner, StreamSeparator, infer_sources, separate

SAMPLES = 46_000
APART_DEGREES = 20
# Count errors in 100 and the median E(A, B), by the number of sources.
PAPER_SPEECH = {2: (2, 4.246e-2), 3: (0, 5.129e-2), 4: (8, 2.792e-2)}
PAPER_SPARSE = {2: (0, 4.213e-4), 3: (0, 1.507e-4), 4: (0, 7.310e-4), 5: (8, 2.153e-3)}
EXAMPLE_DEGREES = [90, 45, 135]
PAPER_EXAMPLE = np.array([[-0.0034, 0.6970, -0.7116], [1.0, 0.7171, 0.7026]])
PAPER_EXAMPLE_E1 = 2.2135

Estimator = Callable[[np.ndarray], np.ndarray]


def unit_columns(degrees: ArrayLike) -> np.ndarray:
    return np.array([np.cos(np.deg2rad(degrees)), np.sin(np.deg2rad(degrees))])


def on_samples(audio: np.ndarray, rule: str = "improved") -> np.ndarray:
    return GeometricLearner(rule=rule).partial_fit(audio).mixing_


def on_points(audio: np.ndarray) -> np.ndarray:
    return unit_columns([source.pan_degrees for source in separate(audio, RATE, fast=True).sources])


SYSTEMS = {"Its rule": partial(on_samples, rule="paper"), "Improved rule": on_samples, "Default method": on_points}


def crosstalking_error(true: np.ndarray, found: np.ndarray) -> float:
    """The paper's E(A, B): the least Frobenius norm of A - B M over permutations and scalings M, for unit columns."""
    squared_sines = (np.outer(true[0], found[1]) - np.outer(true[1], found[0])) ** 2
    return float(np.sqrt(squared_sines[linear_sum_assignment(squared_sines)].sum()))


def amari_index(matrix: np.ndarray) -> float:
    """The paper's E1."""
    size = np.abs(matrix)
    return float(sum((size.sum(axis) / size.max(axis) - 1).sum() for axis in (0, 1)))


def sparse(draw: Draw, count: int, samples: int) -> np.ndarray:
    return draw.rng.laplace(size=(count, samples)) * (draw.rng.random((count, samples)) < 0.1)


def mixed(sources: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(sources.T @ mixing.T / 30, np.float32)


def table(title: str, files: list[Path], make: Callable, samples: int, paper: dict, most: int, trials: int) -> None:
    # Sparse values are white noise to a spectrum, so only the rules on samples are meant for them.
    systems = dict(list(SYSTEMS.items())[:2]) if make is sparse else SYSTEMS
    names = ["Paper", *systems]
    print(f"\n### {title}\n\n| Sources |" + "".join(f" {name}: errors | E(A, B) |" for name in names))
    print("|---|" + "---|---|" * len(names))
    for count in range(2, min(most, len(files)) + 1):
        errors: dict[str, list[float]] = {name: [] for name in systems}
        for trial in range(trials):
            draw = Draw(files, np.random.default_rng([count, trial]))
            mixing = unit_columns(draw.angles(count, 0, 180 - APART_DEGREES, APART_DEGREES) + draw.rng.uniform(0, 180))
            audio = mixed(make(draw, count, samples), mixing)
            for name, estimate in systems.items():
                if (found := estimate(audio)).shape == mixing.shape:
                    errors[name].append(crosstalking_error(mixing, found))
        cells = ["{} in 100 | {:.1e}".format(*paper[count]) if count in paper else " | "]
        cells += [f"{trials - len(right)} in {trials} | {np.median(right or np.nan):.1e}" for right in errors.values()]
        print(f"| {count} | " + " | ".join(cells) + " |", flush=True)


def example(files: list[Path], trials: int) -> None:
    true = unit_columns(EXAMPLE_DEGREES)
    print(f"\n### The three-talker example, with the linear programme on raw samples (medians of {trials} trials)\n")
    print("| System | Count right | E(A, B) | E1(C) |\n|---|---|---|---|")
    print(f"| Paper | 1 in 1 | {crosstalking_error(true, PAPER_EXAMPLE):.1e} | {PAPER_EXAMPLE_E1:.2f} |")
    for name, estimate in SYSTEMS.items():
        figures = []
        for trial in range(trials):
            voices = Draw(files, np.random.default_rng(trial)).voices(3, SAMPLES)
            audio = mixed(voices, true)
            if (found := estimate(audio)).shape == true.shape:
                correlation = np.corrcoef(voices, infer_sources(audio, found).T)[:3, 3:]
                figures.append((crosstalking_error(true, found), amari_index(correlation)))
        error, index = np.median(figures or [[np.nan] * 2], axis=0)
        print(f"| {name} | {len(figures)} in {trials} | {error:.1e} | {index:.2f} |")


def speed(files: list[Path]) -> None:
    def least_seconds(job: Callable[[], object]) -> float:
        def once() -> float:
            started = time.process_time()
            job()
            return time.process_time() - started

        return min(once() for _ in range(4))

    draw, mixing = Draw(files, np.random.default_rng(0)), unit_columns([15, 50, 80])
    speech, values = (mixed(make(draw, 3, 60 * RATE), mixing) for make in (Draw.voices, sparse))
    fast = np.repeat(speech, 3, axis=0)

    def stream() -> None:
        separator = StreamSeparator(3 * RATE, method="geometric")
        for start in range(0, len(fast), 3 * RATE):
            separator.process(fast[start : start + 3 * RATE])

    print("\n### Speed on one core, three sources\n\n| What | Speed |\n|---|---|")
    for name, audio in ("speech", speech), ("sparse sources", values):
        seconds = least_seconds(lambda audio=audio: on_samples(audio))
        print(f"| The learner on {name} | {len(audio) / seconds / 1e6:.0f} million samples a second |")
    print(f"| A geometric stream at 48 kHz | {60 / least_seconds(stream):.0f} times real time |")


def run(speech: Path, quick: bool) -> None:
    files, trials = readers(speech), 10 if quick else 100
    table("Speech, 46,000 samples", files, Draw.voices, SAMPLES, PAPER_SPEECH, 4, trials)
    table("Speech, 14 s", files, Draw.voices, SECONDS * RATE, PAPER_SPEECH, 6, trials)
    table("Sparse sources, 46,000 samples", files, sparse, SAMPLES, PAPER_SPARSE, 5, trials)
    example(files, trials)
    speed(files)


if __name__ == "__main__":
    main(run, __doc__)
