"""The learners' compiled kernels, each beside a plain numpy statement of what it computes."""

import numpy as np
import pytest
from numpy.lib.recfunctions import structured_to_unstructured
from scipy.signal import lfilter
from scipy.special import softmax

from streamsep.dsp import hermitian
from streamsep.localise.samples import competition, paper
from streamsep.localise.samples import cues as samples
from streamsep.localise.samples.competition import CANDIDATE, NOWHERE
from streamsep.localise.signatures import model
from streamsep.localise.signatures.cues import BINS, TILES, CueMaker
from streamsep.tuning import geometric, learner
from streamsep.tuning.learner import TILE_BINS, VIEWS
from tests import scenes
from tests.test_twins import unpacked

RATE = scenes.RATE


def peak_hold(values, fade):
    """The greatest value so far, each faded by its age."""
    fades = (fade ** np.arange(len(values))).reshape(-1, *[1] * (values.ndim - 1))
    return np.maximum.accumulate(values / fades) * fades


def line(left, right, cross):
    """The pan of the principal axis of real covariances, and their impurity."""
    powers, axes = np.linalg.eigh(np.moveaxis([[left, cross], [cross, right]], (0, 1), (-2, -1)))
    pan = np.degrees(np.arctan2(axes[..., 1, 1], axes[..., 0, 1])) % 180
    return pan, powers.prod(axis=-1) / (powers.sum(axis=-1) ** 2 + 1e-200)


def test_cues_from_the_resonators():
    sound = scenes.panned(seconds=1.5, degrees=[20, 75, 130]).mixture
    cues = samples.SampleCues(RATE).extract(sound)
    cues = cues[cues["weight"] != samples.LONE_WEIGHT]

    knee, period, readings = samples.KNEE_HZ, round(samples.READING_SECONDS * RATE), samples.LINE_READINGS
    centres = np.geomspace(samples.LOWEST_HZ + knee, samples.HIGHEST_HZ + knee, samples.BANDS) - knee
    poles = np.exp(2 * np.pi * (1j * centres - np.gradient(centres) / 2) / RATE)
    bands = np.array([lfilter([0, 1, -1], np.poly([pole, pole]), sound.T)[:, period - 1 :: period] for pole in poles])
    products = np.einsum("bir,bjr->ijrb", bands, bands.conj()).real
    summed = lfilter(np.ones(2 * readings), 1, products, axis=2)[:, :, readings - 1 :: readings]
    pan, impurity = line(summed[0, 0], summed[1, 1], summed[0, 1])
    peaks = np.square(sound).sum(axis=1).reshape(-1, period).max(axis=1)
    peak = peak_hold(peaks, 1 - samples.READING_SECONDS / samples.PEAK_SECONDS)[readings - 1 :: readings, None]
    power = np.trace(summed) * ((1 - np.abs(poles)) ** 2 / (2 * np.sin(np.pi * centres / RATE))) ** 2
    kept = np.nonzero((impurity < samples.MOST_IMPURITY) & (power > samples.QUIET_RATIO * peak))
    assert len(cues) > 200 and cues["time"] == pytest.approx(((kept[0] + 1) * readings * period - 1) / RATE)
    assert cues["pan"] == pytest.approx(pan[kept], abs=0.01)
    assert cues["weight"] == pytest.approx(1 / (1 + impurity[kept] / samples.HALF_IMPURITY), abs=1e-3)


def test_cues_from_lone_samples():
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.integers(20, 60, 100))
    pans = np.where(rng.random(100) < 0.5, rng.choice([30, 140], 100), rng.uniform(1, 179, 100))
    sound = np.zeros((times[-1] + 1, 2), np.float32)
    sound[times] = rng.choice([-1, 0.3], (100, 1)) * np.c_[np.cos(np.radians(pans)), np.sin(np.radians(pans))]
    sound[times[:-1] + 2] = 0.1  # too soon after another to be alone
    cues = samples.SampleCues(RATE).extract(sound)
    cues = cues[cues["weight"] == samples.LONE_WEIGHT]
    repeated = [pan in pans[max(0, n - samples.LONE_MEMORY) : n] for n, pan in enumerate(pans)]
    assert cues["time"] == pytest.approx(times / RATE) and cues["pan"] == pytest.approx(pans, abs=1e-3)
    assert cues["variance"] == pytest.approx(np.where(repeated, 1e-4, 1))


