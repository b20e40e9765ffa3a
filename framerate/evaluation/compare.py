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
from framerate.core.registry import MINTERPOLATE
from framerate.core.settings import Settings
from framerate.engine.loading import load_model
from framerate.evaluation import metrics
from framerate.evaluation.cases import Case, cases
from framerate.evaluation.lineup import label
from framerate.evaluation.report import Report, Score
from framerate.media.minterpolate import SMALLEST_SIDE, minterpolated
from framerate.timeline.schedule import moments
from framerate.timeline.spans import spans

BATCH_BYTES = 2**28  # frames are decoded, rebuilt and scored in turn, so that the timing is the model's alone


def compare(
    paths: Sequence[Path],
    models: Sequence[Settings],
    factor: int,
    frames: int,
    start: Fraction = Fraction(0),
    folder: Path | None = None,
    *,
    with_minterpolate: bool = False,
) -> list[dict[str, Any]]:
    """A row for each model, with its means over all rebuilt frames."""
    for settings in models:  # a wrong file is refused before any work, and loading is not timed
        load_model(settings)
    entrants: dict[str, Settings | None] = {label(settings): settings for settings in models}
    if with_minterpolate:
        entrants[MINTERPOLATE] = None
    report = Report(folder) if folder else None
    scores: dict[str, list[Score]] = defaultdict(list)
    seconds: dict[str, float] = defaultdict(float)
    for case in cases(paths, factor, frames, start):
        for model, entrant in entrants.items():
            if entrant is None and min(case.info.layout.width, case.info.layout.height) < SMALLEST_SIDE:
                continue
            for number, made, truth, cost in _rebuilt(case, entrant):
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
            "model": entrant.model if entrant else model,
            "quality": entrant and entrant.quality,
            "psnr": round(fmean(score.psnr for score in found), 3),
            "ssim": round(fmean(score.ssim for score in found), 4),
            "worst_psnr": round(min(score.psnr for score in found), 3),
            "frames": len(found),
            "frames_per_second": round(len(found) / seconds[model], 2),
        }
        for model, entrant in entrants.items()
        if (found := scores.get(model))
    ]


def _rebuilt(case: Case, settings: Settings | None) -> Iterator[tuple[int, Planes, Planes, float]]:
    """Each dropped frame's number, its stand-in, its truth, and the seconds that it took."""
    truths: deque[Planes] = deque()
    read = 0

    def kept() -> Iterator[Frame]:
        nonlocal read
        for read, frame in enumerate(case.frames(), 1):
            truths.append(frame.planes)
            if (read - 1) % case.factor == 0:
                yield replace(frame, time=(read - 1) / case.info.rate, duration=case.factor / case.info.rate)

    made = enumerate(_pictures(kept(), case, settings))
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


def _pictures(kept: Iterable[Frame], case: Case, settings: Settings | None) -> Iterator[Planes]:
    """Without settings, by FFmpeg's filter."""
    info = case.info
    if settings is None:
        return minterpolated((frame.planes for frame in kept), info, case.factor)
    interpolator = load_model(settings).for_video(info.layout, info.colour, None)
    rate = info.rate / case.factor
    edit = spans(kept, rate, find_cuts=True, keep_repeats=True)
    return (planes for _, planes in interpolator.pictures(moments(edit, Clock(info.rate), 0, None, None, rate)))
