"""Ending early without leaving anything half-written."""

import os
import signal
import sys


def stop_on_signals(*, drain_stdin: bool = False) -> None:
    """Make Ctrl-C, SIGTERM and a closed terminal unwind the stack, so that drafts are removed.

    Sound from a pipe cannot be had again. With `drain_stdin` the first signal only ends the input, so that
    the result so far is kept.
    """

    def stop(number: int, _: object) -> None:
        nonlocal drain_stdin
        if not drain_stdin:
            sys.exit(128 + number)
        drain_stdin = False
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), sys.stdin.fileno())

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        # Under nohup a signal is ignored on purpose.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), stop)
