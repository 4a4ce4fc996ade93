"""Ending in good order on Ctrl-C, SIGTERM or a closed terminal.

Python runs a signal's handler only when the main thread is back in Python code. A read from a pipe can keep it away
for ever: a buffered read loops in C until it has its fill, and misses a signal that comes between two system calls,
or goes to another thread. So a thread of ours learns of the signal, and interrupts the main one until the end.
"""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from streamsep.io.descriptors import to_nowhere
from streamsep.tuning import live as tuning

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_CTRL_CLOSE_EVENT = 2
_STUCK = b"\nError: An output is not taking any more, so the run was cut short. What was written is playable.\n"


def _unwind(number: int) -> None:
    sys.exit(128 + number)


_respond: Callable[[int], None] = _unwind
_grace_seconds = math.inf


@contextmanager
def stop_signals() -> Iterator[None]:
    """Around a whole command. A stop unwinds the stack, which removes drafts, unless `on_stop` says otherwise."""
    on_stop(_unwind)
    ended = threading.Event()
    with ExitStack() as restore:
        woken, wake = os.pipe()
        restore.callback(os.close, wake)
        if hasattr(signal, "SIGURG"):
            os.set_blocking(wake, False)
            restore.callback(signal.signal, signal.SIGURG, signal.signal(signal.SIGURG, lambda *_: None))
        restore.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(wake, warn_on_full_buffer=False))
        threading.Thread(target=_see_through, args=(woken, ended), name="signals", daemon=True).start()
        restore.callback(ended.set)
        for number in (getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)):
            restore.callback(signal.signal, number, before := signal.getsignal(number))
            if before != signal.SIG_IGN:  # as under nohup, on purpose
                signal.signal(number, _handle)
        if sys.platform == "win32":
            restore.enter_context(_console_closing(ended))
        yield


def on_stop(respond: Callable[[int], None], *, grace_seconds: float = math.inf) -> None:
    """From now on, call `respond` with the signal's number. A command that outlasts the grace is cut short."""
    global _respond, _grace_seconds
    _respond, _grace_seconds = respond, grace_seconds


def finish_on_stop(finish: Callable[[int], None]) -> None:
    """For a recording, whose ordinary end is a signal. A pipe that nobody reads must not hold that up for ever."""
    on_stop(finish, grace_seconds=tuning.GRACE_SECONDS)
    signal.signal(signal.SIGINT, _handle)  # even in a script's background job, where it starts out ignored


@contextmanager
def time_taken() -> Iterator[None]:
    """Around work that no reader can hold up, but that may be long. It does not count against the grace."""
    grace, start = _grace_seconds, time.monotonic()
    on_stop(_respond)
    try:
        yield
    finally:
        on_stop(_respond, grace_seconds=grace + time.monotonic() - start)


def end_stdin_on_stop() -> None:
    """Sound from a pipe cannot be had again, so the first signal only ends the input, and the result is kept."""

    def end_input(_: int) -> None:
        on_stop(_unwind)
        to_nowhere(0)

    on_stop(end_input)


def _handle(number: int, _: object) -> None:
    _respond(number)


def _see_through(woken: int, ended: threading.Event) -> None:
    with open(woken, "rb", buffering=0) as signals:
        if not signals.read(1):
            return
        stopped = time.monotonic()
        while not ended.wait(tuning.WAIT_SECONDS):
            if time.monotonic() > stopped + _grace_seconds:
                threading.Thread(target=os.write, args=(2, _STUCK), daemon=True).start()  # stderr may be the stuck one
                time.sleep(tuning.WAIT_SECONDS)
                os._exit(1)
            if hasattr(signal, "SIGURG"):  # it does nothing but break off a system call
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)


@contextmanager
def _console_closing(ended: threading.Event) -> Iterator[None]:
    """Windows ends the process as soon as this handler returns, or after five seconds, so it waits for the command."""
    windows: Any = import_module("ctypes")

    def closing(event: int) -> bool:
        if event != _CTRL_CLOSE_EVENT:
            return False
        signal.raise_signal(signal.SIGTERM)
        return ended.wait()

    handler = windows.WINFUNCTYPE(windows.c_int, windows.c_uint)(closing)
    windows.windll.kernel32.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        ended.set()  # removing a handler waits for any that is running
        windows.windll.kernel32.SetConsoleCtrlHandler(handler, False)
