"""What every kind of input offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from framerate.core.errors import DamageError, InputError
from framerate.core.frames import Frame
from framerate.core.settings import MAX_PIXELS, MAX_SIDE
from framerate.media.info import VideoInfo, side_data_of
from framerate.media.pixels import Unpacker, colour_of, describe, working_layout


class Source(ABC):
    info: VideoInfo
    files: list[Path]  # all that it reads; empty for a pipe

    def __init__(self, *, salvage: bool) -> None:
        self.salvage = salvage
        self.damage: str | None = None  # the first that was passed over

    @abstractmethod
    def frames(self, start: Fraction = Fraction(0), context: int = 0) -> Iterator[Frame]:
        """Frames in order of time, beginning at least `context` frames before the one shown at `start`."""

    def close(self) -> None:  # noqa: B027 (not every source holds something open)
        """Release the input."""

    def _damaged(self, where: str, what: str) -> None:
        if not self.salvage:
            raise DamageError(f"{what} at {where} (--salvage converts what can be read)")
        self.damage = self.damage or f"{what} at {where}"


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is past the limit of {MAX_SIDE}x{MAX_PIXELS // MAX_SIDE}")


def info_of(frame: av.VideoFrame, **facts: Any) -> VideoInfo:
    """From the first frame, and what else is known."""
    check_size(frame.width, frame.height)
    stored = describe(frame.format.name, frame.width, frame.height)
    layout = working_layout(stored)
    # A palette always decodes with alpha, whether or not it uses any.
    if (frame.format.has_palette or facts["codec"] == "gif") and Unpacker(layout).planes(frame)[
        -1
    ].min() == layout.peak:
        stored = replace(stored, alpha=False)
    return VideoInfo(layout, stored, colour_of(frame), **facts, **side_data_of(frame))


def unpacked(unpacker: Unpacker, frame: av.VideoFrame, time: Fraction, duration: Fraction) -> Frame:
    return Frame(unpacker.planes(frame), time, duration, *unpacker.small_views(frame))
