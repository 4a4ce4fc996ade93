"""`separate` and `inspect` on one recording, as a user runs them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import streamsep
from tests import scenes

RATE = scenes.RATE
TURNS = [[(0.2, 3.0)], [(2.4, 5.8)]]
SCENE = scenes.panned(degrees=[20, 70], turns=TURNS)
QUICK = ["--method", "geometric"]


@pytest.fixture
def talk(cli):
    soundfile.write("talk.wav", SCENE.mixture, RATE, "FLOAT")
    return "talk.wav"


def report_of(folder):
    return json.loads(Path(folder, "report.json").read_text())


def tracks_of(folder):
    return np.stack([soundfile.read(Path(folder, each["file"]))[0] for each in report_of(folder)["sources"]], axis=1)


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_the_demo_needs_no_option(cli):
    ran = cli("separate", scenes.DEMO)
    assert ran.code == 0 and "separated/demo: 3 talkers in a room" in ran.out and "Warning" not in ran.err
    assert names("separated") == ["demo"]
    assert names("separated/demo") == [
        *("labels.txt", "report.json", "rest.wav"),
        *("source-1.wav", "source-2.wav", "source-3.wav", "talkers.rttm"),
    ]
    info = soundfile.info("separated/demo/source-3.wav")
    assert (info.channels, info.samplerate, info.frames, info.subtype) == (1, RATE, 10 * RATE, "FLOAT")


@pytest.mark.parametrize("options", [["--fast"], QUICK, [*QUICK, "--streaming"], [*QUICK, "--format", "flac"]])
def test_tracks_and_report_describe_the_scene(cli, talk, options):
    ran = cli("separate", talk, "-o", "out", "--json", *options)
    report = json.loads(ran.out)
    assert report == report_of("out/talk")
    assert (report["format_version"], report["sample_rate"], report["seconds"]) == (1, RATE, 6.0)
    assert report["mixing"] == "panned" and report["warnings"] == []
    assert [source["pan_degrees"] for source in report["sources"]] == pytest.approx([20, 70], abs=1.5)
    assert scenes.sdr(tracks_of("out/talk"), SCENE) > (5 if "--streaming" in options else 20)


def test_stereo_tracks_and_the_rest_add_up_to_the_input(cli, talk):
    cli("separate", talk, "--stereo", "--channels", "2,1", *QUICK)
    total = tracks_of("separated/talk").sum(axis=1) + soundfile.read("separated/talk/rest.wav")[0]
    assert np.allclose(total, SCENE.mixture[:, ::-1], atol=1e-5)


def test_labels_and_rttm_say_who_spoke_when(cli, talk):
    cli("separate", Path(talk).rename("my talk.wav"), "--fast")
    labels = [line.split("\t") for line in Path("separated/my talk/labels.txt").read_text().splitlines()]
    rttm = [line.split() for line in Path("separated/my talk/talkers.rttm").read_text().splitlines()]
    for number, [(start, end)] in enumerate(TURNS, 1):
        times = [float(time) for *span, talker in labels if talker == f"source-{number}" for time in span]
        assert (min(times), max(times)) == pytest.approx((start, end), abs=0.5)
    for (start, end, talker), fields in zip(labels, rttm, strict=True):
        assert fields[:3] == ["SPEAKER", "my_talk", "1"] and fields[5:] == ["<NA>", "<NA>", talker, "<NA>", "<NA>"]
        assert (float(fields[3]), float(fields[4])) == pytest.approx((float(start), float(end) - float(start)))


def test_a_rerun_skips_only_the_same_input_and_options(cli, talk):
    cli("separate", talk, *QUICK)
    track = Path("separated/talk/source-1.wav")
    written = track.stat().st_mtime_ns
    again = cli("separate", talk, *QUICK)
    assert again.code == 0 and "Skipped" in again.err and "2 talkers" in again.out

    for change in (["--stereo"], ["--channels", "2,1"], ["--format", "flac"]):
        ran = cli("separate", talk, *QUICK, *change)
        assert ran.code == 1 and "other options" in ran.err and "--force" in ran.err
    soundfile.write(talk, SCENE.mixture[::-1], RATE, "FLOAT")
    assert "another input" in cli("separate", talk, *QUICK).err
    assert track.stat().st_mtime_ns == written


def test_a_result_that_lost_a_track_is_not_called_done(cli, talk):
    cli("separate", talk, *QUICK)
    Path("separated/talk/source-2.wav").unlink()
    ran = cli("separate", talk, *QUICK)
    assert ran.code == 1 and "lost a track" in ran.err


def test_force_leaves_no_stale_track_and_keeps_the_users_files(cli, talk):
    cli("separate", talk, *QUICK)
    Path("separated/talk/notes.txt").write_text("mine")
    assert cli("separate", talk, *QUICK, "--sources", "1", "--format", "flac", "--force").code == 0
    assert names("separated/talk") == [
        *("labels.txt", "notes.txt", "report.json", "rest.flac", "source-1.flac", "talkers.rttm")
    ]


def test_a_failed_rerun_keeps_the_earlier_result(cli, talk):
    cli("separate", talk, *QUICK)
    before = tracks_of("separated/talk")
    soundfile.write(talk, np.r_[SCENE.mixture, [[np.nan, 0]]], RATE, "FLOAT")
    assert cli("separate", talk, *QUICK, "--force").code == 1
    assert np.array_equal(tracks_of("separated/talk"), before) and names("separated") == ["talk"]


def test_an_input_is_never_replaced(cli, talk):
    Path("rest").mkdir()
    ran = cli("separate", Path(talk).rename("rest/rest.wav"), "-o", ".", "--force", *QUICK)
    assert ran.code == 1 and "own input" in ran.err
    assert np.array_equal(soundfile.read("rest/rest.wav", dtype="float32")[0], SCENE.mixture)


def test_flac_says_when_it_clips(cli):
    soundfile.write("hot.wav", 5 * SCENE.mixture, RATE, "FLOAT")
    assert "clipped in source-1.flac, source-2.flac" in cli("separate", "hot.wav", "--format", "flac", *QUICK).err


def test_two_recorders_are_separated_as_one(cli):
    scene = scenes.podcast(18)
    soundfile.write("host.wav", scene.mixture[: 16 * RATE, 0], RATE, "FLOAT")
    soundfile.write("guest.flac", soxr.resample(scene.mixture[2 * RATE :, 1], RATE, RATE * (1 + 80e-6)), RATE)
    ran = cli("separate", "--pair", "host.wav", "guest.flac", "--fast")
    report = report_of("separated/host+guest")
    assert report["pair"]["offset_seconds"] == pytest.approx(2, abs=0.002)
    assert report["pair"]["drift_ppm"] == pytest.approx(80, abs=2)
    assert "guest.flac started 2.000 s after host.wav" in ran.err and "the first 2.0 s and the last 2.0 s" in ran.err

    # The host opens and the guest closes, each while the other's recorder is off.
    host, guest = tracks_of("separated/host+guest").T
    wanted = scene.references[: 17 * RATE, 0]
    assert abs(len(host) - 18 * RATE) < 20 and wanted.var() > 100 * (host[: 17 * RATE] - wanted).var()
    assert guest[-RATE:].std() == pytest.approx(scene.references[-RATE:, 1].std(), rel=0.02)
    assert report["sources"][0]["active"][0][0] < 1 and report["sources"][1]["active"][-1][1] > 17


@pytest.mark.parametrize("options", [["--fast"], ["--fast", "--streaming"], QUICK])
def test_one_recorder_alone_is_kept_in_the_rest_if_it_is_nobodys_own(cli, options):
    mixture = scenes.panned(degrees=[38, 52]).mixture
    soundfile.write("a.wav", mixture[:, 0], RATE, "FLOAT")
    soundfile.write("b.wav", mixture[RATE:, 1], RATE, "FLOAT")
    cli("separate", "--pair", "a.wav", "b.wav", "--stereo", *options)
    tracks, rest = tracks_of("separated/a+b"), soundfile.read("separated/a+b/rest.wav")[0]
    assert tracks.shape == (6 * RATE, 2, 2) and not tracks[:RATE].any()
    assert np.allclose((tracks.sum(axis=1) + rest)[:, 0], mixture[:, 0], atol=1e-5)


def test_a_name_cannot_steer_the_terminal(cli, talk):
    name = "[bold]\x1b[2J$x_$ :cat:.wav"
    ran = cli("separate", Path(talk).rename(name), "missing\x1b[2J.wav", *QUICK)
    assert "\x1b" not in ran.out + ran.err and r"[bold]\x1b[2J$x_$ :cat:.wav" in ran.out
    assert report_of(Path("separated", name[:-4]))["inputs"] == [name]


def test_inspect_tells_who_where_and_when_and_writes_nothing(cli, talk):
    lines = cli("inspect", talk).out.splitlines()
    assert lines[0] == "talk.wav: 0:06.0 at 16000 Hz, 2 talkers, panned"
    assert lines[2].split()[:3] == ["source-1", "left", "0:00.1"] and lines[-1].endswith("source-2")
    report = json.loads(cli("inspect", talk, "--json").out)
    assert report["sources"][1]["active"][0][0] == pytest.approx(2.4, abs=0.5)
    assert names(".") == [talk]


def test_help_and_version_load_no_numerical_library():
    for arguments, wanted in ((["--version"], streamsep.__version__), (["separate", "--help"], "--sources")):
        command = [sys.executable, "-X", "importtime", "-m", "streamsep", *arguments]
        ran = subprocess.run(command, capture_output=True, text=True, check=True)
        assert wanted in ran.stdout and "numpy" not in ran.stderr


def test_compilation_is_announced_once(capsys):
    import numba

    from streamsep.cli.console import announces_compilation

    kernels = [numba.njit(lambda: 1), numba.njit(lambda: 2)]
    command = announces_compilation(lambda: [kernel() for kernel in kernels])
    command()
    command()
    assert capsys.readouterr().err.count("Compiling") == 1


def test_the_bar_shows_the_name_and_the_time_left(capsys, monkeypatch):
    from streamsep.cli import progress

    clock = iter([0, 0, 30])
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with progress.Bars() as bars:
        bars.update("[red]talk.wav", 0)
        bars.update("[red]talk.wav", 0.25)
    drawn = capsys.readouterr().err
    assert "[red]talk.wav" in drawn and "25%" in drawn and "1:30 left" in drawn
