"""Results as tables on stdout."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from streamsep.cli.console import plain
from streamsep.cli.whereabouts import alone, places
from streamsep.io.names import name_of
from streamsep.io.report import Report

_UNWRAPPED_WIDTH = 10_000


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, text: Sequence[str] = ()) -> None:
    """Columns hold numbers, set to the right, unless they are named in `text`."""
    columns = [Column(name, justify="left" if name in text else "right", overflow="fold") for name in headings]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def clock(seconds: float) -> str:
    """Such as 0:07.5 or 1:02:07.5."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else f"{minutes}") + f":{tenths / 10:04.1f}"


def print_talkers(report: Report) -> None:
    rows = [
        (
            source["file"] or name_of(report, talker),
            place,
            clock(source["active"][0][0]) if source["active"] else "-",
            " to ".join(map(clock, solo)) if solo else "-",
            clock(sum(end - start for start, end in source["active"])),
            f"{source['level_db']:.0f} dB" if source["active"] else "-",
            f"{source['confidence']:.2f}",
        )
        for talker, (source, place, solo) in enumerate(
            zip(report["sources"], places(report), alone(report), strict=True)
        )
    ]
    if rows:
        headings = ["talker", "where", "first speaks", "alone", "speaks for", "level", "confidence"]
        print_table(headings, rows, text=["talker", "where"])
