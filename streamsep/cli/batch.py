"""`streamsep separate` on several recordings: the news as each ends, and a table of them all."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

from streamsep.cli.console import say
from streamsep.cli.progress import Bars
from streamsep.cli.tables import clock, print_table
from streamsep.errors import StreamsepError
from streamsep.files.folder import KeptInputs, result_files
from streamsep.files.job import FileResult
from streamsep.files.jobs import run_all, usable_cores
from streamsep.io.inputs import InputSpec
from streamsep.io.report import to_json
from streamsep.progress import Progress

_MOST_JOBS_BY_DEFAULT = 4  # each takes up to 600 MiB; further cores go to threads within the jobs


def run_batch(
    folders: Mapping[str, tuple[InputSpec, Path]],
    run: Callable[..., FileResult],
    jobs: int | None,
    *,
    force: bool,
    as_json: bool,
) -> bool:
    """`run` each recording into its folder. Returns whether none failed."""
    jobs = min(jobs or min(usable_cores(), _MOST_JOBS_BY_DEFAULT), len(folders))
    threads = max(1, usable_cores() // jobs)
    inputs = KeptInputs(path for source, _ in folders.values() for path in source.paths)

    def work(name: str, progress: Progress) -> FileResult:
        if force:
            inputs.protect(result_files(folders[name][1]))
        return run(*folders[name], threads=threads, progress=progress)

    ends: dict[str, FileResult | StreamsepError] = {}
    with Bars(len(folders)) as bars, closing(run_all(list(folders), work, jobs, bars.update)) as running:
        for name, end in running:
            ends[name] = end
            bars.finish(name, skipped=_status(end) != "done")
            if _status(end) != "skipped":
                news = str(end) if isinstance(end, StreamsepError) else "done"
                say(f"[{len(ends)}/{len(folders)}] " + (news if news.startswith(f"{name} ") else f"{name}: {news}"))
    if as_json:
        print(to_json([_entry(name, ends[name]) for name in folders]))
    else:
        headings = ["input", "status", "talkers", "length", "folder", "warnings"]
        rows = [(name, _status(ends[name]), *_cells(ends[name])) for name in folders]
        print_table(headings, rows, text=["input", "status", "folder", "warnings"])
    counts = Counter(map(_status, ends.values()))
    say(", ".join(f"{counts[word]} {word}" for word in ("done", "skipped", "failed") if counts[word]) + ".")
    return not counts["failed"]


def _status(end: FileResult | StreamsepError) -> str:
    return "failed" if isinstance(end, StreamsepError) else "skipped" if end.skipped else "done"


def _entry(name: str, end: FileResult | StreamsepError) -> dict[str, object]:
    details = {"error": str(end)} if isinstance(end, StreamsepError) else {"folder": str(end.folder), **end.report}
    return {"input": name, "status": _status(end), **details}


def _cells(end: FileResult | StreamsepError) -> tuple[object, ...]:
    if isinstance(end, StreamsepError):
        return "", "", "", str(end)
    return len(end.report["sources"]), clock(end.report["seconds"]), end.folder, " ".join(end.report["warnings"])
