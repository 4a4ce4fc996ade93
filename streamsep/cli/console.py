"""What the terminal is told. Results go to stdout; progress and messages go to stderr."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec

Arguments = ParamSpec("Arguments")


def plain(text: object) -> str:
    """`text` with every character that could steer a terminal spelt out as an escape."""
    # Many scripts spell with zero-width joiners, and some languages punctuate with spaces that do not break.
    return "".join(
        char if char.isprintable() or char in "\u200c\u200d\xa0\u202f\u3000" else ascii(char)[1:-1]
        for char in str(text)
    )


def say(message: object) -> None:
    """A line for the user, on stderr."""
    print(plain(message), file=sys.stderr, flush=True)


def announces_compilation(command: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Wrap a command so that the user learns why its first run is slow."""

    @functools.wraps(command)
    def announcing(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        from numba.core import event

        class Notice(event.Listener):
            given = False

            def on_start(self, _: object) -> None:
                if not self.given:
                    self.given = True
                    say("Compiling for this computer. That takes some seconds, and later runs reuse it.")

            def on_end(self, _: object) -> None:
                pass

        with event.install_listener("numba:compile", Notice()):
            command(*args, **kwargs)

    return announcing
