"""Square tiles of a frame: finding those where a recipe fails, cutting them out, and putting results back."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.recipe import Recipe, warped
from framerate.models.resampling import points_of, resample
from framerate.models.sampling import constant

SIDE, HALO = 96, 8  # pixels that a tile answers for, and those around them that it sees
BLOCK = 8  # pixels of the half-size frame over which a failure is measured


def grid_of(lumas: Tensor) -> tuple[int, int]:
    return -(-lumas.shape[-2] // SIDE), -(-lumas.shape[-1] // SIDE)


@torch.no_grad()
def failures(recipe: Recipe, halves: Tensor, grid: tuple[int, int]) -> Tensor:
    """Nx(tiles): the spread between the two warps of half-size lumas, in each tile's worst block."""
    recipe = recipe._replace(offsets=recipe.offsets.detach())
    difference = torch.sub(*warped(recipe, halves, range(halves.shape[-2]), "bilinear").chunk(2))
    mean, square = (F.avg_pool2d(values, BLOCK, ceil_mode=True) for values in (difference, difference.square()))
    spread = (square - 0.9 * mean.square()).relu_().sqrt_()  # a change of brightness is hardly a failure
    blocks = SIDE // 2 // BLOCK
    spread = F.pad(spread, (0, grid[1] * blocks - spread.shape[-1], 0, grid[0] * blocks - spread.shape[-2]))
    return F.max_pool2d(spread, blocks).flatten(1)


class Tiles(NamedTuple):
    """T tiles of each of N frames. Results hold them one above the other, as NxCx(T*side)x(side)."""

    numbers: Tensor  # NxT
    lumas: Tensor  # 2Nx1: the frames that they are cut from

    def points(self, step: int = 1) -> Tensor:
        """Nx2: the centres of squares of `step` pixels."""
        columns, side = grid_of(self.lumas)[1], (SIDE + 2 * HALO) // step
        corners = torch.stack([self.numbers % columns, self.numbers // columns], 1) * SIDE + ((step - 1) / 2 - HALO)
        inside = points_of(side, side, self.numbers.device)[:, :, None]
        return torch.add(corners[..., None, None], inside, alpha=step).flatten(2, 3)

    def cut(self, field: Tensor, step: int = 1) -> Tensor:
        """A field of N or 2N pictures, of any size, at those points."""
        (height, width), (rows, columns) = self.lumas.shape[-2:], field.shape[-2:]
        scale = constant((columns / width, rows / height), field.device).view(1, 2, 1, 1)
        points = torch.addcmul(scale / 2 - 0.5, self.points(step), scale)
        return resample(field, points.repeat(len(field) // len(points), 1, 1, 1), "bilinear")


def apart(stacked: Tensor) -> Tensor:
    """NxCx(T*side)x(side) as a batch of NT tiles."""
    return stacked.unflatten(2, (-1, stacked.shape[-1])).transpose(1, 2).flatten(0, 1)


def stacked(tiles: Tensor, count: int) -> Tensor:
    """The inverse of `apart`, for `count` frames."""
    return tiles.unflatten(0, (count, -1)).transpose(1, 2).flatten(2, 3)


def assembled(tiles: Tensor, numbers: Tensor, grid: tuple[int, int]) -> Tensor:
    """NxC: NxTxC tiles without their halos, each in its place, and zero elsewhere."""
    count, _, channels, side, _ = tiles.shape
    whole = tiles.new_zeros(count, channels, grid[0], side, grid[1], side)
    frames = torch.arange(count, device=tiles.device)[:, None]
    whole[frames, :, numbers // grid[1], :, numbers % grid[1]] = tiles
    return whole.flatten(4, 5).flatten(2, 3)
