"""Pictures as RGB, and RGB as light. Channels are in FFmpeg's planar order: G, B, R."""

from __future__ import annotations

from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.core.frames import Colour, Layout
from framerate.engine.transfer import Picture
from framerate.models.sampling import constant

Matrix = tuple[tuple[float, ...], ...]
# Red's and blue's share of luma, by FFmpeg's code for the matrix.
LUMA = {
    1: (0.2126, 0.0722),
    4: (0.3, 0.11),
    5: (0.299, 0.114),
    6: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}
FULL_RANGE = 2
LINEAR, SRGB, PQ, HLG = 8, 13, 16, 18
GAMMAS = {4: 2.2, 5: 2.8, LINEAR: 1.0, SRGB: 2.2}  # other video is shown at 2.4
PQ_M1, PQ_M2, PQ_C1, PQ_C2, PQ_C3 = 2610 / 16384, 2523 / 32, 107 / 128, 2413 / 128, 2392 / 128
HLG_A, HLG_B, HLG_C = 0.17883277, 0.28466892, 0.55991073


@cache
def rgb_to_yuv(matrix: int) -> Matrix:
    red, blue = LUMA[matrix]
    luma = np.array([1 - red - blue, blue, red])
    rows = [luma, (np.eye(3)[1] - luma) / (2 - 2 * blue), (np.eye(3)[2] - luma) / (2 - 2 * red)]
    return tuple(tuple(row.tolist()) for row in rows)


@cache
def yuv_to_rgb(matrix: int) -> Matrix:
    return tuple(map(tuple, np.linalg.inv(rgb_to_yuv(matrix)).tolist()))


def mix(matrix: Matrix, planes: Tensor) -> Tensor:
    return (constant(matrix, planes.device) @ planes.flatten(2)).view_as(planes)


class ColourSpace:
    """Converts a picture's colour planes to RGB and back; a round trip changes nothing."""

    def __init__(self, layout: Layout, colour: Colour) -> None:
        self.layout, self.transfer = layout, colour.transfer
        self.matrix = colour.matrix if colour.matrix in LUMA else 1 if layout.height > 576 else 6
        level = (1 << (layout.bits - 8)) / layout.peak
        is_full = colour.range == FULL_RANGE or layout.family == "rgb" or (layout.family == "grey" and not colour.range)
        self.black, self.grey = 0 if is_full else 16 * level, 128 * level
        self.luma_span, self.chroma_span = (1.0, 1.0) if is_full else (219 * level, 224 * level)
        self.gamma = GAMMAS.get(colour.transfer, 2.2 if layout.family == "rgb" else 2.4)

    def to_rgb(self, picture: Picture) -> Tensor:
        first = (picture[0] - self.black) / self.luma_span
        if self.layout.family != "yuv":
            return first.expand(-1, 3, -1, -1)
        chroma = F.interpolate((picture[1] - self.grey) / self.chroma_span, scale_factor=self.layout.subsampling[::-1])
        return mix(yuv_to_rgb(self.matrix), torch.cat([first, chroma[..., : first.shape[2], : first.shape[3]]], 1))

    def from_rgb(self, rgb: Tensor) -> Picture:
        if self.layout.family == "rgb":
            return [rgb]
        yuv = mix(rgb_to_yuv(self.matrix), rgb)
        chroma = F.avg_pool2d(yuv[:, 1:], self.layout.subsampling[::-1], ceil_mode=True) * self.chroma_span + self.grey
        return [yuv[:, :1] * self.luma_span + self.black] + [chroma] * (self.layout.family == "yuv")

    def to_light(self, rgb: Tensor) -> Tensor:
        """Values below black, which video may hold, keep their sign."""
        level = rgb.abs()
        if self.transfer == PQ:
            power = level.clamp(max=1.5) ** (1 / PQ_M2)
            light = ((power - PQ_C1).clamp(min=0) / (PQ_C2 - PQ_C3 * power)) ** (1 / PQ_M1)
        elif self.transfer == HLG:
            light = torch.where(level < 0.5, level * level / 3, (((level - HLG_C) / HLG_A).exp() + HLG_B) / 12)
        else:
            light = level**self.gamma
        return light.copysign(rgb)

    def from_light(self, light: Tensor) -> Tensor:
        amount = light.abs()
        if self.transfer == PQ:
            power = amount**PQ_M1
            level = ((PQ_C1 + PQ_C2 * power) / (1 + PQ_C3 * power)) ** PQ_M2
        elif self.transfer == HLG:
            level = torch.where(amount < 1 / 12, (3 * amount).sqrt(), HLG_A * (12 * amount - HLG_B).log() + HLG_C)
        else:
            level = amount ** (1 / self.gamma)
        return level.copysign(light)
