"""stdin, stdout and stderr, which may be closed or have nobody at the other end."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from streamsep.errors import StreamsepError


class PipeClosed(StreamsepError):
    """The program that read the stream has gone. The command line ends quietly on this."""


def to_nowhere(descriptor: int) -> None:
    """From now on, reading `descriptor` finds the end at once, and what is written to it is dropped."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    if nowhere != descriptor:
        os.dup2(nowhere, descriptor)
        os.close(nowhere)


def fill_closed() -> None:
    """Else the next file opened would take a closed one's number, and messages could be written into a track."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            to_nowhere(descriptor)
            if descriptor:  # stdin stays None, so that reading it can be refused by name
                setattr(sys, name, os.fdopen(descriptor, "w", errors="backslashreplace", closefd=False))


@contextmanager
def writing(stream: IO, what: str) -> Iterator[None]:
    """Explains a failure to write `what` to the `stream`."""
    try:
        yield
    except OSError as error:
        to_nowhere(stream.fileno())  # Python flushes it again at exit, which would fail in the same way, and loudly
        if isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL):
            raise PipeClosed(f"Cannot write {what}: the program that read it has gone.") from None
        raise StreamsepError(f"Cannot write {what}: {error.strerror}.") from None
