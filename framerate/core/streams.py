"""Tools for iterators that feed one another."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

T = TypeVar("T")
PATIENCE = 0.05  # seconds that a thread waits before it looks whether it should stop
_worker = threading.local()


def in_context(items: Iterable[T], before: int, after: int) -> Iterator[tuple[T | None, ...]]:
    """Each item with its neighbours; None stands for those beyond either end."""
    window: deque[T | None] = deque([None] * before, maxlen=before + 1 + after)
    for item in chain(items, [None] * after):
        window.append(item)
        if len(window) == window.maxlen and window[before] is not None:
            yield tuple(window)


class Stopped(BaseException):
    """Unwinds a thread of `ahead` whose items are no longer wanted."""


def is_stopping() -> bool:
    """Whether this is a thread of `ahead` that has been asked to end. Whatever waits or skips for long must ask."""
    stop: threading.Event | None = getattr(_worker, "stop", None)
    return stop is not None and stop.is_set()


def check_stop() -> None:
    if is_stopping():
        raise Stopped


def ahead(items: Iterator[T], depth: int) -> Generator[T, None, None]:
    """Run `items` in a thread, at most `depth` ahead. Its errors are raised here; closing stops and joins it.

    With a depth of 0 there is no thread.
    """
    if not depth:
        yield from items
        return
    ready: queue.Queue[tuple[bool, Any]] = queue.Queue(depth)
    stop = threading.Event()

    def produce() -> None:
        _worker.stop = stop
        try:
            for item in items:
                check_stop()
                ready.put((False, item))
                check_stop()
            ready.put((True, None))
        except BaseException as error:
            if not stop.is_set():
                ready.put((True, error))
        finally:
            if isinstance(items, Generator):
                items.close()

    def take() -> tuple[bool, Any]:
        while True:
            check_stop()
            with contextlib.suppress(queue.Empty):
                return ready.get(timeout=PATIENCE)

    thread = threading.Thread(target=produce, daemon=True)  # a stream that was never closed must not block the exit
    thread.start()
    try:
        while not (entry := take())[0]:
            yield entry[1]
        if entry[1] is not None:
            raise entry[1]
    finally:
        stop.set()
        with contextlib.suppress(queue.Empty):
            ready.get_nowait()  # room for the one item that it may still put
        thread.join()
