"""Learned descriptions of cells, and matching by them: limbs bend too much for patches to match."""

from __future__ import annotations

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from framerate.models.layers import Conv, Residual, planar
from framerate.models.matching import CELL, Level
from framerate.models.sampling import box_blur, constant, resize, sample, squash, swap

REACH = 4  # cells
STEPS = tuple((x, y) for y in range(-REACH, REACH + 1) for x in range(-REACH, REACH + 1))
COLOUR_GAINS = (12.0, 18.0, 18.0)
BLOCK = 4  # cells along the side of a block that one matrix product serves
UNLIKE = 20  # the squared distance to a cell beyond the frame


class Describer(nn.Module):
    def __init__(self, context: int, key: int) -> None:
        super().__init__()
        self.read = Conv(4, context, 2 * CELL, stride=CELL)
        self.inherit = Conv(context, context, 1, gain=0.5)
        self.body = nn.Sequential(Residual(context), Residual(context, 2))
        self.key = Conv(context, key, 1, gain=0.2)

    def forward(self, level: Level, coarser: Tensor | None) -> tuple[Tensor, Tensor]:
        """Each cell's context, which the next level inherits; and its key, which starts from its colour."""
        luma, gains = level.pictures[:, :1], constant(COLOUR_GAINS, level.pictures.device).view(1, 3, 1, 1)
        context = self.read(torch.cat([(level.pictures - 0.5) * (gains / 3), squash((luma - box_blur(luma)) * 30)], 1))
        if coarser is not None:
            context = context + resize(self.inherit(coarser), level.size)
        context = self.body(context.relu_())
        keys = planar(self.key(context))
        return context, keys + F.pad((level.means - 0.5) * gains, (0, 0, 0, 0, 0, keys.shape[1] - 3))


@lru_cache(maxsize=8)
def _tables(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Where a block's product holds each of its cells' STEPS; each step's prior; and how close two steps are."""
    with torch.inference_mode(False):
        side = BLOCK + 2 * REACH
        cells = [(x + REACH, y + REACH) for y in range(BLOCK) for x in range(BLOCK)]
        places = torch.tensor([[(y + down) * side + x + across for across, down in STEPS] for x, y in cells])
        steps = torch.tensor(STEPS, dtype=torch.float32)
        prior, closeness = -UNLIKE - 0.1 * steps.norm(dim=1), -0.3 * torch.cdist(steps, steps) ** 4
        return places.to(device), prior.to(device), closeness.to(device)


def correlation(level: Level, keys: Tensor, flow: Tensor) -> Tensor:
    """NxhxwxSTEPS: the log probability that a cell matches where `flow` takes the cell at each step from it."""
    height, width = level.size
    other = sample(swap(keys), level.centres + flow * level.pixel)
    # With these two channels, a product is UNLIKE minus a squared distance, and zero in the padding.
    ones = torch.ones_like(keys[:, :1])
    own = torch.cat([keys, UNLIKE - keys.square().sum(1, keepdim=True), ones], 1)
    other = torch.cat([2 * other, ones, -other.square().sum(1, keepdim=True)], 1)
    right, below, side = -width % BLOCK, -height % BLOCK, BLOCK + 2 * REACH
    own = F.pad(own, (0, right, 0, below)).unfold(2, BLOCK, BLOCK).unfold(3, BLOCK, BLOCK)
    other = F.pad(other, (REACH, REACH + right, REACH, REACH + below)).unfold(2, side, BLOCK).unfold(3, side, BLOCK)
    products = own.permute(0, 2, 3, 4, 5, 1).flatten(3, 4) @ other.permute(0, 2, 3, 1, 4, 5).flatten(4)
    places, prior, _ = _tables(keys.device)
    scores = products.gather(4, places.expand(*products.shape[:3], -1, -1)).unflatten(3, (BLOCK, BLOCK))
    return (scores.transpose(2, 3).flatten(3, 4).flatten(1, 2)[:, :height, :width] + prior).log_softmax(3)


def best_match(level: Level, matches: Tensor, flow: Tensor) -> Tensor:
    """The flow to the peak of the `correlation` that was found around `flow`."""
    steps, best = constant(STEPS, flow.device) * CELL, matches.argmax(3)
    peak = (matches + F.embedding(best, _tables(flow.device)[2])).softmax(3) @ steps
    there = level.centres + F.embedding(best, steps).permute(0, 3, 1, 2) * level.pixel
    return sample(flow, there, "nearest") + peak.permute(0, 3, 1, 2)


def key_distance(level: Level, keys: Tensor, flows: Tensor) -> Tensor:
    """NxKxhxw: the log distance between the keys that each of Nx2xK flows joins."""
    there = sample(swap(keys), torch.addcmul(level.centres[:, :, None], flows, level.pixel[..., None]))
    return there.sub_(keys[:, :, None]).square_().sum(1).add_(0.3).log_()
