"""How wrong a recipe's frame looks."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.finish import Closeup, FinishDimensions
from framerate.models.flow import trust
from framerate.models.recipe import Recipe, render
from framerate.models.sampling import constant, resize
from framerate.models.sharpness import levelled
from framerate.models.tiles import SIDE, failures, grid_of
from framerate.training.perception import Perception, distance, strangeness
from framerate.training.windows import Batch

SQUARE = ((0, 0), (0, 1), (1, 0), (1, 1))
PERCEPTUAL_WEIGHT, ERROR_WEIGHT, TEXT_WEIGHT = 6, 0.6, 0.4
STRANGENESS_STAGE = 2
STRANGEST = 15  # one patch in so many counts


class Spotlight(NamedTuple):
    """The square of 2x2 tiles in each sample on which the dearer terms of the loss are spent."""

    corners: Tensor  # Nx2: its first row and column of tiles
    columns: int

    @classmethod
    def on_failure(cls, recipe: Recipe, closeup: Closeup, luck: Tensor) -> Spotlight:
        grid = grid_of(closeup.lumas)
        scores = F.avg_pool2d(failures(recipe, closeup.halves, grid).unflatten(1, grid), 2, 1).flatten(1)
        best = ((scores + 0.005) * luck[:, : scores.shape[1]]).argmax(1)
        return cls(torch.stack([best // (grid[1] - 1), best % (grid[1] - 1)], 1), grid[1])

    @property
    def numbers(self) -> Tensor:
        rows, columns = (self.corners[:, None] + constant(SQUARE, self.corners.device).long()).unbind(2)
        return rows * self.columns + columns

    def of(self, pictures: Tensor) -> Tensor:
        corners = self.corners.repeat(len(pictures) // len(self.corners), 1)
        squares = pictures.unfold(2, 2 * SIDE, SIDE).unfold(3, 2 * SIDE, SIDE)
        return squares[torch.arange(len(pictures), device=pictures.device), :, corners[:, 0], corners[:, 1]]


class View(NamedTuple):
    luma: Tensor
    chroma: Tensor
    distance: Tensor  # within the spotlight
    strangeness: Tensor


def per_sample(values: Tensor) -> Tensor:
    return values.flatten(1).mean(1)


def tempered(squared_error: Tensor) -> Tensor:
    """Between the log of each sample's error and the error itself: bad frames count, but not alone."""
    return 4 * (squared_error * 1e3 + 0.02) ** 0.25


def astray(moves: Tensor, batch: Batch) -> Tensor:
    """How far 2Nx2xK `moves`, in pixels of the finest guide, are from the teacher's. The best of the K counts most."""
    teacher = resize(batch.teacher, moves.shape[-2:])
    apart = ((moves - teacher[:, :2, None]).square().sum(1) + 0.1).pow(0.35)
    weight = (trust(teacher[:, 2:]) * 2).clamp(max=1)[:, 0]
    return (weight * torch.lerp(apart.amin(1), apart.mean(1), 0.4)).mean()


class Viewer:
    """Looks at the spotlit part of a batch's new frames."""

    @torch.no_grad()
    def __init__(self, perception: Perception, batch: Batch, spotlight: Spotlight) -> None:
        self.perception, self.batch, self.spotlight = perception, batch, spotlight
        self.truth = perception.features(self._seen(batch.true_luma, batch.true_chroma))
        self.sources = perception.features(self._seen(batch.luma, batch.chroma), STRANGENESS_STAGE)[-1]

    def _seen(self, luma: Tensor, chroma: Tensor) -> Tensor:
        return self.spotlight.of(torch.cat([luma, resize(chroma, luma.shape[-2:])], 1))

    def view(self, recipe: Recipe) -> View:
        lumas, chromas = self.batch.luma, self.batch.chroma
        sharpen, light = levelled(recipe, lumas, self.batch.t, "bicubic", FinishDimensions.most_sharpening)
        luma = render(recipe._replace(sharpen=sharpen, light=light), lumas, range(lumas.shape[-2]))
        chroma = render(recipe, chromas, range(chromas.shape[-2]), "bilinear")
        made = self.perception.features(self._seen(luma, chroma))
        return View(luma, chroma, distance(made, self.truth), strangeness(made[STRANGENESS_STAGE], self.sources))


def frame_loss(view: View, viewer: Viewer, strangeness_weight: float) -> tuple[Tensor, dict[str, Tensor]]:
    (luma, chroma, *_), batch, spotlight = view, viewer.batch, viewer.spotlight
    patches = view.strangeness.flatten(1)
    perceptual, strange = per_sample(view.distance), patches.topk(patches.shape[1] // STRANGEST).values.mean(1)
    squared = per_sample((luma - batch.true_luma).square())
    loss = (
        PERCEPTUAL_WEIGHT * (perceptual + 0.01).sqrt()
        + strangeness_weight * strange
        + ERROR_WEIGHT * tempered(squared + per_sample((chroma - batch.true_chroma).square()))
    )
    # Still text covers few pixels, but viewers read it, and see its ghosts beside it.
    around = F.avg_pool2d(F.max_pool2d(spotlight.of(batch.cover), 4), 5, 1, 2).clamp(max=0.2) * 5
    errors = F.avg_pool2d(spotlight.of((luma - batch.true_luma).square()), 4)
    loss = loss + TEXT_WEIGHT * tempered(per_sample(around * errors) / (per_sample(around) + 0.02))
    figures = {"psnr": -10 * torch.log10(squared + 1e-6), "perceptual": perceptual, "strangeness": strange}
    return loss.mean(), {name: values.mean() for name, values in figures.items()}
