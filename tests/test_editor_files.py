"""Files that go back into an editor: stand-ins for the originals, timecode, bit depths and names."""

import json
import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsep import separate_file
from streamsep.dsp.recordings import LazyRecording
from streamsep.io.clock import Clock
from streamsep.io.names import file_names
from tests import scenes

RATE = scenes.RATE
HOSTS = scenes.hosts(3)
NOON = 12 * 3600


def chunks_of(path):
    data, found, start = Path(path).read_bytes(), {}, 12
    assert struct.unpack_from("<I", data, 4)[0] == len(data) - 8
    while start < len(data):
        name, size = struct.unpack_from("<4sI", data, start)
        found[name], start = data[start + 8 : start + 8 + size], start + 8 + size + size % 2
    return found


def broadcast_wav(path, sound, rate, second, subtype="PCM_24", tracks=("boom",)):
    soundfile.write(path, sound, rate, subtype)
    listed = "".join(
        f"<TRACK><INTERLEAVE_INDEX>{k}</INTERLEAVE_INDEX><NAME>{name}</NAME></TRACK>"
        for k, name in enumerate(tracks, 1)
    )
    extra = {
        b"bext": b"Take 3".ljust(338, b"\0") + struct.pack("<Q", round(second * rate)) + bytes(256) + b"A=PCM\r\n",
        b"iXML": f"<BWFXML><SCENE>7</SCENE><TRACK_LIST>{listed}</TRACK_LIST></BWFXML>".encode(),
        b"cue ": struct.pack("<III4sIII", 1, 1, 4000, b"data", 0, 0, 4000),
        b"LIST": b"adtllabl" + struct.pack("<II", 8, 1) + b"cut\0",
    }
    chunks = b"".join(
        name + struct.pack("<I", len(each)) + each + bytes(len(each) % 2)
        for name, each in (extra | chunks_of(path)).items()
    )
    Path(path).write_bytes(b"RIFF" + struct.pack("<I", len(chunks) + 4) + b"WAVE" + chunks)
    return extra


def time_reference(path):
    with av.open(str(path)) as container:
        return int(container.metadata["time_reference"])


def error_db(found, wanted):
    return 10 * np.log10(np.square(found - wanted).sum() / np.square(wanted).sum() + 1e-30)


def recorded(sound, start, rate, ppm):
    return soxr.resample(sound[round(start * RATE) :], RATE, rate * (1 + ppm / 1e6))


RECORDERS = {"anna": (0.5, RATE, 0, "PCM_24"), "Ben 2": (0, 22_050, 90, "PCM_16"), "cléo": (1.2, RATE, -60, "FLOAT")}


@pytest.fixture
def originals(cli):
    return {
        name: broadcast_wav(f"{name}.wav", recorded(sound, *timing), timing[1], NOON + timing[0], subtype)
        for sound, (name, (*timing, subtype)) in zip(HOSTS.mixture.T, RECORDERS.items(), strict=True)
    }


def test_each_file_drops_in_for_its_original(cli, originals):
    files = [f"{name}.wav" for name in RECORDERS]
    before = [Path(file).read_bytes() for file in files]
    assert cli("separate", "--together", *files, "--per-microphone").code == 0
    (folder,) = Path("separated").iterdir()
    assert {file.name for file in folder.glob("*.wav")} == {*files, "rest.wav"} and not list(folder.glob(".*"))
    for host, (name, (*timing, _)) in enumerate(RECORDERS.items()):
        old, new = soundfile.info(f"{name}.wav"), soundfile.info(path := folder / f"{name}.wav")
        assert (new.samplerate, new.frames, new.subtype, new.format) == (
            old.samplerate,
            old.frames,
            old.subtype,
            old.format,
        )
        assert originals[name].items() <= chunks_of(path).items()
        assert error_db(soundfile.read(path)[0], recorded(HOSTS.images[host, :, host], *timing)) < -22
    assert "Skipped" in cli("separate", "--together", *files, "--per-microphone").err
    assert [Path(file).read_bytes() for file in files] == before


def test_aligned_files_share_one_timeline_and_timecode(cli, originals):
    cli("separate", "--together", ".", "--per-microphone", "--aligned", "--fast", "--names", "a,b", "-o", "../out")
    (folder,) = Path("../out").glob(f"{Path.cwd().name}")
    files = [folder / name for name in ("a.wav", "b.wav", "cléo.wav", "rest.wav")]
    assert len({(soundfile.info(file).frames, soundfile.info(file).samplerate) for file in files}) == 1
    assert {time_reference(file) for file in files} == {NOON * 22_050}


def test_a_poly_wavs_channels_all_come_back_under_their_track_names(cli):
    scene = scenes.hosts(2, microphones=3)
    broadcast_wav(
        "poly.wav", np.c_[scene.mixture, 0 * scene.mixture[:, 0]], RATE, NOON, tracks=["host", "../guest", "spare"]
    )
    ran = cli("separate", "poly.wav", "--per-microphone", "--fast")
    sounds = [soundfile.read(f"separated/poly/{name}.wav")[0] for name in ("host", "_guest", "spare", "mic-4")]
    assert scenes.sdr(np.transpose(sounds[:2]), scene) > 20 and not np.any(sounds[2:]) and "into spare.wav" in ran.out
    ixml = chunks_of("separated/poly/_guest.wav")[b"iXML"]
    assert b"<SCENE>7" in ixml and b"guest" in ixml and b"host" not in ixml


