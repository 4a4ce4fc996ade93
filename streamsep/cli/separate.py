"""`streamsep separate`."""

import json as jsonlib
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer

from streamsep.cli import parameters
from streamsep.cli.console import say
from streamsep.cli.progress import Bars
from streamsep.cli.signals import end_stdin_on_stop
from streamsep.errors import InputError
from streamsep.io.descriptors import PipeClosed, writing
from streamsep.options import DEFAULT_LATENCY_MS, MAX_TALKERS


def separate(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT", help="Audio or video files, folders of them, or - for stdin.")
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR", help="Where the results go, or - for one stream on stdout.")
    ] = "separated",
    together: parameters.Together = False,
    per_microphone: parameters.PerMicrophone = False,
    aligned: parameters.Aligned = False,
    names: parameters.Names = None,
    reduce: parameters.Reduce = None,
    sources: parameters.Sources = None,
    method: parameters.MethodChoice = "auto",
    streaming: parameters.Streaming = False,
    latency: parameters.Latency = DEFAULT_LATENCY_MS,
    events: Annotated[
        bool,
        typer.Option("--events", help="With --streaming, print each event as a line of JSON, as `live --json` does."),
    ] = False,
    fast: parameters.Fast = False,
    channels: parameters.Channels = None,
    track: parameters.Track = None,
    stereo: parameters.Stereo = False,
    format: Annotated[
        Literal["wav", "flac", "raw"], typer.Option(metavar="NAME", help="wav or flac. With -o -, wav or raw (f32le).")
    ] = "wav",
    bits: parameters.Bits = None,
    plot: parameters.Plot = False,
    json: parameters.Json = False,
    jobs: parameters.Jobs = None,
    force: parameters.Force = False,
    raw: parameters.Raw = None,
    rate: parameters.RawRate = None,
    raw_channels: parameters.RawChannels = 2,
) -> None:
    """Write a track for each talker in a recording.

    talk.wav gives separated/talk/source-1.wav, source-2.wav, ... from left to right, with rest.wav, report.json
    and labels of who spoke when. A rerun skips what is done.

    \b
    Examples:
      streamsep separate talk.wav --names host,guest
      streamsep separate --together episode-12/ --per-microphone
    """
    from streamsep.cli import results
    from streamsep.cli.batch import run_batch
    from streamsep.cli.plan import finished, plan
    from streamsep.files.job import revise, separate_file
    from streamsep.files.jobs import usable_cores
    from streamsep.files.outputs import Outputs
    from streamsep.files.run import separate_to_pipe
    from streamsep.io.inputs import STDIN
    from streamsep.io.names import named
    from streamsep.io.report import to_json
    from streamsep.progress import unreported
    from streamsep.talkers.events import Events

    options = parameters.parse_options(sources, method, streaming, latency, fast, stereo, reduce)
    given = parameters.parse_names(names)
    if given is not None and not together and (report := finished(inputs)):
        results.show_result(
            revise(Path(inputs[0]), report, None, options, Outputs(names=given), unreported), as_json=json
        )
        return
    work = plan(parameters.parse_input(inputs, channels, track, raw, rate, raw_channels), together, output)
    source, folder = work.only
    if events and (work.is_batch or not streaming):
        raise InputError("--events tells what happens in one stream. Give one recording, and --streaming.")
    out = sys.stderr if output == "-" else sys.stdout
    told = Events(partial(_print_event, out), given or ()) if events else None
    if streaming and inputs == [STDIN]:
        end_stdin_on_stop()

    if output == "-":
        if work.is_batch or plot or format == "flac" or per_microphone or bits not in (None, 32):
            raise InputError(
                "-o - sends one recording's talkers as 32-bit wav or raw. "
                "For a batch, a plot, flac, --bits or --per-microphone, give a folder."
            )
        if streaming and not sources and not events:
            say(parameters.ALL_CHANNELS.format(MAX_TALKERS))
        report = separate_to_pipe(source, options, raw=format == "raw", threads=usable_cores(), events=told)
        report = named(report, given or ())
        results.end_events(report, told) if told else results.warn(report)
        if json and not told:
            print(to_json(report), file=sys.stderr)
        return
    if format == "raw":
        raise InputError("--format raw is for -o -. Files are written as wav or flac.")

    outputs = Outputs(format, bits, per_microphone, aligned, given, plot)
    run = partial(separate_file, options=options, force=force, **vars(outputs))
    if work.is_batch:
        if not run_batch(work.jobs, run, jobs, force=force, as_json=json):
            raise typer.Exit(1)
        return
    with Bars() as bars:
        progress = unreported if told else partial(bars.update, source.name)
        result = run(source=source, folder=folder, threads=usable_cores(), progress=progress, events=told)
    if told:
        results.end_events(result.report, told, folder=str(result.folder))
    else:
        results.show_result(result, as_json=json)


def _print_event(out: TextIO, event: object) -> None:
    """The tracks are still wanted when the reader of the events has gone."""
    with suppress(PipeClosed), writing(out, "the events"):
        print(jsonlib.dumps(event), file=out, flush=True)
