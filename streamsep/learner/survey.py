"""Who is where in a whole recording, and where they were over time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamsep.learner.locator import Listener
from streamsep.results import Layout, Progress, Recording


@dataclass(frozen=True)
class Survey:
    layout: Layout
    times: NDArray[np.float64]
    pan_degrees: NDArray[np.float64]
    delay_ms: NDArray[np.float64]
    evidence: NDArray[np.float64]


def survey(recording: Recording, *, sources: int | None = None, progress: Progress | None = None) -> Survey:
    listener, heard, done = Listener(recording.rate, sources), {"panned": [], "room": []}, 0
    for block in recording.blocks():
        listener.hear(block, lambda mixing, cues, outcomes: heard[mixing].append((cues, outcomes)))
        done += len(block)
    mixing = listener.mixing
    found = listener.learners[mixing].sources
    order = [k for k, s in enumerate(found) if s.confidence]
    order.sort(key=lambda k: found[k].pan_degrees if mixing == "panned" else -found[k].delay_ms)
    times = np.arange(done // recording.rate + 1) + 0.5
    pan, delay, evidence = np.zeros((3, len(times), len(order)))
    for column, k in enumerate(order):
        cues, outcomes = (np.concatenate(parts) for parts in zip(*heard[mixing], strict=True))
        cues, close = cues[outcomes["talker"] == k], outcomes["closeness"][outcomes["talker"] == k]
        step = cues["time"].astype(int)
        evidence[:, column] = np.bincount(step, cues["weight"] * close, len(times))
        pan[:, column], delay[:, column] = found[k].pan_degrees, found[k].delay_ms
    return Survey(Layout(mixing, tuple(found[k] for k in order)), times, pan, delay, evidence)
