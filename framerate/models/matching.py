"""Matching evidence for the flow network. Nothing here is learned or differentiated.

A level's batch holds the first frames, then the second frames; each is matched against the other.
Flow belongs to cells of 4x4 pixels and is measured in pixels of the level.
"""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.sampling import (
    box_blur,
    centres,
    constant,
    log_error,
    log_length,
    outside,
    pixel_size,
    resize,
    sample,
    splat,
    squash,
    swap,
)

CELL = 4
CHECKER = tuple((x, y) for y in range(CELL) for x in range(CELL) if (x + y) % 2 == 0)
WINDOW = tuple((x, y) for y in range(-2, CELL + 2) for x in range(-2, CELL + 2))
COST_OFFSETS = tuple((x, y) for y in range(-2, 3) for x in range(-2, 3) if 0 < abs(x) + abs(y) <= 2)
PATCH_TAPER = (0.45, 0.85, 1.0, 1.0, 0.85, 0.45)
PATCH_WAVES = tuple(
    tuple(
        taper * math.cos(math.pi * f * (i + 0.5) / 6) / math.sqrt(3 if f else 6) for i, taper in enumerate(PATCH_TAPER)
    )
    for f in range(5)
)
SEARCHED_SHARE = 0.1
DISTANCE_PENALTY = 0.004


