"""`--method icalae` on recordings."""

import json
import subprocess
import sys
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
import soundfile

from benchmarks.icalae_paper import fastica, sir_db
from streamsep import separate
from streamsep.errors import InputError
from streamsep.options import Options
from streamsep.pipeline.recording import separate_recording
from tests import scenes
from tests.scenes import RATE

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TIMES = np.arange(3 * RATE) / RATE


@dataclass
class Clip:
    audio: np.ndarray
    rate: int = RATE
    block: int = 16384
    repeats: int = 1

    @property
    def channels(self):
        return self.audio.shape[1]

    @property
    def seconds(self):
        return self.repeats * len(self.audio) / self.rate

    def blocks(self):
        for _ in range(self.repeats):
            for start in range(0, len(self.audio), self.block):
                yield self.audio[start : start + self.block].astype(np.float32)


def unmix(audio, rate=RATE, block=16384, **options):
    pieces = []
    layout = separate_recording(Clip(audio, rate, block), Options(method="icalae", **options), pieces.append)
    return np.concatenate([piece.tracks for piece in pieces]), np.concatenate([piece.rest for piece in pieces]), layout


def mix(sources, seed=0, channels=None):
    """The mixture, and each source as its loudest channel holds it."""
    mixing = np.random.default_rng(seed).uniform(-1, 1, (channels or sources.shape[1], sources.shape[1]))
    return sources @ mixing.T, sources * mixing[np.abs(mixing).argmax(axis=0), np.arange(sources.shape[1])]


def worst_match_db(tracks, references):
    """Allows no change of gain, sign or timing."""
    errors = np.square(tracks[:, :, None] - references[:, None, :]).sum(axis=0).min(axis=0)
    return 10 * np.log10(np.square(references).sum(axis=0) / errors).min()


def sine(hertz):
    return np.sin(2 * np.pi * hertz * TIMES)


def saw(hertz):
    return 2 * (hertz * TIMES % 1) - 1


def noise(seed):
    return np.random.default_rng(seed).uniform(-1, 1, len(TIMES))


@pytest.mark.filterwarnings("ignore:FastICA did not converge")
@pytest.mark.parametrize("talkers", [2, 4, 8])
def test_speech_comes_out_at_its_own_level_and_cleaner_than_from_fastica(talkers):
    voices = np.column_stack([scenes.voices(6, 5.0), scenes.voices(2, 5.0, seed=1)[::-1]])[:, :talkers]
    mixture, references = mix(voices.astype(np.float64), talkers)
    tracks, rest, layout = unmix(mixture)
    assert tracks.shape == mixture.shape
    assert worst_match_db(tracks, references) > 40
    assert np.abs(rest).max() < 1e-5
    assert (layout.mixing, layout.warnings) == ("panned", [])
    assert min(source.confidence for source in layout.sources) > 0.5
    standard = (voices - voices.mean(axis=0)) / voices.std(axis=0)
    ours, theirs = (np.linalg.lstsq(standard, outputs)[0].T for outputs in (tracks, mixture @ fastica(mixture).T))
    assert sir_db(ours).mean() > sir_db(theirs).mean() + 3


@pytest.mark.parametrize(
    "waves",
    [
        pytest.param([sine(220), sine(440), sine(660), sine(880)], id="harmonic tones"),
        pytest.param([sine(440), sine(441)], id="beating tones"),
        pytest.param([saw(220), np.sign(sine(331)), sine(523), 2 * np.abs(saw(147)) - 1], id="synthesiser"),
        pytest.param([saw(110), saw(113), noise(0)], id="detuned"),
        pytest.param([noise(0), noise(1), noise(2)], id="uniform noises"),
        pytest.param([10 * scenes.voices(1, 3.0)[:, 0], noise(0), noise(1), sine(50)], id="a voice among them"),
    ],
)
def test_bounded_signals(waves):
    mixture, references = mix(0.1 * np.column_stack(waves))
    tracks, _, layout = unmix(np.round(mixture * 32768) / 32768)
    assert worst_match_db(tracks, references) > 30
    assert layout.warnings == []


@pytest.mark.parametrize(("rate", "gain"), [(8000, 1.0), (44100, 1e-5), (96000, 1e4)])
def test_tracks_run_left_to_right_at_any_rate_and_level(rate, gain):
    scene = scenes.panned(seconds=3.0, degrees=[0, 120], rate=rate, noise_db=-90)
    tracks, _, layout = unmix(scene.mixture * gain, rate)
    assert [source.pan_degrees for source in layout.sources] == pytest.approx([0, 120], abs=0.2)
    assert all(worst_match_db(tracks[:, [i]] / gain, scene.references[:, [i]]) > 40 for i in range(2))


def test_stereo_tracks_and_the_rest_add_up_and_sources_keeps_the_loudest():
    mixture, references = mix(scenes.voices(3, 3.0) * [1, 0.03, 1])
    images, rest, layout = unmix(mixture, sources=2, stereo=True)
    assert images.shape == (len(mixture), 2, 3)
    assert len(layout.sources) == 2
    assert np.allclose(images.sum(axis=1) + rest, mixture, atol=1e-6)
    assert worst_match_db(rest, references[:, [1]]) > 15


