"""The manual's Python snippets, and the commands of its jobs, run as written."""

import re
from pathlib import Path

import pytest
import soundfile

from tests import scenes
from tests.scenes import AUDIO

ROOT = Path(__file__).parent.parent
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_api_page_runs_and_finds_the_demo_talkers(tmp_path, monkeypatch):
    (tmp_path / "audio").symlink_to(AUDIO)
    monkeypatch.chdir(tmp_path)
    names = {}
    for page in ("docs/python.md", "README.md"):
        exec("\n".join(SNIPPET.findall((ROOT / page).read_text())), names)
        assert names["result"].tracks.shape == (len(names["audio"]), 3)
    assert len(names["outcome"].report["sources"]) == len(names["separator"].sources) == 3


@pytest.mark.parametrize(
    ("page", "told"), [("streaming", "talker 3 starts"), ("icalae", "True"), ("learner", "(2, 3)")]
)
def test_the_other_snippets_run(page, told, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec("\n".join(SNIPPET.findall((ROOT / "docs" / f"{page}.md").read_text())), {})
    assert told in capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("podcast", "episode-12/2.wav"),
        ("interview", "interview/guest.wav"),
        ("meeting", "meeting/source-3.wav"),
        ("streaming", "demo/source-3.wav"),
    ],
)
def test_each_job_can_be_done_as_its_page_says(cli, page, made):
    Path("audio").symlink_to(AUDIO)
    Path("episode-12").mkdir()
    soundfile.write("interview.wav", scenes.podcast().mixture, scenes.RATE)
    soundfile.write("meeting.wav", scenes.hosts().mixture, scenes.RATE)
    for number, microphone in enumerate(scenes.hosts().mixture.T):
        soundfile.write(f"episode-12/{number}.wav", microphone, scenes.RATE)
    # `transcribe` would download its default model, so test_transcribe runs it with a smaller one.
    for command in re.findall(
        r"^ *streamsep ((?:separate|inspect) .*)", (ROOT / "docs" / f"{page}.md").read_text(), re.M
    ):
        assert cli(*command.split()).code == 0
    assert soundfile.read(Path("separated", made))[0].std() > 1e-3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
        anchors = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(link)
    assert broken == []
