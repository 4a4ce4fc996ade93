"""Train the speech prior's three networks on the same scenes. A run that is stopped resumes where it was."""

import argparse
import os
from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader

from training.batches import learn, validate
from training.export import export, restore
from training.lessons import Scenes
from training.loss import Lesson
from training.network import Network
from training.optimiser import Optimiser

WEIGHTS = Path(__file__).parent.parent / "streamsep" / "models" / "weights"
TURNS = ("causal", "room", "causal", "room", "panned")  # which network each step trains
STEPS_PER_SCENE, WARM_STEPS, CHECKPOINT_STEPS = 25, 200, 1500
FIRST_SCENES, HELD_OUT_SCENES = 40, 24


def train(options: argparse.Namespace) -> None:
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)
    torch.set_num_threads(1)  # the matrices are too small to share, so further cores make scenes
    device, checkpoint, done = "cuda" if torch.cuda.is_available() else "cpu", options.work / "checkpoint.pt", 0
    networks = {name: Network(causal=name == "causal").to(device) for name in TURNS}
    for name, network in networks.items() if options.start else ():
        restore(network, options.start / f"{name}.onnx")
    optimisers = {name: Optimiser(network) for name, network in networks.items()}
    parts = [*networks.values(), *(part for optimiser in optimisers.values() for part in optimiser.parts)]
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, map_location="cpu")
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        print(f"Resuming after step {done}.", flush=True)

    def save(folder: Path, step: int) -> None:
        for name, network in networks.items():
            export(network, folder / f"{name}.onnx", steps=step, seed=options.seed)

    scenes = Scenes(tuple(options.speech), tuple(options.other), options.seed, options.work)
    first, unseen = (min(most, 1 + options.steps // STEPS_PER_SCENE) for most in (FIRST_SCENES, HELD_OUT_SCENES))
    held_out = [lesson for number in range(unseen) for lesson in replace(scenes, held_out=True)[number]]
    numbers = range(done // STEPS_PER_SCENE, options.steps // STEPS_PER_SCENE + first + 1)
    supply = iter(DataLoader(scenes, None, sampler=numbers, num_workers=options.workers, collate_fn=list))
    lessons = deque[Lesson]()
    for step in range(done + 1, options.steps + 1):
        for _ in range(first if step == done + 1 else step % STEPS_PER_SCENE == 0):
            lessons.extend(next(supply))
            while sum(lesson.example.nbytes for lesson in lessons) > options.gigabytes * 1e9:
                lessons.popleft()
        rng, name = np.random.default_rng([options.seed, step]), TURNS[step % len(TURNS)]
        learn(rng, networks[name], [lesson for lesson in lessons if lesson.example.network == name])
        optimisers[name].step(options.pace * min(step / WARM_STEPS, 1 - (step - 1) / options.steps))
        if step % CHECKPOINT_STEPS == 0 or step == options.steps:
            save(options.work, step)
            torch.save([step, *(part.state_dict() for part in parts)], f"{checkpoint}.partial")
            os.replace(f"{checkpoint}.partial", checkpoint)
            gains = (
                f"{name} {validate(network, [each for each in held_out if each.example.network == name]):.2f} dB"
                for name, network in networks.items()
            )
            print(f"step {step}, held-out error lowered by: {', '.join(gains)}", flush=True)
    # Halfway between a run's start and its end is better than either on other rooms (Wortsman and others 2022).
    for name, network in networks.items() if options.start else ():
        restore(first_weights := Network(network.causal), options.start / f"{name}.onnx")
        for weight, earlier in zip(network.parameters(), first_weights.parameters(), strict=True):
            weight.data.lerp_(earlier.data.to(device), 0.5)
    save(options.output, options.steps)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("speech", type=Path, nargs="+", help="folders or files of speech")
    parser.add_argument("--other", type=Path, nargs="+", required=True, help="music, animals, machines and weather")
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--start", type=Path, help="a folder of weights to go on from; by default they are random")
    parser.add_argument("--pace", type=float, default=1, help="this share of the usual learning rate")
    parser.add_argument("--work", type=Path, default=Path("checkpoints"), help="the folder to resume from")
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--workers", type=int, default=(os.cpu_count() or 1) - 1, help="processes that make scenes")
    parser.add_argument("--gigabytes", type=float, default=10, help="of examples that are held at a time")
    parser.add_argument("--seed", type=int, default=0)
    train(parser.parse_args())


if __name__ == "__main__":
    main()
