"""A new frame as a recipe over the source's own planes, and the resampling that follows it.

Networks write the recipe at low resolution. It is applied to any band of rows of any plane, and
every band reads from the whole source, so the result does not depend on how a frame is tiled.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from framerate.models.sampling import axis, resize, sample

STILL_LEVEL = 4 / 255  # a pixel that changes by this much is a quarter as likely to be an overlay


class Recipe(NamedTuple):
    offsets: Tensor  # 2Nx2xKxHxW: K taps into either frame, as changes of position
    weights: Tensor  # 2NxKxHxW
    overlay: Tensor  # Nx1xHxW: odds that an unchanged pixel belongs to something that stays put
    tint: Tensor  # Nx3xHxW: added at the end; YUV, where the weights leave room for it
    t: Tensor  # Nx1x1x1


def stillness(lumas: Tensor) -> Tensor:
    """Near 1 where the two frames of a 2Nx1 batch are alike, else near 0."""
    change = torch.sub(*lumas.chunk(2)).mul_(1 / STILL_LEVEL)
    return change.square_().add_(1).square_().reciprocal_()


@lru_cache(maxsize=1024)
def _row_taps(source: int, target: int, rows: range, device: torch.device) -> tuple[slice, Tensor, Tensor, Tensor]:
    """The band of `source` rows that `rows` of `target` need, and how to mix them."""
    with torch.inference_mode(False):
        places = (torch.arange(rows.start, rows.stop, dtype=torch.float64) + 0.5) * (source / target) - 0.5
        places = places.clamp(0, source - 1)
        above = places.long()
        below = (above + 1).clamp(max=source - 1)
        band = slice(int(above[0]), int(below[-1]) + 1)
        share = (places - above).float()[:, None]
        return band, (above - band.start).to(device), (below - band.start).to(device), share.to(device)


def enlarge(field: Tensor, size: torch.Size, rows: range) -> Tensor:
    """Those rows of `field` resized to `size`. Columns go first, while there are few rows."""
    if field.shape[-2:] == size:
        return field[..., rows.start : rows.stop, :]
    band, above, below, share = _row_taps(field.shape[-2], size[0], rows, field.device)
    wide = resize(field[..., band, :].flatten(0, -3)[None], (band.stop - band.start, size[1]))[0]
    return torch.lerp(wide.index_select(1, above), wide.index_select(1, below), share).unflatten(0, field.shape[:-2])


def render(recipe: Recipe, planes: Tensor, still: Tensor, tint: Tensor | None, rows: range) -> Tensor:
    """Some rows of the new frame, from 2NxC source `planes` and their Nx1 `still` map.

    `tint` is the recipe's tint in these planes' terms. Without one (alpha) the weights are
    scaled to add up to one.
    """
    size, device = planes.shape[-2:], planes.device
    band = slice(rows.start, rows.stop)
    centres = torch.stack(torch.meshgrid(axis(size[1], device), axis(size[0], device)[band], indexing="xy"))
    positions = enlarge(recipe.offsets, size, rows) + centres[:, None]
    weights = enlarge(recipe.weights, size, rows)[:, None]
    frame = _total(sample(planes, positions, "bicubic") * weights)
    frame = frame / _total(weights).clamp(min=1e-3) if tint is None else frame + enlarge(tint, size, rows)
    odds = enlarge(recipe.overlay, size, rows) * still[..., band, :]
    first, second = planes[..., band, :].chunk(2)
    return torch.lerp(torch.lerp(first, second, recipe.t), frame, (odds + 1).reciprocal())


def _total(taps: Tensor) -> Tensor:
    """Sum 2NxCxK taps over both frames and K."""
    both = torch.add(*taps.chunk(2))
    return both[:, :, 0] if both.shape[2] == 1 else both.sum(2)
