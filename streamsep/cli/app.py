"""The `streamsep` command. Nothing heavy is imported until a command runs, so that --help answers at once."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from streamsep import __version__
from streamsep.cli.console import announces_compilation, say
from streamsep.cli.inspect import inspect
from streamsep.cli.live import devices, live
from streamsep.cli.mix import mix
from streamsep.cli.score import score
from streamsep.cli.separate import separate
from streamsep.cli.signals import stop_signals
from streamsep.cli.transcribe import transcribe
from streamsep.errors import StreamsepError
from streamsep.io.descriptors import PipeClosed, fill_closed

_EXTRAS = {"fast_bss_eval": "evaluate", "pyroomacoustics": "evaluate", "faster_whisper": "transcribe"}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(announces_compilation(separate))
app.command()(announces_compilation(transcribe))
app.command()(live)
app.command()(announces_compilation(inspect))
app.command()(devices)
app.command()(mix)
app.command()(score)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"streamsep {__version__}")
        raise typer.Exit


@app.callback()
def _streamsep(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Separate people talking at once, from 2 to 8 microphones, live or from a file.

    Start with: streamsep separate talk.wav
    """


def main() -> None:
    # The work is spread over streamsep's own threads; a BLAS pool beside them would only spin.
    for pool in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(pool, "1")
    # Searching the libraries' objects for garbage, as they load and again at exit, is a tenth of a short run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    fill_closed()
    if isinstance(sys.stdout, io.TextIOWrapper):  # names and words may be in a script that the terminal lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with stop_signals():
            app(prog_name="streamsep")
    except PipeClosed:
        pass
    except StreamsepError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in _EXTRAS:
            raise
        say(
            f"Error: This command needs {package}, which comes with the extra streamsep[{_EXTRAS[package]}]. "
            f'In the clone, run: pip install ".[{_EXTRAS[package]}]" (or give uv run --extra {_EXTRAS[package]}).'
        )
        sys.exit(1)
