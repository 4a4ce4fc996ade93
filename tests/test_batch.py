import json
import os
from pathlib import Path

import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsep import StreamsepError, find_recordings
from streamsep.files.jobs import run_all
from tests import scenes

QUICK = ["--method", "geometric"]


def save(name, talkers):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(name, scenes.panned(talkers, 4).mixture, scenes.RATE, format="WAV")


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_folder_with_a_bad_file_then_a_rerun(cli, jobs):
    for name, talkers in {"a/talk.wav": 2, "b/talk.wav": 3, "b/talk.flac": 2, "no suffix": 2}.items():
        save(name, talkers)
    for name in ("a/broken.wav", "a/notes.txt", "a/._talk.wav"):
        Path(name).write_text("not sound")
    ran = cli("separate", ".", "--jobs", jobs, *QUICK)
    assert ran.code == 1 and "4 done, 1 failed." in ran.err
    rows = [line.split() for line in ran.out.splitlines()]
    assert rows[2][:2] == ["a/broken.wav", "failed"] and "not audio" in " ".join(rows[2])
    assert rows[3:] == [
        ["a/talk.wav", "done", "2", "0:04.0", "separated/a/talk"],
        ["b/talk.flac", "done", "2", "0:04.0", "separated/b/talk-flac"],
        ["b/talk.wav", "done", "3", "0:04.0", "separated/b/talk-wav"],
    ]

    save("a/broken.wav", 2)
    again = cli("separate", ".", "--jobs", jobs, "--json", *QUICK)
    entries = json.loads(again.out)  # the first run's tracks lie in the folder too, and are not taken for inputs
    assert again.code == 0 and [entry["status"] for entry in entries] == ["skipped", "done", *["skipped"] * 3]
    assert [len(entry["sources"]) for entry in entries] == [2, 2, 2, 2, 3]


def test_names_take_in_only_what_tells_them_apart():
    places = find_recordings(["x/a/talk.wav", "x/b/talk.wav", "x/b/solo.v2.mp3", "x/a/../a/talk.wav", "...wav"])
    assert list(map(str, places.values())) == ["a/talk", "b/talk", "solo.v2", "input"]
    places = find_recordings([Path("take."), "..a.wav", ".wav", "..mp3", "...wav"])
    assert list(map(str, places.values())) == ["take.", "..a", ".wav", "input-mp3", "input-wav"]


paths = st.tuples(
    st.sampled_from(["", "a/", "A/", "b/", "a/b/", "../"]),
    st.sampled_from(["t", "T", "t-wav", "t-2", "t-wav-2", "a", ".."]),
    st.sampled_from([".wav", ".WAV", ".mp3"]),
).map("".join)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(paths, min_size=1, max_size=12, unique=True))
def test_results_never_collide_whatever_the_order(names):
    places = find_recordings(names)
    assert len({str(place).lower() for place in places.values()}) == len(names)
    assert all(".." not in place.parts and not place.is_absolute() for place in places.values())
    assert find_recordings(names[::-1]) == places


def test_even_a_crash_stops_no_other_file():
    ends = dict(run_all(["1", "0", "2"], lambda name, _: 2 / int(name), 2, lambda *_: None))
    assert (ends["1"], ends["2"]) == (2, 1)
    assert isinstance(ends["0"], StreamsepError) and "ZeroDivisionError" in str(ends["0"])


def test_linked_folders_are_searched_once_and_pipes_are_passed_over(cli):
    for name in ("top/may/a.wav", "top/.store/c.wav", "elsewhere/b.wav", "neighbour.wav"):
        save(name, 2)
    links = {"june": "../elsewhere", "june-again": "june", "latest": "may", "may/loop": "..", "up": "..", "z": ".store"}
    for link, target in links.items():
        Path("top", link).symlink_to(target)
    for name in ("pipe.wav", "pipe", "may/report.json"):
        os.mkfifo(f"top/{name}")
    assert list(find_recordings(["top"])) == ["top/june/b.wav", "top/may/a.wav", "top/z/c.wav"]


def test_a_folder_that_cannot_be_listed_is_named(cli, monkeypatch, caplog):
    save("top/a.wav", 2)
    save("top/locked/b.wav", 2)
    scandir = os.scandir

    def refusing(path):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert list(find_recordings(["top"])) == ["top/a.wav"]
    assert caplog.messages == ["Warning: The folder 'top/locked' was passed over: Permission denied."]


def test_a_recording_that_lies_among_a_result_is_still_found(cli):
    save("talk.wav", 2)
    cli("separate", "talk.wav", *QUICK)
    save("separated/talk/source-7.wav", 2)
    for folder in ("separated", "separated/talk"):
        assert list(find_recordings([folder])) == ["separated/talk/source-7.wav"]


def test_a_playlist_in_a_folder_is_never_followed(cli):
    save("talk.wav", 2)
    os.mkfifo(".endless.wav")
    Path("list.txt").write_text("ffconcat version 1.0\nfile talk.wav\n")
    Path("live.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\n.endless.wav\n")
    assert list(find_recordings(["."])) == ["talk.wav"]
