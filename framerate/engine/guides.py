"""From a picture's own planes to what the networks see: a small YUV guide, and luma at or near full size."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from framerate.core.frames import Layout
from framerate.engine.colour import mix, rgb_to_yuv
from framerate.engine.transfer import Picture
from framerate.models.sampling import constant, low_passed, resize

Size = tuple[int, int]
GUIDE_MATRIX = 1  # BT.709; any would do
NEUTRAL = (0.0, 0.5, 0.5)
GROUND = (0.2, 0.5, 0.5)  # behind what is transparent, so that motion is also found where only alpha shows it
CLOSEUP_PIXELS = 2560 * 1080


def guide_size(layout: Layout, pixels: float) -> Size:
    """About that many pixels, in the frame's shape, with sides that are multiples of 16."""
    scale = math.sqrt(pixels / (layout.width * layout.height))
    height, width = (max(32, round(side * scale / 16) * 16) for side in (layout.height, layout.width))
    # Planes that lie a multiple of 2 KB apart evict each other from the processor's cache.
    return height, width - 16 * (height * width % 512 == 0 and height % 32 and width > 320)


def guide_of(picture: Picture, layout: Layout, size: Size) -> Tensor:
    guide = low_passed(picture[0], size)
    if layout.family == "rgb":
        guide = mix(rgb_to_yuv(GUIDE_MATRIX), guide) + constant(NEUTRAL, guide.device).view(1, 3, 1, 1)
    else:
        chroma = low_passed(picture[1], size) if layout.family == "yuv" else guide.new_full((len(guide), 2, *size), 0.5)
        guide = torch.cat([guide, chroma], 1)
    return _over_ground(guide, picture, layout)


def closeup_of(picture: Picture, layout: Layout) -> Tensor:
    """Luma, halved until it has at most CLOSEUP_PIXELS."""
    luma = picture[0]
    while luma.shape[-2] * luma.shape[-1] > CLOSEUP_PIXELS:
        luma = resize(luma, [(side + 1) // 2 for side in luma.shape[-2:]])
    if layout.family == "rgb":
        luma = (constant(rgb_to_yuv(GUIDE_MATRIX)[:1], luma.device) @ luma.flatten(2)).unflatten(2, luma.shape[2:])
    return _over_ground(luma, picture, layout)


def _over_ground(yuv: Tensor, picture: Picture, layout: Layout) -> Tensor:
    if not layout.alpha:
        return yuv
    ground = constant(GROUND[: yuv.shape[1]], yuv.device).view(1, -1, 1, 1)
    return torch.lerp(ground, yuv, low_passed(picture[-1], yuv.shape[-2:]))
