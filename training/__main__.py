"""Train the speech prior. One network serves files and streams, and a run that is stopped resumes where it was."""

import argparse
import os
from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader

from training.batches import learn, validate
from training.export import NAMES, export
from training.lessons import Scenes
from training.loss import Lesson
from training.network import Network, Sizes
from training.optimiser import Optimiser

WEIGHTS = Path(__file__).parent.parent / "streamsep" / "models" / "weights"
STEPS_PER_SCENE, WARM_STEPS, CHECKPOINT_STEPS = 12, 100, 1000
FIRST_SCENES, HELD_OUT_SCENES = 40, 24
COOLING_SHARE = 0.7  # of the steps, over which the learning rate falls to zero


def train(options: argparse.Namespace) -> None:
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)
    torch.set_num_threads(1)  # the matrices are too small to share, so further cores make scenes
    network = Network(Sizes()).to("cuda" if torch.cuda.is_available() else "cpu")
    optimiser, checkpoint, done = Optimiser(network), options.work / "checkpoint.pt", 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, map_location="cpu")
        for part, state in zip((network, *optimiser.parts), states, strict=True):
            part.load_state_dict(state)
        print(f"Resuming after step {done}.", flush=True)

    scenes = Scenes(tuple(options.speech), tuple(options.other), options.seed)
    first, unseen = (min(most, 1 + options.steps // STEPS_PER_SCENE) for most in (FIRST_SCENES, HELD_OUT_SCENES))
    held_out = [lesson for number in range(unseen) for lesson in replace(scenes, held_out=True)[number]]
    scenes = replace(scenes, weights=options.work / f"{NAMES[False]}.onnx")
    numbers = range(done // STEPS_PER_SCENE, options.steps // STEPS_PER_SCENE + first + 1)
    supply = iter(DataLoader(scenes, None, sampler=numbers, num_workers=options.workers, collate_fn=list))
    lessons, gains = deque[Lesson](), []
    for step in range(done + 1, options.steps + 1):
        for _ in range(first if step == done + 1 else step % STEPS_PER_SCENE == 0):
            lessons.extend(next(supply))
            while sum(lesson.example.nbytes for lesson in lessons) > options.gigabytes * 1e9:
                lessons.popleft()
        rng = np.random.default_rng([options.seed, step])
        gains.append([learn(rng, network, list(lessons), causal) for causal in NAMES])
        optimiser.step(min(step / WARM_STEPS, 1, (1 - (step - 1) / options.steps) / COOLING_SHARE))
        if step % CHECKPOINT_STEPS == 0 or step == options.steps:
            export(network, options.work, steps=step, seed=options.seed)
            torch.save([step, *(part.state_dict() for part in (network, *optimiser.parts))], f"{checkpoint}.partial")
            os.replace(f"{checkpoint}.partial", checkpoint)
            _report(step, network, np.mean(gains, axis=0), held_out)
            gains.clear()
    export(network, options.output, steps=options.steps, seed=options.seed)


def _report(step: int, network: Network, gains: np.ndarray, held_out: list[Lesson]) -> None:
    unseen = (validate(network, [each for each in held_out if each.example.causal == causal]) for causal in NAMES)
    parts = (
        f"{name} {a:.2f} dB on crops, {b:.2f} held out"
        for name, a, b in zip(NAMES.values(), gains, unseen, strict=True)
    )
    print(f"step {step}, error lowered: {'; '.join(parts)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("speech", type=Path, nargs="+", help="folders or files of speech")
    parser.add_argument("--other", type=Path, nargs="+", required=True, help="music, animals, machines and weather")
    parser.add_argument("--steps", type=int, default=25_000)
    parser.add_argument("--work", type=Path, default=Path("checkpoints"), help="the folder to resume from")
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--workers", type=int, default=(os.cpu_count() or 1) - 1, help="processes that make scenes")
    parser.add_argument("--gigabytes", type=float, default=10, help="of examples that are held at a time")
    parser.add_argument("--seed", type=int, default=0)
    train(parser.parse_args())


if __name__ == "__main__":
    main()
