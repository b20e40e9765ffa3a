"""Rebuilding dropped frames with each model, and scoring them against the truth."""

from __future__ import annotations

import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from framerate.core.clock import Clock
from framerate.core.errors import InputError
from framerate.core.frames import Frame, Planes
from framerate.core.registry import MODELS
from framerate.core.settings import Settings
from framerate.engine.loading import load_model
from framerate.evaluation import metrics
from framerate.evaluation.cases import Case, cases
from framerate.evaluation.report import Report, Score
from framerate.media.minterpolate import SMALLEST_SIDE, minterpolated
from framerate.timeline.schedule import moments
from framerate.timeline.spans import spans

BATCH_BYTES = 2**28  # frames are decoded, rebuilt and scored in turn, so that the timing is the model's alone


def compare(
    paths: Sequence[Path], factor: int, models: Sequence[str], frames: int, settings: Settings, folder: Path | None
) -> list[dict[str, Any]]:
    """A row for each model, with its means over all rebuilt frames."""
    if settings.weights and not {"cure", "msaf"} & set(models):
        models = models or ["cure", "blend", "minterpolate"]
    models = models or [*MODELS, "minterpolate"]
    report = Report(folder) if folder else None
    scores: dict[str, list[Score]] = defaultdict(list)
    seconds: dict[str, float] = defaultdict(float)
    for case in cases(paths, factor, frames, settings.start or Fraction(0)):
        for model in models:
            if model == "minterpolate" and min(case.info.layout.width, case.info.layout.height) < SMALLEST_SIDE:
                continue
            for number, made, truth, cost in _rebuilt(case, model, settings):
                pair = [metrics.scored(planes, case.info.layout) for planes in (made, truth)]
                scores[model].append(Score(case.name, number, metrics.psnr(*pair), metrics.ssim(*pair)))
                seconds[model] += cost
                if report:
                    report.consider(model, scores[model][-1], made, truth, case.info)
    if not scores:
        raise InputError(f"{paths[0]}: too short; it needs at least {factor + 1} frames")
    if report:
        report.write(scores)
    return [
        {
            "model": model,
            "psnr": round(fmean(score.psnr for score in found), 3),
            "ssim": round(fmean(score.ssim for score in found), 4),
            "worst_psnr": round(min(score.psnr for score in found), 3),
            "frames": len(found),
            "frames_per_second": round(len(found) / seconds[model], 2),
        }
        for model, found in scores.items()
    ]


def _rebuilt(case: Case, model: str, settings: Settings) -> Iterator[tuple[int, Planes, Planes, float]]:
    """Each dropped frame's number, its stand-in, its truth, and the seconds that it took."""
    truths: deque[Planes] = deque()
    read = 0

    def kept() -> Iterator[Frame]:
        nonlocal read
        for read, frame in enumerate(case.frames(), 1):
            truths.append(frame.planes)
            if (read - 1) % case.factor == 0:
                yield replace(frame, time=(read - 1) / case.info.rate, duration=case.factor / case.info.rate)

    made = enumerate(_pictures(kept(), case, model, settings))
    while True:
        start = time.perf_counter()
        batch = list(islice(made, max(case.factor, BATCH_BYTES // case.info.layout.frame_bytes)))
        elapsed = time.perf_counter() - start
        if not batch:
            return
        last_kept = (read - 1) // case.factor * case.factor
        rows = [(number, planes, truths.popleft()) for number, planes in batch if number <= last_kept]
        rows = [row for row in rows if row[0] % case.factor]
        yield from ((*row, elapsed / len(rows)) for row in rows)


def _pictures(kept: Iterable[Frame], case: Case, model: str, settings: Settings) -> Iterator[Planes]:
    info = case.info
    if model == "minterpolate":
        return minterpolated((frame.planes for frame in kept), info, case.factor)
    interpolator = load_model(
        replace(settings, model=model, weights=None if model == "blend" else settings.weights)
    ).for_video(info.layout, info.colour, None)
    rate = info.rate / case.factor
    edit = spans(kept, rate, find_cuts=True, keep_repeats=True)
    return (planes for _, planes in interpolator.pictures(moments(edit, Clock(info.rate), 0, None, None, rate)))
