"""Running many jobs side by side."""

import os
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from streamsep.errors import StreamsepError
from streamsep.files.job import FileResult
from streamsep.progress import Progress


class _Cancelled(Exception):
    pass


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(
    names: Sequence[str], work: Callable[[str, Progress], FileResult], jobs: int, progress: Callable[[str, float], None]
) -> Generator[tuple[str, FileResult | StreamsepError], None, None]:
    """Do `work` on each name, `jobs` at a time, and yield each as it ends. One failure stops no other.

    Threads suffice, because the decoders and the compiled loops release Python's lock.
    """
    cancelled = threading.Event()

    def attempt(name: str) -> tuple[str, FileResult | StreamsepError]:
        def tell(share: float) -> None:
            if cancelled.is_set():
                raise _Cancelled
            progress(name, share)

        try:
            tell(0.0)
            return name, work(name, tell)
        except StreamsepError as error:
            return name, error
        except Exception as error:
            return name, StreamsepError(f"streamsep failed with {error!r}. Run this file alone to see where.")

    pool = ThreadPoolExecutor(jobs)
    try:
        for finished in as_completed([pool.submit(attempt, name) for name in names]):
            yield finished.result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
