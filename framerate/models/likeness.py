"""Learned matching of every cell against every other: limbs bend too much for patches of pixels to match."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from framerate.models.layers import Conv, Residual, planar
from framerate.models.matching import CELL, Level
from framerate.models.sampling import centres, constant, resize, sample, squash, swap

WIDTH, DESCRIPTOR = 64, 32
AROUND = tuple((x, y) for y in (-1, 0, 1) for x in (-1, 0, 1))


class Likeness:
    """For each cell, the log chance of every cell of the other frame being its match."""

    def __init__(self, level: Level, scores: Tensor) -> None:
        self.level, self.scores = level, scores  # N x cells x cells

    def at(self, flows: Tensor) -> Tensor:
        """NxKxhxw: the score of each of Nx2xKxhxw flows."""
        level = self.level
        targets = torch.addcmul(level.centres[:, :, None], flows, level.pixel[..., None])
        each = targets.permute(0, 3, 4, 1, 2).flatten(0, 2)[..., None]
        found = sample(self.scores.reshape(-1, 1, *level.size), each)
        return found.view(len(flows), *level.size, -1).permute(0, 3, 1, 2)

    def best(self) -> Tensor:
        """The likeliest flow, placed between cells by the scores around it."""
        level, (_, width) = self.level, self.level.size
        cell = self.scores.argmax(2).unflatten(1, level.size)
        peak = torch.stack([cell % width, cell // width], 1) * CELL + CELL / 2 - (level.centres + 1) / level.pixel
        options = peak[:, :, None] + constant(AROUND, peak.device).T[:, :, None, None] * CELL
        return (options * self.at(options).softmax(1)[:, None]).sum(2)


class LikenessNet(nn.Module):
    """Describes each cell by its looks, and by how badly the flow so far explains it."""

    def __init__(self, state: int) -> None:
        super().__init__()
        self.look = Conv(6, WIDTH, 6, stride=CELL)
        self.recall = Conv(state, WIDTH, 1, gain=0.3)
        self.describe = nn.Sequential(Residual(WIDTH), Residual(WIDTH), Conv(WIDTH, DESCRIPTOR + 1, 1, gain=0.5))

    def forward(self, level: Level, flow: Tensor, state: Tensor) -> Likeness:
        pictures = level.pictures
        gains = constant((4, 10, 10), flow.device).view(1, 3, 1, 1)
        moved = sample(swap(pictures), centres(pictures) + resize(flow * level.pixel, pictures.shape[-2:]))
        seen = torch.cat([(pictures - 0.5) * gains, squash((moved - pictures).abs() * (5 * gains))], 1)
        answer = planar(self.describe((self.look(seen) + self.recall(state)).relu_())).flatten(2)
        looks, faith = answer.split([DESCRIPTOR, 1], 1)

        alike = -_squared_distances(looks, swap(looks))
        places = ((level.centres + flow * level.pixel) / (level.pixel * CELL)).flatten(2)
        cells = (level.centres / (level.pixel * CELL)).flatten(2).expand_as(places)
        scores = alike - _squared_distances(places, cells).add_(2).log_() * (faith.mT + 1).clamp(min=0.3)
        # A cell that others claim more strongly is a worse match.
        chances = scores.log_softmax(2)
        claims = chances.detach().exp().sum(1, keepdim=True)
        return Likeness(level, (chances - (claims + 0.3).log()).log_softmax(2))


def _squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """NxPxQ from NxCxP and NxCxQ."""
    lengths = first.square().sum(1)[:, :, None] + second.square().sum(1)[:, None]
    return torch.baddbmm(lengths, first.mT, second, alpha=-2)
