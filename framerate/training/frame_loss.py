"""How wrong a recipe's frame is."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.flow import trust
from framerate.models.recipe import Recipe, render
from framerate.models.sampling import box_blur, resize
from framerate.training.windows import GUIDES, Batch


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


def frame_loss(recipe: Recipe, batch: Batch, detail_weight: float) -> tuple[Tensor, dict[str, Tensor]]:
    luma, chroma = (
        render(recipe, planes, resize(batch.still, planes.shape[-2:]), tint, range(planes.shape[-2]))
        for planes, tint in ((batch.luma, recipe.tint[:, :1]), (batch.chroma, recipe.tint[:, 1:]))
    )
    error = luma - batch.true_luma
    squared = per_sample(error.square())
    loss = tempered(squared + per_sample((chroma - batch.true_chroma).square()))
    loss = loss + (per_sample(error.abs()) * 50 + 0.1).sqrt()

    # Still text covers few pixels, but viewers read it.
    strokes = batch.edges * ((torch.add(*batch.luma.chunk(2)) / 2 - batch.true_luma).abs() < 0.04)
    loss = loss + 0.3 * tempered(per_sample(strokes * error.square()) / (per_sample(strokes) + 0.002))

    # Errors alone reward blur, and a soft frame between sharp ones flickers.
    detail, true_detail = (F.avg_pool2d((p - box_blur(p)).abs(), 8) for p in (luma, batch.true_luma))
    misplaced, lost = (
        per_sample(gap) / (per_sample(true_detail) + 0.002)
        for gap in ((detail - true_detail).abs(), true_detail - detail)
    )
    figures = {
        "psnr": -10 * torch.log10(squared + 1e-6).mean(),
        "detail": detail.mean() / true_detail.mean().clamp(min=1e-6),
    }
    return (loss + detail_weight * (0.2 * misplaced + lost.square())).mean(), figures
