"""`streamsep mix`."""

from pathlib import Path
from typing import Annotated

import typer

from streamsep.cli import parameters
from streamsep.cli.console import plain
from streamsep.errors import InputError


def mix(
    voices: Annotated[list[Path], typer.Argument(metavar="VOICE", help="A recording of each talker alone.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The scene: a .wav or .flac file.")],
    room: Annotated[
        bool, typer.Option("--room/--panned", help="Microphones in a simulated room, or gains alone.")
    ] = True,
    angles: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,...",
            help="Degrees for each voice: -90 (left) to 90 in a room, 0 (left) to 90 panned. Spread out if left out.",
        ),
    ] = None,
    rt60: Annotated[float, typer.Option(metavar="S", help="The room's reverberation time.")] = 0.25,
    microphones: Annotated[int, typer.Option(metavar="N", help="How many stand in a row in the room, 2 to 8.")] = 2,
    spacing: Annotated[float, typer.Option(metavar="M", help="Metres from each microphone to the next.")] = 0.15,
    distance: Annotated[float, typer.Option(metavar="M", help="Metres from their middle to each talker.")] = 1.2,
    noise: Annotated[
        float | None, typer.Option(metavar="DB", min=-120, max=40, help="Add white noise at this level, such as -30.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", min=0.001, help="Use no more than this of each voice.")
    ] = None,
    rate: Annotated[
        int | None, typer.Option(metavar="HZ", help="The scene's sample rate. The voices' highest if left out.")
    ] = None,
    force: parameters.Force = False,
) -> None:
    """Make a test scene and its references from your own voices.

    The voices are brought to one level. For scene.wav, each talker as the microphones heard them goes to
    scene-references/talker-1.wav, talker-2.wav, ...

    \b
    Example:
      streamsep mix anna.flac ben.flac -o scene.wav --microphones 4
    """
    from streamsep.evaluate.scene import Room
    from streamsep.files.mix import mix_files

    try:
        degrees = None if angles is None else [float(angle) for angle in angles.split(",")]
    except ValueError:
        raise InputError(f"--angles takes degrees with commas between, such as -40,30, not {angles!r}.") from None
    if not room and microphones != 2:
        raise InputError("A panned scene has two channels. For more --microphones, leave out --panned.")
    shape = Room(spacing, distance, rt60, microphones) if room else None
    references = mix_files(
        voices, output, room=shape, degrees=degrees, noise_db=noise, seconds=seconds, rate=rate, force=force
    )
    print(plain(f"scene       {output}"))
    print(plain(f"references  {references}"))
