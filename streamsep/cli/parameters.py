"""The options that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from streamsep.cli.console import say
from streamsep.errors import InputError
from streamsep.options import DEFAULT_LATENCY_MS, MAX_LATENCY_MS, MAX_TALKERS, MIN_LATENCY_MS, Method, Options

if TYPE_CHECKING:
    from streamsep.io.inputs import InputSpec

ALL_CHANNELS = "The stream has {} channels, one for each talker that there may be. --sources N makes it N."

Sources = Annotated[
    int | None,
    typer.Option(metavar="N", help=f"How many people talk, up to {MAX_TALKERS}. Counted for you if left out."),
]
MethodChoice = Annotated[
    Method,
    typer.Option(
        metavar="NAME",
        help="auto suits any 2 to 8 microphones. geometric is for two channels of panned voices, with no latency. "
        "icalae unmixes any number of channels that were mixed by gains alone.",
    ),
]
Latency = Annotated[
    float,
    typer.Option(metavar="MS", help=f"How far a stream may look ahead, {MIN_LATENCY_MS:g} to {MAX_LATENCY_MS:g} ms."),
]
Fast = Annotated[bool, typer.Option("--fast", help="Give up a little quality for speed.")]
Channels = Annotated[
    str | None, typer.Option(metavar="1,2,...", help="Which channels are the microphones, counted from 1.")
]
Track = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, help="Which of a video's sound tracks, counted from 1. The first with sound if left out."
    ),
]
Together = Annotated[
    bool,
    typer.Option(
        "--together", "--pair", help="Take 2 to 8 files, or a folder of them, as the microphones of one recording."
    ),
]
PerMicrophone = Annotated[
    bool,
    typer.Option("--per-microphone", help="Write each microphone's own file back, with only those who speak into it."),
]
Aligned = Annotated[bool, typer.Option("--aligned", help="Put those files on one timeline, not on their own clocks.")]
Names = Annotated[
    str | None, typer.Option(metavar="A,B,...", help="The talkers' names, in order. A finished result is only renamed.")
]
Reduce = Annotated[
    float | None, typer.Option(metavar="DB", help="Turn the noise down by no more than this, to keep some room tone.")
]
Streaming = Annotated[
    bool, typer.Option("--streaming", help="Separate as the sound arrives, as `live` does, without reading ahead.")
]
Stereo = Annotated[bool, typer.Option("--stereo", help="Keep every microphone in each track.")]
Bits = Annotated[
    int | None,
    typer.Option(metavar="N", help="16 or 24. If left out, wav is 32-bit float, which cannot clip, and flac 24."),
]
Plot = Annotated[bool, typer.Option("--plot", help="Draw directions, turns and spectrograms in plot.png.")]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="How many files at once. One for each core, up to 4.")
]
Raw = Annotated[
    str | None,
    typer.Option(metavar="FORMAT", help="The input is bare samples: s16le, s24le, f32le, mulaw, ... Needs --rate."),
]
RawRate = Annotated[int | None, typer.Option(metavar="HZ", help="The sample rate of --raw input.")]
RawChannels = Annotated[int, typer.Option(metavar="N", help="How many channels --raw input has.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier result.")]


def parse_channels(text: str | None) -> tuple[int, ...] | None:
    """Channel numbers as users count them, such as "1,2", as indices from 0."""
    if text is None:
        return None
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise InputError(f"--channels takes numbers counted from 1, such as 1,2, not {text!r}.")
    return tuple(int(part) - 1 for part in parts)


def parse_names(text: str | None) -> tuple[str, ...] | None:
    from streamsep.io.names import check_names

    if text is None:
        return None
    check_names(names := tuple(name.strip() for name in text.split(",")))
    return names


def parse_options(
    sources: int | None, method: Method, streaming: bool, latency: float, fast: bool, stereo: bool, reduce: float | None
) -> Options:
    if latency != DEFAULT_LATENCY_MS and not streaming:
        say("Warning: --latency has no effect without --streaming.")
        latency = DEFAULT_LATENCY_MS
    return Options(sources, method, streaming, latency, fast, stereo, reduce)


def parse_input(
    inputs: list[str], channels: str | None, track: int | None, raw: str | None, rate: int | None, raw_channels: int
) -> "InputSpec":
    from streamsep.io.inputs import InputSpec
    from streamsep.io.reader import RawFormat

    indices = parse_channels(channels)
    if raw is None and rate is None:
        return InputSpec(tuple(inputs), indices, None, track)
    if raw is None or rate is None:
        raise InputError("Bare samples need both --raw and --rate, such as --raw s16le --rate 48000.")
    return InputSpec(tuple(inputs), indices, RawFormat(raw, rate, raw_channels), track)
