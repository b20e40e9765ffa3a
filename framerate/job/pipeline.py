"""Reader, timeline and model joined into a stream of output pictures, each stage in its own thread."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from fractions import Fraction

from framerate.core.clock import Clock
from framerate.core.errors import DamageError
from framerate.core.frames import Frame, Planes, Span
from framerate.core.settings import Settings
from framerate.core.streams import ahead
from framerate.engine.loading import Model
from framerate.media.source import Source
from framerate.timeline.schedule import moments
from framerate.timeline.spans import CONTEXT, looped, spans, until

QUEUE_BYTES = 2**24


def pictures(
    source: Source,
    model: Model,
    clock: Clock,
    settings: Settings,
    first: int = 0,
    last: int | None = None,
    on_read: Callable[[Frame], None] = lambda _: None,
    on_edit: Callable[[int, int, int], None] = lambda *_: None,
    *,
    in_threads: bool = True,
) -> Generator[Planes, None, None]:
    """Output frames `first` to `last` (exclusive). Any run gives the same frames as the whole would.

    `on_edit` gets an output frame's number, and how many cuts and repeats were found on the way to it.
    Without `in_threads` the source is read in the caller's thread, as a caller's own generator must be.
    """
    info = source.info
    if clock.end is not None:
        last = clock.frame_count(clock.end) if last is None else min(last, clock.frame_count(clock.end))
    depth = min(max(QUEUE_BYTES // info.layout.frame_bytes, 1), 8) if in_threads else 0
    interpolator = model.for_video(info.layout, info.colour, settings.tile)
    begin = max(clock.source_time((first - 1) / clock.rate), clock.start)
    ratio = clock.rate * max(factor for _, factor in clock.ramp) / info.rate

    def counted(edit: Iterator[Span]) -> Iterator[Span]:
        shot = None
        for span in edit:
            cuts, shot = int(shot not in (None, span.shot)), span.shot
            repeats = span.first.repeats if span.start == span.first.time else 0
            if cuts or repeats:
                number = max(math.ceil(clock.output_time(span.start) * clock.rate), 0)
                if first <= number and (last is None or number < last):
                    on_edit(number, cuts, repeats)
            yield span

    def made() -> Iterator[Planes]:
        with closing(ahead(_spans(source, clock, settings, begin, on_read), depth)) as edit:
            wanted = moments(counted(edit), clock, first, last, settings.shutter, info.rate)
            numbered = interpolator.pictures(wanted, ratio, on_device=bool(settings.shutter))
            if settings.shutter:
                from framerate.engine.shutter import exposed  # needs torch

                yield from exposed(numbered, info.layout, info.colour, model.device, interpolator.turn)
            else:
                yield from (planes for _, planes in numbered)

    return ahead(made(), depth)


def _spans(
    source: Source, clock: Clock, settings: Settings, begin: Fraction, on_read: Callable[[Frame], None]
) -> Iterator[Span]:
    """Frames past the clock's end are read too, so that motion runs on to it."""
    opening = _shown_at(source, clock.start) if settings.loop and source.files else None  # a pipe's goes by
    with closing(source.frames(begin, CONTEXT)) as read:
        frames = _noted(read, clock.end, on_read)
        if settings.loop and clock.end is not None:
            frames = until(frames, clock.end)
        edit = spans(
            frames,
            source.info.rate,
            find_cuts=settings.cuts == "auto",
            keep_repeats=settings.keep_repeats,
            origin=clock.start,
        )
        if settings.loop:
            edit = looped(edit, clock.start, opening, keep_repeats=settings.keep_repeats)
        # What lies before the start gave context to the edit, but no shutter may see it.
        yield from (span for span in edit if span.end > clock.start)


def _shown_at(source: Source, time: Fraction) -> Frame | None:
    shown = None
    with closing(source.frames(time, 1)) as frames:
        for frame in frames:
            if shown and frame.time > time:
                break
            shown = frame
    return shown


def _noted(frames: Iterator[Frame], end: Fraction | None, on_read: Callable[[Frame], None]) -> Iterator[Frame]:
    """Neither frames nor damage count from `end` on."""
    is_past = False
    try:
        for frame in frames:
            if end is None or frame.time < end:
                on_read(frame)
            is_past = end is not None and frame.time + frame.duration >= end
            yield frame
    except DamageError:
        if not is_past:
            raise