def plain_competition(d, cue, seen, enough):
    """Let the directions `d` learn one cue. Returns the place that needs a decision."""
    (time, pan, weight, variance), width = cue.item(), geometric.WIDTH_DEGREES
    if seen % geometric.FADE_CUES == 0:
        d["wins"] *= geometric.FADE
    distance = abs((pan - d["pan"] + 90) % 180 - 90) / width
    distance[(d["wins"] == 0) | (distance > 2 * geometric.REACH)] = np.inf
    gain = weight * (1.5 * np.exp(-(distance**2) / 2) - 0.5 * np.exp(-(distance**2) / 18))
    d["claim"], d["support"] = (d["claim"] - geometric.TOLL * weight).clip(0) + gain, d["support"] + gain
    first, second = np.argsort(distance)[:2]
    if distance[first] > geometric.REACH:
        worth = np.where(d["talker"] == CANDIDATE, d["wins"] + d["claim"] / 4, np.inf)
        if worth.min() < weight:
            d[worth.argmin()] = pan, 0, min(variance, width**2), weight, weight, time, 0, 0, CANDIDATE
        return NOWHERE

    # The winner takes a Kalman step, in which a cue far from it counts as a noisy one.
    w, closeness, pause = d[first], np.exp(-(distance[first] ** 2) / 2), time - d[first]["heard"]
    seconds = geometric.SPEED_SECONDS
    posterior = 1 / (1 / min(w["variance"] + geometric.DRIFT * pause, width**2) + closeness / variance)
    expected = w["pan"] + w["speed"] * min(pause, seconds)
    turn = posterior * closeness / variance * ((pan - expected + 90) % 180 - 90)
    w["pan"], w["variance"] = (expected + turn) % 180, posterior
    w["speed"] = w["speed"] / (1 + pause / (10 * seconds)) + turn * weight / seconds
    w["lately"] = w["lately"] * np.exp(-pause / geometric.LATELY_SECONDS) + weight * closeness
    w["wins"], w["heard"] = w["wins"] + weight * closeness, time
    if distance[second] >= geometric.MERGE:
        return first if w["talker"] == CANDIDATE and w["claim"] > enough else NOWHERE
    lost, kept = sorted([w, d[second]], key=lambda each: (each["talker"] != CANDIDATE, each["wins"]))
    if lost["talker"] != CANDIDATE:
        return first
    kept["wins"], kept["claim"] = kept["wins"] + lost["wins"], max(kept["claim"], lost["claim"])
    lost["wins"] = lost["claim"] = lost["support"] = 0
    return NOWHERE


def test_the_papers_competition():
    rng, directions = np.random.default_rng(0), np.zeros(8, competition.DIRECTION)
    directions["talker"], cues = CANDIDATE, np.zeros(1500, samples.CUE)
    cues["time"], cues["pan"] = np.arange(1500) / 20, (rng.choice([1, 60, 67], 1500) + rng.laplace(0, 3, 1500)) % 180
    cues["weight"], cues["variance"] = rng.random(1500), rng.uniform(0.8, 8, 1500)
    for n, cue in enumerate(cues):
        twin = directions.copy()
        place = plain_competition(twin, cue, n, 2.0)
        assert competition.compete(cues[n : n + 1], n, directions, 2.0) == (1, place)
        np.testing.assert_allclose(*(structured_to_unstructured(each) for each in (directions, twin)), 1e-5, 1e-5)
        if place != NOWHERE:
            directions["talker"][place] = place
    assert (directions["talker"] != CANDIDATE).any()


@pytest.fixture(scope="module", params=[2, 3])
def sound(request):
    """Short enough for one span of the noise floor."""
    mixture = scenes.room(2, 1.4).mixture
    return np.c_[mixture, np.roll(mixture[:, 0], 5) - mixture[:, 1] / 2][:, : request.param]


