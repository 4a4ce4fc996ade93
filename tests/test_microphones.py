"""Three to eight microphones: as arrays, files, poly WAVs and folders, and with some that fail."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from scipy.ndimage import maximum_filter1d, uniform_filter1d

import streamsep
from tests import scenes

RATE = scenes.RATE
HOSTS = scenes.hosts(3)


@cache
def meeting(microphones, talkers=3):
    return scenes.room(talkers, 15, turns=scenes.in_turns(talkers, 15), microphones=microphones, spacing=0.05)


def result_in(folder):
    report = json.loads(Path(folder, "report.json").read_text())
    return report, np.stack([soundfile.read(Path(folder, source["file"]))[0] for source in report["sources"]], axis=1)


def test_more_microphones_separate_better():
    scene, scores = scenes.room(3, 10, microphones=4, spacing=0.08), []
    for count in (2, 3, 4):
        result = streamsep.separate(scene.mixture[:, :count], RATE, sources=3)
        scores.append(scenes.sdr(result.tracks, scene))
    assert scores[0] + 2 < scores[1] < scores[2]


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(("microphones", "talkers"), [(3, 4), (4, 3)])
def test_an_array_is_counted_and_its_images_add_up(microphones, talkers, streaming):
    scene = meeting(microphones, talkers)
    result = streamsep.separate(scene.mixture, RATE, streaming=streaming, stereo=True)
    assert result.tracks.shape == (len(scene.mixture), talkers, microphones) and not result.warnings
    np.testing.assert_allclose(result.tracks.sum(axis=1) + result.rest, scene.mixture, atol=1e-5)
    tracks = result.tracks[:, range(talkers), [source.channel for source in result.sources]]
    assert scenes.sdr(tracks, scene) > (6 if streaming else 18)


@pytest.mark.parametrize("gains", [(1, 1, 1, 1), (1, 0.06, 1, 1), (0.1, 0.1, 0.1, 2)])
def test_each_host_has_their_own_microphone_whatever_its_gain_and_an_empty_seat_gets_nothing(gains):
    scene = scenes.hosts(3, microphones=4)
    result = streamsep.separate(scene.mixture * np.float32(gains), RATE, fast=True)
    assert [source.channel for source in result.sources] == [0, 1, 2]
    assert scenes.sdr(result.tracks / gains[:3], scene) > 20


def test_a_stream_takes_its_channels_from_the_first_block():
    separator = streamsep.StreamSeparator(RATE, fast=True)
    assert separator.split(HOSTS.mixture).rest.shape == HOSTS.mixture.shape
    assert [source.channel for source in separator.sources if source.confidence > 0.5] == [0, 1, 2]
    with pytest.raises(streamsep.StreamsepError, match=r"\(samples, 3\)"):
        separator.process(HOSTS.mixture[:, :2])
    with pytest.raises(streamsep.StreamsepError, match="2 to 8 microphones"):
        streamsep.StreamSeparator(RATE, channels=9)


def test_a_poly_wav_gives_what_its_microphones_do(cli):
    a, b, c = HOSTS.mixture.T
    hiss = np.random.default_rng(0).normal(0, 1e-5, len(a))
    poly = np.c_[0.5 * a + 0.3 * b + 0.1 * c, 0.1 * a + 0.3 * b + 0.5 * c, a, b, 0 * a, c, hiss, a / 4]
    soundfile.write("poly.wav", poly, RATE, "PCM_24")
    soundfile.write("plain.wav", HOSTS.mixture, RATE, "PCM_24")
    ran = cli("separate", "poly.wav", "--fast")
    for words in ("1 is a mix", "2 is a mix", "5 is silent", "7 is silent", "8 is a copy"):
        assert words in ran.err
    assert "microphone 6" in ran.out and cli("separate", "plain.wav", "--fast").err == ""
    (report, tracks), (plain, expected) = result_in("separated/poly"), result_in("separated/plain")
    assert report["channels"] == [3, 4, 6] and report["sources"] == plain["sources"]
    assert np.array_equal(tracks, expected) and soundfile.info("separated/poly/rest.wav").channels == 3
    for number, source in enumerate(report["sources"]):
        assert (
            source["microphone"]
            == number + 1
            == np.argmax(source["gains_db"]) + 1
            == np.argmin(source["delays_ms"]) + 1
        )


@pytest.mark.parametrize("spacing", [0.01, 0.03])
def test_the_middle_of_a_close_row_is_no_mix(spacing):
    mixture = scenes.room(2, 6, microphones=3, spacing=spacing, noise_db=-70).mixture
    assert streamsep.separate(mixture, RATE, fast=True).channels == [0, 1, 2]


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("hiss", [0, 1e-5])
@pytest.mark.parametrize("dead", [slice(12 * RATE, None), slice(12 * RATE)], ids=["dies", "joins"])
def test_a_microphone_that_dies_or_joins_costs_only_itself(cli, dead, hiss, streaming):
    scene = scenes.room(3, 30, turns=scenes.in_turns(3, 30), microphones=4, spacing=0.06)
    sound = scene.mixture.copy()
    sound[dead, 1] = np.random.default_rng(0).normal(0, 1, len(sound[dead])) * hiss
    soundfile.write("flaky.wav", sound, RATE, "FLOAT")
    options = ["--fast", *["--streaming"] * streaming]
    assert "Channel 2 is dead from" in cli("separate", "flaky.wav", *options).err
    cli("separate", "flaky.wav", *options, "--channels", "1,3,4", "-o", "without")
    (_, tracks), (_, without) = result_in("separated/flaky"), result_in("without/flaky")
    assert tracks.shape[1] == 3 and scenes.sdr(tracks, scene) > scenes.sdr(without, scene) - (3 if streaming else 2)


def test_a_host_whose_microphone_dies_goes_on_through_another():
    scene = scenes.hosts(3, 30)
    sound = scene.mixture.copy()
    sound[15 * RATE :, 2] = 0
    result = streamsep.separate(sound, RATE, fast=True)
    assert len(result.sources) == 3
    before, after = (
        np.square(result.tracks[span, :, None] - scene.images[2, span, None]).sum(axis=0)
        / np.square(scene.images[2, span]).sum(axis=0)
        for span in (slice(14 * RATE), slice(17 * RATE, None))
    )
    track = before[:, 2].argmin()
    assert before[track, 2] < 0.01 and after[track].min() < 0.2


def episode(folder, starts=(0, 1.5, 0.4), ppms=(0, 120, -80), rates=(RATE, 22_050, RATE)):
    Path(folder).mkdir(parents=True)
    for number, (sound, start, ppm, rate) in enumerate(zip(HOSTS.mixture.T, starts, ppms, rates, strict=True)):
        own = soxr.resample(sound[round(start * RATE) :], RATE, rate * (1 + ppm / 1e6))
        soundfile.write(f"{folder}/mic {number + 9}.wav", own, rate, "PCM_24")


def test_a_folder_of_recorders_is_one_recording(cli):
    episode("one")
    ran = cli("separate", "--together", "one", "--fast")
    report, tracks = result_in("separated/one")
    assert "mic 10.wav started 1.5" in ran.err and report["sample_rate"] == 22_050 and tracks.shape[1] == 3
    assert [each["offset_seconds"] for each in report["recorders"]] == pytest.approx([0, 1.5, 0.4], abs=0.003)
    assert [each["drift_ppm"] for each in report["recorders"]] == pytest.approx([0, 120, -80], abs=5)
    assert [source["microphone"] for source in report["sources"]] == [1, 2, 3]


def test_several_folders_are_a_batch_and_one_recorders_files_stay_in_step(cli):
    for folder in ("may/take", "june/take"):
        episode(folder, (0, 0, 0), (0, 0, 0), [RATE] * 3)
    assert "2 done" in cli("separate", "--together", "may/take", "june/take", "--fast").err
    for folder in ("may/take", "june/take"):
        assert scenes.sdr(result_in(f"separated/{folder}")[1], HOSTS) > 22
    assert (
        "3 talkers" in cli("inspect", "--together", "may/take", "--plot", "take.png").out and Path("take.png").exists()
    )


@pytest.mark.parametrize("remote_first", [False, True])
def test_a_remote_guest_is_kept_and_named(cli, remote_first):
    three, guest = scenes.hosts(3), scenes.voices(3, 17, turns=scenes.in_turns(3, 17))[:, 2]
    pair = scenes.record(three.images[:2, :, :2], RATE, noise_db=-50)
    soundfile.write("studio.wav", pair.mixture, RATE, "FLOAT")
    soundfile.write("guest.wav", guest, RATE, "FLOAT")
    files = ["studio.wav", "guest.wav"][:: -1 if remote_first else 1]
    ran = cli("separate", "--together", *files, "--fast", "--per-microphone")
    assert ran.code == 0 and "guest.wav" in ran.err and "remote guest" in ran.err
    (folder,) = Path("separated").iterdir()
    assert np.square(soundfile.read(folder / "guest.wav")[0] - guest).sum() < 0.01 * np.square(guest).sum()
    assert scenes.sdr(np.stack([soundfile.read(folder / f"studio-{k}.wav")[0] for k in (1, 2)], axis=1), pair) > 20


def test_a_scene_of_four_microphones_is_mixed_separated_and_scored(cli):
    cli("mix", *scenes.VOICES[:3], "--microphones", 4, "--seconds", 8, "-o", "scene.wav")
    cli("separate", "scene.wav")
    assert json.loads(cli("score", "separated/scene", "scene-references", "--json").out)["mean"]["plain_sdr"] > 12


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("closed", [0, 0.003])
def test_gated_microphones_are_not_taken_for_dead_ones(closed, streaming):
    scene = scenes.hosts(4, 24)
    level = uniform_filter1d(scene.mixture**2, RATE // 50, axis=0)
    gates = maximum_filter1d(level > 0.05 * np.quantile(level, 0.97, axis=0), RATE // 4, axis=0, origin=RATE // 9)
    result = streamsep.separate(scene.mixture * np.maximum(gates, closed), RATE, fast=True, streaming=streaming)
    assert sorted(source.channel for source in result.sources if source.confidence) == [0, 1, 2, 3]