def test_an_original_is_never_overwritten(cli, originals):
    Path("take").mkdir()
    files = [Path(f"{name}.wav").rename(f"take/{name}.wav") for name in RECORDERS]
    before = [file.read_bytes() for file in files]
    ran = cli("separate", "--together", "take", "--per-microphone", "-o", ".", "--force")
    assert ran.code == 1 and "its own input" in ran.err and [file.read_bytes() for file in files] == before


@pytest.mark.parametrize("bits", [16, 24, 32])
def test_tracks_carry_the_timecode_and_say_when_they_clip(cli, bits):
    broadcast_wav("loud.wav", scenes.panned(2, 4).mixture * 3, RATE, NOON, "FLOAT")
    ran = cli("separate", "loud.wav", "--bits", bits, "--names", "Al")
    assert ("clipped in Al.wav" in ran.err) == (bits < 32)
    for name in ("Al", "source-2", "rest"):
        assert time_reference(file := f"separated/loud/{name}.wav") == NOON * RATE
        assert soundfile.info(file).subtype == ("FLOAT" if bits == 32 else f"PCM_{bits}")


def test_timecode_places_a_file_that_shares_no_sound(cli):
    host, guest = scenes.voices(2, 12, turns=[[(0, 4), (8, 10)], [(4, 8), (10, 12)]]).T
    broadcast_wav("host.wav", host, RATE, NOON)
    broadcast_wav("guest.wav", guest[3 * RATE :], RATE, NOON + 3)
    report = json.loads(cli("separate", "--together", "host.wav", "guest.wav", "--json").out)
    assert report["pair"]["offset_seconds"] == 3 and report["sources"][1]["active"][0][0] == pytest.approx(4, abs=0.3)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    st.floats(0, 2), st.floats(-900, 900), st.sampled_from([8000, 11_025]), st.lists(st.floats(0.2, 1.8), max_size=2)
)
def test_a_clock_gives_back_the_file_that_it_placed(offset, ppm, rate, gaps):
    sound = np.sin(np.arange(2 * rate)[:, None] / 9, dtype=np.float32) * np.hanning(2 * rate)[:, None].astype("f4")
    clock = Clock(offset, 1 + ppm / 1e6, tuple((at, 0.3) for at in sorted(gaps)))
    placed = clock.placed(LazyRecording(rate, 1, 2, lambda: iter([sound])), 11_025)
    assert error_db(np.concatenate(list(clock.restored(placed, rate, len(sound)).blocks())), sound) < -40


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cs"]), max_size=300)
        | st.sampled_from(["rest", "A", "a", "..", "CON"])
    )
)
def test_any_names_give_distinct_plain_file_names(names):
    files = file_names((name, ".wav") for name in names)
    assert len({file.casefold() for file in [*files, "rest.wav"]}) == len(names) + 1
    assert all(
        file == Path(file).name and file[0] != "." and len(file.encode()) < 255 and "\\" not in file for file in files
    )


def test_names_reach_every_file_and_a_result_is_renamed_without_separating(cli, monkeypatch):
    ran = cli("separate", scenes.DEMO, "--fast", "--names", "Zoë Li,../医生", "--plot")
    folder, names = Path("separated/demo"), ["Zoë Li.wav", "_医生.wav", "source-3.wav"]
    sounds, picture = [(folder / name).read_bytes() for name in names], (folder / "plot.png").read_bytes()
    assert [line.split("  ")[0] for line in ran.out.splitlines()[2:]] == names
    assert all(word in ran.out for word in ("left", "middle", "right", "first speaks", "alone"))
    assert "\t../医生\n" in (folder / "labels.txt").read_text() and " Zoë_Li " in (folder / "talkers.rttm").read_text()

    monkeypatch.setattr("streamsep.files.writing.separate_input", None)
    ran = cli("separate", scenes.DEMO, "--fast", "--names", "_医生,Zoë Li,rest,spare")
    assert "Renamed" in ran.err and "not used: spare" in ran.err and (folder / "plot.png").read_bytes() != picture
    assert [(folder / name).read_bytes() for name in ("_医生.wav", "Zoë Li.wav", "rest-2.wav")] == sounds
    assert "Skipped" in cli("separate", scenes.DEMO, "--fast").err

    (folder / "mine.wav").write_text("precious")
    listing = {file: file.read_bytes() for file in folder.iterdir()}
    assert "in the way" in cli("separate", folder, "--names", "x,mine").err
    assert {file: file.read_bytes() for file in folder.iterdir()} == listing
    assert "spare" not in cli("separate", folder, "--names", "x").err
    assert [(folder / name).read_bytes() for name in ("x.wav", "source-2.wav", "source-3.wav")] == sounds


def test_the_table_gives_a_time_at_which_each_speaks_alone(cli):
    soundfile.write("talk.wav", scenes.room(2, 10, turns=[[(0.5, 3), (6, 8)], [(2, 10)]]).mixture, RATE)
    left, right = (line.split() for line in cli("inspect", "talk.wav", "--names", "Al").out.splitlines()[2:4])
    assert left[:2] == ["Al", "left"] and right[:2] == ["source-2", "right"]
    times = [[float(row[cell][2:]) for cell in (2, 3, 5)] for row in (left, right)]
    np.testing.assert_allclose(times, [[0.5, 0.5, 2], [2, 3, 6]], atol=0.45)


def test_the_api_takes_several_files_and_names(cli, originals):
    result = separate_file([f"{name}.wav" for name in RECORDERS], "out", names=["x"], per_microphone=True)
    assert [source["name"] for source in result.report["sources"]] == ["x", "Ben 2", "cléo"]
