"""One run of `streamsep live`: opens the devices and outputs, attends to the terminal, and closes them again."""

import gc
import json
import os
import shlex
import signal
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, nullcontext
from subprocess import list2cmdline
from typing import TYPE_CHECKING

from streamsep.cli.console import say
from streamsep.cli.display import Display, open_display
from streamsep.cli.keys import number_keys
from streamsep.cli.parameters import ALL_CHANNELS
from streamsep.cli.signals import finish_on_stop, time_taken
from streamsep.cli.tables import clock, print_talkers
from streamsep.errors import StreamsepError
from streamsep.io.capture import Microphone
from streamsep.io.descriptors import PipeClosed, to_nowhere
from streamsep.io.devices import choose_input, choose_output, list_devices, usual_channels
from streamsep.io.names import INPUT_NAME, named
from streamsep.io.pipe import PipeWriter
from streamsep.io.playback import FEEDBACK, Player
from streamsep.io.portaudio import DeviceError
from streamsep.io.report import Report, build_report, headcount
from streamsep.live.recorder import Recorder
from streamsep.live.session import Session
from streamsep.live.settings import Settings
from streamsep.options import MAX_TALKERS, check_rate, most_microphones
from streamsep.results import Piece
from streamsep.talkers.events import event
from streamsep.tuning import live as tuning

if TYPE_CHECKING:
    from streamsep.live.stages import Stages

_EARLY = "The recording ended early."
_NEVER = 10**9
_OUTPUT_GONE = "The output device has stopped, so nothing is played. The separation goes on."


