"""What every kind of input offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from framerate.core.errors import DamageError, InputError
from framerate.core.frames import Frame
from framerate.core.settings import MAX_PIXELS, MAX_SIDE
from framerate.core.streams import check_stop
from framerate.media.info import VideoInfo, side_data_of
from framerate.media.pixels import Unpacker, colour_of, describe, working_layout


class Source(ABC):
    info: VideoInfo
    files: list[Path]  # all that it reads; empty for a pipe

    def __init__(self, *, salvage: bool) -> None:
        self.salvage = salvage
        self.damage: str | None = None  # the first that was passed over

    @abstractmethod
    def frames(self, start: Fraction = Fraction(0), context: int = 0) -> Generator[Frame, None, None]:
        """Frames in order of time, beginning at least `context` frames before the one shown at `start`."""

    def close(self) -> None:  # noqa: B027 (not every source holds something open)
        """Release the input."""

    def _damaged(self, where: str, what: str) -> None:
        check_stop()  # a pipe that was left early only seems cut short
        if not self.salvage:
            raise DamageError(f"{what} at {where} (--salvage converts what can be read)")
        self.damage = self.damage or f"{what} at {where}"


@contextmanager
def reading_errors() -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"cannot be read: {str(error.strerror or error).lower()}") from error


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is past the limit of {MAX_SIDE}x{MAX_PIXELS // MAX_SIDE}")


def info_of(frame: av.VideoFrame, **facts: Any) -> VideoInfo:
    """From the first frame, and what else is known."""
    check_size(frame.width, frame.height)
    stored = describe(frame.format.name, frame.width, frame.height)
    layout = working_layout(stored)
    colour = colour_of(frame)
    # A palette always decodes with alpha, whether or not it uses any.
    has_palette = frame.format.has_palette or facts["codec"] == "gif"
    if has_palette and Unpacker(layout, colour).planes(frame)[-1].min() == layout.peak:
        stored = replace(stored, alpha=False)
    return VideoInfo(layout, stored, colour, is_half="f16" in frame.format.name, **facts, **side_data_of(frame))
