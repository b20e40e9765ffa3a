"""A new frame as a recipe over the source's own planes, and the resampling that follows it.

Networks write the recipe at low resolution. It is applied to any band of rows of any plane, and
every band reads from the whole source, so the result does not depend on how a frame is tiled.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.sampling import centres_of, pixel_size, sample, shrink

STILL_LEVEL = 4 / 255  # a pixel that changes by this much is a quarter as likely to be an overlay
CRISPNESS = 0.75  # matches the usual bicubic kernel half way between pixels


class Recipe(NamedTuple):
    offsets: Tensor  # 2Nx2xKxHxW: K taps into either frame, as changes of position
    weights: Tensor  # 2NxKxHxW
    overlay: Tensor  # Nx1xHxW: odds that an unchanged pixel belongs to something that stays put
    sharpen: Tensor  # Nx1xHxW: how much of the second derivative to take out, since mixing taps softens
    tint: Tensor  # Nx3xHxW: added at the end; YUV, where the weights leave room for it
    t: Tensor  # Nx1x1x1


def stillness(lumas: Tensor) -> Tensor:
    """Near 1 where the two frames of a 2Nx1 batch are alike, else near 0."""
    change = torch.sub(*lumas.chunk(2)).mul_(1 / STILL_LEVEL)
    return change.square_().add_(1).square_().reciprocal_()


def fixed_edges(lumas: Tensor) -> Tensor:
    """The strength of edges that both frames of a 2Nx1 batch have in the same place, as still text does."""

    def slope(picture: Tensor) -> Tensor:
        inner = picture[..., 1:, 1:]
        return (inner - picture[..., 1:, :-1]).abs_().add_((inner - picture[..., :-1, 1:]).abs_())

    first, second = F.pad(lumas, (1, 0, 1, 0), mode="replicate").chunk(2)
    return slope(first + second).sub_(slope(first - second), alpha=2.5).sub_(0.06).relu_()


def overlay_cues(still: Tensor, edges: Tensor, size: Sequence[int]) -> Tensor:
    """Nx2 at a guide's size: what it is too coarse to show of thin, still things."""
    return torch.cat([shrink(still, size), (shrink(edges, size) * 100).log1p_().mul_(0.5)], 1)


@lru_cache(maxsize=2048)
def _row_taps(source: int, target: int, rows: range, planes: int, device: torch.device) -> tuple[slice, Tensor, Tensor]:
    """The band of `source` rows that `rows` of `target` need; and for each new row, two of them with their shares."""
    with torch.inference_mode(False):
        places = (torch.arange(rows.start, rows.stop, dtype=torch.float64) + 0.5) * (source / target) - 0.5
        places = places.clamp(0, source - 1)
        taps = torch.stack([places.floor(), places.ceil()], 1).long()
        band = slice(int(taps.min()), int(taps.max()) + 1)
        taps = taps - band.start + torch.arange(planes)[:, None, None] * (band.stop - band.start)
        shares = torch.stack([1 - places.frac(), places.frac()], 1).float().repeat(planes, 1)
        return band, taps.flatten(0, 1).to(device), shares.to(device)


def enlarge(field: Tensor, size: torch.Size, rows: range) -> Tensor:
    """Those rows of `field` resized to `size`: on the CPU, four times as fast as `interpolate`.

    Columns go first, while there are few rows; then each new row is a weighted sum of two whole rows.
    """
    if field.shape[-2:] == size:
        return field[..., rows.start : rows.stop, :]
    if not field.is_cpu:  # the way below has too little parallel work for a GPU
        positions = centres_of(*size, field.device)[:, :, rows.start : rows.stop].expand(len(field), -1, -1, -1)
        return sample(field.flatten(1, -3), positions).unflatten(1, field.shape[1:-2])
    band, taps, shares = _row_taps(field.shape[-2], size[0], rows, field.shape[:-2].numel(), field.device)
    wide = F.interpolate(field[..., band, :].flatten(0, -2)[None], size[1], mode="linear")[0]
    return F.embedding_bag(taps, wide, mode="sum", per_sample_weights=shares).view(
        *field.shape[:-2], len(rows), size[1]
    )


def render(recipe: Recipe, planes: Tensor, still: Tensor, tint: Tensor | None, rows: range) -> Tensor:
    """Some rows of the new frame, from 2NxC source `planes` and their Nx1 `still` map."""
    return overlaid(resampled(recipe, planes, tint, rows), recipe, planes, still, rows)


def resampled(recipe: Recipe, planes: Tensor, tint: Tensor | None, rows: range) -> Tensor:
    """Those rows as if everything moved.

    `tint` is the recipe's tint in these planes' terms. Without one (alpha) the weights are
    scaled to add up to one.
    """
    size, device = planes.shape[-2:], planes.device
    wider = range(max(rows.start - 1, 0), min(rows.stop + 1, size[0]))
    pixel = pixel_size(planes)[..., None]
    shifts = enlarge(recipe.offsets / pixel, size, wider)
    positions = torch.addcmul(centres_of(*size, device)[:, :, None, wider.start : wider.stop], shifts, pixel)
    weights = enlarge(recipe.weights, size, wider)[:, None]
    frame = _weighted(sample(planes, positions), weights)
    if tint is None:
        frame = frame / torch.add(*weights.sum(2).chunk(2)).clamp(min=1e-3)
    else:
        frame += enlarge(tint, size, wider)

    # A bilinear tap at fraction f blurs by f(1-f). Taking that much of the second derivative back out
    # is cubic interpolation wherever motion is smooth, at less than half the cost.
    fraction = shifts.detach().frac().abs_()
    blur = _weighted(fraction.addcmul_(fraction, fraction, value=-1), weights.detach())
    blur = torch.add(enlarge(recipe.sharpen, size, wider), blur, alpha=CRISPNESS)
    inside = slice(rows.start - wider.start, rows.stop - wider.start)
    padded = F.pad(frame, (1, 1, 1 - inside.start, 1 - wider.stop + rows.stop), mode="replicate")
    frame = frame[..., inside, :]
    across = (padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:]).sub_(frame, alpha=2)
    down = (padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1]).sub_(frame, alpha=2)
    return torch.addcmul(frame, across, blur[:, :1, inside], value=-1).addcmul_(down, blur[:, 1:, inside], value=-1)


def overlaid(frame: Tensor, recipe: Recipe, planes: Tensor, still: Tensor, rows: range) -> Tensor:
    """Those rows of `frame`, with what stays put restored."""
    band = slice(rows.start, rows.stop)
    odds = enlarge(recipe.overlay, planes.shape[-2:], rows) * still[..., band, :]
    first, second = planes[..., band, :].chunk(2)
    return torch.lerp(torch.lerp(first, second, recipe.t), frame, odds.add_(1).reciprocal_())


def _weighted(taps: Tensor, weights: Tensor) -> Tensor:
    """The sum of 2NxCxK taps over both frames and K, in one pass over each."""
    each = ([tap for side in part.chunk(2) for tap in side.unbind(2)] for part in (taps, weights))
    (first, weight), *rest = zip(*each, strict=True)
    total = first * weight
    for tap, weight in rest:
        total.addcmul_(tap, weight)
    return total
