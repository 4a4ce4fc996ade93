"""Train the speech prior on a folder of speech: the network for files on one core, that for streams on another."""

import argparse
import multiprocessing
import time
from collections import deque
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from streamsep.inference.prior import Estimate, reconsidered
from training import loss
from training.examples import Example, causal_example, offline_examples
from training.export import export
from training.network import Network
from training.optimiser import Optimiser
from training.scenes import random_scene, read_speech

WEIGHTS = Path(__file__).parent.parent / "streamsep" / "inference" / "weights"
# Scenes are made as training goes, and each is dropped after a few uses.
KEPT_EXAMPLES, FIRST_EXAMPLES, STEPS_PER_SCENE = 100, 20, 12
# Crops as (frames, bins). Most leave out the high bins, where there is little to gain.
CROPS = ((64, 128), (64, 128), (48, 128), (40, 256), (40, 256), (24, 512))
CROPS_PER_STEP = 2
LATENCIES_MS = (64,) * 9 + (32, 32, 16)
# Once the network is of some use, it is also shown the results of its own earlier passes.
FEEDBACK_FROM, FEEDBACK_PASSES = 0.1, (1, 1, 2, 2, 3)
# A scene in which the talkers were not found at all teaches only noise.
LEAST_SDR_DB = 1.5
REPORT_SECONDS = 120


def fresh_examples(rng: np.random.Generator, speech: list[np.ndarray], network: Network, done: float) -> list[Example]:
    def judge(features: np.ndarray) -> list[np.ndarray]:
        with torch.no_grad():
            return [verdict.numpy() for verdict in network(torch.from_numpy(features))]

    def prior(estimate: Estimate) -> np.ndarray:
        return reconsidered(estimate, judge)

    scene = random_scene(rng, speech)
    if network.causal:
        examples = [causal_example(scene, rng.choice(LATENCIES_MS))]
    else:
        examples = offline_examples(scene, prior, rng.choice(FEEDBACK_PASSES) if done > FEEDBACK_FROM else 1)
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


def train(name: str, options: argparse.Namespace) -> None:
    threadpool_limits(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)
    rng = np.random.default_rng([options.seed, len(name)])
    speech, network = read_speech(options.speech), Network(causal=name == "causal")
    optimiser, examples = Optimiser(network), deque(maxlen=KEPT_EXAMPLES)
    started, reports, steps, gains = time.process_time(), 0, 0, []
    while (done := (time.process_time() - started) / (60 * options.minutes)) < 1:
        if len(examples) < FIRST_EXAMPLES or steps % STEPS_PER_SCENE == 0:
            examples.extend(fresh_examples(rng, speech, network, done))
        if len(examples) < FIRST_EXAMPLES:
            continue
        gains += [learn_from(examples[rng.integers(len(examples))], rng, network) for _ in range(CROPS_PER_STEP)]
        steps += 1
        optimiser.step(min(steps / 100, 1 - done))
        if time.process_time() - started > (reports + 1) * REPORT_SECONDS:
            print(f"{name}: {done:.0%} done, {steps} steps, error {np.mean(gains):.2f} dB lower", flush=True)
            export(network, options.output / f"{name}.onnx")
            reports, gains = reports + 1, []
    export(network, options.output / f"{name}.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder of WAV or FLAC files, one talker in each")
    parser.add_argument("--minutes", type=float, default=40, help="CPU time for each network")
    parser.add_argument("--only", choices=["whole", "causal"], help="train one of the two networks")
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    names = [options.only] if options.only else ["whole", "causal"]
    with multiprocessing.Pool(len(names)) as pool:
        pool.starmap(train, [(name, options) for name in names])


if __name__ == "__main__":
    main()
