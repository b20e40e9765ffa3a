"""How wrong a recipe's frame is."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.flow import trust
from framerate.models.recipe import Recipe, overlaid, render, resampled
from framerate.models.sampling import box_blur, resize, shrink
from framerate.training.windows import GUIDES, Batch

SURE_ODDS = 500


def per_sample(values: Tensor) -> Tensor:
    return values.flatten(1).mean(1)


def tempered(squared_error: Tensor) -> Tensor:
    """Between the log of each sample's error and the error itself: bad frames count, but not alone."""
    return 4 * (squared_error * 1e3 + 0.02) ** 0.25


def astray(moves: Tensor, side: int, batch: Batch) -> Tensor:
    """How far 2Nx2xK `moves`, in pixels of a guide of `side`, are from hindsight's. The best of the K counts most."""
    hindsight = resize(batch.hindsight, moves.shape[-2:])
    distance = ((moves * (GUIDES["fine"] / side) - hindsight[:, :2, None]).square().sum(1) + 0.1).pow(0.35)
    weight = (trust(hindsight[:, 2:]) * 2).clamp(max=1)[:, 0]
    return (weight * torch.lerp(distance.amin(1), distance.mean(1), 0.4)).mean()


def _misjudged_overlays(odds: Tensor, moved: Tensor, batch: Batch) -> Tensor:
    """Odds too low on overlays that the `moved` frame damages, or too high on pixels that are alike by chance.

    The frame's error cannot teach this: it has no slope where the odds are far from even.
    """
    first, second = batch.luma.chunk(2)
    saved = (moved - batch.true_luma).abs() - (torch.lerp(first, second, batch.t) - batch.true_luma).abs()
    stakes = (batch.cover * (saved * 25).clamp(0, 1), (-saved - 0.01).relu())
    needed, harmful = (shrink(batch.still * stake, odds.shape[-2:]) for stake in stakes)
    missed = per_sample(needed * (SURE_ODDS / (odds + 1e-12)).log1p()) / (per_sample(batch.cover) + 0.002)
    return 0.25 * missed + 100 * per_sample(harmful * odds.log1p())


def frame_loss(recipe: Recipe, batch: Batch, detail_weight: float) -> tuple[Tensor, dict[str, Tensor]]:
    rows, half = range(batch.luma.shape[-2]), batch.chroma.shape[-2:]
    moved = resampled(recipe, batch.luma, recipe.tint[:, :1], rows)
    luma = overlaid(moved, recipe, batch.luma, batch.still, rows)
    chroma = render(recipe, batch.chroma, resize(batch.still, half), recipe.tint[:, 1:], range(half[0]))
    error = luma - batch.true_luma
    squared = per_sample(error.square())
    loss = tempered(squared + per_sample((chroma - batch.true_chroma).square()))
    loss = loss + (per_sample(error.abs()) * 50 + 0.1).sqrt()

    # Still text covers few pixels, but viewers read it.
    stroke_error = per_sample(batch.cover * error.square()) / (per_sample(batch.cover) + 0.002)
    misjudged = _misjudged_overlays(recipe.overlay, moved.detach(), batch)
    loss = loss + 0.2 * tempered(stroke_error) + misjudged

    # Errors alone reward blur, and a soft frame between sharp ones flickers. The odds get no
    # credit for detail, or they scatter specks.
    shown = overlaid(moved, recipe._replace(overlay=recipe.overlay.detach()), batch.luma, batch.still, rows)
    detail, true_detail = (F.avg_pool2d((p - box_blur(p)).abs(), 8) for p in (shown, batch.true_luma))
    misplaced, lost = (
        per_sample(gap) / (per_sample(true_detail) + 0.002)
        for gap in ((detail - true_detail).abs(), true_detail - detail)
    )
    figures = {
        "psnr": -10 * torch.log10(squared + 1e-6).mean(),
        "overlays": misjudged.mean(),
        "detail": detail.mean() / true_detail.mean().clamp(min=1e-6),
    }
    return (loss + detail_weight * (0.2 * misplaced + lost.square())).mean(), figures
