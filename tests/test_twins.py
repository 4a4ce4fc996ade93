"""Each kernel of the recipe against a slow and obvious twin in numpy, for two microphones and for more."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from streamsep.dsp import bands, hermitian, levels, tracking
from streamsep.dsp.hermitian import packed
from streamsep.dsp.stft import STFT
from streamsep.pipeline import past
from streamsep.separation import features
from streamsep.separation.fitting import fit_covariances, fit_variances
from streamsep.separation.wiener import GaussianModel
from streamsep.spatial.background import NoiseMeter
from streamsep.spatial.cacgmm import CACGMM
from streamsep.tuning import separation as tuning

seeded = settings(derandomize=True, max_examples=12, deadline=None, database=None)
seeds, channel_counts = st.integers(0, 2**31), st.sampled_from([2, 2, 3, 5])
BINS, BIN_HZ = 40, 10.0


def unpacked(matrix):
    """The inverse of `packed`."""
    channels, parts = hermitian.size(matrix), matrix.swapaxes(-1, -2)
    above = np.zeros((*parts.shape[:-1], channels, channels), complex)
    above[..., *np.triu_indices(channels, 1)] = parts[..., channels::2] + 1j * parts[..., channels + 1 :: 2]
    return above + above.conj().swapaxes(-1, -2) + parts[..., :channels, None] * np.eye(channels)


def as_vectors(spectra):
    """(..., 2 * M, bins) as complex (..., bins, M)."""
    return np.moveaxis(spectra[..., ::2, :] + 1j * spectra[..., 1::2, :], -2, -1).astype(complex)


def as_spectra(vectors):
    return np.ascontiguousarray(np.ascontiguousarray(vectors, np.complex64).view(np.float32).mT)


def outers(vectors):
    return vectors[..., :, None] * vectors[..., None, :].conj()


def unit_trace(matrices, loading):
    return matrices / np.trace(matrices, axis1=-2, axis2=-1)[..., None, None] + loading * np.eye(matrices.shape[-1])


def random_covariances(rng, classes, channels, loading=0.02):
    return packed(unit_trace(outers(as_vectors(rng.standard_normal((classes, 2 * channels, BINS)))), loading))


def random_model(seed, channels, classes=3, frames=6, steps=1):
    rng = np.random.default_rng(seed)
    covariances = np.stack([random_covariances(rng, classes, channels) for _ in range(steps)])
    variances = rng.lognormal(size=(frames, classes, BINS)).astype(np.float32)
    return rng.standard_normal((frames, 2 * channels, BINS), np.float32), GaussianModel(covariances, variances)


def of_each_frame(model):
    return unpacked(model.covariances).repeat(len(model.variances) // len(model.covariances), axis=0)


def spread(values, reach_hz):
    """Means of whole bands, smoothed up and then down the spectrum."""
    carried, count = float(bands.carry(reach_hz, BIN_HZ)), values.shape[-1] // bands.BAND_BINS
    means = values[..., : count * bands.BAND_BINS].reshape(*values.shape[:-1], count, -1).mean(axis=-1)
    for _ in range(2):
        means = lfilter([1 - carried], [1, -carried], means, zi=carried * means[..., :1])[0][..., ::-1]
    return means[..., np.minimum(np.arange(values.shape[-1]) // bands.BAND_BINS, count - 1)]


@seeded
@given(seeds, st.integers(1, 3000), st.sampled_from([8000, 11025, 44100]), st.sampled_from([2, 3, 4]), channel_counts)
def test_the_stft_is_the_fft_of_windowed_frames_and_gives_the_sound_back(seed, samples, rate, overlap, channels):
    sound = np.random.default_rng(seed).standard_normal((channels, samples), np.float32)
    stft = STFT.symmetric(rate, 0.032, overlap)
    spectra = stft.analyse(sound)
    padded = np.pad(sound, ((0, 0), (stft.size - stft.hop, 2 * stft.size)))
    frames = np.lib.stride_tricks.sliding_window_view(padded, stft.size, axis=1)[:, :: stft.hop][:, : len(spectra)]
    np.testing.assert_allclose(as_vectors(spectra), np.fft.rfft(frames * stft.windows[0]).transpose(1, 2, 0), atol=1e-4)
    np.testing.assert_allclose(stft.synthesise([spectra[:1], spectra[1:]], samples), sound, atol=1e-5)


@seeded
@given(seeds, channel_counts)
def test_hermitian_algebra(seed, channels):
    mixture, model = random_model(seed, channels)
    matrices, vectors = unpacked(model.covariances[0]), as_vectors(mixture)
    np.testing.assert_array_equal(packed(matrices), model.covariances[0])
    np.testing.assert_allclose(unpacked(hermitian.inverse(model.covariances[0])), np.linalg.inv(matrices), atol=2e-3)
    np.testing.assert_allclose(
        hermitian.mean_eigenvalue(model.covariances[0])[:, 0] ** channels, np.linalg.det(matrices).real, 1e-3
    )
    sums = np.einsum("tkf,tfab->kfab", model.variances, outers(vectors))
    np.testing.assert_allclose(unpacked(hermitian.weighted_sums(mixture[:, None], model.variances)), sums, atol=1e-3)


@seeded
@given(seeds, channel_counts, st.integers(2, 7), st.sampled_from([1, 3]))
def test_the_filter_is_the_posterior_mean(seed, channels, classes, steps):
    mixture, model = random_model(seed, channels, classes, steps=steps)
    parts = model.variances[..., None, None] * of_each_frame(model)
    expected = parts @ np.linalg.solve(parts.sum(axis=1), as_vectors(mixture)[..., None])[:, None]
    np.testing.assert_allclose(as_vectors(model.filter(mixture)), expected[:, :-1, ..., 0], atol=2e-3)


@seeded
@given(seeds, channel_counts)
def test_the_covariance_step_is_a_congruence_that_rests_where_the_sums_agree(seed, channels):
    rng = np.random.default_rng(seed)
    parts = [random_covariances(rng, 1, channels) for _ in range(3)]
    old, *sums = (unpacked(part)[0] for part in parts)
    observed, expected = (each / np.einsum("fab,fba->f", old, each)[:, None, None] for each in sums)
    step = np.eye(channels) + np.linalg.solve(1.5 * observed + 2.5 * expected, observed - expected)
    for given_sums, wanted in ((parts[1:], step @ old @ step.conj().mT), ([parts[1], 3 * parts[1]], old)):
        model = GaussianModel(parts[0][None].copy(), np.ones((1, 1, BINS), np.float32))
        fit_covariances(model, np.stack(given_sums))
        np.testing.assert_allclose(unpacked(model.covariances[0])[0], unit_trace(wanted, 0), atol=1e-3)


@seeded
@given(seeds, channel_counts, st.integers(1, 3), st.sampled_from([128, 256, 384, 512]))
def test_the_priors_features(seed, channels, talkers, bins):
    rng = np.random.default_rng(seed)
    vectors = as_vectors(rng.standard_normal((talkers + 1, 2 * channels, bins)))
    matrices, variances = unit_trace(outers(vectors), 0.02), rng.lognormal(size=(2, talkers + 1, bins))
    x, images = (as_vectors(rng.standard_normal((2, count, 2 * channels, bins))) for count in (1, talkers))
    model, usual = GaussianModel(packed(matrices)[None], variances.astype("f4")), rng.lognormal(size=bins)
    found, starts = features.describe(
        features.Estimate(as_spectra(x[:, 0]), as_spectra(images), model, usual.astype("f4"))
    )

    def pooled(values):
        cells = features.cell_of_bin(bins)
        return np.add.reduceat(values, np.searchsorted(cells, np.unique(cells)), axis=-1) / np.bincount(cells)

    def heard(values):
        return pooled((matrices[:-1].diagonal(0, -2, -1).real * values).sum(axis=-1))

    rest, inverses = x - images.sum(axis=1, keepdims=True), np.linalg.inv(matrices)
    own, rival, total, left = ((abs(each) ** 2).sum(axis=-1) for each in (images, x - images, x, rest))
    width, noise = 1 / np.trace(inverses, axis1=-2, axis2=-1).real, left + variances[:, -1:]
    fits = total / (np.einsum("tfa,kfab,tfb->tkf", x[:, 0].conj(), inverses, x[:, 0]).real * width + 1e-4 * total)
    closeness = 1 / (np.einsum("kfab,jfba->kjf", inverses[:-1], matrices[:-1]).real * width[:-1, None] + 1e-3)
    near, floor = heard(abs(x) ** 2), variances[:, -1:, :, None] * matrices[-1].diagonal(0, -2, -1).real
    starts_wanted = np.concatenate([own + 0.01 * total, noise + 1e-4 * total], axis=1)
    own, rival, total = map(pooled, (own, rival, total))
    ratios = [
        own / total, rival / total, total / pooled(usual), pooled(noise) / total,
        heard(abs(images) ** 2) / near, heard(abs(rest) ** 2) / near, heard(floor) / near, near / total,
        pooled(fits[:, :-1]) / 30, pooled(fits[:, :-1].sum(axis=1, keepdims=True) - fits[:, :-1] + 1) / 30,
        30 * pooled(width[:-1]), pooled(closeness.sum(axis=1) - closeness.diagonal().T + 1) / 10,
        0.3 * pooled(fits[:, -1:]), pooled(usual) / usual[:128].mean(),
    ]  # fmt: skip
    wanted = [0.3 * np.log(each + 1e-4) for each in ratios]
    wanted += [(total - own - rival) / (2 * np.sqrt(own * rival) + 1e-3 * total), 2 * own / (own + rival) - 1]
    np.testing.assert_allclose(found, np.stack(np.broadcast_arrays(*wanted), axis=2), atol=0.02)
    np.testing.assert_allclose(starts, starts_wanted, 1e-3)


@seeded
@given(seeds, channel_counts)
def test_a_round_on_the_variances(seed, channels):
    mixture, model = random_model(seed, channels)
    usual, earlier = np.random.default_rng(seed).lognormal(size=(2, 3, BINS)).astype(np.float32)
    smoothing, matrices = tuning.PANNED_SMOOTHING, unpacked(model.covariances[0])
    twin, sums = np.concatenate([earlier[None], model.variances]).astype(float), 0
    for t in range(1, len(twin)):
        now = twin[t, :-1]
        timed = now + 0.08 * (twin[t - 1, :-1] + twin[min(t + 1, len(twin) - 1), :-1] - 2 * now)
        now[:] = timed + smoothing.bins * np.diff(np.pad(timed, ((0, 0), (1, 1)), "edge"), 2)
        now *= (
            1
            - smoothing.pull
            + smoothing.pull * (spread(now / usual[:-1], smoothing.reach_hz) * usual[:-1] / now) ** 0.25
        )
    for t, vector in enumerate(as_vectors(mixture), 1):
        now, inverse = twin[t, :-1], np.linalg.inv(np.einsum("kf,kfab->fab", twin[t], matrices))
        terms = np.stack([outers((inverse @ vector[..., None])[..., 0]), inverse])
        sums += twin[t, ..., None, None] * terms[:, None]
        observed, expected = np.einsum("kfab,sfba->skf", matrices[:-1], terms).real * now + tuning.DAMPING
        now *= observed / expected
    gathered = fit_variances(model, mixture, (usual, earlier), smoothing, STFT(1000, 100, 100, 100), True)
    np.testing.assert_allclose(model.variances, twin[1:], 5e-3)
    np.testing.assert_allclose(unpacked(gathered), sums, atol=1e-3 * np.abs(sums).max())


@seeded
@given(seeds, channel_counts, st.integers(3, 5))
def test_a_round_without_smoothing_makes_the_mixture_likelier(seed, channels, classes):
    mixture, model = random_model(seed, channels, classes, frames=30)

    def log_likelihood():
        covariance, vectors = np.einsum("tkf,tkfab->tfab", model.variances, of_each_frame(model)), as_vectors(mixture)
        distance = np.einsum("tfa,tfab,tfb->", vectors.conj(), np.linalg.inv(covariance), vectors).real
        return -distance - np.log(np.linalg.det(covariance).real).sum()

    before = log_likelihood()  # frames that are far apart are not smoothed together
    fit_variances(
        model,
        mixture,
        (model.variances[1], model.variances[0]),
        tuning.Smoothing(0, 0, 100),
        STFT(1, 1, 10**9, 1),
        False,
    )
    assert log_likelihood() > before


@seeded
@given(seeds, channel_counts)
def test_a_sweep_of_the_cacgmm(seed, channels):
    mixture, model = random_model(seed, channels)
    matrices, vectors = unpacked(model.covariances[0]), as_vectors(mixture)
    vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
    masks = model.variances / model.variances.sum(axis=1, keepdims=True)
    quadratic = np.einsum("tfa,kfab,tfb->tkf", vectors.conj(), np.linalg.inv(matrices), vectors).real
    likelihood = 1 / np.linalg.det(matrices).real / quadratic**channels
    posterior = (spread(masks, tuning.NEIGHBOUR_HZ) + tuning.LEAST_PRIOR) * likelihood
    posterior /= posterior.sum(axis=1, keepdims=True)

    cacgmm = CACGMM(model.covariances[0], BIN_HZ)
    cacgmm.expect(mixture, masks)
    np.testing.assert_allclose(masks, posterior, atol=2e-3)
    cacgmm.maximise()
    weights = posterior / quadratic / np.linalg.det(matrices).real ** (1 / channels)
    sums = np.einsum("tkf,tfab->kfab", weights, outers(vectors)) + 1e-3 * matrices
    np.testing.assert_allclose(unpacked(cacgmm.covariances), unit_trace(sums, tuning.CACGMM_LOADING), atol=5e-3)


@seeded
@given(seeds, st.integers(1, 9))
def test_the_noise_floor_is_the_least_power_of_two_spans(seed, span):
    rng = np.random.default_rng(seed)
    power = (rng.lognormal(size=(30, 5)) * (rng.random((30, 5)) > 0.3)).astype(np.float32)
    minima, floor = np.zeros((2, 5), np.float32), np.empty(5, np.float32)
    for t in range(len(power)):
        tracking.track_floor(power[t], t % span == 0, minima, floor)
        recent = np.ma.masked_equal(power[max(0, (t // span - 1) * span) : t + 1], 0)
        np.testing.assert_array_equal(floor, recent.min(axis=0).filled(0))


@seeded
@given(seeds, st.integers(1, 400))
def test_the_ceiling_lies_over_the_loud_frames(seed, frames):
    power, counts = np.random.default_rng(seed).lognormal(0, 4, frames), np.zeros(levels.OCTAVES)
    found = [tracking.track_ceiling(each, counts, 0.1) for each in power][-1]
    octaves = np.sort(np.floor(np.log2(power)) + 1)
    sounding = (octaves >= octaves[(frames - 1) // 2] + 3).sum()
    assert found == 2 ** (octaves[-int(np.ceil(min(max(sounding / 4, 15), frames / 2)))] + 5)
    np.testing.assert_array_equal(levels.without_knocks(power, 0.1), np.minimum(power, found))


@seeded
@given(seeds)
def test_a_pool_forgets_as_much_as_it_gains(seed):
    sums, pools = np.random.default_rng(seed).random((2, 4, 12), np.float32)
    sums *= np.float32([[0], [0.02], [0.05], [1]])
    expected = (1 - np.clip(sums[:, :6].sum(axis=1) / pools[:, :6].sum(axis=1), 0.01, 0.1))[:, None] * pools + sums
    past._pool(sums, 6, 0.01, 0.1, pools)
    np.testing.assert_allclose(pools, expected, 1e-5)


@pytest.mark.parametrize("silent_frames", [0, 150])
@pytest.mark.parametrize("channels", [2, 4])
def test_steady_noise_is_found_under_bursts_and_beside_digital_silence(silent_frames, channels):
    mixture = 0.1 * np.random.default_rng(0).standard_normal((300, 2 * channels, BINS), np.float32)
    mixture[::2] *= 30
    mixture[:silent_frames] = 0
    true_power = 2 * channels * 0.1**2
    assert (
        0.35 * true_power < np.median(NoiseMeter(0.064).process(mixture, hermitian.power(mixture)).power) < true_power
    )


@seeded
@given(seeds, st.integers(0, 33))
def test_bands_join_up_to_the_whole_spectra(seed, edge):
    sound, stft = np.random.default_rng(seed).standard_normal((3, 2, 300), np.float32), STFT(1000, 64, 32, 64)
    np.testing.assert_array_equal(np.concatenate(stft.analyse_bands(sound, (0, edge, 33)), -1), stft.analyse(sound))
