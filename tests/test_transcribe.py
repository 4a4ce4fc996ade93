"""`streamsep transcribe`, with the real whisper-tiny."""

import json
import re
import shutil
import sys
from pathlib import Path

import av
import jiwer
import numpy as np
import pytest
import soundfile

from streamsep.dsp.recordings import LazyRecording
from streamsep.io.transcript import rendered
from streamsep.models.whisper import Whisper, Word
from streamsep.pipeline.api import array_recording
from streamsep.talkers.words import PackedTurns
from tests import scenes
from tests.whisper import convert

RATE = scenes.RATE


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return convert("openai/whisper-tiny", tmp_path_factory.mktemp("whisper"))


def plain(text):
    return " ".join(re.findall(r"[\w']+", text.lower()))


def test_people_who_talk_at_once_each_get_their_words(cli, tiny):
    scene = scenes.room(2, 16, turns=[[(0.2, 7)], [(3, 11)]], seed=1)
    soundfile.write("talk.wav", scene.mixture, RATE)
    ran = cli("transcribe", "talk.wav", "--model", tiny, "--names", "Al,<Bo> & co")
    folder, whisper = Path("separated/talk"), Whisper(str(tiny), "en", 1, print)
    transcript = json.loads((folder / "transcript.json").read_bytes())
    assert ran.code == 0 and transcript["language"] == "en" and ran.out == (folder / "transcript.txt").read_text()
    for name, clean, (start, end) in zip(["Al", "<Bo> & co"], scene.references.T, [(0.2, 7), (3, 11)], strict=True):
        lines = [line for line in transcript["lines"] if line["speaker"] == name]
        said = "".join(word.text for word in whisper.words(clean[: end * RATE], "en"))
        assert jiwer.wer(plain(said), plain(" ".join(line["text"] for line in lines))) < 0.45  # the other's give 1
        times = [time for line in lines for word in line["words"] for time in (word["start"], word["end"])]
        assert times == sorted(times) and start - 0.3 < times[0] < start + 0.8 and end - 0.8 < times[-1] < end + 0.4
    counts = []
    for suffix in ("srt", "vtt"):
        with av.open(str(folder / f"transcript.{suffix}")) as subtitles:
            counts.append(sum(packet.size > 0 for packet in subtitles.demux()))
    assert counts[0] == counts[1] >= 2 and "<v &lt;Bo&gt; &amp; co>" in (folder / "transcript.vtt").read_text()

    assert "Skipped" in cli("transcribe", folder).err
    assert "--force" in cli("transcribe", folder, "--language", "de", "--model", tiny).err
    (folder / "transcript.txt").write_text("corrected by hand")
    assert "transcript.txt has been edited" in cli("separate", folder, "--names", "Cy").err
    assert (
        "Cy: " in (folder / "transcript.srt").read_text()
        and (folder / "transcript.txt").read_text() == "corrected by hand"
    )


def test_silence_has_no_words_and_a_users_transcript_is_kept(cli, tiny):
    soundfile.write("hiss.wav", np.random.default_rng(0).normal(0, 0.01, (4 * RATE, 2)), RATE)
    ran = cli("transcribe", "hiss.wav", "--model", tiny, "--json")
    assert ran.code == 0 and json.loads(ran.out)["lines"] == []
    cli("separate", "hiss.wav", "--force")
    assert not list(Path("separated/hiss").glob("transcript.*"))
    Path("separated/hiss/transcript.txt").write_text("mine")
    assert "in the way" in cli("transcribe", "separated/hiss", "--model", tiny, "--force").err


def test_what_cannot_work_is_refused_before_any_work(cli, tiny, monkeypatch):
    shutil.copytree(tiny, "partial", ignore=shutil.ignore_patterns("tokenizer.json"))
    for arguments, message in (
        (["--model", "smal"], "no model or folder"),
        (["--model", "partial"], "lacks tokenizer.json"),
        (["--model", tiny, "--language", "english"], "Give a code"),
    ):
        ran = cli("transcribe", scenes.DEMO, *arguments)
        assert ran.code == 1 and message in ran.err and not Path("separated").exists()
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    assert "streamsep[transcribe]" in cli("transcribe", scenes.DEMO).err


def test_a_download_is_announced_with_its_size_and_its_failure_explained(cli, monkeypatch):
    def offline(name, **_):
        raise OSError

    monkeypatch.setattr("faster_whisper.download_model", offline)
    ran = cli("transcribe", scenes.DEMO, "--fast")
    assert ran.code == 1 and re.search(
        r"small \(about 490 MB\) from huggingface.co.*Cannot download", ran.err, re.DOTALL
    )


def test_words_go_back_to_their_turns_and_a_lone_no_is_kept():
    ramp = np.arange(100 * RATE, dtype=np.float32)[:, None] / RATE
    turns = PackedTurns(LazyRecording(RATE, 1, 100, lambda: iter([ramp])), [[10, 12], [50, 50.3], [90, 91]], -23)
    speech = turns.speech()
    at = [float(np.argmin(abs(speech - second))) / RATE for second in (10.5, 11.9, 50.25, 90.1, 90.6)]
    words = [
        Word(" Is", at[0], at[0] + 0.2, 1),
        Word(" it?", at[0] + 0.2, at[1], 1),
        Word(" No.", at[1], at[2], 1),
        Word(" ...", at[3], at[4], 1),
    ]
    first, second = turns.lines(words)
    assert len(speech) < 6 * RATE and (first["text"], first["words"][0]["start"]) == ("Is it?", 10.5)
    assert (second["text"], second["words"][0]["start"], second["words"][0]["end"]) == ("No.", 50, 50.25)


def test_a_long_turn_is_cut_into_subtitles_that_lose_no_word():
    words = [{"word": f" word{k}", "start": 3600 + k / 2, "end": 3600.4 + k / 2} for k in range(100)]
    line = {"speaker": "A", "start": 3600, "end": 3650, "text": "", "words": words}
    cues = [cue.splitlines() for cue in rendered({"lines": [line]})["transcript.srt"].strip().split("\n\n")]
    assert cues[0][1].startswith("01:00:00,000 --> ") and max(len(cue[2]) for cue in cues) <= 84
    assert "".join(cue[2].removeprefix("A:") for cue in cues) == "".join(word["word"] for word in words)


def test_a_sentence_that_whisper_finishes_by_itself_is_cut_and_a_lone_word_is_kept():
    packed = PackedTurns(array_recording(np.zeros((160_000, 1)), 16_000), [(1, 3), (6, 6.2)], -23)
    words = [(" Go", 0.1, 1, 0.05), (" home.", 1, 1.9, 0.9), (" Thank", 2, 2, 0.05), (" you.", 2, 2.1, 0.9)]
    lines = packed.lines(Word(*word) for word in [*words, (" No.", 2.8, 3, 0.05)])
    assert [line["text"] for line in lines] == ["Go home.", "No."]