class LiveRun:
    """Making one does all that can be refused; the microphone opens only in `run`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        devices = list_devices()
        self._device = choose_input(devices, settings.device, settings.channels)
        self._channels = settings.channels or usual_channels(self._device, most_microphones(settings.options.method))
        self._numbers = [channel + 1 for channel in self._channels]
        self._rate = rate = settings.rate or self._device.sample_rate
        check_rate(rate)
        self._player = None
        if settings.listen is not None:
            self._player = Player(choose_output(devices, settings.listen_device), rate, settings.listen)
        self._pipe = (
            PipeWriter(rate, settings.options.sources or MAX_TALKERS, is_live=True) if settings.parent is None else None
        )
        self._out = sys.stderr if self._pipe else sys.stdout
        self._reason = "finished"  # or interrupted, or terminated
        self._latency_ms = settings.options.true_latency_ms(rate)

    def run(self) -> None:
        """Record until the end, and say how it went. An error is raised once all that came before it is saved."""
        settings = self._settings
        with ExitStack() as stack:
            recorder = stack.enter_context(Recorder(settings.parent, self._rate)) if settings.parent else None
            outputs: list[Callable[[Piece], None]] = [
                output.write for output in (self._player, recorder, self._pipe) if output
            ]
            session = Session(
                self._rate,
                len(self._channels),
                settings.options,
                names=settings.names,
                keep_input=recorder.write_input if recorder else None,
                outputs=outputs,
            )

            def stop(number: int) -> None:
                self._reason, session.stopping = "interrupted" if number == signal.SIGINT else "terminated", True

            finish_on_stop(stop)
            if self._player:
                stack.enter_context(self._player)
            latency = self._latency_ms / 1000 if self._player or self._pipe else None
            microphone = stack.enter_context(Microphone(self._device, self._channels, self._rate, latency=latency))
            folder = str(recorder.folder) if recorder else None
            self._announce(session, folder)
            # The audio has a thread of its own, so that a slow or suspended terminal cannot hold it up.
            with ThreadPoolExecutor(2, "separation") as pool:
                stack.callback(gc.unfreeze)
                work = pool.submit(self._record, session, pool.submit(self._load, session), microphone, recorder)
                try:
                    self._attend(session, work)
                finally:
                    session.stopping = True
            report, error = work.result()
        self._conclude(session, report, error, folder if session.heard else None)
        if error:
            raise error

    def _load(self, session: Session) -> "Stages | None":
        # A full collection would walk all that numba has loaded, and hold up the device's callback meanwhile.
        young, middle, old = gc.get_threshold()
        gc.set_threshold(young, middle, _NEVER)
        try:
            from streamsep.live.stages import load_stages

            return load_stages(self._rate, len(self._channels), self._settings.options, lambda: not session.stopping)
        finally:
            gc.freeze()
            gc.set_threshold(young, middle, old)

    def _announce(self, session: Session, folder: str | None) -> None:
        stream = {"sample_rate": self._rate, "latency_ms": self._latency_ms, "channels": self._numbers}
        session.events.append(event("begin", 0.0, device=self._device.name, **stream, folder=folder))
        if self._pipe and not self._settings.options.sources and not self._settings.json:
            say(ALL_CHANNELS.format(MAX_TALKERS))
        if self._player:
            session.events.append(event("warning", 0.0, message=FEEDBACK))

    def _conclude(self, session: Session, report: Report, error: StreamsepError | None, folder: str | None) -> None:
        if self._settings.json:
            reason = "error" if error else self._reason
            end = event("end", session.seconds, reason=reason, error=error and str(error), report=report)
            print(json.dumps(end), file=self._out, flush=True)
            if self._pipe:
                return
        elif not self._pipe:
            print_talkers(report)
        for warning in report["warnings"]:
            if warning not in session.warned and not warning.startswith(_EARLY):
                say(f"Warning: {warning}")
        if folder:
            say(f"Recorded {clock(session.seconds)} with {headcount(report)}, saved in {folder}")
            names = ["--names", ",".join(self._settings.names)] if self._settings.names else []
            again = ["streamsep", "separate", os.path.join(folder, INPUT_NAME), *names]
            say(f"For better tracks, with hindsight, run: {(list2cmdline if os.name == 'nt' else shlex.join)(again)}")

    def _record(
        self, session: Session, loading: "Future[Stages | None]", microphone: Microphone, recorder: Recorder | None
    ) -> tuple[Report, StreamsepError | None]:
        error: StreamsepError | None = None
        try:
            try:
                session.run(microphone, loading, self._settings.seconds)
            except DeviceError as fault:
                error = fault
            if session.heard:
                session.finish(loading)
        except PipeClosed:
            self._reason = "terminated"
        except StreamsepError as fault:  # an output failed, so there is nowhere to put what is still on its way
            error = error or fault
        summary = session.summary()
        if error:
            summary.warnings.append(f"{_EARLY} {error}")
        gaps = [{key: gap[key] for key in ("time", "seconds", "cause")} for gap in session.dropouts]
        details = {"device": self._device.name, "channels": self._numbers, "seconds": round(session.seconds, 3)}
        report = build_report(summary, **details, dropouts=gaps)
        if recorder and session.heard:
            try:
                with time_taken():
                    return recorder.finish(report, self._settings.names), error
            except StreamsepError as fault:
                error = error or fault
        return named(report, self._settings.names), error

    def _attend(self, session: Session, work: Future) -> None:
        try:
            with (
                open_display(
                    self._out, as_json=self._settings.json, latency_ms=self._latency_ms, names=self._settings.names
                ) as display,
                number_keys() if self._player else nullcontext(lambda: None) as pressed,
            ):
                done = False
                while not done:
                    done = bool(wait([work], tuning.WAIT_SECONDS).done)
                    self._refresh(session, display, pressed())
        except (OSError, SystemExit):  # rich answers a broken pipe by exiting
            # The terminal has closed, or whatever read the events has: that ends the run, in good order.
            to_nowhere(self._out.fileno())
            self._reason = "terminated"

    def _refresh(self, session: Session, display: Display, key: int | None) -> None:
        while session.events:
            display.tell(session.events.popleft())
        status, player = session.status, self._player
        if player and player.stopped:
            display.tell(event("warning", status.seconds, message=_OUTPUT_GONE))
            player = self._player = None
        if player and key is not None and key <= MAX_TALKERS:
            player.choice = key
            display.tell(event("listen", status.seconds, source=key))
        display.show(status, player.choice if player else None)
