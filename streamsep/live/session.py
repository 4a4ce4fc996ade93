"""The audio's path in a live run: from the microphone, through the separator, to wherever it is wanted."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from streamsep.io.capture import Chunk, Microphone
from streamsep.live.timeline import Gap, Timeline
from streamsep.options import Options
from streamsep.results import Piece, Source, Summary
from streamsep.talkers.events import Event, Events, event
from streamsep.tuning import live as tuning
from streamsep.tuning.talkers import METER_DB_PER_SECOND

if TYPE_CHECKING:
    from streamsep.live.stages import Stages

_LOST = (
    "In {count}, {seconds:.2f} s of sound never arrived; silence keeps its place. "
    "Close busy programs, or try another USB port."
)
_SKIPPED = (
    "In {count}, the separation fell behind and skipped {seconds:.2f} s, which went to the rest unseparated. "
    "Close busy programs, or use --fast."
)


@dataclass(frozen=True)
class Status:
    """The stream at one moment. `load` is the share of one core that the whole process uses.

    `input_db` is each channel's peak. Until it `is_separating`, the sound is only recorded.
    """

    seconds: float = 0.0
    input_db: Sequence[float] = ()
    is_separating: bool = False
    places: Sequence[Source] = ()
    meter_db: Sequence[float] = ()
    speaking: Sequence[bool] = ()
    lag_seconds: float = 0.0
    load: float = 0.0
    dropouts: int = 0
    dropout_seconds: float = 0.0
    warnings: Sequence[str] = ()


class Session:
    """Runs on one thread. Another may read `status`, pop `events` and set `stopping`, and cannot hold it up."""

    def __init__(
        self,
        rate: int,
        channels: int,
        options: Options,
        *,
        names: Sequence[str] = (),
        keep_input: Callable[[Chunk], None] | None = None,
        outputs: Sequence[Callable[[Piece], None]] = (),
    ) -> None:
        self.status = Status(input_db=[-math.inf] * channels)
        self.events: deque[Event] = deque(maxlen=tuning.MOST_UNREAD_EVENTS)
        self.stopping = False
        self.dropouts: list[Event] = []
        self.warned: set[str] = set()
        self.heard = 0
        """Samples of input so far."""
        self._rate, self._options, self._keep_input, self._outputs = rate, options, keep_input, outputs
        self._running: tuple[Stages, Timeline] | None = None
        self._early: list[Chunk] = []
        self._talkers, self._peaks_db = Events(self.events.append, names), np.full(channels, -np.inf)
        self._position = 0
        self._dropout_seconds = 0.0
        self._load, self._load_since = 0.0, (time.monotonic(), time.process_time())

    @property
    def seconds(self) -> float:
        return self._position / self._rate

    def run(self, microphone: Microphone, loading: "Future[Stages | None]", seconds: float | None = None) -> None:
        """Record until `seconds` have been heard, `stopping` is set or the microphone fails.

        The separation begins once it is loaded, with the first sound.
        """
        length = math.inf if seconds is None else max(1, round(seconds * self._rate))
        while True:
            last = self.stopping  # read first, so that all which came before the request is kept
            for chunk in microphone.take():
                if self.heard < length:
                    self._hear(chunk._replace(samples=chunk.samples[: min(len(chunk.samples), length - self.heard)]))
            if last or self.heard >= length:
                return
            if not self._running and loading.done():
                self._start(loading.result())
            if self._running:
                self._deliver(self._running[1].advance())
            if not (self._running and self._running[1].busy):
                microphone.wait()

    def finish(self, loading: "Future[Stages | None]") -> None:
        """Separate and write what is still on its way."""
        if not self._running:
            self._start(loading.result())
        if not self._running:
            for is_lost, chunks in groupby(self._early, lambda chunk: chunk.lost):
                sounds = [np.array(chunk.samples) for chunk in chunks]
                pieces = (Piece(sound[:, :0], sound) for sound in sounds)
                self._deliver([Gap(sum(map(len, sounds)), "lost" if is_lost else "skipped"), *pieces])
            return
        stages, timeline = self._running
        if self.stopping:
            timeline.allowance = min(timeline.allowance, round(tuning.LAST_BACKLOG_SECONDS * self._rate))
        self._deliver(timeline.finish())
        self._look(stages, timeline)
        stages.monitor.flush()
        self._talkers.finish(self.seconds)

    def summary(self) -> Summary:
        summary = Summary(self._rate, self._options.method, "room", self._options.true_latency_ms(self._rate))
        if self._running:
            stages, _ = self._running
            summary = stages.stream.summary()
            sources = stages.meter.describe(summary.sources)
            summary = replace(summary, sources=sources, warnings=stages.monitor.verdict + summary.warnings)
        warnings = summary.warnings if self.heard else []
        for cause, told in (("lost", _LOST), ("skipped", _SKIPPED)):
            if lengths := [gap["seconds"] for gap in self.dropouts if gap["cause"] == cause]:
                count = f"{len(lengths)} drop-out{'s' * (len(lengths) > 1)}"
                warnings.append(told.format(count=count, seconds=sum(lengths)))
        return replace(summary, warnings=list(dict.fromkeys(warnings)))

    def _start(self, stages: "Stages | None") -> None:
        if stages:
            self._running = stages, (timeline := Timeline(stages.stream, self._rate, len(self._peaks_db)))
            for chunk in self._early:
                timeline.add(chunk.samples, lost=chunk.lost)
                stages.monitor.process(chunk.samples)
            timeline.allowance, self._early = timeline.backlog, []
            self._load_since = (time.monotonic(), time.process_time())

    def _hear(self, chunk: Chunk) -> None:
        # The input is on disk before it is separated, so a slow separation cannot lose it.
        if self._keep_input:
            self._keep_input(chunk)
        self.heard += len(chunk.samples)
        self._peaks_db -= METER_DB_PER_SECOND * len(chunk.samples) / self._rate
        if not chunk.lost:
            peaks = np.abs(chunk.samples.T, order="C").max(axis=1, initial=1e-10)
            self._peaks_db = np.maximum(self._peaks_db, 20 * np.log10(peaks))
        if self._running:
            self._running[1].add(chunk.samples, lost=chunk.lost)
            self._running[0].monitor.process(chunk.samples)
        else:
            self._early.append(chunk)
            self.status = Status(self.heard / self._rate, self._peaks_db.tolist())

    def _deliver(self, items: Iterable[Piece | Gap]) -> None:
        for item in items:
            if isinstance(item, Gap):
                gap = event("dropout", self.seconds, seconds=round(item.samples / self._rate, 4), cause=item.cause)
                self.dropouts.append(gap)
                self.events.append(gap)
                self._dropout_seconds += item.samples / self._rate
                continue
            for write in self._outputs:
                write(item)
            self._position += len(item.rest)
            if self._running:
                self._running[0].hear(item)
                if abs(self.seconds - self.status.seconds) >= tuning.LOOK_SECONDS:
                    self._look(*self._running)

    def _look(self, stages: "Stages", timeline: Timeline) -> None:
        now, places = self.seconds, stages.stream.directions
        self._talkers.update(now, places, stages.meter.turns)
        for warning in stages.monitor.present:
            if warning not in self.warned:
                self.warned.add(warning)
                self.events.append(event("warning", now, message=warning))
        self.status = Status(
            seconds=now,
            input_db=self._peaks_db.tolist(),
            is_separating=True,
            places=tuple(places),
            meter_db=stages.meter.meter_db,
            speaking=stages.meter.speaking,
            lag_seconds=timeline.backlog / self._rate,
            load=self._measured_load(),
            dropouts=len(self.dropouts),
            dropout_seconds=self._dropout_seconds,
            warnings=stages.monitor.present,
        )

    def _measured_load(self) -> float:
        now = time.monotonic()
        since, spent = self._load_since
        if now - since >= tuning.LOAD_SECONDS:
            self._load_since = (now, time.process_time())
            self._load = (self._load_since[1] - spent) / (now - since)
        return self._load
