"""Placing output frames, and the sub-frames of a shutter, on the source's spans."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import count
from typing import NamedTuple

from framerate.core.clock import Clock
from framerate.core.frames import Span

SUB_FRAMES = 24  # for each source frame that passes while the shutter is open
MOST_SUB_FRAMES = 97


class Moment(NamedTuple):
    """One picture to make: `t` of the way through `span`, for output frame `number`."""

    number: int
    span: Span
    t: Fraction


def moments(
    spans: Iterable[Span], clock: Clock, first: int, last: int | None, shutter: Fraction | None, source_rate: Fraction
) -> Iterator[Moment]:
    """The moments of output frames `first` to `last` (exclusive; None for all), in order of time."""
    remaining = iter(spans)
    span = next(remaining, None)
    for index in count(first) if last is None else range(first, last):
        seen, shot = [], None
        centre = clock.source_time(index / clock.rate)
        for time in _exposure(clock, index, shutter, source_rate) if shutter else [centre]:
            while span is not None and time >= span.end and (following := next(remaining, None)):
                span = following
            if span is not None and time < span.end and (time >= span.start or time == centre):
                t = max(time - span.start, Fraction(0)) / (span.end - span.start) if span.second else Fraction(0)
                seen.append(Moment(index, span, t))
                shot = span.shot if time == centre else shot
        # The count is rounded: a frame exists if the source lasts through half of it.
        middle = clock.source_time((index + Fraction(1, 2)) / clock.rate)
        while span is not None and span.end < middle:
            span = next(remaining, None)
        if span is None and index > 0:
            return
        yield from (moment for moment in seen if moment.span.shot == shot)


def _exposure(clock: Clock, index: int, shutter: Fraction, source_rate: Fraction) -> Iterator[Fraction]:
    """The source times that the frame sees, evenly spread around its own."""
    opens, closes = (clock.source_time((index + side * shutter / 720) / clock.rate) for side in (-1, 1))
    reach = min(math.ceil((closes - opens) * source_rate * SUB_FRAMES / 2), MOST_SUB_FRAMES // 2)
    for place in range(-reach, reach + 1):
        yield clock.source_time((index + shutter / 360 * place / (2 * reach + 1)) / clock.rate)
