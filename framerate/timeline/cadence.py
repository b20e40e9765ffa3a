"""Spacing frames evenly where repeats only padded the rate, as from 24 to 30 frames a second."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from statistics import fmean

import numpy as np

from framerate.core.frames import Frame
from framerate.core.streams import in_context

LONGEST_CADENCE = 6  # frames between the repeats of a padded rate
LEAD = Fraction(3, 10)  # of a step: padding shows the frame after a repeat late, so it is mostly moved earlier


@dataclass
class Run:
    """Frames in a row. They are a cycle if they reach from one frame that was shown longer to the next."""

    frames: list[Frame]
    following: Frame | None = None  # only for a cycle

    @cached_property
    def step(self) -> Fraction | None:
        """Between the frames of a cycle, were they even."""
        if self.following is None or len({frame.repeats for frame in self.frames[:-1]}) > 1:
            return None
        return (self.following.time - self.frames[0].time) / len(self.frames)

    @cached_property
    def is_padded(self) -> bool:
        """A dropped frame looks similar, but there the gap holds twice the motion and the times are right."""
        if self.following is None or not self.step:
            return False
        *short, long = (np.abs(b.thumbnail - a.thumbnail).mean() for a, b in pairwise([*self.frames, self.following]))
        return bool(long <= 1.25 * fmean(short))


def _runs(frames: Iterable[Frame]) -> Iterator[Run]:
    cycle: list[Frame] = []
    previous: Frame | None = None
    for frame in frames:
        if len(cycle) > 1 and cycle[-1].repeats > cycle[-2].repeats:
            yield Run(cycle, frame)
            cycle = [frame]
        elif previous is None or (not cycle and previous.repeats) or 0 < len(cycle) < LONGEST_CADENCE:
            if len(cycle) == 1 and cycle[0].repeats > frame.repeats:
                yield Run([cycle.pop()])
            cycle.append(frame)
        elif frame.repeats and all(held.repeats == frame.repeats for held in cycle):
            yield Run(cycle)
            cycle = [frame]
        else:
            yield Run([*cycle, frame])
            cycle = []
        previous = frame
    yield Run(cycle)


def evened(frames: Iterable[Frame], origin: Fraction) -> Iterator[Frame]:
    """A steady cadence is also put on its own rate's grid from `origin`, so that this rate gets its frames back."""

    def on_grid(time: Fraction, step: Fraction) -> Fraction:
        return origin + math.floor((time - origin) / step + LEAD) * step

    latest = None
    for before, run, after in in_context((run for run in _runs(frames) if run.frames), 1, 1):
        assert run is not None
        first, count = run.frames[0].time, len(run.frames)
        alike = [other for other in (before, after) if other and other.step and other.step == run.step]
        start = step = None
        if before is None and after and after.step and after.is_padded and count <= len(after.frames) + 1:
            step = after.step  # the video begins within a cycle
            start = on_grid(after.frames[0].time, step) - count * step
        elif after is None and before and before.step and before.is_padded and count <= len(before.frames) + 1:
            start, step = on_grid(first, before.step), before.step
        elif run.step and (run.is_padded or sum(other.is_padded for other in alike) == 2):
            start, step = on_grid(first, run.step) if alike else first, run.step
        for place, frame in enumerate(run.frames):
            if start is not None and step and latest is not None:
                time, end = start + place * step, frame.time + frame.duration * (1 + frame.repeats)
                if latest < time < end and abs(time - frame.time) <= step:
                    frame = replace(frame, time=time, duration=end - time)
            latest = frame.time
            yield frame
