"""The parts of a live run that need no device."""

import io

import numpy as np
import pytest
from rich.console import Console

from streamsep.cli.display import draw
from streamsep.health.monitor import ChannelMonitor
from streamsep.live.session import Status
from streamsep.live.timeline import Gap, Timeline
from streamsep.results import Piece, Source
from streamsep.talkers.events import Events
from streamsep.tuning.live import MAX_LAG_SECONDS
from tests import scenes

RATE = scenes.RATE


class Delayed:
    """Puts the left channel on a track and leaves the right in the rest, `latency` samples late."""

    def __init__(self, latency):
        self._latency, self._held = latency, np.zeros((0, 2), np.float32)

    def process(self, block):
        sound = np.concatenate([self._held, block])
        sound, self._held = np.split(sound, [max(0, len(sound) - self._latency)])
        return Piece(sound[:, :1], sound * np.float32([0, 1]))

    def flush(self):
        self._latency = 0
        return self.process(self._held[:0])


@pytest.mark.parametrize("seed", range(20))
def test_whatever_stalls_or_is_lost_each_sample_comes_out_once_at_its_own_time(seed):
    rng, rate = np.random.default_rng(seed), 1000
    timeline = Timeline(Delayed(int(rng.choice([0, 16, 256]))), rate, 2)
    given, items = [], []
    for _ in range(60):
        lost = rng.random() < 0.2
        length = rng.choice([0, 1, 8, 150, 2600]) if lost else rng.choice([1, 8, 32, 150, 900])
        given.append(rng.uniform(1, 2, (length, 2)).astype(np.float32) * (not lost))
        timeline.add(given[-1], lost=lost)
        if rng.random() < 0.6:
            items += timeline.advance()
            assert timeline.backlog <= MAX_LAG_SECONDS * rate
    items += timeline.finish()

    sound = np.concatenate(given)
    pieces = [item for item in items if isinstance(item, Piece)]
    track, rest = np.concatenate([p.tracks[:, 0] for p in pieces]), np.concatenate([p.rest for p in pieces])
    np.testing.assert_array_equal(np.stack([track + rest[:, 0], rest[:, 1]], axis=1), sound)
    told, position = np.full(len(sound), "", "U7"), 0
    for item in items:
        if isinstance(item, Gap):
            told[position : position + item.samples] = item.cause
        else:
            position += len(item.rest)
    np.testing.assert_array_equal(told == "lost", sound[:, 0] == 0)
    np.testing.assert_array_equal(told == "skipped", rest[:, 0] != 0)


def test_a_short_backlog_is_worked_off_and_not_skipped():
    timeline = Timeline(Delayed(16), 1000, 2)
    timeline.add(np.ones((1900, 2), np.float32))
    assert np.concatenate([piece.tracks for piece in timeline.finish()]).sum() == 1900


def test_events_tell_each_change_once():
    here, wandered, there = Source(179, 0.2, 1), Source(2, 0.22, 1), Source(179, -0.2, 1)
    vacant = Source(0, 0, 0)
    looks = [
        (0.5, [vacant], [None]),
        (1.0, [here], [None]),
        (1.5, [here], [(1.3, 1.5)]),
        (3.0, [wandered, here], [(1.3, 2.9)]),  # the second has no track yet
        (3.5, [there, here], [None, (3.2, 3.5)]),
        (3.6, [here, vacant], [None, (3.2, 3.6)]),
        (4.6, [here, there], [None, (4.4, 4.6)]),
    ]
    talkers = Events((events := []).append)
    for look in looks:
        talkers.update(*look)
    talkers.finish(5.0)
    assert [(e["time"], e["event"], e["source"], e.get("since")) for e in events] == [
        (1.0, "appear", 1, None),
        (1.5, "start", 1, 1.3),
        (3.5, "stop", 1, 2.9),
        (3.5, "move", 1, None),
        (3.5, "appear", 2, None),
        (3.5, "start", 2, 3.2),
        (3.6, "stop", 2, 3.5),
        (3.6, "leave", 2, None),
        (4.6, "move", 1, None),
        (4.6, "appear", 2, None),
        (4.6, "start", 2, 4.4),
        (5.0, "stop", 2, 4.6),
    ]


def watched(sound):
    """The watch, and what it finds wrong after each second."""
    watch, found = ChannelMonitor(RATE, 2), []
    for start in range(0, len(sound), RATE):
        watch.process(sound[start : start + RATE])
        found.append(" ".join(watch.present))
    return watch, found


def test_a_channel_that_dies_is_named_and_cleared_when_it_returns():
    sound = scenes.panned(degrees=[20, 70], seconds=16).mixture.copy()
    sound[4 * RATE : 12 * RATE, 0] = 0
    watch, found = watched(sound)
    assert not any(found[:4]) and "left channel is dead" in found[10] and not found[-1]
    assert "left channel is dead" in watch.verdict[0]


def test_a_talker_panned_to_one_side_who_speaks_alone_for_a_while_is_no_fault():
    scene = scenes.panned(degrees=[0, 90], seconds=12, turns=[[(0, 6), (10, 12)], [(0, 2), (6, 10)]])
    watch, found = watched(scene.mixture)
    assert not any(found) and not watch.verdict


@pytest.mark.parametrize(("width", "encoding"), [(80, "utf-8"), (50, "utf-8"), (80, "ascii")])
def test_the_picture_shows_each_talker_where_they_are(width, encoding):
    places = [Source(45, 0.4, 1), Source(0, 0, 0), Source(91, 0, 1), Source(45, 0, 1)]
    status = Status(
        75.0,
        [-6, -48],
        True,
        places,
        [-15, -200, -45, -200],
        [True, False, False, False],
        0.1,
        0.23,
        2,
        1.5,
        ["[b]. X"],
    )
    console = Console(file=io.TextIOWrapper(io.BytesIO(), encoding), width=width)
    with console.capture() as captured:
        console.print(draw(status, 3, 64, console, ["Al"]))
    text = captured.get().translate(str.maketrans("─●█·", "-o#."))
    captured.get().encode(encoding)
    for words in ("1:15.0", "3 talkers", "latency 164 ms", "CPU 23%", "2 (1.5 s)", "Now: [b].", "Playing talker 3"):
        assert words in " ".join(text.split())
    assert "1 #########.   2 ##........" in text and (width < 80 or "Al" in text)
    rows = {line[0]: line for line in text.splitlines() if "--" in line}
    assert list(rows) == ["1", "3", "4"] and "…" not in text
    assert " o--" in rows["1"] and "--o " in rows["3"] and "--o--" in rows["4"]
    assert rows["1"].count("#") > rows["3"].count("#") > rows["4"].count("#") == 0
    assert ["speaking" in row for row in rows.values()] == [True, False, False]
