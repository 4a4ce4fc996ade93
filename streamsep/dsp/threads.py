"""Work on other threads whose results come in order, and never more than a few ahead, so memory stays bounded."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import repeat
from typing import TypeVar

Result = TypeVar("Result")


def in_order(jobs: Iterable[Callable[[], Result]], threads: int, ahead: int) -> Iterator[Result]:
    """The jobs' results. The pool's own `map` would draw all the jobs at once."""
    pool, running = ThreadPoolExecutor(threads), deque[Future[Result]]()
    try:
        for job in jobs:
            running.append(pool.submit(job))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterator[Result], ahead: int = 8) -> Iterator[Result]:
    """The same items, none of which is None, made on a thread of their own."""
    for item in in_order(repeat(partial(next, items, None)), 1, ahead):
        if item is None:
            return
        yield item
