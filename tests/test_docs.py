"""The Python snippets in the manual run as written."""

import re
from pathlib import Path

import pytest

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
