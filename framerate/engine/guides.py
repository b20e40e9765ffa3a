"""Between a picture's own planes and the small YUV guides that the networks see."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from framerate.core.frames import Layout
from framerate.engine.colour import mix, rgb_to_yuv, yuv_to_rgb
from framerate.engine.transfer import Picture
from framerate.models.recipe import Recipe, fixed_edges, stillness
from framerate.models.sampling import constant, shrink

Size = tuple[int, int]
GUIDE_MATRIX = 1  # BT.709; any would do, since the same one maps back
NEUTRAL = (0.0, 0.5, 0.5)


def guide_size(layout: Layout, pixels: float) -> Size:
    """About that many pixels, in the frame's shape, with sides that are multiples of 8."""
    scale = math.sqrt(pixels / (layout.width * layout.height))
    height, width = (max(16, round(side * scale / 8) * 8) for side in (layout.height, layout.width))
    # Planes that lie a multiple of 2 KB apart evict each other from the processor's cache.
    return height, width - 8 * (height * width % 512 == 0 and width > 160)


def _neutral(like: Tensor) -> Tensor:
    return constant(NEUTRAL, like.device).view(1, 3, 1, 1)


def guide_of(picture: Picture, layout: Layout, size: Size) -> Tensor:
    first = shrink(picture[0], size)
    if layout.family == "rgb":
        return mix(rgb_to_yuv(GUIDE_MATRIX), first) + _neutral(first)
    chroma = shrink(picture[1], size) if layout.family == "yuv" else first.new_full((len(first), 2, *size), 0.5)
    return torch.cat([first, chroma], 1)


def as_seen(guide: Tensor, picture: Picture, layout: Layout) -> Tensor:
    """The guide over a dark ground, so that motion is also found where only alpha shows it."""
    if not layout.alpha:
        return guide
    return torch.lerp(_neutral(guide).clamp(min=0.2), guide, shrink(picture[-1], guide.shape[-2:]))


def still_maps(pair: Picture, layout: Layout, bands: Sequence[range]) -> tuple[Tensor, Tensor]:
    """Its unchanged pixels and its fixed edges."""
    lumas = pair[0][:, :1]  # green stands in for the luma of RGB
    still, edges = (torch.empty_like(lumas[:1]) for _ in range(2))
    for rows in bands:
        band, above = slice(rows.start, rows.stop), min(rows.start, 1)
        still[:, :, band].copy_(stillness(lumas[:, :, band]))
        edges[:, :, band].copy_(fixed_edges(lumas[:, :, rows.start - above : rows.stop])[:, :, above:])
    return still.mul_(stillness(pair[-1])) if layout.alpha else still, edges


def tints(recipe: Recipe, layout: Layout) -> list[Tensor | None]:
    """The recipe's tint for each group of planes."""
    tint = recipe.tint
    found: list[Tensor | None] = [tint[:, :1], tint[:, 1:]] if layout.family == "yuv" else [tint[:, :1]]
    if layout.family == "rgb":
        room = 1 - torch.add(*recipe.weights.sum(1, keepdim=True).chunk(2))
        found = [mix(yuv_to_rgb(GUIDE_MATRIX), tint - room * _neutral(tint))]
    return found + [None] * layout.alpha
