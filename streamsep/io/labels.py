"""Who spoke when, as Audacity labels and as RTTM."""

import unicodedata
from pathlib import Path

from streamsep.io.names import name_of
from streamsep.io.report import Report

LABELS_NAME, RTTM_NAME = "labels.txt", "talkers.rttm"


def turns(report: Report) -> list[tuple[float, float, str]]:
    """(start, end, talker) in order of time."""
    return sorted(
        (start, end, name_of(report, talker))
        for talker, source in enumerate(report["sources"])
        for start, end in source["active"]
    )


def write_labels(folder: Path, report: Report, name: str) -> None:
    """`name` identifies the recording in the RTTM file."""
    labels = [f"{start:.6f}\t{end:.6f}\t{talker}\n" for start, end, talker in turns(report)]
    rttm = [
        f"SPEAKER {_field(name)} 1 {start:.3f} {end - start:.3f} <NA> <NA> {_field(talker)} <NA> <NA>\n"
        for start, end, talker in turns(report)
    ]
    (folder / LABELS_NAME).write_text("".join(labels), encoding="utf-8")
    (folder / RTTM_NAME).write_text("".join(rttm), encoding="utf-8")


def _field(text: str) -> str:
    # RTTM's fields are split at white space. Many scripts spell with combining marks (M) and zero-width joiners.
    return "".join(
        char if unicodedata.category(char)[0] in "LNM" or char in ".+-\u200c\u200d" else "_" for char in text
    )
