"""An endless supply of examples for the prior. Scene number n is always the same, and none is used twice."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from streamsep.models.runtime import Network
from streamsep.separation.prior import reconsidered
from training.conversations import Material, Syllabus, random_conversation
from training.examples import causal_examples, offline_examples, true_places
from training.loss import Lesson

# The product lines up late channels and follows drifting pans before the prior sees them.
SYLLABUS = Syllabus((8, 13), (10, 18), (-20, 0), 0.1, longest_lag=0.008, drifting_share=0, music_share=0.04)
CHANNELS = (2,) * 42 + (3, 3, 3, 4, 4, 4, 4, 8)
LATENCIES_MS = (64,) * 20 + (128, 128, 32, 32, 16)
HELD_OUT = 12  # one recording in so many


@dataclass(frozen=True)
class Scenes:
    """The lessons of each scene. With any weights in `work`, they include the results of their earlier passes."""

    speech: tuple[Path, ...]
    others: tuple[Path, ...]
    seed: int
    work: Path
    held_out: bool = False

    def __getitem__(self, number: int) -> list[Lesson]:
        threadpool_limits(1)
        rng, everything = (
            np.random.default_rng([self.seed, self.held_out, number]),
            Material.read(self.speech, self.others),
        )
        material = Material(*(self._own(clips) for clips in vars(everything).values()))
        while True:
            scene = random_conversation(rng, material, rng.choice(CHANNELS), SYLLABUS)
            if len(scene.parts) > 1 + 2 * scene.panned:  # fewer are unmixed exactly
                break
        places, prior = true_places(rng, scene), None
        if (
            not self.held_out
            and (weights := self.work / f"{places.layout.mixing}.onnx").exists()
            and rng.random() < 0.7
        ):
            prior = partial(reconsidered, judge=Network(weights.read_bytes()).process)
        examples = offline_examples(places, prior) + causal_examples(rng, places, rng.choice(LATENCIES_MS))
        return list(map(Lesson.of, examples))

    def _own(self, clips: list[np.ndarray]) -> list[np.ndarray]:
        return [clip for k, clip in enumerate(clips) if (k % HELD_OUT == HELD_OUT - 1) == self.held_out] or clips
