"""Giving the talkers of a result their names, without separating again."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from streamsep.files.folder import draft_beside, exchange, explaining_writes
from streamsep.io.labels import LABELS_NAME, RTTM_NAME, write_labels
from streamsep.io.names import name_of, named
from streamsep.io.report import REPORT_NAME, Report, track_files, write_report
from streamsep.io.transcript import TRANSCRIPT_NAMES, rendered


def rename_result(folder: Path, report: Report, names: Sequence[str]) -> tuple[Report, list[str]]:
    """Its new report, and warnings. The tracks, the labels and any transcript change together or not at all."""
    if (new := named(report, names)) == report:
        return report, []
    with explaining_writes(folder), draft_beside(folder) as draft:
        write_labels(draft, new, folder.name)
        rewritten, edited = _rewrite_transcript(folder, draft, new) if report.get("transcript") else ([], [])
        write_report(draft, new)
        texts = {draft / name: folder / name for name in (LABELS_NAME, RTTM_NAME, *rewritten, REPORT_NAME)}
        moves = {folder / old: folder / file for old, file in zip(*map(track_files, (report, new)), strict=True)}
        exchange([file for file in (*reversed(texts.values()), *moves) if file.exists()], moves | texts)
    return new, [f"{name} has been edited, so it keeps the old names." for name in edited]


def _rewrite_transcript(folder: Path, draft: Path, report: Report) -> tuple[list[str], list[str]]:
    """The files that were written anew, and those that the user has changed."""
    present, rewritten = [name for name in TRANSCRIPT_NAMES if (folder / name).is_file()], []
    with suppress(OSError, ValueError, LookupError, TypeError):
        transcript = json.loads((folder / TRANSCRIPT_NAMES[-1]).read_bytes())
        before = rendered(transcript)
        speakers = {source.get("number", k + 1): name_of(report, k) for k, source in enumerate(report["sources"])}
        for line in transcript["lines"]:
            line["speaker"] = speakers[line["source"]]
        for name, content in rendered(transcript).items():
            if name == TRANSCRIPT_NAMES[-1] or (
                name in present and (folder / name).read_bytes() == before[name].encode()
            ):
                (draft / name).write_bytes(content.encode())
                rewritten.append(name)
    return rewritten, [name for name in present if name not in rewritten]
