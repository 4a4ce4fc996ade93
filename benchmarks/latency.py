"""What a stream gains for each step of latency, and what it costs: warm, on one core, on the same fresh scenes."""

from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.common import fresh_scenes, main, measure, our_tracks, row, scene_data, table

KINDS = ("room2", "room3", "pan3")
LATENCIES_MS = (16, 32, 64, 128, 256)


def run(speech: Path, quick: bool) -> None:
    count = 1 if quick else 6
    columns = ("Default: SDR", "CPU s/s", "--fast: SDR", "CPU s/s")
    table(f"A stream's SDR in dB and its CPU time, the mean of {count} scenes", "Kind", "Latency", *columns)
    with scene_data(speech) as data, threadpool_limits(1):
        for kind in KINDS:
            made = fresh_scenes(kind, count, data)
            for latency_ms in LATENCIES_MS:
                cells = []
                for fast in (False, True):
                    stream = partial(our_tracks, streaming=True, latency_ms=latency_ms, fast=fast)
                    cpu, score = measure(stream, made, streaming=True)
                    cells += [f"{score:.1f}", f"{cpu:.3f}"]
                row(kind, f"{latency_ms} ms", *cells)


if __name__ == "__main__":
    main(run, __doc__)
