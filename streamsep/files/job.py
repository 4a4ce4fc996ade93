"""One recording separated into a result's folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from streamsep.errors import InputError, StreamsepError
from streamsep.files.folder import (
    PLOT_NAME,
    KeptInputs,
    check_vacant,
    draft_beside,
    exchange,
    explaining_writes,
    publish,
    result_files,
    sound_names,
)
from streamsep.files.outputs import Outputs
from streamsep.files.per_microphone import aligned_track
from streamsep.files.renaming import rename_result
from streamsep.files.rerun import finished_result, origin_of
from streamsep.files.run import inspect_file, stages
from streamsep.files.writing import write_tracks
from streamsep.io.inputs import InputSpec, OpenInput, open_input
from streamsep.io.labels import LABELS_NAME, RTTM_NAME, write_labels
from streamsep.io.names import REST_STEM, file_names
from streamsep.io.report import REPORT_NAME, Report, write_report
from streamsep.options import Options
from streamsep.progress import Progress, unreported
from streamsep.results import talker_name
from streamsep.talkers.events import Events

Format = Literal["wav", "flac"]
Named = str | os.PathLike[str]


@dataclass(frozen=True)
class FileResult:
    """`report` is what `folder`/report.json holds. `skipped` means that the result was already there.

    `notes` tell what was then done to it.
    """

    folder: Path
    report: Report
    skipped: bool = False
    notes: tuple[str, ...] = ()


def separate_file(
    source: Named | Sequence[Named] | InputSpec,
    folder: Named,
    options: Options | None = None,
    *,
    format: Format = "wav",
    bits: int | None = None,
    per_microphone: bool = False,
    aligned: bool = False,
    names: Sequence[str] | None = None,
    plot: bool = False,
    force: bool = False,
    threads: int = 1,
    progress: Progress | None = None,
    events: Events | None = None,
) -> FileResult:
    """Separate a recording of any length into a folder, in bounded memory, as `streamsep separate` does.

    The folder gets the whole result or nothing, and files that streamsep did not write are never replaced.

    Parameters
    ----------
    source : path, or list of paths
        An audio or video file, or the files of several recorders.
    folder : path
        Where the tracks, the rest, the report and the labels go. It is made if need be.
    options : Options, optional
        How to separate.
    format : "wav" or "flac"
    bits : 16, 24 or 32, optional
        By default WAV is 32-bit float, and FLAC 24-bit.
    per_microphone : bool
        Write a cleaned stand-in for each input channel, instead of a track for each talker.
    aligned : bool
        Put those on one timeline, instead of each on its original's clock.
    names : list of str, optional
        For the talkers in order, or for the microphones. A finished result is only renamed.
    plot : bool
        Also draw plot.png.
    force : bool
        Replace an earlier result. Without it, a whole result of the same input and options is returned as it is,
        and any other is an error.
    threads : int
        How many cores to use. The result does not depend on it.
    progress : callable, optional
        Called now and then with the finished share, from 0 to 1.
    events : Events, optional
        Told what happens in a stream.

    Returns
    -------
    FileResult
        `folder`, `report`, `skipped` and `notes`.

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
    if not isinstance(source, InputSpec):
        paths = [source] if isinstance(source, str | os.PathLike) else source
        source = InputSpec(tuple(os.fspath(path) for path in paths))
    folder, options, progress = Path(folder), options or Options(), progress or unreported
    outputs = Outputs(format, bits, per_microphone, aligned, names, plot)
    if plot and options.streaming and source.is_piped:
        raise InputError(
            "--plot reads the input twice, which a pipe does not allow with --streaming. Drop one of them."
        )
    if per_microphone and options.stereo:
        raise InputError("--per-microphone writes a mono file for each microphone, so it cannot go with --stereo.")
    origin = origin_of(source, options, outputs)
    with explaining_writes(folder):
        if not force and (report := finished_result(folder, origin)):
            if events:  # they are not stored
                inspect_file(source, options, plot=None, threads=threads, progress=progress, events=events)
            return revise(folder, report, source, options, outputs, progress)
        _check_folder(folder, source, options, outputs)
        pairing, separating, drawing = stages(source, plot, progress)
        with draft_beside(folder) as draft:
            with open_input(source, options, draft, pairing) as opened:
                report = write_tracks(draft, source, opened, options, outputs, separating, threads, events)
                report |= {"plot": PLOT_NAME if plot else None, "made_from": origin}
                write_report(draft, report)
                write_labels(draft, report, folder.name)
                if plot:
                    _draw(draft / PLOT_NAME, draft, opened, report, drawing)
            if not force:
                finished_result(folder, origin)  # another run may have ended just before this one took the lock
            KeptInputs(source.paths).protect(folder / name for name in sound_names(report))
            publish(draft, folder)
    return FileResult(folder, report)


def revise(
    folder: Path, report: Report, source: InputSpec | None, options: Options, outputs: Outputs, progress: Progress
) -> FileResult:
    """Give a finished result the names and the picture that are asked for. The picture needs its `source`."""
    before, notes, picture = report, list[str](), folder / PLOT_NAME
    if outputs.names is not None:
        report, notes = rename_result(folder, report, outputs.names)
    is_stale = bool(report.get("plot")) and picture.is_file() and report is not before
    # A report without the field cannot tell whose the picture is.
    if is_stale or (outputs.plot and not (picture.is_file() and report.get("plot", True))):
        if source is None:
            notes.append(f"{PLOT_NAME} is as it was, since it is drawn from the input. Give that, with these options.")
        else:
            check_vacant([picture], [picture] * is_stale)
            with draft_beside(folder) as draft, open_input(source, options, draft, unreported) as opened:
                _draw(draft / PLOT_NAME, folder, opened, report, progress)
                write_report(draft, report := {**report, "plot": PLOT_NAME})
                new = {draft / name: folder / name for name in (PLOT_NAME, REPORT_NAME)}
                exchange([folder / REPORT_NAME, *[picture] * is_stale], new)
    renamed = ["Renamed, without separating again."] * (report["sources"] != before["sources"])
    return FileResult(folder, report, True, (*renamed, *notes))


def _check_folder(folder: Path, source: InputSpec, options: Options, outputs: Outputs) -> None:
    """Refuse before the work, not after it, if the result could not be put in `folder`."""
    if folder.exists() and not folder.is_dir():
        raise StreamsepError(
            f"The result belongs in a folder {folder}, and a file has that name. Choose another with -o."
        )
    count, suffix = max(options.sources or 1, len(outputs.names or ())), f".{outputs.format}"
    tracks = file_names((talker_name(outputs.names or (), talker), suffix) for talker in range(count))
    if outputs.per_microphone and not outputs.names:
        tracks = [Path(path).name for path in source.paths if len(source.paths) > 1]
    names = [REPORT_NAME, LABELS_NAME, RTTM_NAME, REST_STEM + suffix, *tracks, *[PLOT_NAME] * outputs.plot]
    old, new = result_files(folder), [folder / name for name in names]
    KeptInputs(source.paths).protect([*old, *new])
    check_vacant(new, old)


def _draw(picture: Path, folder: Path, opened: OpenInput, report: Report, progress: Progress) -> None:
    from streamsep.evaluate.plot import draw
    from streamsep.evaluate.spectrogram import spectrogram_of

    tracks = [spectrogram_of(aligned_track(folder, report, talker)) for talker in range(len(report["sources"]))]
    draw(picture, opened, report, tracks, progress)
