"""Keeping grain, sharpness and light level: mixing two frames, and reading between pixels, weaken the first two."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.recipe import Recipe, blended, warped
from framerate.models.sampling import box_blur, resize

ROWS = 64  # about so many are measured
BLOCK = (2, 24)  # of those rows, and of columns
RESPONSE = 0.8  # the share of what is measured that the rendered gain acts on
KEPT = 0.98  # of the detail; the rest costs more in error than it shows
FLOOR = 1e-3  # finer detail than this is rounding


@torch.no_grad()
def levelled(recipe: Recipe, lumas: Tensor, t: Tensor, mode: str, most: float) -> tuple[Tensor, Tensor]:
    """The recipe's `sharpen`, for as much fine detail as the places that it reads; and its `light`."""
    height = lumas.shape[-2]
    step = max(height // ROWS, 1)
    rows = range(step // 2, height, step)
    stay, recipe = recipe.stay, recipe._replace(offsets=recipe.offsets.detach(), stay=None)
    warps = warped(recipe, lumas, rows, mode)
    made = _curvature(blended(recipe, warps, lumas, rows))
    # In a fade, a mask that leans to either frame would show as a blotch.
    dimming = torch.sub(*warps[..., ::8].chunk(2)).flatten(1).median(1).values.view_as(t)
    heaviest = None if recipe.kernel is None else (recipe.kernel * 100).softmax(1)
    sources = _curvature(warped(recipe._replace(kernel=heaviest), lumas, rows, "nearest"))
    both = torch.cat([made, blended(recipe, sources, lumas, rows)], 1)
    kept, wanted = (box_blur(F.avg_pool2d(both, BLOCK, ceil_mode=True)) + FLOOR).split(1, 1)
    gain = ((KEPT * wanted / kept - 1) / RESPONSE).clamp(0, most)
    if stay is not None:  # still text has lost nothing, and would get a halo
        gain *= (
            1 - 20 * box_blur(resize(F.avg_pool2d((stay > 0.8).float(), 16, ceil_mode=True), gain.shape[-2:]))
        ).relu_()
    return gain, torch.cat([-t, 1 - t], 1) * dimming


def _curvature(rows: Tensor) -> Tensor:
    padded = F.pad(rows, (1, 1, 0, 0), mode="replicate")
    return (padded[..., :-2] + padded[..., 2:]).sub_(rows, alpha=2).abs_()
