"""From a stream of frames to spans of motion and holds, following the edit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

from framerate.core.frames import Frame, Neighbour, Span
from framerate.core.streams import in_context
from framerate.timeline.cadence import evened
from framerate.timeline.cuts import with_cuts
from framerate.timeline.repeats import Change, without_repeats

# No decision here looks further than this many source frames, so a reader that starts that much
# early gives the same spans as one that starts at the top.
CONTEXT = 48
LONGEST_STEP = Fraction(1, 4)  # seconds; a longer gap in a variable rate is a pause
MOST_UNEVEN = 4  # a neighbour further or nearer than this ratio says nothing about the pair


def spans(
    frames: Iterable[Frame], rate: Fraction, *, find_cuts: bool, keep_repeats: bool, origin: Fraction = Fraction(0)
) -> Iterator[Span]:
    """Spans that cover the video without a gap, the last one holding its last frame. The output begins at `origin`."""
    if not keep_repeats:
        frames = evened(without_repeats(frames, rate), origin)
    marked = with_cuts(frames) if find_cuts else ((frame, False) for frame in frames)
    for earlier, current, later in in_context(_plain_spans(marked, 1 / rate), 1, 1):
        assert current is not None
        span, moves = current
        before = after = None
        if moves and earlier and earlier[1]:
            before = _neighbour(span, earlier[0], earlier[0].first)
        if moves and later and later[1] and later[0].second:
            after = _neighbour(span, later[0], later[0].second)
        yield replace(span, before=before, after=after)


def _plain_spans(marked: Iterable[tuple[Frame, bool]], step: Fraction) -> Iterator[tuple[Span, bool]]:
    """Spans without neighbours, each with whether anything moves in it."""
    shot = 0
    for current, following in in_context(marked, 0, 1):
        assert current is not None
        frame, is_cut = current
        if following is None or is_cut:
            end = following[0].time if following else frame.time + frame.duration
            yield Span(frame.time, end, frame, shot=shot), False
            shot += 1
            continue
        start, second = frame.time, following[0]
        if second.time - start > max(LONGEST_STEP, MOST_UNEVEN * step):
            start = second.time - step
            yield Span(frame.time, start, frame, shot=shot), False
        yield Span(start, second.time, frame, second, shot=shot), Change(frame, second).is_motion


def _neighbour(span: Span, beside: Span, frame: Frame) -> Neighbour | None:
    spacing = (beside.end - beside.start) / (span.end - span.start)
    return Neighbour(frame, spacing) if 1 / MOST_UNEVEN <= spacing <= MOST_UNEVEN else None


def until(frames: Iterable[Frame], end: Fraction) -> Iterator[Frame]:
    """The frames shown before `end`, the last one lasting just that long."""
    for frame, following in in_context(frames, 0, 1):
        assert frame is not None
        if following and following.time >= end:
            frame.duration = end - frame.time
            yield frame
            return
        yield frame


def looped(source: Iterable[Span], start: Fraction, opening: Frame | None, *, keep_repeats: bool) -> Iterator[Span]:
    """The final hold turned into motion towards `opening`: by default, the frame shown at `start`.

    Where the last frame is that one again, the loop is closed already, and the hold is left out.
    """
    for earlier, span, following in in_context(source, 1, 1):
        assert span is not None
        if opening is None and span.end > start:
            opening = span.first
        if following or opening is None:
            yield span
        elif keep_repeats or span.start <= start or not _closes_loop(earlier, opening):
            yield replace(span, second=replace(opening, time=span.end))


def _closes_loop(span: Span | None, opening: Frame) -> bool:
    return bool(span and span.second and Change(span.second, opening).is_repeat([Change(span.first, span.second)]))
