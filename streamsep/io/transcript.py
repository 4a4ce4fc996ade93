"""A transcript as text, SRT, WebVTT and JSON."""

import html
import json
from collections.abc import Iterator
from typing import Any

from streamsep.tuning import transcription as tuning

TRANSCRIPT_NAMES = tuple(f"transcript.{suffix}" for suffix in ("txt", "srt", "vtt", "json"))
FORMAT_VERSION = 1

Transcript = dict[str, Any]
"""`lines` in order of time, each with `source`, `speaker`, `start`, `end`, `text` and `words`."""


def rendered(transcript: Transcript) -> dict[str, str]:
    """The content of each of TRANSCRIPT_NAMES."""
    lines = transcript["lines"]
    cues = sorted(cue for line in lines for cue in _cues(line))
    text = (
        f"[{_time(line['start'])[:-2]} - {_time(line['end'])[:-2]}] {line['speaker']}: {line['text']}\n"
        for line in lines
    )
    srt = (
        f"{number}\n{_time(start, ',')} --> {_time(end, ',')}\n{f'{speaker}: {words}'.replace('-->', '->')}\n\n"
        for number, (start, end, speaker, words) in enumerate(cues, 1)
    )
    vtt = (
        f"\n{_time(start)} --> {_time(end)}\n<v {html.escape(speaker, False)}>{html.escape(words, False)}\n"
        for start, end, speaker, words in cues
    )
    contents = (
        "".join(text),
        "".join(srt),
        "".join(["WEBVTT\n", *vtt]),
        json.dumps(transcript, indent=2, ensure_ascii=False),
    )
    return dict(zip(TRANSCRIPT_NAMES, contents, strict=True))


def _cues(line: dict[str, Any]) -> Iterator[tuple[float, float, str, str]]:
    """A line in parts that can be read as subtitles. A long one is cut where a sentence ends, if it can be."""
    words, first = line["words"], 0
    for last, word in enumerate(words):
        text, following = joined_words(words[first : last + 1]), words[last + 1 : last + 2]
        is_full = following and (
            len(text + following[0]["word"]) > tuning.CUE_CHARACTERS
            or following[0]["end"] - words[first]["start"] > tuning.CUE_SECONDS
            or (text[-1:] in ".?!\u3002" and len(text) > tuning.CUE_CHARACTERS / 3)
        )
        if is_full or not following:
            start, end = words[first]["start"] if first else line["start"], word["end"] if following else line["end"]
            yield start, max(end, start + 0.001), line["speaker"], text
            first = last + 1


def joined_words(words: list[dict[str, Any]]) -> str:
    """Each word brings the space before it, if its script has one."""
    return " ".join("".join(word["word"] for word in words).split())


def _time(seconds: float, point: str = ".") -> str:
    whole, milliseconds = divmod(round(1000 * seconds), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"
