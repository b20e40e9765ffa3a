"""Motion at time t: for each pixel of the new frame, where to look in either source frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from framerate.models.flow import trust
from framerate.models.layers import Conv, UNet, output_conv, planar
from framerate.models.paths import BendNet, Window, detour
from framerate.models.sampling import (
    box_blur,
    centres,
    log_error,
    log_length,
    outside,
    pixel_size,
    resize,
    sample,
    shifted,
    splat,
)

NEIGHBOURS = ((3, 1), (-3, -1), (-1, 3), (1, -3))
CANDIDATES = 5 + len(NEIGHBOURS)


class Motion(NamedTuple):
    """All that is known of a pair before t is chosen, at half the guide's resolution."""

    sources: Tensor  # 2Nx6: YUV, velocity (first to second, guide pixels), probability of occlusion
    bends: Tensor
    trust: Tensor
    nearness: Tensor  # what moves against its surroundings mostly passes in front of them

    @property
    def pixel(self) -> Tensor:
        """The size of a guide pixel."""
        return pixel_size(self.sources) / 2


class Bilateral(NamedTuple):
    flows: Tensor  # 2Nx2: from each pixel to its source in either frame, in guide pixels
    mask: Tensor  # Nx1: logit of the second frame's share
    sketch: Tensor  # Nx3: every candidate's colour, mixed by how likely it is
    features: Tensor
    choice: Tensor  # 2NxK
    colours: Tensor  # 2Nx3xK


class BilateralNet(nn.Module):
    """Picks among splatted flows, CURE's bilateral approximations, their neighbours and rest."""

    def __init__(self, bend_width: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.bend = BendNet(bend_width)
        self.observe = Conv(6 * CANDIDATES + 9, widths[0], 1)
        self.body = UNet(widths, [1] * len(widths))
        self.choose = output_conv(widths[0], 4 * CANDIDATES)

    def prepare(self, window: Window) -> Motion:
        size = [side // 2 for side in window.guides.shape[-2:]]
        pixel = pixel_size(window.guides)
        forward, backward = window.inner[:, :2].chunk(2)
        cells = [torch.cat([forward, -backward]), torch.sigmoid(window.inner[:, 3:4]), trust(window.inner[:, 2:])]
        dense = resize(torch.cat(cells, 1), size)
        sources = torch.cat([resize(window.guides, size), dense[:, :3]], 1)
        against = (dense[:, :2] - box_blur(box_blur(dense[:, :2], 3), 6)).abs().sum(1, keepdim=True)
        nearness = 1 + (against / 2).clamp(max=5).square()
        return Motion(sources, self.bend(window, pixel), dense[:, 3:], nearness)

    def forward(self, motion: Motion, t: Tensor) -> Bilateral:
        """`t` is Nx1x1x1."""
        travel = torch.cat([-t, 1 - t])  # from the new frame to each source, in velocities
        tracks, coverage = _candidates(motion, travel)
        velocities, detours = tracks.split(2, 1)
        offsets = velocities * travel.unflatten(0, (2, -1))[..., None] - detours
        offsets = offsets.flatten(0, 1)
        with torch.no_grad():
            colours, prior, evidence = _evidence(motion, offsets, velocities)
            context = [
                coverage,
                log_length(velocities[:, :, 0]),
                (t * 4 - 2).expand_as(coverage[:, :1]),
            ]
            prior += (1 - travel.abs()).clamp(min=1e-3).log()
        hidden = self.body(self.observe(torch.cat([*evidence, *context], 1)).relu_())
        logits = planar(self.choose(hidden)).unflatten(1, (2, 2, CANDIDATES)).permute(1, 2, 0, 3, 4, 5)
        likelihood = torch.add(prior, logits[0].flatten(0, 1), alpha=3)
        choice = torch.add(likelihood, logits[1].flatten(0, 1), alpha=2).mul_(1.5).softmax(1)
        shares = torch.cat(likelihood.chunk(2), 1).softmax(1)
        shares = torch.cat(shares.chunk(2, 1))
        first, second = (shares.sum(1, keepdim=True) + 1e-3).log().chunk(2)
        sketch = torch.add(*(colours * shares[:, None]).sum(2).chunk(2))
        return Bilateral((offsets * choice[:, None]).sum(2), second - first, sketch, hidden, choice, colours)


def _candidates(motion: Motion, travel: Tensor) -> tuple[Tensor, Tensor]:
    """Nx4xK velocities with their detours, and how densely each frame's cells land on each pixel."""
    size, cells = motion.sources.shape[-2:], motion.bends.shape[-2:]
    velocity = motion.sources[:, 3:5]
    bend = resize(detour(motion.bends, travel.abs()), size)
    tracks = torch.cat([velocity, bend], 1)
    landing = centres(tracks) + (bend.detach() - velocity * travel) * motion.pixel
    totals = splat(torch.cat([tracks, 1 / motion.trust], 1), motion.trust, landing, cells)
    both = torch.add(*totals.chunk(2))
    both = both + 0.01 * box_blur(box_blur(both), 2)
    in_place = torch.add(*resize(tracks, cells).chunk(2)) / 2
    merged = (both[:, :4] + 1e-6 * in_place) / (both[:, 5:] + 1e-6)
    front = splat(tracks, motion.trust * motion.nearness, landing, cells)
    own = (front[:, :4] + 1e-4 * merged.repeat(2, 1, 1, 1)) / (front[:, 4:] + 1e-4)
    own, merged = resize(own, size), resize(merged, size)
    options = [*own.chunk(2), *tracks.chunk(2), torch.zeros_like(merged), *shifted(merged, NEIGHBOURS)]
    with torch.no_grad():
        density = torch.cat((totals[:, 4:] * 0.25 + 0.05).log().chunk(2), 1)
        wobble = [
            log_length(field - box_blur(field)) for field in (both[:, :2] / (both[:, 5:] + 1e-6), in_place[:, :2])
        ]
        coverage = resize(torch.cat([density, *wobble, log_length(in_place[:, 2:])], 1), size)
    return torch.stack(options, 2), coverage


def _evidence(motion: Motion, offsets: Tensor, velocities: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
    """What each candidate sees in both frames, a first guess at its log likelihood, and features."""
    positions = torch.addcmul(centres(motion.sources)[:, :, None], offsets, motion.pixel[..., None])
    colours, found, occlusion = sample(motion.sources, positions).split([3, 2, 1], 1)
    mismatch = log_error(torch.sub(*colours.chunk(2)).abs_().sum(1))
    slip = log_length((found.unflatten(0, (2, -1)) - velocities).flatten(0, 1), 0.3)[:, 0]
    off_frame = outside(positions)[:, 0]
    occlusion = torch.add(occlusion[:, 0], off_frame, alpha=2)
    spread = log_length(velocities - (velocities[:, :, :1] + velocities[:, :, 1:2]) / 2, 0.3)[:, 0]
    prior = torch.add(slip, off_frame, alpha=3).unflatten(0, (2, -1)).add_(mismatch, alpha=0.5).neg_().flatten(0, 1)
    return colours, prior, [mismatch, *slip.chunk(2), *occlusion.chunk(2), spread]
