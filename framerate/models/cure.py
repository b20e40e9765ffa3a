"""The compact CURE: the spatiotemporal encoding module (STEM), then a coordinate network."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from framerate.models.bilateral import Bilateral, BilateralNet, Motion
from framerate.models.layers import Conv, Residual, UNet, output_conv, planar
from framerate.models.paths import Window
from framerate.models.recipe import Recipe
from framerate.models.resampling import points_of, resample
from framerate.models.sampling import box_blur, centres, log_length, mixed, outside, resize, sample, shifted, squash

EVIDENCE = 11


@dataclass(frozen=True)
class CureDimensions:
    encoder: int = 16
    features: int = 8
    bend: int = 32
    bilateral: tuple[int, ...] = (32, 48, 64)
    fusion: tuple[int, ...] = (32, 64, 96, 128)
    fusion_depths: tuple[int, ...] = (1, 2, 2, 1)
    coordinate: int = 16


class Pair(NamedTuple):
    """What every t of a pair shares."""

    motion: Motion
    guides: Tensor
    features: Tensor


class Cure(nn.Module):
    def __init__(self, dimensions: CureDimensions) -> None:
        super().__init__()
        self.dimensions = dimensions
        features, code, width = dimensions.features, dimensions.fusion[0], dimensions.coordinate
        self.encode = nn.Sequential(
            Conv(3, dimensions.encoder, 4, stride=2), nn.ReLU(True), Conv(dimensions.encoder, features)
        )
        self.bilateral = BilateralNet(dimensions.bend, dimensions.bilateral)
        self.gather_local = Conv(EVIDENCE, code, 2, stride=2)
        self.gather_features = Conv(2 * features + 8, code, 1, gain=0.5)
        self.gather_motion = Conv(dimensions.bilateral[0], code, 1, gain=0.5)
        self.fuse = UNet(dimensions.fusion, dimensions.fusion_depths)
        self.read_code = Conv(code, width, 1)
        self.read_local = Conv(EVIDENCE, width, 1)
        self.decode = nn.Sequential(Residual(width), output_conv(width, 9))

    def features(self, guides: Tensor) -> Tensor:
        """Feature extraction, once per frame."""
        return planar(self.encode((guides - 0.5) * 4))

    def prepare(self, window: Window, features: Tensor) -> Pair:
        """Once per pair."""
        return Pair(self.bilateral.prepare(window), window.guides, features)

    def forward(self, pair: Pair, t: Tensor) -> tuple[Recipe, Bilateral]:
        """The recipe for time `t` (Nx1x1x1), and the bilateral motion that it starts from."""
        bilateral = self.bilateral(pair.motion, t)
        flows, mask = (resize(field, pair.guides.shape[-2:]) for field in (bilateral.flows, bilateral.mask))
        edges = (bilateral.flows - box_blur(bilateral.flows)).detach()
        with torch.no_grad():
            evidence, unrest = _evidence(pair, flows.detach(), mask, bilateral.sketch, t)
            evidence = self.read_local.packed(evidence)

        code = self._fused(_warped_features(pair, bilateral.flows.detach(), edges), evidence, bilateral.features)
        corrections, lean = self._coordinate_network(code, evidence)

        free, stretch, steepen = corrections.split([2, 1, 1], 1)
        flows = (
            flows * (1 + 0.2 * stretch)
            + free * unrest.repeat(2, 1, 1, 1)
            + steepen * resize(2 * edges, flows.shape[-2:])
        )
        return Recipe((flows * pair.motion.pixel)[:, :, None], torch.sigmoid(mask + 3 * lean)), bilateral

    def _fused(self, warped: Tensor, evidence: Tensor, motion: Tensor) -> Tensor:
        """Feature fusion: the local feature codes."""
        return self.fuse(
            (self.gather_features(warped) + self.gather_local(evidence) + self.gather_motion(motion)).relu_()
        )

    def _coordinate_network(self, code: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """From the code at each position, and t: 2Nx4 corrections to the flows, and one to the mask's logit."""
        code = F.interpolate(self.read_code(code), evidence.shape[-2:], mode="bilinear")
        corrections, lean = planar(self.decode((code + self.read_local(evidence)).relu_())).split([8, 1], 1)
        return torch.cat(corrections.chunk(2, 1)), lean


def _warped_features(pair: Pair, flows: Tensor, edges: Tensor) -> Tensor:
    """Feature warping: both frames' features at time t, with the shape of the flows that took them there."""
    positions = torch.addcmul(centres(flows), flows, pair.motion.pixel)
    shape = torch.cat([squash(edges * 3), log_length(flows) * 0.5, outside(positions)], 1)
    return torch.cat([*sample(pair.features, positions).chunk(2), *shape.chunk(2)], 1)


def unrest_of(speed: Tensor, luma_change: Tensor) -> Tensor:
    """Zero where nothing happens, so that a still picture comes through exactly."""
    return torch.add(speed, luma_change.abs(), alpha=50).tanh_()


def alignment(first: Tensor, second: Tensor) -> Tensor:
    """Nx2: which way one luma picture would have to move to meet the other."""
    right, left, below, above = shifted(first + second, ((1, 0), (-1, 0), (0, 1), (0, -1)))
    slope = torch.cat([right - left, below - above], 1)
    difference = first - second
    return slope * (difference * 8 / (slope.square().sum(1, keepdim=True) + 4 * difference.square() + 1e-3))


def _evidence(pair: Pair, flows: Tensor, mask: Tensor, sketch: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
    """What the coordinate network sees of each pixel, and its unrest. Given its position too, it draws stripes."""
    size = flows.shape[-2:]
    first, second = resample(pair.guides, points_of(*size, flows.device) + flows, "bilinear").chunk(2)
    difference, speed = first - second, torch.sub(*flows.chunk(2)).abs_().sum(1, keepdim=True)
    luma = torch.lerp(first[:, :1], second[:, :1], torch.sigmoid(mask))
    unmoved = mixed(pair.guides[:, :1], t)
    contrasts = [difference, luma - box_blur(luma), luma - resize(sketch[:, :1], size), unmoved - luma]
    features = [
        squash(torch.cat(contrasts, 1).mul_(40)),
        alignment(first[:, :1], second[:, :1]),
        mask * 0.4,
        (speed + 0.1).log_() * 0.5,
        (t * 4 - 2).expand_as(luma),
    ]
    return torch.cat(features, 1), unrest_of(speed, difference[:, :1])
