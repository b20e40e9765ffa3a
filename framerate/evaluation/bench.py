"""Timing each stage of a conversion, alone and together."""

from __future__ import annotations

import math
import multiprocessing
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import psutil
import torch

import framerate
from framerate.core.allocator import keep_freed_memory
from framerate.core.errors import UsageError
from framerate.core.frames import Frame, Planes
from framerate.core.settings import Settings
from framerate.engine.loading import load_model
from framerate.evaluation import metrics
from framerate.evaluation.operators import operators_per_frame
from framerate.evaluation.sample import write_sample
from framerate.evaluation.swinging import swinging, swinging_moments
from framerate.job.plan import clock_for
from framerate.media.containers import named_container
from framerate.media.info import VideoInfo
from framerate.media.opening import open_source
from framerate.media.trials import video_format

Size = tuple[int, int]
RATE = 30
HELD = 6  # frames in memory, which the stages run over forwards and backwards when timed alone
CPU_PIXELS, GPU_PIXELS = 40e6, 1500e6  # of new frames in a row, by default
CHECKED_FRAMES = 100  # enough for a GPU to record its graphs and replay them
AGREEMENT = 50  # dB


def timings(rows: Sequence[Settings], sizes: Sequence[Size], frames: int | None) -> Iterator[dict[str, Any]]:
    """Each row runs in a process of its own, so that its peak memory is its own."""
    if any((settings.factor or 2) <= 1 for settings in rows):
        raise UsageError("--factor must be above 1")
    for size in sizes:
        for row in rows:
            settings = replace(row, device=load_model(row).device) if row.device == "auto" else row
            with (
                tempfile.TemporaryDirectory() as folder,
                ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
            ):
                clip = _clip(Path(folder), settings, size, frames)
                yield pool.submit(_timed, clip, settings).result()


def _clip(folder: Path, settings: Settings, size: Size, frames: int | None) -> Path:
    on_cpu = load_model(settings).device == "cpu"
    frames = frames or max(4, int((CPU_PIXELS if on_cpu else GPU_PIXELS) / math.prod(size)))
    write_sample(folder / "clip.mp4", size, math.ceil(frames / ((settings.factor or 2) - 1)) + 1, RATE)
    return folder / "clip.mp4"


def _seconds(items: Iterable[object]) -> float:
    start = time.perf_counter()
    deque(items, 0)
    return time.perf_counter() - start


def _held(clip: Path) -> tuple[list[Frame], VideoInfo]:
    with closing(open_source(clip)) as source:
        return list(islice(source.frames(), HELD)), source.info


def _made(held: list[Frame], count: int, info: VideoInfo, settings: Settings) -> Iterator[Planes]:
    """The model's output for `count` source frames."""
    interpolator, clock = load_model(settings).for_video(info.layout, info.colour, None), clock_for(settings, info)
    made = interpolator.pictures(swinging_moments(held, count, info, clock), clock.rate / info.rate)
    return (planes for _, planes in made)


def _timed(clip: Path, settings: Settings) -> dict[str, Any]:
    keep_freed_memory()
    model = load_model(settings)
    (result,) = framerate.convert([clip], clip.with_name("out.mp4"), settings)
    if result.error or not result.input_frames or not result.output_frames:
        raise result.error or AssertionError
    memory = {"memory_mb": round(_peak_memory() / 2**20)}
    if model.cuda_index is not None:
        memory["gpu_memory_mb"] = round(torch.cuda.max_memory_reserved(model.device) / 2**20)

    held, info = _held(clip)
    container, rate = named_container("mp4"), clock_for(settings, info).rate
    format = video_format(info, container, settings, rate, model.cuda_index)
    samples = list(islice(_made(held, HELD, info, settings), 2 * HELD))
    pictures = swinging(samples, result.output_frames)
    with closing(open_source(clip, gpu=model.cuda_index)) as source:
        stages = {
            "decode": _seconds(source.frames()),
            "model": _seconds(_made(held, result.input_frames, info, settings)),
            "encode": _seconds(format.encode(pictures)),
        }
    factor = settings.factor or Fraction(2)
    new = sum(1 for number in range(math.ceil((result.input_frames - 1) * factor)) if number / factor % 1)
    speeds = {
        f"{stage}_fps": round(new / seconds, 1) for stage, seconds in (stages | {"whole": result.seconds}).items()
    }
    row = _heading(settings, info) | {"factor": float(factor)}
    limit = max(stages, key=stages.__getitem__)
    return row | speeds | {"limit": limit, "operators": operators_per_frame(held, info, settings)} | memory


def _heading(settings: Settings, info: VideoInfo) -> dict[str, Any]:
    return {"model": settings.model, "quality": settings.quality, "size": f"{info.layout.width}x{info.layout.height}"}


def _peak_memory() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # a spawned process's own high-water mark; `getrusage` would inherit its parent's
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    usage = psutil.Process().memory_info()
    return getattr(usage, "peak_wset", usage.rss)


def check(settings: Settings, size: Size) -> dict[str, Any]:
    """The lowest PSNR between the device's frames and the CPU's, and both speeds."""
    settings, count = replace(settings, factor=Fraction(2)), CHECKED_FRAMES
    with tempfile.TemporaryDirectory() as folder:
        write_sample(Path(folder, "clip.mp4"), size, HELD, RATE)
        held, info = _held(Path(folder, "clip.mp4"))
    made, speeds = [], {}
    for name, device in (("device_fps", settings.device), ("cpu_fps", "cpu")):
        load_model(settings, device)
        start = time.perf_counter()
        made.append(list(_made(held, count, info, replace(settings, device=device)))[1:-1:2])
        speeds[name] = round(len(made[-1]) / (time.perf_counter() - start), 1)
    lowest = min(
        metrics.psnr(*(metrics.scored(planes, info.layout) for planes in pair)) for pair in zip(*made, strict=True)
    )
    row = _heading(settings, info) | {"device": load_model(settings).device}
    return row | speeds | {"lowest_psnr": round(lowest, 1), "agrees": lowest >= AGREEMENT}
