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


def in_context(items: Iterable[T], before: int, after: int) -> Iterator[tuple[T | None, ...]]:
    """Each item with its neighbours; None stands for those beyond either end."""
    window: deque[T | None] = deque([None] * before, maxlen=before + 1 + after)
    for item in chain(items, [None] * after):
        window.append(item)
        if len(window) == window.maxlen and window[before] is not None:
            yield tuple(window)


def ahead(items: Iterator[T], depth: int) -> Generator[T, None, None]:
    """Run `items` in a thread, at most `depth` ahead. Its errors are raised here; closing stops it.

    With a depth of 0 there is no thread.
    """
    if not depth:
        yield from items
        return
    ready: queue.Queue[tuple[bool, Any]] = queue.Queue(depth)
    stop = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((False, item))
                if stop.is_set():
                    return
            ready.put((True, None))
        except BaseException as error:
            ready.put((True, error))
        finally:
            if isinstance(items, Generator):
                items.close()

    # A daemon, and joined only briefly, because it may be waiting on a pipe that never delivers.
    thread = threading.Thread(target=produce, daemon=True)
    thread.start()
    try:
        while not (entry := ready.get())[0]:
            yield entry[1]
        if entry[1] is not None:
            raise entry[1]
    finally:
        stop.set()
        for _ in range(100):
            with contextlib.suppress(queue.Empty):
                ready.get_nowait()
            thread.join(0.03)
            if not thread.is_alive():
                break
