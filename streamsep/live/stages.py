"""The stages of a live run that take seconds to load, or to compile. The recording does not wait for them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba.core import event

from streamsep.health.monitor import ChannelMonitor
from streamsep.options import Options
from streamsep.pipeline.causal import AlignedStream
from streamsep.pipeline.stream import warm_up
from streamsep.results import Piece
from streamsep.talkers.activity import ActivityMeter, with_floor


@dataclass(frozen=True)
class Stages:
    """The stream has a meter too, but that never hears the gaps, so its times would fall behind the files'."""

    stream: AlignedStream
    meter: ActivityMeter
    monitor: ChannelMonitor

    def hear(self, piece: Piece) -> None:
        self.meter.process(with_floor(piece.tracks, piece.rest, piece.channels), piece.arrivals)


class _Abandoned(BaseException):
    """Not an Exception, which numba would take for a fault in the kernel."""


def load_stages(
    rate: int, channels: int, options: Options, is_wanted: Callable[[], bool] = lambda: True
) -> Stages | None:
    """Ready to run without a pause. None if, while they were being compiled, they ceased to be wanted."""

    class Watch(event.Listener):
        def on_start(self, _: object) -> None:
            if not is_wanted():
                raise _Abandoned

        def on_end(self, _: object) -> None:
            pass

    try:
        with event.install_listener("numba:compile", Watch()):
            warm_up(rate, options, channels)
            monitor = ChannelMonitor(rate, channels)
            monitor.process(np.zeros((rate, channels), np.float32))
            monitor.flush()
    except _Abandoned:
        return None
    return Stages(AlignedStream(rate, channels, options), ActivityMeter(rate), ChannelMonitor(rate, channels))
