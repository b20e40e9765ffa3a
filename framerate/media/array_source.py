"""Frames in memory as an input."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from fractions import Fraction

import numpy as np

from framerate.core.frames import Colour, Frame, Layout, Planes
from framerate.media.info import VideoInfo
from framerate.media.pixels import BT709, FULL, RGB_MATRIX, Unpacker
from framerate.media.source import Source

CHANNELS = {1: [0], 3: [1, 2, 0], 4: [1, 2, 0, 3]}  # of an array, in the order of its planes
SRGB = Colour(FULL, RGB_MATRIX, BT709, transfer=13)


class _Given(tuple[np.ndarray, ...]):
    """Planes that remember their array, so that a source frame comes back exactly, even in float64."""

    array: np.ndarray


def array_layout(array: np.ndarray) -> Layout:
    height, width, channels = array.shape
    bits = 32 if array.dtype.kind == "f" else 8 * array.itemsize
    return Layout(width, height, "grey" if channels == 1 else "rgb", bits, alpha=channels == 4)


def array_planes(array: np.ndarray) -> Planes:
    dtype = array_layout(array).dtype
    planes = _Given(np.array(array[..., channel], dtype, order="C") for channel in CHANNELS[array.shape[2]])
    planes.array = array
    return planes


def store_planes(planes: Planes, array: np.ndarray) -> None:
    """Into height x width x channels. New floats are clamped to 0..1."""
    if isinstance(planes, _Given):
        array[...] = planes.array
        return
    for channel, plane in zip(CHANNELS[len(planes)], planes, strict=True):
        array[..., channel] = plane
    if array.dtype.kind == "f":
        array.clip(0, 1, out=array)


class ArraySource(Source):
    """Arrays of height x width x channels, which are read once and must not change."""

    def __init__(self, arrays: Iterable[np.ndarray], layout: Layout, rate: Fraction, count: int | None) -> None:
        super().__init__(salvage=False)
        self.arrays, self.files = arrays, []
        self.info = VideoInfo(layout, layout, SRGB, rate, None if count is None else count / rate, "rawvideo")

    def frames(self, start: Fraction = Fraction(0), context: int = 0) -> Generator[Frame, None, None]:
        step, unpacker = 1 / self.info.rate, Unpacker(self.info.layout, self.info.colour)
        for number, planes in enumerate(map(array_planes, self.arrays)):
            yield Frame(planes, number * step, step, *unpacker.small_views(planes))