def test_cues(sound):
    maker, views = CueMaker(RATE, sound.shape[1]), []
    cues = maker.process(sound)
    for view in VIEWS:
        size, lowest = round(view.seconds * RATE), round(view.lowest_hz * view.seconds)
        padded = np.pad(sound[: maker.made * maker.hop], ((size // 2, 0), (0, 0)))
        frames = np.lib.stride_tricks.sliding_window_view(padded, size, axis=0)[:: size // 2]
        spectra = np.fft.rfft(frames * np.sin(np.pi * (np.arange(size) + 0.5) / size))
        spectra = spectra[..., lowest : lowest + view.tiles * TILE_BINS]
        power, fade = (abs(spectra) ** 2).sum(axis=1), 10 ** (-learner.FADING_DB_PER_SECOND * view.seconds / 20)
        floor = np.minimum.accumulate(power.reshape(len(power), -1, TILE_BINS).mean(axis=2)).repeat(TILE_BINS, axis=1)
        peak = np.pad(fade * peak_hold(power, fade), ((1, 0), (0, 0)))[:-1]
        weight = (1 - (learner.OVER_FLOOR * floor + view.rise * peak) / power).clip(0)
        outer = hermitian.packed(np.einsum("nif,njf,nf->nfij", spectra, spectra.conj(), weight / power))
        sums, weight = (each.reshape(maker.made, -1, *each.shape[1:]).sum(axis=1) for each in (outer, weight[:, None]))
        views.append(np.concatenate([sums / (weight + 1e-9), weight.clip(max=1)], axis=1))
    expected, found = np.concatenate(views, axis=2)[cues.numbers], cues.points
    assert len(cues) > 10
    np.testing.assert_allclose(found * found[:, -1:], expected * expected[:, -1:], atol=2e-3)


def test_scores_and_tylers_sums(sound):
    rng, channels, points = (
        np.random.default_rng(0),
        sound.shape[1],
        CueMaker(RATE, sound.shape[1]).process(sound).points,
    )
    roots = rng.standard_normal((3, BINS, channels, 2 * channels, 2)) @ [1, 1j]
    inverses, shares = roots @ roots.conj().mT, rng.random((len(points), 3, TILES), np.float32)
    fits = np.einsum("kfij,nfji->nkf", inverses, unpacked(points[:, :-1])).real + 1e-9
    size, weights = (0,) * channels, points[:, -1:]
    scores = -2 * (weights * np.log(fits)).reshape(-1, 3, TILES, TILE_BINS).sum(axis=3)
    excess = model.score(points, model.Signatures(*[hermitian.packed(inverses)] * 6)) - scores
    assert excess.min() > -1e-3 and (excess < 0.06 * 2 * weights.reshape(-1, 1, TILES, TILE_BINS).sum(3) + 1e-3).all()
    won, sums = weights * shares.repeat(TILE_BINS, axis=2), np.zeros((3, *points.shape[1:]), np.float32)
    model._gather(size, points, hermitian.packed(inverses), shares, sums)
    np.testing.assert_allclose(sums[:, :-1], np.einsum("nkf,npf->kpf", won / fits, points[:, :-1]), 1e-3, 1e-4)
    np.testing.assert_allclose(sums[:, -1], won.sum(axis=0), 1e-4)


def test_the_competition_for_tiles():
    rng = np.random.default_rng(0)
    scores, weights = 4 * rng.standard_normal((50, 4, TILES), np.float32), rng.random((50, TILES), np.float32)
    prior = np.ones((50, 4, 1))
    for _ in range(4):
        shares = softmax(learner.EVIDENCE_PER_POINT * scores + np.log(prior), axis=1)
        prior = (shares * weights[:, None]).sum(axis=2, keepdims=True) ** 1.5
        prior = prior / prior.sum(axis=1, keepdims=True) + learner.LEAST_PRIOR
    np.testing.assert_allclose(model.compete(scores, weights), shares, atol=0.04)


def test_the_papers_printed_step():
    sound, directions = np.random.default_rng(0).laplace(size=(300, 2)).astype(np.float32), np.eye(2)
    neurons, expected, wins = np.r_[directions, -directions], np.zeros(2), np.zeros(2)
    for point in sound / np.linalg.norm(sound, axis=1, keepdims=True):
        winner = np.linalg.norm(point - neurons, axis=1).argmin()
        moved = neurons[winner] + 0.1 * np.exp(-expected[winner % 2] / 1000) * np.sign(point - neurons[winner])
        neurons[winner] = moved / np.linalg.norm(moved)
        neurons[winner - 2], expected[winner % 2] = -neurons[winner], expected[winner % 2] + 1
    paper._compete(sound, directions, wins)
    np.testing.assert_allclose(directions, neurons[:2], atol=1e-6)
    np.testing.assert_array_equal(wins, expected)
