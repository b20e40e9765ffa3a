"""Keeping grain and sharpness level: mixing two frames, and reading between pixels, both weaken them."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.recipe import Recipe, blended, warped
from framerate.models.sampling import box_blur

ROWS = 64  # about so many are measured
BLOCK = (2, 24)  # of those rows, and of columns
RESPONSE = 0.8  # the share of what is measured that the rendered gain acts on
KEPT = 0.93  # of the detail; the rest costs more in error than it shows
FLOOR = 1e-3  # finer detail than this is rounding


@torch.no_grad()
def lost_sharpness(recipe: Recipe, lumas: Tensor, mode: str, most: float) -> Tensor:
    """Nx1: the gain that gives the new frame as much fine detail as the places that it reads."""
    height = lumas.shape[-2]
    step = max(height // ROWS, 1)
    rows = range(step // 2, height, step)
    recipe = recipe._replace(offsets=recipe.offsets.detach(), stay=None)
    made = _curvature(blended(recipe, warped(recipe, lumas, rows, mode), lumas, rows))
    heaviest = None if recipe.kernel is None else (recipe.kernel * 100).softmax(1)
    sources = _curvature(warped(recipe._replace(kernel=heaviest), lumas, rows, "nearest"))
    both = torch.cat([made, blended(recipe, sources, lumas, rows)], 1)
    kept, wanted = (box_blur(F.avg_pool2d(both, BLOCK, ceil_mode=True)) + FLOOR).split(1, 1)
    return ((KEPT * wanted / kept - 1) / RESPONSE).clamp(0, most)


def _curvature(rows: Tensor) -> Tensor:
    padded = F.pad(rows, (1, 1, 0, 0), mode="replicate")
    return (padded[..., :-2] + padded[..., 2:]).sub_(rows, alpha=2).abs_()
