"""Progress bars with the time left. Without a terminal, a plain line now and then."""

import sys
from time import monotonic
from typing import Self

from streamsep.cli.console import plain, say

_LINE_EVERY_SECONDS = 30.0
_NAME_WIDTH = 32


class Bars:
    """A bar for each recording in progress, under one for the whole batch if there are several."""

    def __init__(self, recordings: int = 1) -> None:
        self._recordings, self._finished, self._skipped = recordings, 0, 0
        self._shares: dict[str, float] = {}
        self._start = self._last_line = monotonic()
        self._display = None
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._display = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TextColumn("{task.fields[left]}"),
                console=Console(stderr=True, markup=False, highlight=False, emoji=False),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            self._whole = self._display.add_task("", total=1, left="", visible=recordings > 1)
            self._tasks: dict[str, tuple[progress.TaskID, float]] = {}

    def update(self, name: str, share: float) -> None:
        self._shares[name] = share
        whole = (self._finished - self._skipped + sum(list(self._shares.values()))) / (self._recordings - self._skipped)
        now = monotonic()
        if self._display:
            if name not in self._tasks:
                short = name if len(name) <= _NAME_WIDTH else "..." + name[3 - _NAME_WIDTH :]
                self._tasks[name] = self._display.add_task(plain(short), total=1, left=""), now
            task, start = self._tasks[name]
            self._display.update(task, completed=share, left=_time_left(now - start, share))
            description = f"{self._finished} of {self._recordings} files"
            left = _time_left(now - self._start, whole)
            self._display.update(self._whole, description=description, completed=whole, left=left)
        elif now - self._last_line > _LINE_EVERY_SECONDS and 0 < whole < 1:
            self._last_line = now
            say(f"{whole:.0%} done, {_time_left(now - self._start, whole)}".rstrip(", "))

    def finish(self, name: str, *, skipped: bool) -> None:
        """A skipped recording took no time, so it tells nothing of the time left."""
        self._shares.pop(name, None)
        self._finished += 1
        self._skipped += skipped
        if self._display and name in self._tasks:
            self._display.remove_task(self._tasks.pop(name)[0])

    def __enter__(self) -> Self:
        if self._display:
            self._display.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._display.stop()


def _time_left(elapsed: float, share: float) -> str:
    if share < 0.02:
        return ""
    minutes, seconds = divmod(round(elapsed * (1 - share) / share), 60)
    return f"{minutes}:{seconds:02} left"
