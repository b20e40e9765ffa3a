"""A quick look at the start of a file, for naming outputs before any input is surveyed."""

from __future__ import annotations

import contextlib
from pathlib import Path

import av
import numpy as np

from framerate.core.errors import InputError
from framerate.media.demux import Origin
from framerate.media.pixels import describe
from framerate.media.reader import main_video

OTHER_PICTURE = 12  # levels of 255; conversions of one picture differ by far less
UNREADABLE = (OSError, av.FFmpegError, InputError, StopIteration)


def codec_of(path: Path) -> str | None:
    if path.is_file():
        with contextlib.suppress(*UNREADABLE), Origin(path).open() as container:
            return main_video(container).codec_context.codec.canonical_name
    return None


def open_differently(first: Path, second: Path) -> bool:
    """Whether their first pictures are plainly not the same one."""
    with contextlib.suppress(*UNREADABLE):
        if (one := _opening_levels(first)).size and (other := _opening_levels(second)).size:
            return bool(np.abs(one - other).mean() > OTHER_PICTURE)
    return False


def _opening_levels(path: Path) -> np.ndarray:
    """The first picture's colours in order of level, which turning does not change. Empty where a conversion may."""
    with Origin(path).open() as container:
        frame = next(container.decode(main_video(container)))
    pixels = frame.reformat(16, 16, "rgba", interpolation="AREA").to_ndarray().reshape(-1, 4).astype(int)
    is_plain = pixels[:, 3].min() == 255 and not describe(frame.format.name, 16, 16).is_float
    return np.sort(pixels[:, :3], 0) if is_plain else np.empty(0)
