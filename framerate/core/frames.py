"""Pictures as planes of samples, and their place in time."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

import numpy as np

Planes = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Layout:
    """What the planes hold: Y, U, V; or G, B, R; or grey alone; then alpha, if any."""

    width: int
    height: int
    family: Literal["yuv", "rgb", "grey"]
    bits: int = 8  # 32 means float32, where white is 1 and brighter values are kept
    alpha: bool = False
    subsampling: tuple[int, int] = (1, 1)  # luma samples to a chroma sample, across and down

    @property
    def is_float(self) -> bool:
        return self.bits == 32

    @property
    def peak(self) -> int:
        return 1 if self.is_float else (1 << self.bits) - 1

    @property
    def dtype(self) -> np.dtype:
        return np.dtype("<f4" if self.is_float else "u1" if self.bits <= 8 else "<u2")

    @property
    def shapes(self) -> list[tuple[int, int]]:
        full = (self.height, self.width)
        chroma = (-(-self.height // self.subsampling[1]), -(-self.width // self.subsampling[0]))
        return [full] + [chroma] * 2 * (self.family != "grey") + [full] * self.alpha

    @property
    def frame_bytes(self) -> int:
        return sum(height * width for height, width in self.shapes) * self.dtype.itemsize


@dataclass(frozen=True)
class Colour:
    """FFmpeg's codes. 2 is unspecified, except for the range: 0 unspecified, 1 limited, 2 full."""

    range: int = 0
    matrix: int = 2
    primaries: int = 2
    transfer: int = 2


@dataclass(eq=False)
class Frame:
    """A source frame. Its time is in seconds from the video's first frame."""

    planes: Planes
    time: Fraction = Fraction(0)
    duration: Fraction = Fraction(1)
    reduced: np.ndarray = field(default_factory=lambda: np.empty(0))  # 8-bit Y above U and V: shows small changes
    thumbnail: np.ndarray = field(default_factory=lambda: np.empty(0))  # 3x36x64 YUV: shows the scene
    repeats: int = 0  # how many copies of it were dropped
    cache: dict[Any, Any] = field(default_factory=dict, init=False)  # what a model has worked out for it


@dataclass(frozen=True)
class Neighbour:
    frame: Frame
    spacing: Fraction  # the time to it, over the length of the span that it lies beside


@dataclass(frozen=True, eq=False)
class Span:
    """A stretch of source time in which `first` turns into `second`, or is held if there is none."""

    start: Fraction
    end: Fraction
    first: Frame
    second: Frame | None = None
    before: Neighbour | None = None
    after: Neighbour | None = None
    shot: int = 0


def block_means(values: np.ndarray, side: int) -> np.ndarray:
    """The mean of each square block of a plane whose sides are multiples of `side`."""
    rows = values.reshape(-1, side, values.shape[1]).sum(1)
    return np.einsum("rcb->rc", rows.reshape(len(rows), values.shape[1] // side, side)) / side**2
