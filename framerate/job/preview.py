"""A short, slowed side-by-side of source and result."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from PIL.Image import Image

from framerate.core.clock import Clock
from framerate.core.errors import InputError, UsageError
from framerate.core.files import atomic
from framerate.core.frames import Planes
from framerate.core.settings import Settings
from framerate.engine.loading import load_model
from framerate.job.destination import Destination, file_ids
from framerate.job.naming import Job
from framerate.job.pipeline import pictures
from framerate.job.plan import clock_for
from framerate.media.containers import named_container
from framerate.media.opening import open_input
from framerate.media.source import Source
from framerate.media.stills import side_by_side, to_image, write_images
from framerate.media.writer import writing

FRAMES = 48
PANEL = 960  # pixels on the longer side
SLOWED, FASTEST = 4, Fraction(24)


def preview(path: Path, output: Path | None, settings: Settings, at: Fraction | None) -> Path:
    """Frames from `at` on: by default from --start, or else the middle."""
    with closing(open_input(path, settings)) as source:
        if not source.files:
            raise UsageError("preview needs a file, not a pipe")
        output = output or path.with_name(f"{path.stem}_preview.mp4")
        container = named_container(output.suffix)
        if container.video[0] != "libx264":
            raise UsageError(f"-o {output}: a preview is .mp4, .mov or .mkv")
        Destination(Job(path, output, container), settings).check(file_ids(source.files))
        info = source.info
        if at is None and settings.start is None:
            whole = clock_for(settings, info)
            middle = whole.output_time(min(info.duration or Fraction(0), whole.end or Fraction(10**9))) / 2
            at = max(whole.source_time(middle - FRAMES / whole.rate / 2), Fraction(0))
        clock = clock_for(replace(settings, start=settings.start if at is None else at), info)
        model = load_model(settings)
        with (
            writing(output),
            closing(pictures(source, model, clock, settings, 0, FRAMES)) as made,
            atomic(output, overwrite=settings.overwrite) as partial,
        ):
            write_images(
                partial,
                _panels(source, made, clock, settings.model),
                min(clock.rate / SLOWED, FASTEST),
                info.colour,
                container.muxer,
            )
    return output


def _panels(source: Source, made: Iterator[Planes], clock: Clock, caption: str) -> Iterator[Image]:
    """Each new frame beside the source frame that a player would be showing."""
    originals = source.frames(clock.start, 1)
    shown, following = next(originals, None), next(originals, None)
    if shown is None:
        raise InputError("it has no frames there")
    for number, planes in enumerate(made):
        while following and following.time <= clock.source_time(number / clock.rate):
            shown, following = following, next(originals, None)
        yield side_by_side(
            {"source": to_image(shown.planes, source.info, PANEL), caption: to_image(planes, source.info, PANEL)}
        )
