"""What every model's recipe goes through: the gate, the refiner on the tiles that need it, and level sharpness."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from framerate.models.gate import Gate
from framerate.models.recipe import Recipe
from framerate.models.refiner import Refiner, stillness
from framerate.models.resampling import resized_rows
from framerate.models.sampling import resize
from framerate.models.tiles import HALO, SIDE, Tiles, assembled, grid_of


@dataclass(frozen=True)
class FinishDimensions:
    gate: tuple[int, ...] = (24, 32, 40)
    refiner: tuple[int, ...] = (24, 40)
    perceptron: int = 16
    gate_bias: float = -3.0
    most_sharpening: float = 1.0


class Closeup(NamedTuple):
    """A pair at or near full size."""

    lumas: Tensor  # 2Nx1
    halves: Tensor  # the same at half the size
    still: Tensor  # Nx1

    @classmethod
    def of(cls, lumas: Tensor) -> Closeup:
        return cls(lumas, F.avg_pool2d(lumas, 2, ceil_mode=True), stillness(lumas))


class Finish(nn.Module):
    def __init__(self, dimensions: FinishDimensions) -> None:
        super().__init__()
        self.dimensions = dimensions
        self.gate = Gate(dimensions.gate, dimensions.gate_bias)
        self.refiner = Refiner(dimensions.refiner, dimensions.perceptron)

    def refined(
        self, recipe: Recipe, closeup: Closeup, t: Tensor, numbers: Tensor, strengths: Tensor, at_once: int
    ) -> Recipe:
        """With the corrections of the NxT tiles of these `numbers`, scaled by their `strengths`."""
        groups = []
        for some in numbers.split(at_once, 1):
            moves, lean, stay = self.refiner(recipe, Tiles(some, closeup.lumas), closeup.still, t)
            moves = resize(moves, [SIDE // 2 + HALO] * 2)[..., HALO // 2 : -HALO // 2, HALO // 2 : -HALO // 2]
            shares = torch.cat([lean, stay.sigmoid()], 1)[..., HALO:-HALO, HALO:-HALO]
            groups.append([part.unflatten(0, some.shape) for part in (moves, shares)])
        moves, shares = (
            assembled(torch.cat(parts, 1) * strengths[..., None, None, None], numbers, grid_of(closeup.lumas))
            for parts in zip(*groups, strict=True)
        )
        full, half = closeup.lumas.shape[-2:], closeup.halves.shape[-2:]
        moves = torch.cat(moves[..., : half[0], : half[1]].chunk(2, 1))[:, :, None]
        lean, stay = shares[..., : full[0], : full[1]].split(1, 1)
        offsets, mask = (
            resized_rows(recipe.offsets, half, range(half[0])),
            resized_rows(recipe.mask, full, range(full[0])),
        )
        return recipe._replace(offsets=offsets + moves, mask=mask + lean, stay=stay)
