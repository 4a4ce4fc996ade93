"""stdin, stdout and stderr, which may be closed or have nobody at the other end."""

import errno
import os
import sys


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


def is_closed_pipe(error: OSError) -> bool:
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL)
