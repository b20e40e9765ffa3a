"""Where motion was not found, bending the nearer frame instead of mixing both: nothing can then tear or fog."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from framerate.models.flow import trust
from framerate.models.layers import Conv, UNet, output_conv, planar
from framerate.models.paths import Window
from framerate.models.recipe import Recipe, warped
from framerate.models.sampling import (
    box_blur,
    centres,
    log_error,
    log_length,
    pixel_size,
    resize,
    sample,
    shrink,
    splat,
)

EVIDENCE = 20
INVERSION_STEPS = 4
STEEPNESS = 4


class Gate(nn.Module):
    """Judges a recipe on the flow's cells. It moves the offsets and the mask, never the pixels."""

    def __init__(self, widths: Sequence[int], bias: float) -> None:
        super().__init__()
        self.bias = bias
        self.observe = Conv(EVIDENCE, widths[0], 1)
        self.body = UNet(widths, [1] * len(widths))
        self.decide = output_conv(widths[0], 1)

    def forward(self, recipe: Recipe, window: Window, t: Tensor) -> Recipe:
        logits, bent = self.judged(recipe, window, t)
        # Wide, so that a thing is carried whole; and steep, since half way is the worst of both.
        return carried(recipe, bent, t, box_blur((box_blur(box_blur(logits), 2) * STEEPNESS + self.bias).sigmoid()))

    def judged(self, recipe: Recipe, window: Window, t: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's logit that the bent frame looks better, and the offsets that bend either frame."""
        with torch.no_grad():
            bent = _bent(window, torch.cat([t, 1 - t]))
            evidence, mismatch = _evidence(recipe, window, bent, (t > 0.5).float())
            evidence = torch.cat([evidence, ((t - 0.5).abs() * 4 - 1).expand_as(mismatch)], 1)
        return planar(self.decide(self.body(self.observe(evidence).relu_()))) * 2 + mismatch * 0.5 - 1, bent


def carried(recipe: Recipe, bent: Tensor, t: Tensor, gates: Tensor) -> Recipe:
    """The recipe, reading the nearer frame alone along `bent` as far as `gates` say."""
    size, later = recipe.mask.shape[-2:], (t > 0.5).float()
    gates = resize(gates, size)
    moved = gates.repeat(2, 1, 1, 1) * torch.cat([1 - later, later])
    offsets = torch.lerp(recipe.offsets, resize(bent, size)[:, :, None], moved[:, None])
    # The other frame gives way first, or it would show as a ghost while the nearer one bends.
    return recipe._replace(offsets=offsets, mask=torch.lerp(recipe.mask, later, (gates * 2).clamp(max=1)))


def _bent(window: Window, elapsed: Tensor) -> Tensor:
    """2Nx2: offsets that follow either frame's flow for `elapsed`, so smoothly that they do not fold."""
    weight = trust(window.inner[:, 2:])
    near = box_blur(box_blur(torch.cat([window.inner[:, :2] * weight, weight], 1)), 2)
    totals = torch.add(near, box_blur(box_blur(near, 3), 6), alpha=0.5)
    flow = box_blur(totals[:, :2] / totals[:, 2:]) * (pixel_size(window.guides) * -elapsed)
    offsets = flow
    for _ in range(INVERSION_STEPS):
        offsets = torch.lerp(offsets, sample(flow, centres(flow) + offsets), 0.75)
    return box_blur(offsets)


def _evidence(recipe: Recipe, window: Window, bent: Tensor, later: Tensor) -> tuple[Tensor, Tensor]:
    """What speaks of a tear in each cell, the nearer frame first; and how far the two warps disagree around it."""
    guides, cells, pixel = window.guides, window.inner.shape[-2:], pixel_size(window.guides)
    half = resize(guides, [side // 2 for side in guides.shape[-2:]])
    warps = warped(recipe, half, range(half.shape[-2]), "bilinear")
    mask, offsets = shrink(recipe.mask, half.shape[-2:]), shrink(recipe.offsets[:, :, -1], half.shape[-2:])
    difference = torch.sub(*warps.chunk(2))
    mismatch = resize((difference - 0.7 * box_blur(difference, 2)).abs_().sum(1, keepdim=True), cells)
    mixed = resize((mask * (1 - mask)).sqrt_() * difference.abs_().sum(1, keepdim=True), cells)

    shares = torch.cat([1 - mask, mask])
    read = splat(shares[:, :0], shares, centres(half) + offsets, cells) / 4
    texture = resize((half - box_blur(half)).abs_().sum(1, keepdim=True), cells)
    unread = texture * (1 - 2 * read).relu_()
    roughness = resize((offsets - box_blur(offsets)).abs_() / pixel, cells)
    offsets = resize(offsets, cells)
    each = [
        log_error(torch.cat([texture, unread], 1)),
        log_length(roughness, 0.05) * 0.5,
        log_length((bent - offsets) / pixel) * 0.5,
        window.inner[:, 2:] * 0.4,
    ]
    first, second = torch.cat(each, 1).chunk(2)
    around = log_error(box_blur(box_blur(mismatch), 2))
    both = [
        log_error(torch.cat([mismatch, mixed], 1)),
        around,
        log_length(torch.sub(*offsets.chunk(2)) / pixel) * 0.5,
        (resize(mask, cells) - later).abs_() * 3 - 1.5,
    ]
    return torch.cat([torch.lerp(first, second, later), torch.lerp(second, first, later), *both], 1), around
