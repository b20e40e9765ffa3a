"""What the pipeline needs from a model, and how it keeps several cores busy with one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from itertools import groupby, islice
from typing import Any, TypeVar

import numpy as np

from framerate.core.cores import cores
from framerate.core.frames import Layout, Planes, Span

K = TypeVar("K")
T = TypeVar("T")
Moment = tuple[Span, Fraction]
TASK_BYTES = 2**27  # of new frames that one task returns


def once(places: Mapping[K, tuple[dict[Any, Future], Any]], make: Callable[[list[K]], Sequence[T]]) -> dict[K, T]:
    """A value for each key, kept in its cache under its name. Whatever no other thread has begun is made here."""
    offers: dict[K, Future[T]] = {key: Future() for key in places}
    futures = {key: cache.setdefault(name, offers[key]) for key, (cache, name) in places.items()}
    mine = [key for key in places if futures[key] is offers[key]]
    try:
        for key, value in zip(mine, make(mine), strict=True):
            futures[key].set_result(value)
    except BaseException as error:
        for key in mine:
            places[key][0].pop(places[key][1])
            futures[key].set_exception(error)
    return {key: future.result() for key, future in futures.items()}


class Interpolator(ABC):
    """A model set up for one video. `between` may be called from `workers` threads at once."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.workers = self.spans_per_task = 1
        self.frames_per_task = min(max(TASK_BYTES // layout.frame_bytes, 1), 16)
        self.turn: AbstractContextManager = nullcontext()  # held by whichever thread uses the device

    @abstractmethod
    def between(self, moments: Sequence[Moment]) -> list[Planes]:
        """A picture for each time, strictly between 0 and 1, of spans that have a second frame, in their order."""

    def left_on_device(self, moments: Sequence[Moment]) -> list[Any]:
        """`between`, for a caller that goes on working on the device. A model without one gives planes."""
        return self.between(moments)

    def makeable(self, t: Fraction, ratio: Fraction) -> Fraction:
        """The time that is made for `t`, where a span has up to `ratio` frames."""
        return t

    def work_as_on_a_gpu(self) -> None:  # noqa: B027 (optional)
        """Take the batches and shapes that a GPU would, to count or check them on any device."""

    def start_worker(self) -> None:  # noqa: B027 (optional)
        """Called in each worker thread before its first task."""

    def _task(self, moments: Sequence[tuple[int, Span, Fraction]], on_device: bool) -> list[tuple[int, Planes]]:
        spans = {span for _, span, t in moments if t}
        moving = {span for span in spans if span.second and not _are_equal(span.first.planes, span.second.planes)}
        new = [(span, t) for _, span, t in moments if t and span in moving]
        made = iter((self.left_on_device if on_device else self.between)(new) if new else ())
        return [(number, next(made) if t and span in moving else span.first.planes) for number, span, t in moments]

    def tasks(self, moments: Iterable[tuple[int, Span, Fraction]]) -> Iterator[list[tuple[int, Span, Fraction]]]:
        """Runs of moments, which split a span only if it has too many."""
        task: list[tuple[int, Span, Fraction]] = []
        spans = 0
        for _, group in groupby(moments, lambda moment: moment[1]):
            while some := list(islice(group, self.frames_per_task)):
                if task and len(task) + len(some) > self.frames_per_task:
                    yield task
                    task, spans = [], 0
                task, spans = task + some, spans + 1
                if spans >= self.spans_per_task:
                    yield task
                    task, spans = [], 0
        if task:
            yield task

    def pictures(
        self, moments: Iterable[tuple[int, Span, Fraction]], ratio: Fraction = Fraction(1), *, on_device: bool = False
    ) -> Iterator[tuple[int, Planes]]:
        """Each moment's number with its picture, in order, with a bounded number in flight."""
        pool = ThreadPoolExecutor(self.workers, initializer=self.start_worker)
        running: deque[Future[list[tuple[int, Planes]]]] = deque()
        try:
            for task in self.tasks((number, span, self.makeable(t, ratio)) for number, span, t in moments):
                running.append(pool.submit(self._task, task, on_device))
                if len(running) > self.workers:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _are_equal(first: Planes, second: Planes) -> bool:
    return all(
        np.array_equal(a[::stride], b[::stride]) for stride in (16, 1) for a, b in zip(first, second, strict=True)
    )


class Blend(Interpolator):
    """A cross-fade. It needs no torch."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.workers = min(cores(), 4)

    def between(self, moments: Sequence[Moment]) -> list[Planes]:
        return [
            tuple(self._mixed(*pair, t) for pair in zip(span.first.planes, span.second.planes, strict=True))
            for span, t in moments
            if span.second
        ]

    def _mixed(self, first: np.ndarray, second: np.ndarray, t: Fraction) -> np.ndarray:
        if self.layout.is_float:
            return first * float(1 - t) + second * float(t)
        wide, scale = (np.uint16, 256) if self.layout.bits == 8 else (np.uint32, 65536)
        share = round(t * scale)
        total = np.multiply(first, wide(scale - share), dtype=wide)
        total += np.multiply(second, wide(share), dtype=wide)
        total += wide(scale // 2)
        return (total // wide(scale)).astype(first.dtype)
