"""Handing the missing chunks to one device, to several, or to a Dask cluster."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from queue import SimpleQueue

from framerate.core.allocator import keep_freed_memory
from framerate.core.errors import FramerateError, UsageError
from framerate.engine.loading import Model, load_model
from framerate.job.chunks import CHUNK, Run, finished, make_chunks, missing_runs
from framerate.job.plan import Plan

CONNECT_SECONDS = 10
RUNS_WANTED = 32  # enough to balance the load, and few enough that their set-up is small


def _set_up_once(model: Model) -> Model:
    """With one interpolator for all the runs of a job, so that its graphs are recorded once."""
    return replace(model, for_video=lru_cache(maxsize=1)(model.for_video))


_kept_between_tasks = lru_cache(maxsize=1)(_set_up_once)


def make_missing(plan: Plan, folder: Path, on_frames: Callable[[int], None]) -> None:
    settings, notes = plan.settings, finished(folder)
    if not settings.cluster and len(settings.devices) == 1:
        model = _set_up_once(load_model(settings, settings.device))
        for run in missing_runs(notes):
            make_chunks(plan, model, folder, run, lambda: on_frames(1))
        return
    expected = (plan.expected_frames or 0) // CHUNK + 1
    runs = missing_runs(notes, min(max(expected // RUNS_WANTED, 1), 16), expected)
    (_on_cluster if settings.cluster else _on_devices)(plan, folder, runs, on_frames)


def _on_devices(plan: Plan, folder: Path, runs: list[Run], on_frames: Callable[[int], None]) -> None:
    settings, stop, turn = plan.settings, threading.Event(), threading.Lock()
    idle: SimpleQueue[Model] = SimpleQueue()
    for device in settings.devices:
        idle.put(_set_up_once(load_model(settings, device)))

    def on_frame() -> None:
        if stop.is_set():
            raise InterruptedError
        with turn:
            on_frames(1)

    def work(run: Run) -> None:
        model = idle.get()
        try:
            make_chunks(plan, model, folder, run, on_frame)
        finally:
            idle.put(model)

    pool = ThreadPoolExecutor(len(settings.devices))
    try:
        for task in as_completed([pool.submit(work, run) for run in runs]):
            task.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _on_worker(plan: Plan, folder: Path, run: Run) -> int:
    """Runs in a Dask worker, perhaps again after another was lost. Gives the frames in the run."""
    keep_freed_memory()
    if not folder.is_dir():
        raise FramerateError(f"a worker cannot see {folder}: the machines must share a file system")
    make_chunks(plan, _kept_between_tasks(load_model(plan.settings)), folder, run)
    first, last = run
    return sum(
        note.frames for number, note in finished(folder).items() if first <= number and (last is None or number < last)
    )


def _on_cluster(plan: Plan, folder: Path, runs: list[Run], on_frames: Callable[[int], None]) -> None:
    try:
        import distributed
    except ImportError:
        raise UsageError("--cluster needs Dask: install framerate with its [cluster] extra") from None
    address = plan.settings.cluster
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise FramerateError(f"no Dask scheduler answers at {address}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * CONNECT_SECONDS)
            tasks = [client.submit(_on_worker, plan, folder.absolute(), run, pure=False) for run in runs]
            for task in distributed.as_completed(tasks, loop=client.loop):
                on_frames(task.result())
        except (TimeoutError, distributed.KilledWorker, distributed.CancelledError) as error:
            raise FramerateError(f"the cluster at {address} has no workers, or keeps losing them") from error
