"""Reader, timeline and model joined into a stream of output pictures, each stage in its own thread."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from fractions import Fraction

import av

from framerate.core.clock import Clock
from framerate.core.errors import InputError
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
    *,
    in_threads: bool = True,
) -> Generator[Planes, None, None]:
    """Output frames `first` to `last` (exclusive). Any run gives the same frames as the whole would.

    Without `in_threads` the source is read in the caller's thread, as a caller's own generator must be.
    """
    info = source.info
    depth = min(max(QUEUE_BYTES // info.layout.frame_bytes, 1), 8) if in_threads else 0
    interpolator = model.for_video(info.layout, info.colour, settings.tile)
    begin = max(clock.source_time((first - Fraction(1, 2)) / clock.rate), clock.start)
    end = clock.source_time(last / clock.rate) if last else clock.end or info.duration
    interpolator.expect(float((end - begin) * info.rate) if end else math.inf)

    def made() -> Iterator[Planes]:
        with closing(ahead(_spans(source, clock, settings, begin, on_read), depth)) as edit:
            numbered = interpolator.pictures(moments(edit, clock, first, last, settings.shutter, info.rate))
            if settings.shutter:
                from framerate.engine.shutter import exposed  # needs torch

                yield from exposed(numbered, info.layout, info.colour, model.device)
            else:
                yield from (planes for _, planes in numbered)

    return ahead(made(), depth)


def _spans(
    source: Source, clock: Clock, settings: Settings, begin: Fraction, on_read: Callable[[Frame], None]
) -> Iterator[Span]:
    def read(start: Fraction) -> Iterator[Frame]:
        try:
            frames = source.frames(start, CONTEXT)
            yield from frames if clock.end is None else until(frames, clock.end)
        except (av.FFmpegError, OSError) as error:
            raise InputError(f"cannot be read: {error.strerror}") from error

    def noted() -> Iterator[Frame]:
        for frame in read(begin):
            on_read(frame)
            yield frame

    edit = spans(noted(), source.info.rate, find_cuts=settings.cuts == "auto", keep_repeats=settings.keep_repeats)
    if settings.loop:
        opening = None
        if source.files:  # a pipe is always read from its top, where the opening frame goes by
            for frame in read(clock.start):
                if opening and frame.time > clock.start:
                    break
                opening = frame
        edit = looped(edit, clock.start, opening)
    # What lies before the start gave context to the edit, but no shutter may see it.
    return (span for span in edit if span.end > clock.start)
