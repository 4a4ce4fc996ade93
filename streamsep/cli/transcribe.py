"""`streamsep transcribe`."""

import json as jsonlib
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Annotated, Literal

import typer

from streamsep.cli import parameters
from streamsep.cli.console import plain, say
from streamsep.cli.progress import Bars
from streamsep.errors import InputError
from streamsep.options import DEFAULT_LATENCY_MS

_SEPARATING_COST = 0.1  # against transcribing, for the progress bar


def transcribe(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT", help="A recording, as for `separate`, or the folder of a result.")
    ],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FOLDER",
            help="A Whisper model: tiny, base, small (the default, a download of 490 MB), medium, turbo, or a folder.",
        ),
    ] = None,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="Such as en or de. Found from all the speech if left out.")
    ] = None,
    output: Annotated[str, typer.Option("--output", "-o", metavar="DIR", help="Where the results go.")] = "separated",
    together: parameters.Together = False,
    per_microphone: parameters.PerMicrophone = False,
    aligned: parameters.Aligned = False,
    names: parameters.Names = None,
    reduce: parameters.Reduce = None,
    sources: parameters.Sources = None,
    method: parameters.MethodChoice = "auto",
    streaming: parameters.Streaming = False,
    latency: parameters.Latency = DEFAULT_LATENCY_MS,
    fast: parameters.Fast = False,
    channels: parameters.Channels = None,
    track: parameters.Track = None,
    stereo: parameters.Stereo = False,
    format: Annotated[Literal["wav", "flac"], typer.Option(metavar="NAME", help="Of the tracks: wav or flac.")] = "wav",
    bits: parameters.Bits = None,
    plot: parameters.Plot = False,
    json: parameters.Json = False,
    jobs: parameters.Jobs = None,
    force: parameters.Force = False,
    raw: parameters.Raw = None,
    rate: parameters.RawRate = None,
    raw_channels: parameters.RawChannels = 2,
) -> None:
    """Write down who says what, even when they talk at once.

    The recording is separated first, unless that is done. The result's folder gets transcript.txt, .srt, .vtt
    and .json. This needs the extra streamsep[transcribe].

    \b
    Examples:
      streamsep transcribe interview.wav --names host,guest
      streamsep transcribe separated/interview --language de --model turbo
    """
    from streamsep.cli.batch import run_batch
    from streamsep.cli.plan import finished, plan
    from streamsep.cli.results import warn
    from streamsep.files.job import FileResult, revise, separate_file
    from streamsep.files.jobs import usable_cores
    from streamsep.files.outputs import Outputs
    from streamsep.files.transcription import finished_transcript, transcribe_result
    from streamsep.io.inputs import InputSpec
    from streamsep.io.transcript import TRANSCRIPT_NAMES
    from streamsep.models.whisper import DEFAULT_MODEL, Whisper, check_request
    from streamsep.progress import Progress, divided, unreported

    check_request(model or DEFAULT_MODEL, language)
    if output == "-":
        raise InputError("transcribe needs a folder for the tracks. It prints the transcript in any case.")
    options = parameters.parse_options(sources, method, streaming, latency, fast, stereo, reduce)
    outputs = Outputs(format, bits, per_microphone, aligned, parameters.parse_names(names), plot)
    loading, load = Lock(), cache(partial(Whisper, model or DEFAULT_MODEL, language, usable_cores(), say))

    def with_transcript(result: FileResult, progress: Progress) -> FileResult:
        if not force and finished_transcript(result.folder, result.report, model, language):
            return result
        with loading:
            whisper = load()
        report = transcribe_result(result.folder, result.report, whisper, language, progress)
        return replace(result, report=report, skipped=False)

    def run(source: InputSpec, folder: Path, *, threads: int, progress: Progress) -> FileResult:
        separating, transcribing = divided(progress, _SEPARATING_COST, 1)
        result = separate_file(
            source, folder, options, force=force, threads=threads, progress=separating, **vars(outputs)
        )
        return with_transcript(result, transcribing)

    if not together and (report := finished(inputs)):
        with Bars() as bars:
            result = revise(Path(inputs[0]), report, None, options, outputs, unreported)
            result = with_transcript(result, partial(bars.update, inputs[0]))
    else:
        work = plan(parameters.parse_input(inputs, channels, track, raw, rate, raw_channels), together, output)
        if work.is_batch:
            raise typer.Exit(not run_batch(work.jobs, run, jobs, force=force, as_json=json))
        with Bars() as bars:
            result = run(*work.only, threads=usable_cores(), progress=partial(bars.update, work.only[0].name))
    warn(result.report)
    for note in result.notes:
        say(note)
    text, *_, whole = (result.folder / name for name in TRANSCRIPT_NAMES)
    if json:
        print(jsonlib.dumps(jsonlib.loads(whole.read_bytes()), indent=2))
    else:
        for line in text.read_text("utf-8", "replace").splitlines():
            print(plain(line))
    done = "Skipped, as --force was not given: the transcript is already" if result.skipped else "The transcript is"
    say(f"{done} in {text}, and beside it as .srt, .vtt and .json.")
