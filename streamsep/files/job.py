"""One recording separated into a result's folder."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from streamsep.errors import InputError, StreamsepError
from streamsep.files.folder import (
    PLOT_NAME,
    KeptInputs,
    check_space,
    check_vacant,
    draft_beside,
    exchange,
    explaining_writes,
    publish,
    result_files,
)
from streamsep.files.numbering import live_order
from streamsep.files.rerun import finished_result, origin_of
from streamsep.files.run import separate_input, stages
from streamsep.io.inputs import InputSpec, OpenInput, open_input
from streamsep.io.labels import LABELS_NAME, RTTM_NAME, write_labels
from streamsep.io.reader import FileReader
from streamsep.io.report import REPORT_NAME, Report, name_files, write_report
from streamsep.io.tracks import REST_STEM, TrackWriter, check_format
from streamsep.options import Options
from streamsep.progress import Progress, unreported
from streamsep.results import Recording

Format = Literal["wav", "flac"]


@dataclass(frozen=True)
class FileResult:
    """`report` is what `folder`/report.json holds. `skipped` means that the result was already there."""

    folder: Path
    report: Report
    skipped: bool = False


def separate_file(
    source: str | os.PathLike[str] | InputSpec,
    folder: str | os.PathLike[str],
    options: Options | None = None,
    *,
    format: Format = "wav",
    plot: bool = False,
    force: bool = False,
    threads: int = 1,
    progress: Progress | None = None,
) -> FileResult:
    """Separate a recording of any length into a folder, in bounded memory, as `streamsep separate` does.

    The folder gets the whole result or nothing, and files that streamsep did not write are never replaced.

    Parameters
    ----------
    source : path
        An audio or video file.
    folder : path
        Where the tracks, the rest, the report and the labels go. It is made if need be.
    options : Options, optional
        How to separate.
    format : "wav" or "flac"
        32-bit float, or 24-bit.
    plot : bool
        Also draw plot.png.
    force : bool
        Replace an earlier result. Without it, a whole result of the same input and options is returned as it is,
        and any other is an error.
    threads : int
        How many cores to use. The result does not depend on it.
    progress : callable, optional
        Called now and then with the finished share, from 0 to 1.

    Returns
    -------
    FileResult
        `folder`, `report` and `skipped`.

    Raises
    ------
    StreamsepError
        If the input cannot be used, or the folder cannot take the result.

    Examples
    --------
    >>> result = separate_file("audio/demo.flac", "separated/demo")
    >>> [source["file"] for source in result.report["sources"]]
    ['source-1.wav', 'source-2.wav', 'source-3.wav']
    """
    source = source if isinstance(source, InputSpec) else InputSpec((os.fspath(source),))
    folder, options, progress = Path(folder), options or Options(), progress or unreported
    check_format(format)
    if plot and options.streaming and source.is_piped:
        raise InputError(
            "--plot reads the input twice, which a pipe does not allow with --streaming. Drop one of them."
        )
    origin = origin_of(source, options, format)
    with explaining_writes(folder):
        if not force and (report := finished_result(folder, origin)):
            return FileResult(folder, _with_plot(folder, source, options, report, progress) if plot else report, True)
        _check_folder(folder, source, options, format, plot)
        pairing, separating, drawing = stages(source, plot, progress)
        with draft_beside(folder) as draft:
            with open_input(source, options, draft, pairing) as opened:
                _check_fits(draft, opened.recording, options, format)
                with TrackWriter(draft, opened.recording.rate, format=format) as tracks:
                    report = separate_input(opened, options, tracks.write, separating, threads)
                tracks.reorder(order := live_order(source, report := name_files(report, tracks.files)))
                report = name_files(report | {"sources": [report["sources"][talker] for talker in order]}, tracks.files)
                report["warnings"] += tracks.warnings
                report |= {"plot": PLOT_NAME if plot else None, "made_from": origin}
                write_report(draft, report)
                write_labels(draft, report, folder.name)
                if plot:
                    _draw(draft / PLOT_NAME, draft, opened, report, drawing)
            if not force:
                finished_result(folder, origin)  # another run may have ended just before this one took the lock
            publish(draft, folder)
    return FileResult(folder, report)


def _check_folder(folder: Path, source: InputSpec, options: Options, format: Format, plot: bool) -> None:
    """Refuse before the work, not after it, if the result could not be put in `folder`."""
    if folder.exists() and not folder.is_dir():
        raise StreamsepError(
            f"The result belongs in a folder {folder}, and a file has that name. Choose another with -o."
        )
    tracks = [f"source-{number + 1}.{format}" for number in range(options.sources or 1)]
    names = [REPORT_NAME, LABELS_NAME, RTTM_NAME, f"{REST_STEM}.{format}", *tracks, *[PLOT_NAME] * plot]
    old, new = result_files(folder), [folder / name for name in names]
    KeptInputs(source.paths).protect([*old, *new])
    check_vacant(new, old)


def _check_fits(draft: Path, recording: Recording, options: Options, format: Format) -> None:
    check_format(format, recording.channels)
    if format == "wav" and recording.seconds:
        check_space(draft, 4 * (recording.channels + (options.sources or 1)) * recording.rate * recording.seconds)


def _with_plot(folder: Path, source: InputSpec, options: Options, report: Report, progress: Progress) -> Report:
    """Add the picture to a finished result that lacks it."""
    picture = folder / PLOT_NAME
    if picture.is_file() and report.get("plot", True):  # a report without the field cannot tell whose it is
        return report
    check_vacant([picture], ())
    with draft_beside(folder) as draft, open_input(source, options, draft, unreported) as opened:
        _draw(draft / PLOT_NAME, folder, opened, report, progress)
        write_report(draft, report := {**report, "plot": PLOT_NAME})
        exchange([folder / REPORT_NAME], {draft / name: folder / name for name in (PLOT_NAME, REPORT_NAME)})
    return report


def _draw(picture: Path, folder: Path, opened: OpenInput, report: Report, progress: Progress) -> None:
    from streamsep.evaluate.plot import draw
    from streamsep.evaluate.spectrogram import spectrogram_of

    tracks = [spectrogram_of(FileReader(folder / talker["file"])) for talker in report["sources"]]
    draw(picture, opened, report, tracks, progress)
