"""The prior's examples and gradient must be right, and its training must run and resume."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import streamsep
from streamsep.models.runtime import Network
from tests import scenes
from tests.test_speech import tune
from training.conversations import Conversation
from training.examples import causal_examples, offline_examples, true_places
from training.loss import USUAL_SHARE, Lesson, gain_db


def lessons(channels):
    scene, rng = scenes.room(2, 6, microphones=channels), np.random.default_rng(0)
    parts = np.concatenate([[scene.mixture - scene.images.sum(axis=0)], scene.images]).transpose(0, 2, 1)
    places = true_places(rng, Conversation(parts, 2, False))
    return [Lesson.of(examples[-1]) for examples in (offline_examples(places, None), causal_examples(rng, places, 64))]


@pytest.mark.parametrize("channels", [2, 3])
def test_the_shipped_weights_improve_on_the_examples(channels):
    for lesson in lessons(channels):
        example = lesson.example
        assert np.square(example.images - example.truth).sum() < 0.3 * np.square(example.truth).sum()
        verdict = Network(example.network).process(example.features.astype("f4"))
        assert gain_db(lesson, slice(None), *verdict)[0].mean() > 0.5


@pytest.mark.parametrize("channels", [2, 3])
def test_the_gradient_is_that_of_the_loss(channels):
    lesson, rng, frames = lessons(channels)[0], np.random.default_rng(0), slice(40, 60)
    lesson = replace(lesson, usual=lesson.usual * 3)
    keep, steps = rng.uniform(0.3, 1, (20, 2, 192)).astype("f4"), rng.normal(size=(20, 3, 192)).astype("f4")

    def loss(keep, steps):
        return 10 * np.log10(10 ** (-gain_db(lesson, frames, keep, np.exp(steps))[0] / 10) + USUAL_SHARE).sum()

    _, by_keep, by_steps = gain_db(lesson, frames, keep, np.exp(steps))
    for one, other in ((np.sign(by_keep) / 300, 0), (0, np.sign(by_steps) / 300)):
        change = (loss(keep + one, steps + other) - loss(keep - one, steps - other)) / 2
        assert change == pytest.approx((by_keep * one).sum() + (by_steps * other).sum(), rel=0.03)


def test_training_runs_resumes_and_writes_weights_that_the_product_loads(tmp_path):
    pytest.importorskip("torch", reason="it is in the group `training`")
    soundfile.write(tmp_path / "tune.wav", tune(), scenes.RATE)
    command = [sys.executable, "-m", "training", *scenes.VOICES, "--other", tmp_path / "tune.wav", "--workers", "0"]
    command += ["--work", tmp_path / "work", "--output", tmp_path, "--steps"]
    for steps, told in (("3", "step 3,"), ("5", "Resuming after step 3")):
        assert told in subprocess.check_output([*command, steps], cwd=Path(__file__).parent.parent, text=True)
    shipped = Path(streamsep.__file__).parent / "models" / "weights"
    subprocess.run(
        [*command, "1", "--work", tmp_path / "on", "--start", shipped], cwd=Path(__file__).parent.parent, check=True
    )
    features = np.random.default_rng(0).normal(0, 0.5, (9, 2, 16, 192)).astype(np.float32)
    before, after = (
        Network(weights).process(features)[0] for weights in ("room", (tmp_path / "room.onnx").read_bytes())
    )
    np.testing.assert_allclose(after, before, atol=0.02)
    keep, factors = Network((tmp_path / "causal.onnx").read_bytes()).process(np.zeros((1, 4, 16, 128), np.float32))
    assert keep.shape == (1, 4, 128) and factors.shape == (1, 5, 128)
