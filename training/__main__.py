"""Train the speech prior on a folder of speech: the weights for files on one core, those for streams on another."""

import argparse
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from streamsep.separation.prior import Estimate, reconsidered
from training import loss
from training.examples import Example, causal_example, offline_examples
from training.export import export
from training.network import Network
from training.optimiser import Optimiser
from training.recordings import listed, read
from training.scenes import TrainingScene, random_scene

WEIGHTS = Path(__file__).parent.parent / "streamsep" / "models" / "weights"
# Scenes are made as training goes, and each is dropped after a few uses.
KEPT_EXAMPLES, FIRST_EXAMPLES, STEPS_PER_SCENE = 100, 20, 12
# Crops as (frames, bins). Most leave out the high bins, where there is little to gain.
CROPS = ((64, 128), (64, 128), (48, 128), (40, 256), (40, 256), (24, 512))
CROPS_PER_STEP = 2
LATENCIES_MS = (64,) * 9 + (32, 32, 16)
# Once the network is of some use, it is also shown the results of its own earlier passes.
FEEDBACK_FROM, FEEDBACK_PASSES = 0.1, (1, 2, 2, 3)
# A scene in which the talkers were not found at all teaches only noise.
LEAST_SDR_DB = 1.5
REPORT_SECONDS = 120


class Course(NamedTuple):
    """Training that ends in one file of weights: its CPU minutes, its share of panned scenes, its learning rate."""

    name: str
    minutes: float
    panned_share: float = 0.3
    pace: float = 1.0


# The weights for panned files go on from those for rooms.
COURSES = {"files": (Course("room", 40), Course("panned", 15, 1.0, 0.6)), "streams": (Course("causal", 30),)}


def fresh_examples(rng: np.random.Generator, scene: TrainingScene, network: Network, feedback: bool) -> list[Example]:
    def judge(features: np.ndarray) -> list[np.ndarray]:
        with torch.no_grad():
            return [verdict.numpy() for verdict in network(torch.from_numpy(features))]

    def prior(estimate: Estimate) -> np.ndarray:
        return reconsidered(estimate, judge)

    if network.causal:
        examples = [causal_example(scene, rng.choice(LATENCIES_MS))]
    else:
        examples = offline_examples(scene, prior, rng.choice(FEEDBACK_PASSES) if feedback else 1)
    return [example for example in examples if example.sdr_db > LEAST_SDR_DB]


def learn_from(example: Example, rng: np.random.Generator, network: Network) -> float:
    """Add the gradient of one crop. Returns by how many dB the network lowered its error."""
    frames, bins = CROPS[rng.integers(len(CROPS))]
    start = rng.integers(len(example.truth) - frames)
    features, variances, covariances, mixture, images, truth = (
        torch.from_numpy(values[start : start + frames, ..., :bins].astype(np.float32))
        for values in vars(example).values()
    )
    keep, factors = network(features)
    better = loss.reconsidered(mixture, images * keep[:, :, None], covariances, variances * factors)
    error = loss.error_db(better, truth, mixture)
    error.backward()
    return float(loss.error_db(images, truth, mixture) - error.detach())


def follow(course: Course, network: Network, speech: list[np.ndarray], options: argparse.Namespace) -> None:
    rng = np.random.default_rng([options.seed, *course.name.encode()])
    optimiser, examples = Optimiser(network), deque(maxlen=KEPT_EXAMPLES)
    started, reports, steps, gains = time.process_time(), 0, 0, []
    while (done := (time.process_time() - started) / (60 * course.minutes * options.scale)) < 1:
        if len(examples) < FIRST_EXAMPLES or steps % STEPS_PER_SCENE == 0:
            scene = random_scene(rng, speech, course.panned_share)
            examples.extend(fresh_examples(rng, scene, network, done > FEEDBACK_FROM))
        if len(examples) < FIRST_EXAMPLES:
            continue
        gains += [learn_from(examples[rng.integers(len(examples))], rng, network) for _ in range(CROPS_PER_STEP)]
        steps += 1
        optimiser.step(course.pace * min(steps / 100, 1 - done))
        if time.process_time() - started > (reports + 1) * REPORT_SECONDS:
            print(f"{course.name}: {done:.0%} done, {steps} steps, error {np.mean(gains):.2f} dB lower", flush=True)
            reports, gains = reports + 1, []
    export(network, options.output / f"{course.name}.onnx")


def train(purpose: str, options: argparse.Namespace) -> None:
    threadpool_limits(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)
    speech, network = [read(path) for path in listed([options.speech])], Network(causal=purpose == "streams")
    for course in COURSES[purpose]:
        follow(course, network, speech, options)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder of WAV or FLAC files, one talker in each")
    parser.add_argument("--scale", type=float, default=1, help="train this many times as long")
    parser.add_argument("--only", choices=list(COURSES))
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    purposes = [options.only] if options.only else list(COURSES)
    with ProcessPoolExecutor(len(purposes)) as pool:
        list(pool.map(partial(train, options=options), purposes))


if __name__ == "__main__":
    main()
