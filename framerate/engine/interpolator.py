"""What the pipeline needs from a model, and how it keeps several cores busy with one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from itertools import groupby, islice
from typing import Any, TypeVar

import numpy as np

from framerate.core.cores import cores
from framerate.core.frames import Layout, Planes, Span
from framerate.core.streams import in_context

T = TypeVar("T")
TASK_BYTES = 2**25  # of new frames that one task returns


def once(cache: MutableMapping[Any, Future], key: Any, make: Callable[[], T]) -> T:
    """`make()`, worked out by the first thread that asks while the others wait."""
    mine: Future[T] = Future()
    future = cache.setdefault(key, mine)
    if future is mine:
        try:
            mine.set_result(make())
        except BaseException as error:
            cache.pop(key, None)
            mine.set_exception(error)
    return future.result()


class Interpolator(ABC):
    """A model set up for one video. `between` may be called from `workers` threads at once."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.workers = 1
        self.frames_per_task = min(max(TASK_BYTES // layout.frame_bytes, 1), 16)

    @abstractmethod
    def between(self, span: Span, times: Sequence[Fraction]) -> list[Planes]:
        """A picture for each time, strictly between 0 and 1, of a span that has a second frame."""

    def expect(self, frames: float) -> None:  # noqa: B027 (optional)
        """About this many source frames will come."""

    def start_worker(self) -> None:  # noqa: B027 (optional)
        """Called in each worker thread before its first task."""

    def forget(self, span: Span) -> None:  # noqa: B027 (optional)
        """No further times of this span will be asked for."""

    def _task(self, span: Span, times: Sequence[Fraction], is_last: bool) -> list[Planes]:
        new = [t for t in times if t]
        if not new or span.second is None or _are_equal(span.first.planes, span.second.planes):
            return [span.first.planes] * len(times)
        made = self.between(span, new)
        if is_last:
            self.forget(span)
        return [span.first.planes] * (len(times) - len(new)) + made

    def pictures(self, moments: Iterable[tuple[int, Span, Fraction]]) -> Iterator[tuple[int, Planes]]:
        """Each moment's number with its picture, in order, with a bounded number in flight."""
        pool = ThreadPoolExecutor(self.workers, initializer=self.start_worker)
        running: deque[tuple[tuple[int, ...], Future[list[Planes]]]] = deque()
        try:
            for span, group in groupby(moments, lambda moment: moment[1]):
                for batch, following in in_context(_batches(group, self.frames_per_task), 0, 1):
                    numbers, _, times = zip(*batch or (), strict=True)
                    running.append((numbers, pool.submit(self._task, span, times, is_last=not following)))
                    if len(running) > self.workers:
                        numbers, task = running.popleft()
                        yield from zip(numbers, task.result(), strict=True)
            while running:
                numbers, task = running.popleft()
                yield from zip(numbers, task.result(), strict=True)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _batches(items: Iterator[T], size: int) -> Iterator[list[T]]:
    return iter(lambda: list(islice(items, size)), [])


def _are_equal(first: Planes, second: Planes) -> bool:
    return all(
        np.array_equal(a[::stride], b[::stride]) for stride in (16, 1) for a, b in zip(first, second, strict=True)
    )


class Blend(Interpolator):
    """A cross-fade. It needs no torch."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.workers = min(cores(), 4)

    def between(self, span: Span, times: Sequence[Fraction]) -> list[Planes]:
        assert span.second is not None
        pairs = list(zip(span.first.planes, span.second.planes, strict=True))
        if self.layout.is_float:
            return [tuple(first * float(1 - t) + second * float(t) for first, second in pairs) for t in times]
        wide, scale = (np.uint16, 256) if self.layout.bits == 8 else (np.uint32, 65536)

        def mixed(first: np.ndarray, second: np.ndarray, share: int) -> np.ndarray:
            total = np.multiply(first, wide(scale - share), dtype=wide)
            total += np.multiply(second, wide(share), dtype=wide)
            total += wide(scale // 2)
            return (total // wide(scale)).astype(first.dtype)

        return [tuple(mixed(*pair, round(t * scale)) for pair in pairs) for t in times]
