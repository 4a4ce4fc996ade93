"""report.json: what a separation found, and which file holds whom."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import Any

from streamsep import __version__
from streamsep.errors import StreamsepError
from streamsep.results import Source, Summary, talker_name

REPORT_NAME = "report.json"
FORMAT_VERSION = 1
"""Raised when a field is removed or changes its meaning, but not when one is added."""

Report = dict[str, Any]

# What a reader relies on, and every release has written. A list stands for any number of its one item.
_NUMBER = int | float
_SHAPE = {
    "mixing": str,
    "seconds": _NUMBER,
    "warnings": [str],
    "sources": [
        {
            "file": str,
            "active": [[_NUMBER]],
            **dict.fromkeys(["pan_degrees", "delay_ms", "confidence", "level_db"], _NUMBER),
        }
    ],
}
_MICROPHONES_SHAPE = {"microphone_files": [{"file": str, "name": str, "microphone": int | None, "seconds": _NUMBER}]}
_FILELESS_SHAPE = {"inputs": list, "sources": [{"file": type(None)}]}
_ORIGIN_SHAPE = {"inputs": [str], "made_from": {"options": {"format": str}}}


def build_report(summary: Summary, **details: Any) -> Report:
    """Each source's `file` is null, until `name_files` gives it."""
    merged = [{"number": stub + 1, "into": None if heir is None else heir + 1} for stub, heir in summary.heirs]
    return {
        "format_version": FORMAT_VERSION,
        "streamsep_version": __version__,
        "sample_rate": int(summary.sample_rate),
        "method": summary.method,
        "mixing": summary.mixing,
        "latency_ms": None if summary.latency_ms is None else float(summary.latency_ms),
        "warnings": list(summary.warnings),
        "sources": list(starmap(_describe, enumerate(summary.sources))),
        **({"merged": merged} if merged else {}),
        **details,
    }


def name_files(report: Report, files: Sequence[Path]) -> Report:
    """`files` are the tracks, in order. A talker found at a stream's last instant has none, and is left out."""
    named = [{**source, "file": file.name} for source, file in zip(report["sources"], files, strict=False)]
    return {**report, "sources": named}


def track_files(report: Report) -> list[str]:
    """The names of the files that hold the talkers."""
    return [entry["file"] for entry in report.get("microphone_files") or report["sources"]]


def write_report(folder: Path, report: Report) -> None:
    """Write `folder`/report.json whole or not at all."""
    draft = folder / f".{REPORT_NAME}.partial"
    try:
        draft.write_text(to_json(report) + "\n", encoding="ascii")
        draft.replace(folder / REPORT_NAME)
    finally:
        draft.unlink(missing_ok=True)


def read_report(folder: Path) -> Report | None:
    """The report of the result in `folder`, or None if it holds none. A damaged one raises `StreamsepError`."""
    file = folder / REPORT_NAME
    try:
        text = file.read_bytes() if file.is_file() else None
    except OSError:
        return None
    if text is None or (text and b'"streamsep_version"' not in text):
        return None  # some other program's
    with suppress(ValueError):
        report: Report = json.loads(text)
        if isinstance(report, list) or (_fits(report, _FILELESS_SHAPE) and "made_from" not in report):
            return None  # what a batch or `inspect` printed with --json, saved by the user
        whole = _fits(report, _SHAPE) and ("made_from" not in report or _fits(report, _ORIGIN_SHAPE))
        whole = whole and ("microphone_files" not in report or _fits(report, _MICROPHONES_SHAPE))
        if whole and all(
            file == Path(file).name for file in [*track_files(report), *(each["file"] for each in report["sources"])]
        ):
            return report
    raise StreamsepError(
        f"{file} is cut short or damaged, so streamsep cannot tell which files belong to that result. "
        f"Move or delete {folder}, and separate the recording again."
    )


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(key in value and _fits(value[key], part) for key, part in shape.items())
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    return isinstance(value, shape)


def headcount(report: Report) -> str:
    """Such as "3 talkers in a room"."""
    count = len(report["sources"])
    if not count:
        return "no talkers"
    return f"{count} talker{'s' * (count > 1)}" + (" in a room" if report["mixing"] == "room" else ", panned")


def to_json(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False)


def _describe(talker: int, source: Source) -> dict[str, Any]:
    loudest = max(map(abs, source.gains))
    return {
        "file": None,
        "number": talker + 1,
        "name": talker_name((), talker),
        "microphone": source.channel + 1,
        "pan_degrees": round(float(source.pan_degrees), 2) % 180,
        "delay_ms": round(float(source.delay_ms), 4) + 0.0,  # adding zero turns -0.0 into 0.0
        "gains_db": [round(20 * math.log10(max(abs(gain) / loudest, 1e-5)), 1) + 0.0 for gain in source.gains],
        "delays_ms": [round(float(delay), 4) + 0.0 for delay in source.delays_ms],
        "confidence": round(float(source.confidence), 3),
        "level_db": round(float(source.level_db), 1),
        "active": [[round(float(start), 3), round(float(end), 3)] for start, end in source.active],
    }
