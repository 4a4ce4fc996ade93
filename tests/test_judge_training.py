"""The judge is taught from scenes and answers that must themselves be right."""

import numpy as np
import pytest

from streamsep.localise.signatures.judge import verdict
from streamsep.models.arrays import load
from tests import scenes
from tests.test_speech import tune
from training.conversations import Material, random_conversation
from training.judge import questions, right_answer


@pytest.mark.parametrize(
    ("confusion", "expected"),
    [
        ([[0, 900, 50], [10, 40, 400]], (1, 1, 0)),  # a talker of its own
        ([[0, 900, 700], [10, 400, 40]], (1, 0, 1)),  # half of the first, and the second has no place
        ([[0, 900, 0], [500, 100, 0]], (0, 1, 0)),  # noise
    ],
)
def test_the_right_answer_about_a_second_place(confusion, expected):
    assert right_answer(np.array([*confusion, [0, 0, 0]]), 1, 0) == expected


def test_the_shipped_judge_answers_most_questions_about_random_scenes():
    material = Material(list(scenes.voices(6, 15).T.astype(np.float32)), [tune().astype(np.float32)])
    rng, model, right = np.random.default_rng(0), load("judge"), []
    for _ in range(12):
        asked = zip(*questions(random_conversation(rng, material), rng, model), strict=True)
        right.append([(verdict(model, each).confidence > 0.5) == answer[0] * answer[1] for each, answer in asked])
    # Each scene counts once, though a hard one asks ten times as many questions.
    assert sum(map(len, right)) > 200 and np.mean([np.mean(scene) for scene in right if scene]) > 0.85
