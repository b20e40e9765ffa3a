"""Short runs of small 8-bit frames from all over a clip, for training."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import cycle, islice

import numpy as np

from framerate.media.pixels import frame_of
from framerate.media.source import Source

SHORTEST = 5
SMALLEST_SIDE = 320  # training crops must fit


def excerpts(source: Source, length: int, most: int, short_sides: Sequence[int]) -> Iterator[np.ndarray]:
    """Up to `most` arrays of `length` yuv420p frames, shrunk to each of `short_sides` in turn."""
    info = source.info
    stride = max((info.duration or Fraction(0)) / most, length / info.rate)
    for number, side in enumerate(islice(cycle(short_sides), most)):
        short = min(info.layout.width, info.layout.height)
        scale = Fraction(max(min(side, short), SMALLEST_SIDE), short)
        width, height = (int(extent * scale) // 2 * 2 for extent in (info.layout.width, info.layout.height))
        frames = (frame for frame in source.frames(number * stride, 1) if frame.time >= number * stride)
        run = [
            frame_of(frame.planes, info.layout, info.colour)
            .reformat(width, height, "yuv420p", interpolation="BICUBIC")
            .to_ndarray()
            for frame in islice(frames, length)
        ]
        if len(run) < SHORTEST:
            return
        yield np.stack(run)
