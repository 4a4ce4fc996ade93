"""The commands that use a sound card: `live` and `devices`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from streamsep.cli.console import say
from streamsep.cli.parameters import Channels, Fast, Json, Latency, Names, Reduce, Sources, parse_channels, parse_names
from streamsep.options import DEFAULT_LATENCY_MS, MAX_TALKERS, Options


def live(
    device: Annotated[
        str | None, typer.Option(metavar="NAME|INDEX", help="The input: its number in 'devices', or part of its name.")
    ] = None,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Where the new folder goes; - sends the talkers to stdout instead."
        ),
    ] = Path("separated"),
    seconds: Annotated[float | None, typer.Option(metavar="S", help="Stop after this long, not at Ctrl-C.")] = None,
    listen: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=MAX_TALKERS, help="Play talker N, or 0 for everyone. Number keys switch."),
    ] = None,
    listen_device: Annotated[
        str | None, typer.Option(metavar="NAME|INDEX", help="The output that --listen plays on.")
    ] = None,
    channels: Channels = None,
    rate: Annotated[int | None, typer.Option(metavar="HZ", help="A sample rate other than the device's own.")] = None,
    names: Names = None,
    reduce: Reduce = None,
    sources: Sources = None,
    method: Annotated[
        Literal["auto", "geometric"], typer.Option(help="geometric has no latency, but needs panned talkers.")
    ] = "auto",
    latency: Latency = DEFAULT_LATENCY_MS,
    fast: Fast = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print each event as a line of JSON.")] = False,
) -> None:
    """Separate the people at 2 to 8 microphones as they talk.

    \b
    Examples:
      streamsep live --names host,guest
      streamsep live --device Zoom --channels 1,2,3,4 --listen 1
    """
    from streamsep.live.settings import Settings

    settings = Settings(
        options=Options(
            sources=sources, method=method, streaming=True, latency_ms=latency, fast=fast, reduce_db=reduce
        ),
        parent=None if str(output) == "-" else output,
        device=device,
        channels=parse_channels(channels),
        rate=rate,
        seconds=seconds,
        listen=listen,
        listen_device=listen_device,
        json=as_json,
        names=parse_names(names) or (),
    )
    if sys.stderr.isatty():
        say("Opening the microphone...")
    from streamsep.cli.live_run import LiveRun

    LiveRun(settings).run()


def devices(as_json: Json = False) -> None:
    """List the sound devices, and which inputs have the two channels that 'live' needs.

    \b
    Example:
      streamsep devices --json
    """
    from streamsep.cli.tables import print_table
    from streamsep.io.devices import list_devices

    found = list_devices()
    if as_json:
        print(json.dumps([{**asdict(device), "usable": device.inputs >= 2} for device in found], indent=2))
    elif found:
        verdicts = ("no: output only", "no: one channel", "yes")
        rows = [
            (
                *(device.index, device.name, device.system, device.inputs, device.outputs, device.sample_rate),
                verdicts[min(device.inputs, 2)] + (" (default)" if device.default_input else ""),
            )
            for device in found
        ]
        headings = ["device", "name", "system", "inputs", "outputs", "rate", "two channels in"]
        print_table(headings, rows, text=["name", "system", "two channels in"])
    if not any(device.inputs >= 2 for device in found):
        say("No input has two channels. Plug in a stereo microphone or an audio interface.")
