"""The commands that use a sound card: `live` and `devices`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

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
    channels: Annotated[str, typer.Option(metavar="L,R", help="Which two inputs of the device to use.")] = "1,2",
    rate: Annotated[int | None, typer.Option(metavar="HZ", help="A sample rate other than the device's own.")] = None,
    sources: Annotated[int | None, typer.Option(metavar="N", help="How many talk, rather than counting them.")] = None,
    method: Annotated[
        Literal["auto", "geometric"], typer.Option(help="geometric has no latency, but needs panned talkers.")
    ] = "auto",
    latency: Annotated[
        float, typer.Option(metavar="MS", help="Lower is prompter; higher separates better.")
    ] = DEFAULT_LATENCY_MS,
    fast: Annotated[bool, typer.Option("--fast", help="Use less CPU, and separate less well.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print each event as a line of JSON.")] = False,
) -> None:
    """Separate the people at two microphones as they talk."""
    from streamsep.live.run import run_live
    from streamsep.live.settings import Settings, parse_channels

    settings = Settings(
        options=Options(sources=sources, method=method, streaming=True, latency_ms=latency, fast=fast),
        parent=None if str(output) == "-" else output,
        device=device,
        channels=parse_channels(channels),
        rate=rate,
        seconds=seconds,
        listen=listen,
        listen_device=listen_device,
        json=json,
    )
    run_live(settings)


def devices(json: Annotated[bool, typer.Option("--json", help="Print the list as JSON.")] = False) -> None:
    """List the sound devices, and which inputs have the two channels that 'live' needs."""
    from streamsep.live.device_table import print_devices
    from streamsep.live.devices import list_devices

    print_devices(list_devices(), as_json=json)
