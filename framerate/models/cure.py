"""The compact CURE: frame features, bilateral warps, a fusion U-Net and a coordinate network."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from framerate.models import bilateral
from framerate.models.bilateral import BilateralNet, Motion, Picked
from framerate.models.layers import Conv, Residual, UNet, output_conv, planar
from framerate.models.paths import Window
from framerate.models.recipe import Recipe
from framerate.models.sampling import box_blur, centres, log_length, outside, resize, sample, shifted, squash

FEATURES = 8
CODE = 32
LOCAL = 16
SHARPEST = 0.15
OVERLAY_EDGES = 0.62  # busy textures reach less by chance
SOFTEST = 0.5  # share of a pixel that may come from the guides; more would score higher, and dissolve things


class Pair(NamedTuple):
    """What every t of a pair shares."""

    motion: Motion
    pictures: Tensor  # 2Nx4: the guides, and the edges that stay put
    stillness: Tensor
    overlay: Tensor  # log odds of an overlay that hold unless the network objects
    features: Tensor


class Cure(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(Conv(3, 16, 4, stride=2), nn.ReLU(True), Conv(16, FEATURES))
        self.bilateral = BilateralNet()
        self.gather_local = Conv(LOCAL, CODE, 2, stride=2)
        self.gather_features = Conv(2 * FEATURES + 8, CODE, 1, gain=0.5)
        self.gather_motion = Conv(bilateral.WIDTH, CODE, 1, gain=0.5)
        self.fuse = UNet((CODE, 64, 96, 128), (1, 2, 2, 1))
        self.read_code = Conv(CODE, LOCAL, 1)
        self.read_local = Conv(LOCAL, LOCAL, 1)
        self.decode = nn.Sequential(Residual(LOCAL), output_conv(LOCAL, 18))

    def features(self, guides: Tensor) -> Tensor:
        """Once per frame."""
        return planar(self.encode((guides - 0.5) * 4))

    def prepare(self, window: Window, features: Tensor) -> Pair:
        """Once per pair."""
        pictures = torch.cat([window.guides, window.cues[:, 1:].repeat(2, 1, 1, 1)], 1)
        return Pair(self.bilateral.prepare(window), pictures, window.cues[:, :1], _plain_overlay(window), features)

    def forward(self, pair: Pair, t: Tensor) -> tuple[Recipe, Picked]:
        """The recipe for time `t` (Nx1x1x1), and the first guess at its motion, which training scores too."""
        picked = self.bilateral(pair.motion, t)
        size, pixel = pair.pictures.shape[-2:], pair.motion.pixel
        edges = picked.offsets.detach() - box_blur(picked.offsets.detach())
        offsets, sketch, balance = (resize(field, size) for field in (picked.offsets, picked.sketch, picked.balance))
        with torch.no_grad():
            warped = sample(pair.pictures, torch.addcmul(centres(offsets), offsets, pixel))
            speed = torch.sub(*offsets.chunk(2)).abs_().sum(1, keepdim=True)
            local = _local_evidence(pair, warped, sketch, balance, speed, t)
            unrest = unrest_of(speed, torch.sub(*warped[:, :1].chunk(2)))
            stays_put = box_blur(pair.pictures[: len(t), 3:]) * (speed / 2).tanh_()
            local = self.read_local.packed(local)
            positions = torch.addcmul(centres(edges), picked.offsets, pixel)
            shape = torch.cat([squash(edges * 3), log_length(picked.offsets) * 0.5, outside(positions)], 1)

        carried = torch.cat([*sample(pair.features, positions).chunk(2), *shape.chunk(2)], 1)
        code = self.gather_local(local) + self.gather_features(carried) + self.gather_motion(picked.hidden)
        code = F.interpolate(self.read_code(self.fuse(code.relu_())), size, mode="bilinear")
        answer = planar(self.decode((code + self.read_local(local)).relu_()))
        nudges, lean, overlay, softness, residual, sharpen, veto = answer.split([8, 1, 1, 3, 3, 1, 1], 1)

        nudges = torch.cat(nudges.chunk(2, 1))
        nudge = (
            nudges[:, :2] * unrest.repeat(2, 1, 1, 1)
            + nudges[:, 2:3] * 0.2 * offsets
            + nudges[:, 3:] * 2 * resize(edges, size)
        )
        # Where motion is in doubt, part of the sharp warps gives way to softer pictures.
        softness = softness.tanh() * unrest
        softness = softness * ((softness.sum(1, keepdim=True).relu() / SOFTEST).square() + 1).rsqrt()
        first, second = warped[:, :3].chunk(2)
        tint = (
            softness[:, :1] * first + softness[:, 1:2] * second + softness[:, 2:] * sketch + residual * (0.03 * unrest)
        )
        sharp = 1 - softness.sum(1, keepdim=True)
        later = torch.sigmoid(balance + 3 * lean) * sharp
        floor = pair.overlay - veto * 10
        odds = torch.maximum(overlay * 6 + stays_put * 5 - 3, floor).clamp(max=13).exp()
        offsets, weights = ((offsets + nudge) * pixel)[:, :, None], torch.cat([sharp - later, later])
        return Recipe(offsets, weights, odds, sharpen.tanh() * SHARPEST * unrest, tint, t), picked


def unrest_of(speed: Tensor, luma_change: Tensor) -> Tensor:
    """A gate that is zero where nothing happens, so that a still picture comes through exactly."""
    return torch.add(speed, luma_change.abs(), alpha=50).tanh_()


def _plain_overlay(window: Window) -> Tensor:
    """Log odds that are high where edges stay put although both frames move there, and the pixels between change."""
    speed = torch.minimum(*box_blur(window.inner[:, :2].abs().sum(1, keepdim=True)).chunk(2))
    still, edges = box_blur(window.cues).split(1, 1)
    moves = resize(speed.clamp(max=1), still.shape[-2:]) * ((0.9 - still) * 5).clamp(0, 1)
    # A line of text goes on through the places where it hardly shows.
    return F.max_pool2d((edges - OVERLAY_EDGES) * 60 - 20 * (1 - moves), (1, 7), 1, (0, 3))


def alignment(first: Tensor, second: Tensor) -> Tensor:
    """Nx2: which way one luma picture would have to move to meet the other."""
    right, left, below, above = shifted(first + second, ((1, 0), (-1, 0), (0, 1), (0, -1)))
    slope = torch.cat([right - left, below - above], 1)
    difference = first - second
    return slope * (difference * 8 / (slope.square().sum(1, keepdim=True) + 4 * difference.square() + 1e-3))


def _local_evidence(pair: Pair, warped: Tensor, sketch: Tensor, balance: Tensor, speed: Tensor, t: Tensor) -> Tensor:
    """What the coordinate network sees of each pixel, with t. Given its position too, it draws stripes for detail."""
    first, second = warped.chunk(2)
    difference = first[:, :3] - second[:, :3]
    luma = torch.lerp(first[:, :1], second[:, :1], torch.sigmoid(balance))
    earlier, later = pair.pictures[:, :1].chunk(2)
    unmoved = torch.lerp(earlier, later, t)
    contrasts = [difference, luma - box_blur(luma), luma - sketch[:, :1], unmoved - luma]
    features = [
        squash(torch.cat(contrasts, 1).mul_(40)),
        pair.pictures[: len(t), 3:],
        alignment(first[:, :1], second[:, :1]),
        pair.stillness,
        first[:, 3:],
        second[:, 3:],
        balance * 0.4,
        (pair.overlay / 20).tanh_(),
        (speed + 0.1).log_() * 0.5,
        (t * 4 - 2).expand_as(luma),
    ]
    return torch.cat(features, 1)
