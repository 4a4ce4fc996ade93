"""`streamsep inspect`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from streamsep.cli import parameters
from streamsep.cli.progress import Bars
from streamsep.errors import InputError
from streamsep.options import Options


def inspect(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT", help="A recording, several with --together, or - for stdin.")
    ],
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw directions, turns and spectrograms in a .png, .svg or .pdf file."),
    ] = None,
    json: parameters.Json = False,
    sources: parameters.Sources = None,
    method: parameters.MethodChoice = "auto",
    channels: parameters.Channels = None,
    track: parameters.Track = None,
    together: parameters.Together = False,
    names: parameters.Names = None,
    force: parameters.Force = False,
    raw: parameters.Raw = None,
    rate: parameters.RawRate = None,
    raw_channels: parameters.RawChannels = 2,
) -> None:
    """Tell how many people talk, from where, and when.

    \b
    Example:
      streamsep inspect meeting.wav --plot meeting.png
    """
    from streamsep.cli.plan import plan
    from streamsep.cli.results import show_inspection
    from streamsep.files.folder import check_replaceable
    from streamsep.files.jobs import usable_cores
    from streamsep.files.run import inspect_file

    options = Options(sources=sources, method=method, fast=True)
    work = plan(parameters.parse_input(inputs, channels, track, raw, rate, raw_channels), together, "")
    if work.is_batch:
        raise InputError("inspect takes one recording: a file, or its microphones' files or folder with --together.")
    source, given = work.only[0], parameters.parse_names(names) or ()
    if plot is not None:
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"--plot takes the name of a .png, .svg or .pdf file, not {plot}.")
        check_replaceable([plot], source.paths, force)
    with Bars() as bars:
        progress = partial(bars.update, source.name)
        report = inspect_file(source, options, plot=plot, threads=usable_cores(), progress=progress, names=given)
    show_inspection(report, as_json=json)
