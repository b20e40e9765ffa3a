"""Interpolating between two frames in memory."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from framerate.core.errors import UsageError
from framerate.core.frames import Colour, Frame, Layout, Span
from framerate.core.settings import Settings
from framerate.engine.loading import load_model

CHANNELS = {1: [0], 3: [1, 2, 0], 4: [1, 2, 0, 3]}  # of an array, in the order of its planes


def between(
    first: np.ndarray, second: np.ndarray, times: Sequence[float | Fraction], settings: Settings
) -> list[np.ndarray]:
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        raise UsageError("the two frames differ in shape or type")
    if (
        first.dtype not in (np.uint8, np.uint16)
        or first.ndim not in (2, 3)
        or not first.size
        or np.atleast_3d(first).shape[2] not in CHANNELS
    ):
        raise UsageError("frames are uint8 or uint16 arrays of height x width, with 1, 3 or 4 channels")
    if not all(0 <= t <= 1 for t in times):
        raise UsageError("times lie between 0 and 1")
    height, width, count = np.atleast_3d(first).shape
    layout = Layout(width, height, "grey" if count == 1 else "rgb", 8 * first.itemsize, alpha=count == 4)
    start, end = (
        Frame(tuple(np.atleast_3d(array)[..., c] for c in CHANNELS[count]), Fraction(time))
        for time, array in enumerate((first, second))
    )
    span = Span(start.time, end.time, start, end)
    interpolator = load_model(settings).for_video(layout, Colour(), settings.tile)
    wanted = sorted((Fraction(t), place) for place, t in enumerate(times) if t < 1)
    made = dict(interpolator.pictures((place, span, t) for t, place in wanted))
    order = np.argsort(CHANNELS[count])
    return [
        np.stack([made.get(place, end.planes)[c] for c in order], -1).reshape(first.shape)
        for place in range(len(times))
    ]
