"""Separating channels of which some are late: they are lined up first, and each gets its own timing back after."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamsep.dsp.blocks import Reblocker
from streamsep.dsp.recordings import delayed, picked, stacked
from streamsep.results import Images, Layout, Recording


def lined_up(recording: Recording, lags: list[int]) -> Recording:
    """The recording with every channel delayed to match the latest. `lags` are in samples, one for each channel."""
    return stacked([delayed(picked(recording, [channel]), max(lags) - lag) for channel, lag in enumerate(lags)])


def with_lags(blocks: Iterator[Images], lags: list[int], rate: int) -> Iterator[Images]:
    """The images of the recording itself, from those of `lined_up`."""
    queues: list[Reblocker] = []
    for images in blocks:
        sounds = np.concatenate([images.mixture[:, None], images.whole()], axis=1)
        queues = queues or [Reblocker(sounds.shape[1]) for _ in lags]
        for channel, (queue, lag) in enumerate(zip(queues, lags, strict=True)):
            queue.push(sounds[..., channel])
            queue.skip_to(max(lags) - lag)
        ready = min(map(len, queues))
        sounds = np.stack([queue.take(ready) for queue in queues], axis=-1)
        yield Images(later(images.layout, lags, rate), sounds[:, 0], sounds[:, 1:])


def later(layout: Layout, lags: list[int], rate: int) -> Layout:
    """The layout with each channel's lag in every talker's delay."""
    sources = []
    for source in layout.sources:
        delays_ms = tuple(own + 1000 * (lag - lags[0]) / rate for own, lag in zip(source.delays_ms, lags, strict=True))
        sources.append(replace(source, delay_ms=delays_ms[1], delays_ms=delays_ms))
    return replace(layout, sources=tuple(sources))
