"""What a run does about a folder that is in use: skip the work, replace a result, or refuse."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from streamsep.errors import StreamsepError
from streamsep.files.folder import sound_names
from streamsep.files.outputs import Outputs
from streamsep.io.inputs import InputSpec
from streamsep.io.report import Report, read_report
from streamsep.io.tracks import readable_seconds
from streamsep.options import Options

Origin = dict[str, Any]

_SECONDS_ROUNDING = 0.001  # of the length in a report


def origin_of(source: InputSpec, options: Options, outputs: Outputs) -> Origin:
    """A report's `made_from`: the input's checksums, and every setting that changes the result."""
    return {"sha256": source.checksums(), "options": _settings(source, options, outputs)}


def finished_result(folder: Path, origin: Origin) -> Report | None:
    """The whole result of `origin` in `folder`, or None if that holds no result. Any other is an error."""
    if (report := read_report(folder)) is None:
        return None
    earlier = report.get("made_from", {})
    # A setting that an earlier release did not have was at its default.
    defaults = _settings(InputSpec(()), Options(), Outputs())
    if not origin["sha256"] or earlier.get("sha256") != origin["sha256"]:
        held = "the result of another input"
    elif {**defaults, **earlier["options"]} != origin["options"]:
        held = "a result made with other options"
    elif lost := [name for name in sound_names(report) if not _lasts(folder / name, report)]:
        held = f"a result that has lost a track: {lost[0]} is missing, damaged or of another length"
    else:
        return report
    raise StreamsepError(f"{folder} already holds {held}. Replace it with --force, or choose another folder with -o.")


def _settings(source: InputSpec, options: Options, outputs: Outputs) -> dict[str, Any]:
    reading = {**asdict(source), "channels": [channel + 1 for channel in source.channels or ()]}
    del reading["paths"]  # a file that was moved or renamed is the same input
    writing = {name: value for name, value in asdict(outputs).items() if name not in ("names", "plot")}
    settings: dict[str, Any] = json.loads(json.dumps({**asdict(options), **reading, **writing}))
    return settings


def _lasts(file: Path, report: Report) -> bool:
    found, own = readable_seconds(file), {each["file"]: each["seconds"] for each in report.get("microphone_files", ())}
    return found is not None and abs(found - (own.get(file.name) or report["seconds"])) <= _SECONDS_ROUNDING
