"""What the person at the terminal sees: a live picture, plain lines, or JSON."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from rich.cells import cell_len, set_cell_size
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from streamsep.cli.console import plain, say
from streamsep.cli.tables import clock
from streamsep.live.session import Status
from streamsep.results import Source
from streamsep.talkers.events import Event

_METER_RANGE_DB, _CLIPPING_DB, _INPUT_CELLS = 60.0, -0.5, 10
_NARROWEST_DELAY_MS = 0.3  # the spacing is unknown, so the widest delay seen is the edge, or that of 10 cm
_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red", "bright_cyan", "bright_magenta")
_FULL_WIDTH, _NAME_CELLS = 78, 12


@contextmanager
def open_display(out: TextIO, *, as_json: bool, latency_ms: float, names: Sequence[str]) -> Iterator["Display"]:
    console = Console(file=out, highlight=False)
    if as_json or not out.isatty() or console.is_dumb_terminal:
        yield Lines(out, as_json=as_json)
        return
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield Picture(live, latency_ms, names)


class Lines:
    """An event a line on `out`. Warnings are for the person, so they go to stderr."""

    def __init__(self, out: TextIO, *, as_json: bool) -> None:
        self._out, self._as_json = out, as_json

    def tell(self, event: Event) -> None:
        if self._as_json:
            print(json.dumps(event), file=self._out, flush=True)
            if event["event"] == "warning" and self._out is not sys.stderr:
                say(sentence(event))
        elif event["event"] in ("begin", "warning"):
            say(sentence(event))
        else:
            print(f"{clock(event['time']):>9}  {plain(sentence(event))}", file=self._out, flush=True)

    def show(self, status: Status, listening: int | None) -> None:
        """Lines tell only of changes."""


class Picture:
    """A table that is redrawn in place, with what must not be missed printed above it."""

    def __init__(self, live: Live, latency_ms: float, names: Sequence[str]) -> None:
        self._live, self._latency_ms, self._names = live, latency_ms, names

    def tell(self, event: Event) -> None:
        if event["event"] == "begin":
            self._live.console.print(Text(plain(sentence(event))), soft_wrap=True)
        elif event["event"] == "warning":
            self._live.console.print(Text(plain(sentence(event)), "yellow"))

    def show(self, status: Status, listening: int | None) -> None:
        self._live.update(draw(status, listening, self._latency_ms, self._live.console, self._names), refresh=True)


Display = Lines | Picture


def sentence(event: Event) -> str:
    talker = f"talker {event.get('source')}"
    match event["event"]:
        case "begin":
            where = f"into {event['folder']}" if event["folder"] else "to stdout"
            inputs = ",".join(map(str, event["channels"]))
            return (
                f"Recording inputs {inputs} of '{event['device']}' at {event['sample_rate']} Hz {where}. Ctrl-C stops."
            )
        case "appear" | "move" as kind:
            place = f"pan {event['pan_degrees']:.0f} deg, delay {event['delay_ms']:+.2f} ms"
            talker += f" ({name})" if not (name := event.get("name", "source-")).startswith("source-") else ""
            return f"{talker} {'appears at' if kind == 'appear' else 'moves to'} {place}"
        case "start" | "stop" as kind:
            return f"{talker} {kind}s speaking"
        case "leave":
            return f"{talker} is no longer counted"
        case "listen":
            return f"playing {talker if event['source'] else 'everyone'}"
        case "dropout":
            fate = "lost" if event["cause"] == "lost" else "left unseparated to catch up"
            return f"drop-out: {event['seconds']:.2f} s {fate}"
        case _:
            return f"Warning: {event['message']}"


def draw(
    status: Status, listening: int | None, latency_ms: float, console: Console, names: Sequence[str] = ()
) -> RenderableType:
    if not status.is_separating:
        news = (
            "Recording. The separation is loading, which takes up to half a minute the first time, and will catch up."
        )
        return Group(Text(clock(status.seconds), "bold"), _inputs(status.input_db, console), Text(news, "dim"))
    rows = zip(status.places, status.meter_db, status.speaking, strict=False)
    talkers = {number: row for number, row in enumerate(rows, 1) if row[0].confidence > 0}
    facts = [
        Text(clock(status.seconds), "bold"),
        Text(f"{len(talkers)} talker{'s' * (len(talkers) != 1)}"),
        Text(f"latency {latency_ms + 1000 * status.lag_seconds:.0f} ms"),
        Text(f"CPU {status.load:.0%}", "red" if status.load > 0.8 else ""),
        Text(f"drop-outs {status.dropouts} ({status.dropout_seconds:.1f} s)", "red")
        if status.dropouts
        else Text("drop-outs 0"),
    ]
    keys = "Ctrl-C stops."
    if listening is not None:
        chosen = f"talker {listening}" if listening else "everyone"
        if listening and listening not in talkers:
            chosen = f"the rest until {chosen} appears"
        keys = f"Playing {chosen}. Keys: 1-8, 0 for all. {keys}"
    return Group(
        Text("   ").join(facts),
        _inputs(status.input_db, console),
        _table(talkers, listening, console, names) if talkers else Text("Waiting for someone to speak.", "dim"),
        *(Text(f"Now: {warning.partition('. ')[0]}.", "bold red") for warning in status.warnings),
        Text(keys, "dim"),
    )


def _inputs(peaks_db: Sequence[float], console: Console) -> Text:
    """A meter for each channel, in as many lines as that takes."""
    (full, empty), meters = "#." if console.options.ascii_only else "█·", Text()
    for number, level_db in enumerate(peaks_db, 1):
        lit, style = _lit(level_db, _INPUT_CELLS), "red" if level_db > _CLIPPING_DB else ""
        meters.append("input" if number == 1 else "" if (number - 1) % (console.width // 18 or 1) else "\n     ", "dim")
        meters.append_tokens([(f"   {number} ", None), (full * lit, style), (empty * (_INPUT_CELLS - lit), "dim")])
    return meters


def _lit(level_db: float, cells: int) -> int:
    return round(min(1.0, max(0.0, 1 + level_db / _METER_RANGE_DB)) * cells)


def _table(
    talkers: dict[int, tuple[Source, float, bool]], listening: int | None, console: Console, names: Sequence[str]
) -> Text:
    """Laid out by hand: redrawing a rich Table costs several per cent of a core."""
    rail, dot, full, empty = "-o#." if console.options.ascii_only else "─●█·"
    room = min(max([3, *map(cell_len, names)]), _NAME_CELLS) + 1
    wide = console.width >= _FULL_WIDTH + room - 4
    cells = 15 if wide else 9
    table = Text(no_wrap=True, overflow="crop")
    table.append(
        f"{'talker':{room + 4}}left{'right':>{cells - 4}}{'      pan     delay' if wide else ''}  level", "dim"
    )
    widest_ms = max(_NARROWEST_DELAY_MS, *(abs(place.delays_ms[-1]) for place, _, _ in talkers.values()))
    for number, (place, level_db, speaking) in talkers.items():
        colour = _COLOURS[(number - 1) % len(_COLOURS)]
        name = plain(names[number - 1]) if number <= len(names) else ""
        spot = round((_side(place, widest_ms) + 1) / 2 * (cells - 1))
        lit = _lit(level_db, cells)
        table.append_tokens(
            [
                (f"\n{number} {'<' if number == listening else ' '} {set_cell_size(name, room)}", f"bold {colour}"),
                (rail * spot, "dim"),
                (dot, colour),
                (rail * (cells - 1 - spot), "dim"),
                (f"  {place.pan_degrees:3.0f} deg  {place.delay_ms:+.2f} ms  " if wide else "  ", None),
                (full * lit, colour if speaking else "dim"),
                (empty * (cells - lit), "dim"),
                (f"  {max(level_db, -99):3.0f} dB  " if wide else "  ", None),
                ("speaking", f"bold {colour}") if speaking else ("quiet", "dim"),
            ]
        )
    return table


def _side(place: Source, widest_ms: float) -> float:
    """From -1 at the left to 1 at the right, by level and by delay together.

    With more than two microphones, the left is the first and the right is the last.
    """
    if len(place.gains) > 2:
        centre = sum(channel * gain**2 for channel, gain in enumerate(place.gains)) / (len(place.gains) - 1)
        return min(1.0, max(-1.0, 2 * centre - 1 - place.delays_ms[-1] / widest_ms))
    pan = min(place.pan_degrees, 180 - place.pan_degrees)  # polarity says nothing of the side
    return min(1.0, max(-1.0, (pan - 45) / 45 - place.delay_ms / widest_ms))
