"""The recipe under both schedules, told where the talkers are, with two microphones and with more."""

from functools import partial

import numpy as np
import pytest
from scipy.signal import oaconvolve

from benchmarks.scorecard.scoring import mean_sdr
from streamsep.evaluate.shoebox import SPEED_OF_SOUND, Shoebox
from streamsep.localise.steering import Steering
from streamsep.models.runtime import Network
from streamsep.pipeline.online import OnlineSchedule
from streamsep.pipeline.segment import separate_segment
from streamsep.results import Layout, Source
from streamsep.separation.prior import reconsidered, reconsidered_in_blocks
from streamsep.spatial.choice import spatial_model
from tests import scenes
from tests.scenes import RATE


def in_a_room(talkers, channels):
    """The layout, and the images (talkers, samples, M)."""
    microphones = np.array([3.0, 2.4, 1.2]) + np.outer(np.linspace(-0.1, 0.1, channels), [1, 0, 0])
    bearings = np.radians(np.linspace(-55, 50, talkers))
    mouths = np.array([3.0, 2.4, 1.3]) + 1.2 * np.c_[np.sin(bearings), np.cos(bearings), 0 * bearings]
    responses = Shoebox(np.array([6.3, 5.2, 2.9]), 0.25, microphones).responses(mouths, RATE)
    images = oaconvolve(scenes.voices(talkers, 8).T[..., None], responses, axes=1)[:, : 8 * RATE]
    delays = 1000 * np.linalg.norm(mouths[:, None] - microphones, axis=2) / SPEED_OF_SOUND
    gains = (channels**-0.5,) * channels
    return Layout("room", tuple(Source(45, 0, 1, gains=gains, delays_ms=tuple(d - d[0])) for d in delays)), images


def at_a_desk(talkers, channels):
    gains = np.linalg.qr(np.random.default_rng(0).standard_normal((channels, channels)))[0][:talkers] + 0.3
    gains /= np.linalg.norm(gains, axis=1, keepdims=True)
    sources = tuple(Source(45, 0, 1, gains=tuple(each), delays_ms=(0,) * channels) for each in gains)
    return Layout("panned", sources), scenes.voices(talkers, 8).T[..., None] * gains[:, None]


def three_at_a_desk():
    degrees = [10, 45, 80]
    return Layout("panned", tuple(Source(each, 0, 1) for each in degrees)), scenes.panned(3, 8, degrees=degrees).images


def offline(layout, sound, with_prior):
    model = spatial_model(layout.mixing, Steering.of(layout.sources, sound.shape[1]))
    prior = partial(reconsidered, judge=Network(model.network).process) if with_prior else None
    return separate_segment(sound.T, RATE, model, prior)


def online(layout, sound, with_prior):
    prior = partial(reconsidered, judge=Network("causal").process) if with_prior else None
    schedule = OnlineSchedule(RATE, sound.shape[1], 64, prior)
    schedule.arrange(layout)
    hops = np.pad(sound, ((0, schedule.hop), (0, 0))).reshape(-1, schedule.hop, sound.shape[1])
    return np.concatenate([schedule.process(hop) for hop in hops], axis=-1)[..., schedule.hop :]


def sdr(schedule, layout, images, with_prior=False):
    """At the first microphone from 4 s on, with each talker in their own place."""
    sound = images.sum(axis=0) + 1e-5 * np.random.default_rng(0).standard_normal(images.shape[1:])
    found = schedule(layout, sound.astype(np.float32), with_prior)[:, 0, 4 * RATE :]
    pairs = zip(found, images[:, 4 * RATE :, :1], strict=True)
    return np.mean([mean_sdr(track[None].astype(float), image[None]) for track, image in pairs])


@pytest.mark.parametrize("schedule", [offline, online])
def test_talkers_known_from_the_first_frame_keep_their_labels(schedule):
    assert sdr(schedule, *in_a_room(2, 2)) > 12


@pytest.mark.parametrize("schedule", [offline, online])
@pytest.mark.parametrize("with_prior", [False, True])
def test_four_microphones_separate_three_talkers_better_than_two(schedule, with_prior):
    two, four = (sdr(schedule, *in_a_room(3, channels), with_prior) for channels in (2, 4))
    assert four > two + 1


@pytest.mark.parametrize("schedule", [offline, online])
@pytest.mark.parametrize(("talkers", "channels"), [(1, 2), (2, 2), (3, 4), (5, 5)])
def test_no_more_panned_talkers_than_microphones_are_unmixed_exactly(schedule, talkers, channels):
    assert sdr(schedule, *at_a_desk(talkers, channels)) > 45


@pytest.mark.parametrize("schedule", [offline, online])
@pytest.mark.parametrize("degrees", [0.01, 0.3, 2])
def test_nearly_equal_pans_do_not_amplify_a_sound_from_elsewhere(schedule, degrees):
    sound = scenes.panned(degrees=[80], seconds=1.024).mixture
    images = schedule(Layout("panned", (Source(20, 0, 1), Source(20 + degrees, 0, 1))), sound, False)
    assert np.abs(images).max() < np.abs(sound).max()


@pytest.mark.parametrize("make", [partial(in_a_room, 3, 2), three_at_a_desk])
def test_the_prior_loses_nothing_by_passing_over_silent_talkers(make):
    layout, images = make()
    times = np.arange(images.shape[1]) / RATE
    images *= np.array([sum((a < times) & (times < b) for a, b in own) for own in scenes.in_turns(3, 8)])[..., None]
    model, asked = spatial_model(layout.mixing, Steering.of(layout.sources, 2)), []

    def judge(features):
        asked.append(features[:, :, 0, 0].size)
        return Network(model.network).process(features)

    def outcome(prior):
        asked.clear()
        found = sdr(
            lambda _, sound, __: separate_segment(sound.T, RATE, model, partial(prior, judge=judge)), layout, images
        )
        return found, sum(asked)

    (whole_db, whole_work), (skipping_db, skipping_work) = outcome(reconsidered), outcome(reconsidered_in_blocks)
    assert skipping_db > min(whole_db, 45) - 0.5 and skipping_work < whole_work