class Level:
    """One level of the YUV pyramid of a batch of frame pairs."""

    def __init__(self, pictures: Tensor) -> None:
        self.pictures = pictures
        self.pixel = pixel_size(pictures)
        height, width = pictures.shape[-2:]
        self.size = (height // CELL, width // CELL)
        self.other_luma = swap(pictures[:, :1])
        self.means = resize(resize(pictures, (height // 2, width // 2)), self.size)
        self.centres = centres(self.means)
        blocks = pictures[:, 0].unflatten(2, (-1, CELL)).unflatten(1, (-1, CELL))
        self.cells = blocks.permute(0, 2, 4, 1, 3).contiguous()  # N, row, column, h, w
        self.checker = torch.stack([self.cells[:, y, x] for x, y in CHECKER], 1)

    def _read(self, flows: Tensor, pixels: tuple[tuple[int, int], ...]) -> Tensor:
        """The other frame's luma at some pixels of each cell: Nx2xKxhxw flows give NxKxPxhxw."""
        offsets = (constant(pixels, flows.device).T - (CELL - 1) / 2) * self.pixel.view(2, 1)
        targets = torch.addcmul(self.centres[:, :, None], flows, self.pixel[..., None])
        return sample(self.other_luma, targets[:, :, :, None] + offsets[:, None, :, None, None])[:, 0]

    def costs(self, flows: Tensor) -> tuple[Tensor, Tensor]:
        """Each candidate's luma error, as it is and after allowing for a change of brightness."""
        difference = self._read(flows, CHECKER).sub_(self.checker[:, None])
        levelled = difference - difference.mean(2, keepdim=True)
        return difference.abs_().mean(2), levelled.abs_().mean(2)

    def agreement(self, flows: Tensor, current: Tensor) -> tuple[Tensor, Tensor]:
        """Each candidate's chroma error, and how far from home the opposite flow would bring it."""
        targets = torch.addcmul(self.centres[:, :, None], flows, self.pixel[..., None])
        there = sample(swap(torch.cat([self.means[:, 1:], current], 1)), targets)
        chroma = (there[:, :2] - self.means[:, 1:, None]).abs_().sum(1)
        return log_error(chroma), log_length(there[:, 2:] + flows)[:, 0]

    def reversed(self, flow: Tensor, trust: Tensor) -> Tensor:
        """The opposite direction's flow, turned round and carried to where it lands."""
        totals = swap(splat(-flow, trust, self.centres + flow * self.pixel, self.size))
        return (totals[:, :2] + 1e-4 * flow) / (totals[:, 2:] + 1e-4)

    def searched(self, flow: Tensor, cost: Tensor) -> Tensor:
        """`flow`, with the worst-matched cells given their best match in the whole other frame."""
        count, _, height, width = self.pictures.shape
        luma = F.pad(self.pictures[:, :1] - 0.5, (1, 4, 1, 4), mode="replicate")
        chroma = F.pad(box_blur(self.pictures[:, 1:]), (0, 1, 0, 1), mode="replicate")[..., 1:, 1:]
        corners = ((centres(self.pictures) + 1) / self.pixel - 0.5).expand(count, -1, -1, -1)
        keys = torch.cat([_spectra(luma), (chroma - 0.5) * 7, corners * DISTANCE_PENALTY], 1)

        worst = cost.flatten(1).topk(max(1, int(SEARCHED_SHARE * cost[0].numel())), sorted=False).indices
        own = torch.cat([keys[..., ::CELL, ::CELL], corners[..., ::CELL, ::CELL]], 1)
        own = own.flatten(2).gather(2, worst[:, None].expand(-1, own.shape[1], -1))
        keys = swap(torch.cat([keys, keys.square().sum(1, keepdim=True) * -0.5], 1)).flatten(2)
        found = []
        for queries in F.pad(own[:, :-2].mT, (0, 1), value=1).split(32, 1):
            scores = torch.bmm(queries, keys).unflatten(2, (height, width))
            row = scores.amax(3).argmax(2)
            column = scores.gather(2, row[..., None, None].expand(-1, -1, 1, width))[:, :, 0].argmax(2)
            found.append(torch.stack([column, row], 1))
        matches = torch.cat(found, 2) - own[:, -2:]
        return flow.flatten(2).scatter(2, worst[:, None].expand(-1, 2, -1), matches).view_as(flow)

    def surroundings(self, flow: Tensor) -> tuple[Tensor, Tensor]:
        """Features of the match around `flow`, and Nx2x5xhxw corrections to choose from."""
        side = CELL + 4
        window = self._read(flow[:, :, None], WINDOW)[:, 0].unflatten(1, (side, side))

        def moved(x: int, y: int) -> Tensor:
            return window[:, 2 + y : 2 + y + CELL, 2 + x : 2 + x + CELL]

        def mean(values: Tensor) -> Tensor:
            return values.flatten(1, 2).mean(1, keepdim=True)

        difference = moved(0, 0) - self.cells
        brightening = box_blur(box_blur(mean(difference)), 2)
        own = self.cells + brightening[:, None]
        residual = moved(0, 0) - own
        cost = log_error(mean(residual.abs()))
        volume = log_error(torch.cat([mean((moved(x, y) - own).abs_()) for x, y in COST_OFFSETS], 1)) - cost

        dx, dy = (moved(1, 0) - moved(-1, 0)).mul_(0.5), (moved(0, 1) - moved(0, -1)).mul_(0.5)
        moments = torch.cat([mean(dx * dx), mean(dy * dy), mean(dx * dy), mean(dx * residual), mean(dy * residual)], 1)
        near, near_structure = lucas_kanade(moments)
        wide, wide_structure = lucas_kanade(box_blur(moments))

        targets = self.centres + flow * self.pixel
        smooth = box_blur(flow)
        pulls = [smooth - flow, box_blur(smooth, 3) - flow, -sample(swap(flow), targets) - flow]
        corrections = torch.stack([near, wide, *pulls], 2)
        features = [
            cost,
            volume,
            near_structure,
            wide_structure,
            squash(corrections.flatten(1, 2) * 2),
            squash((self.means - box_blur(self.means)) * 30),
            log_error(brightening.abs()),
            outside(targets),
        ]
        return torch.cat(features, 1), corrections


def _spectra(luma: Tensor) -> Tensor:
    """The 15 lowest cosine coefficients of every tapered 6x6 patch."""
    waves = constant(PATCH_WAVES, luma.device)
    rows = torch.einsum("fk,nkhw->nfhw", waves, luma[:, 0].unfold(2, 6, 1).permute(0, 3, 1, 2))
    patches = rows.unfold(2, 6, 1).permute(0, 1, 4, 2, 3)
    orders = len(waves)
    return torch.cat([(waves[: orders - f] @ patches[:, f].flatten(2)) for f in range(orders)], 1).unflatten(
        2, patches.shape[3:]
    )


def lucas_kanade(moments: Tensor) -> tuple[Tensor, Tensor]:
    """The regularised least-squares step, and a description of the structure tensor."""
    xx, yy, xy, xt, yt = moments.split(1, 1)
    energy = xx + yy + 1e-5
    damping = 0.03 * energy + 1e-5
    xx, yy = xx + damping, yy + damping
    step = torch.cat([xy * yt - yy * xt, xy * xt - xx * yt], 1) / (xx * yy - xy * xy)
    return step.clamp(-2, 2), torch.cat([energy.log() * 0.5 + 3.5, (xx - yy) / energy, 2 * xy / energy], 1)
