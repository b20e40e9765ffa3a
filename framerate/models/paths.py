"""Where each cell travels between two frames, curved by what the neighbouring frames show.

Batches hold the first frames, then the second frames. Each side looks at the pair from its own
end, so one piece of code serves both.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from framerate.models.flow import trust
from framerate.models.layers import Conv, Residual, output_conv, planar
from framerate.models.sampling import box_blur, centres, log_length, sample, swap


class Window(NamedTuple):
    """A pair of frames with the motion inside it and on either side."""

    guides: Tensor  # 2Nx3xHxW: YUV at the resolution that the networks see
    inner: Tensor  # 2Nx5 per cell: `FlowNet`'s result towards the other frame of the pair
    outer: Tensor  # the same towards the neighbour outside the pair
    spacing: Tensor  # 2Nx1x1x1: time to that neighbour over the pair's own; 0 if there is none


class BendNet(nn.Module):
    """Decides how much of the measured acceleration to believe."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(Conv(24, width, 1), nn.ReLU(True), Residual(width), Residual(width, 3))
        self.gains = output_conv(width, 8)

    def forward(self, window: Window, pixel: Tensor) -> Tensor:
        """2Nx2x2xhxw, in guide pixels: each cell's acceleration at its own end and at the far end."""
        flow, outer, spacing = window.inner[:, :2], window.outer[:, :2], window.spacing
        known = (spacing > 0).float()
        measured = (outer + spacing * flow) * (2 * known / (spacing * (1 + spacing)).clamp(min=1e-3))
        weight = (trust(window.inner[:, 2:]) * trust(window.outer[:, 2:])).sqrt()
        totals = box_blur(box_blur(torch.cat([measured * weight, weight], 1)), 3)
        smooth = totals[:, :2] / totals[:, 2:]
        visible = torch.sigmoid(-window.outer[:, 3:4]) * known
        own = torch.cat([measured, smooth, visible, window.outer[:, 2:] * known * 0.4, known.expand_as(visible)], 1)
        ends = torch.stack([own, sample(swap(own), centres(flow) + flow * pixel)], 2)
        raw, smooth, visible, quality = ends.split([2, 2, 1, 4], 1)

        speed = flow.square().sum(1, keepdim=True)[:, :, None] + 0.1
        along = (raw * flow[:, :, None]).sum(1, keepdim=True) * (speed * (raw.square().sum(1, True) + 0.1)).rsqrt()
        each = [log_length(raw), log_length(smooth), log_length(raw - smooth), along, quality]
        both = [
            log_length(raw.sum(2)),
            log_length(raw.diff(dim=2)[:, :, 0]),
            log_length(flow),
            log_length(outer) * known,
        ]
        features = [torch.cat(each, 1).flatten(1, 2), *both, window.inner[:, 2:] * 0.4, spacing.expand_as(both[0])]
        gains = planar(self.gains(self.body(torch.cat(features, 1)))).unflatten(1, (2, 4))
        believed = torch.lerp(smooth, raw, visible * 0.5)
        choices = torch.cat([raw, smooth], 2)
        return 0.7 * believed + (choices[:, :, None] * gains[:, None]).sum(3) * 0.5


def detour(bends: Tensor, elapsed: Tensor) -> Tensor:
    """How far the cubic path lies from the straight one, `elapsed` (0..1) from its own end."""
    return (bends[:, :, 0] * (2 - elapsed) + bends[:, :, 1] * (1 + elapsed)) * (elapsed * (elapsed - 1) / 6)
