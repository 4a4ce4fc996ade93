"""What `separate` and `inspect` print when they end."""

from streamsep.cli.console import plain, say
from streamsep.cli.tables import clock, print_table, print_talkers
from streamsep.files.job import FileResult
from streamsep.io.clock import clock_of, timing_of
from streamsep.io.labels import turns
from streamsep.io.report import Report, headcount, to_json, track_files
from streamsep.talkers.events import Events, event


def warn(report: Report) -> None:
    """Tell the user, on stderr, what was corrected and what to beware of."""
    for line in _timing(report) if len(report.get("inputs", ())) > 1 else ():
        say(line)
    for warning in report["warnings"]:
        say(f"Warning: {warning}")


def show_result(result: FileResult, *, as_json: bool) -> None:
    skipped = "Skipped: this input was already separated with these options. --force does it again."
    for note in result.notes or [skipped] * result.skipped:
        say(note)
    warn(result.report)
    if as_json:
        print(to_json(result.report))
    else:
        print(plain(f"{result.folder}: {headcount(result.report)}"))
        print_talkers(result.report)
        spoken = {source["file"] for source in result.report["sources"]}
        if unused := [file for file in track_files(result.report) if file not in spoken]:
            print(plain(f"Nobody speaks into {', '.join(unused)}."))


def end_events(report: Report, events: Events, **details: object) -> None:
    for warning in report["warnings"]:
        events.tell(event("warning", report["seconds"], message=warning))
    events.tell(event("end", report["seconds"], reason="finished", error=None, report=report, **details))


def show_inspection(report: Report, *, as_json: bool) -> None:
    warn(report)
    if as_json:
        print(to_json(report))
        return
    name = " + ".join(report["inputs"])
    print(plain(f"{name}: {clock(report['seconds'])} at {report['sample_rate']} Hz, {headcount(report)}"))
    print_talkers(report)
    if rows := [(clock(start), clock(end), talker) for start, end, talker in turns(report)]:
        print()
        print_table(["from", "to", "talker"], rows, text=["talker"])


def _timing(report: Report) -> list[str]:
    """Of each file against the first."""
    (first, *others), recorders = report["inputs"], report.get("recorders")
    timings = [report["pair"]] if "pair" in report else []
    if recorders and not timings:
        clocks = [clock_of(recorder) for recorder in recorders]
        timings = [timing_of(each.on(clocks[0])) for each in clocks[1:]]
    moved = {
        name: each for name, each in zip(others, timings, strict=True) if each["offset_seconds"] or each["drift_ppm"]
    }
    if not moved:
        if any(each.get("jumps") for each in recorders or timings):
            return ["The files started together, and their clocks do not drift."]
        return ["The files were used as they are: no offset and no clock drift were found."]
    lines, earliest = [], min([(0.0, first), *((each["offset_seconds"], name) for name, each in moved.items())])[1]
    for name, each in moved.items():
        offset, ppm = each["offset_seconds"], each["drift_ppm"]
        drift = f"runs {abs(ppm):.1f} ppm {'fast' if ppm > 0 else 'slow'}" if ppm else "does not drift (0 ppm)"
        lines.append(
            f"{name} started {abs(offset):.3f} s {'after' if offset >= 0 else 'before'} {first}, and its clock {drift}."
        )
    if "microphone_files" in report and not report["made_from"]["options"]["aligned"]:
        return [*lines, "Each microphone's file keeps its own start and clock. --aligned lines them up."]
    return [*lines, f"The result is corrected for that, and lines up with {earliest}."]
