"""A finished result's transcript: each talker's words from their own track."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from streamsep.errors import StreamsepError
from streamsep.files.folder import check_vacant, draft_beside, exchange, explaining_writes
from streamsep.files.per_microphone import aligned_track
from streamsep.io.names import name_of
from streamsep.io.report import REPORT_NAME, Report, write_report
from streamsep.io.transcript import FORMAT_VERSION, TRANSCRIPT_NAMES, Transcript, rendered
from streamsep.models.whisper import Whisper, Word
from streamsep.progress import Progress, divided
from streamsep.talkers.words import PackedTurns
from streamsep.tuning import transcription as tuning

_WINDOW_SECONDS = 30  # Whisper's


def finished_transcript(folder: Path, report: Report, model: str | None, language: str | None) -> Transcript | None:
    """The one that the result has, if any. One of another `model` or `language` than those asked for is an error."""
    if not (made := report.get("transcript")):
        return None
    with suppress(OSError, ValueError):
        transcript: Transcript = json.loads((folder / TRANSCRIPT_NAMES[-1]).read_bytes())
        is_whole = all((folder / name).is_file() for name in TRANSCRIPT_NAMES)
        if is_whole and model in (None, made["model"]) and language in (None, made["language"]):
            return transcript
    if any((folder / name).exists() for name in TRANSCRIPT_NAMES):
        raise StreamsepError(
            f"{folder} already holds a transcript, of another model or language or with a file missing. "
            "Replace it with --force."
        )
    return None


def transcribe_result(
    folder: Path, report: Report, whisper: Whisper, language: str | None, progress: Progress
) -> Report:
    """Write the transcript's files into the result's `folder`, in place of any that it owns. Returns its new report."""
    files = [folder / name for name in TRANSCRIPT_NAMES]
    ours = [file for file in files if report.get("transcript") and file.is_file()]
    check_vacant(files, ours)
    talkers = {
        talker: PackedTurns(aligned_track(folder, report, talker), source["active"], source["level_db"])
        for talker, source in enumerate(report["sources"])
        if source["active"]
    }
    with explaining_writes(folder), draft_beside(folder) as draft:
        language, lines = language or whisper.language_of(_sample(list(talkers.values()))), []
        stages = divided(progress, *(turns.seconds for turns in talkers.values()))
        for (talker, turns), stage in zip(talkers.items(), stages, strict=True):
            words = _followed(whisper.words(turns.speech(), language), turns.seconds, stage)
            who = {"source": report["sources"][talker].get("number", talker + 1), "speaker": name_of(report, talker)}
            lines += [who | line for line in turns.lines(words)]
        made = {"model": whisper.name, "language": language}
        transcript = {"format_version": FORMAT_VERSION, **made, "lines": sorted(lines, key=lambda line: line["start"])}
        for name, content in rendered(transcript).items():
            (draft / name).write_bytes(content.encode(errors="replace"))
        write_report(draft, report := report | {"transcript": made})
        exchange(
            [folder / REPORT_NAME, *ours], {draft / name: folder / name for name in (*TRANSCRIPT_NAMES, REPORT_NAME)}
        )
    return report


def _sample(talkers: list[PackedTurns]) -> np.ndarray:
    """Some of everyone's speech, as much as each has of the whole, so that no short turn decides the language."""
    share = _WINDOW_SECONDS / (sum(turns.seconds for turns in talkers) or 1)
    parts = [
        np.array_split(turns.speech(tuning.LANGUAGE_WINDOWS * share * turns.seconds), tuning.LANGUAGE_WINDOWS)
        for turns in talkers
    ]
    return np.concatenate([np.zeros(0, np.float32), *(part for window in zip(*parts, strict=True) for part in window)])


def _followed(words: Iterator[Word], seconds: float, progress: Progress) -> Iterator[Word]:
    for word in words:
        progress(min(word.end / seconds, 1))
        yield word
