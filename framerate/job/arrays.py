"""Interpolating frames in memory: a pair, a clip, or a stream."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from framerate.core.errors import UsageError
from framerate.core.frames import Frame, Planes, Span
from framerate.core.settings import MAX_FACTOR, Settings
from framerate.engine.loading import Model, load_model
from framerate.job.array_kinds import Kind, is_array
from framerate.job.pipeline import pictures
from framerate.job.plan import clock_for
from framerate.media.array_source import SRGB, ArraySource, array_layout, array_planes
from framerate.media.sequence import DEFAULT_RATE


def between(first: Any, second: Any, times: Any, settings: Settings) -> Any:
    """A frame for a single time, or a list for several."""
    times = times.tolist() if is_array(times) else times
    listed = list(times) if isinstance(times, Iterable) else [times]
    if not all(isinstance(t, Real) and 0 <= float(t) <= 1 for t in listed):
        raise UsageError("times are numbers between 0 and 1")
    kind = Kind.of(first)
    arrays = [kind.taken(frame) for frame in (first, second)]
    start, end = (Frame(array_planes(array), Fraction(time)) for time, array in enumerate(arrays))
    span = Span(start.time, end.time, start, end)
    interpolator = _model(settings, kind).for_video(array_layout(arrays[0]), SRGB, settings.tile)
    wanted = sorted((Fraction(float(t)), place) for place, t in enumerate(listed) if t < 1)
    gaps = np.diff(np.unique([0, 1, *(float(t) for t, _ in wanted)]))
    ratio = Fraction(round(1 / max(gaps.min(), 1 / MAX_FACTOR)))  # a model of midpoints must tell the times apart
    made = dict(interpolator.pictures(((place, span, t) for t, place in wanted), ratio))
    frames = [kind.given(made.get(place, end.planes)) for place in range(len(listed))]
    return frames if isinstance(times, Iterable) else frames[0]


def retimed_clip(frames: Any, settings: Settings) -> Any:
    if isinstance(frames, list | tuple):
        return type(frames)(retimed_stream(frames, settings))
    if not is_array(frames) or frames.ndim != 4:
        found = tuple(frames.shape) if is_array(frames) else type(frames).__name__
        raise UsageError(f"a clip is an array or tensor of time x height x width x channels, not {found}")
    kind, source = _opened(frames, settings, len(frames))
    clip = kind.empty(clock_for(settings, source.info).frame_count(len(frames) / source.info.rate))
    count = 0
    for count, planes in enumerate(_made(source, kind, settings), 1):
        kind.given(planes, clip[count - 1])
    return clip[:count]


def retimed_stream(frames: Iterable[Any], settings: Settings) -> Iterator[Any]:
    kind, source = _opened(frames, settings, None)
    for planes in _made(source, kind, settings):
        yield kind.given(planes)


def _opened(frames: Iterable[Any], settings: Settings, count: int | None) -> tuple[Kind, ArraySource]:
    remaining = iter(frames)
    for frame in remaining:
        kind = Kind.of(frame)
        first = kind.taken(frame)
        arrays = chain([first], map(kind.taken, remaining))
        return kind, ArraySource(arrays, array_layout(first), settings.input_fps or DEFAULT_RATE, count)
    raise UsageError("there are no frames")


def _made(source: ArraySource, kind: Kind, settings: Settings) -> Iterator[Planes]:
    return pictures(source, _model(settings, kind), clock_for(settings, source.info), settings, in_threads=False)


def _model(settings: Settings, kind: Kind) -> Model:
    """Left to itself, it runs on the GPU that holds the frames."""
    if settings.device == "auto" and kind.device and kind.device.type in ("cuda", "mps"):
        settings = replace(settings, device="mps" if kind.device.type == "mps" else str(kind.device))
    return load_model(settings)