def test_block_size_changes_nothing():
    mixture, _ = mix(scenes.voices(3, 3.0))
    assert np.allclose(unmix(mixture, block=777)[0], unmix(mixture, block=10**6)[0], atol=1e-4)


@pytest.mark.parametrize(
    ("make", "mixing", "cause"),
    [
        (lambda: scenes.room(2), "room", "delays or reverberation"),
        (lambda: scenes.podcast(), "room", "delays or reverberation"),
        (lambda: scenes.panned(3), "panned", "more sources than channels"),
    ],
)
def test_what_gains_cannot_undo_is_pointed_to_the_default_method(make, mixing, cause):
    _, _, layout = unmix(make().mixture)
    (warning,) = layout.warnings
    assert all(words in warning for words in ("not an instantaneous mixture", cause, "--method auto"))
    assert layout.mixing == mixing
    assert min(source.confidence for source in layout.sources) < 0.5


def test_noise_on_the_channels_is_not_called_a_room():
    assert unmix(scenes.panned(2, noise_db=-25).mixture)[2].warnings == []


def test_gaussian_noises_are_said_to_be_inseparable():
    _, _, layout = unmix(mix(np.random.default_rng(0).normal(0, 0.1, (2 * RATE, 2)))[0])
    assert "cannot be told apart" in layout.warnings[0]
    assert [source.confidence for source in layout.sources] == [0, 0]


def test_spare_channels_give_no_spare_tracks():
    mixture, references = mix(scenes.voices(2, 3.0), channels=4)
    tracks, _, layout = unmix(mixture)
    assert tracks.shape[1] == 2
    assert worst_match_db(tracks, references) > 40
    assert "only 2 independent" in layout.warnings[0]


def test_a_recorders_offset_goes_to_the_rest():
    mixture, references = mix(scenes.voices(2, 3.0))
    tracks, rest, _ = unmix(mixture + np.array([0.2, -0.1]))
    assert worst_match_db(tracks, references - references.mean(axis=0)) > 40
    assert np.allclose(rest, [0.2, -0.1], atol=0.01)


def test_silence_gives_no_tracks():
    tracks, rest, layout = unmix(np.zeros((5000, 3)))
    assert (tracks.shape, rest.shape, layout.sources) == ((5000, 0), (5000, 3), [])
    assert "silent" in layout.warnings[0]


@pytest.mark.parametrize("samples", [2, 5, 100, 3000])
def test_a_moment_of_sound_gives_finite_tracks_and_says_so(samples):
    mixture = np.random.default_rng(0).uniform(-0.5, 0.5, (samples, 3))
    images, rest, layout = unmix(mixture, stereo=True)
    assert np.allclose(images.sum(axis=1) + rest, mixture, atol=1e-5)
    assert "too short" in layout.warnings[-1]


@pytest.mark.parametrize(
    ("channels", "sources", "message"), [(1, None, "1 channel"), (65, None, "up to 64"), (2, 3, "auto")]
)
def test_impossible_requests_are_refused(channels, sources, message):
    with pytest.raises(InputError, match=message):
        separate(np.zeros((100, channels)), RATE, method="icalae", sources=sources)


def test_a_talker_who_speaks_once_at_the_end_of_a_long_recording_is_found():
    mixture, references = mix(scenes.voices(3, 240.0, rate=8000, turns=[[(0, 240)], [(0, 240)], [(238, 240)]]))
    assert worst_match_db(unmix(mixture, 8000)[0], references) > 30


def test_memory_does_not_grow_with_length_and_progress_reaches_the_end():
    mixture, _ = mix(scenes.voices(2, 10.0))
    unmix(mixture)  # compilation takes memory too
    peaks = []
    for repeats in (4, 40):
        shares = []
        tracemalloc.start()
        separate_recording(
            Clip(mixture, repeats=repeats), Options(method="icalae"), lambda piece: None, progress=shares.append
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert shares == sorted(shares)
        assert shares[-1] == pytest.approx(1)
    assert peaks[1] < 1.3 * peaks[0]


def test_the_command_writes_a_track_for_each_of_four_channels(tmp_path):
    mixture, references = mix(scenes.voices(4, 4.0))
    soundfile.write(tmp_path / "desk.wav", mixture, RATE)
    command = [sys.executable, "-m", "streamsep", "separate", "desk.wav", "--method", "icalae"]
    subprocess.run(command, cwd=tmp_path, check=True)
    folder = tmp_path / "separated" / "desk"
    report = json.loads((folder / "report.json").read_text())
    assert (report["method"], report["mixing"], report["warnings"]) == ("icalae", "panned", [])
    assert all(source["active"] and source["level_db"] > -60 for source in report["sources"])
    tracks = np.column_stack([soundfile.read(folder / source["file"])[0] for source in report["sources"]])
    assert worst_match_db(tracks, references) > 30
