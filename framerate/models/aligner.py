"""Moving MSAF's two estimates of the motion until learned features of both frames meet.

*Moves* are 2Nx2xExhxw: from each pixel of the new frame to its source in either frame, for each
estimate, in pixels of the guide.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from framerate.models.layers import Conv, Residual, UNet, output_conv, planar
from framerate.models.sampling import (
    box_blur,
    centres,
    outside,
    pixel_size,
    resize,
    sample,
    shifted,
    shrink,
    squash,
    swap,
)

ESTIMATES = 2
PULLS = 4
CROSS = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))


class Round(nn.Module):
    """One correction of both estimates, at the resolution of its features."""

    def __init__(self, features: int, widths: Sequence[int], memory: int, stride: float) -> None:
        super().__init__()
        self.stride = stride
        self.read_warps = Conv(2 * ESTIMATES * features, widths[0], 1)
        self.read_frames = Conv(2 * features, widths[0], 1, gain=0.5)
        self.read_motion = Conv(ESTIMATES * (4 * PULLS + 4 + len(CROSS) + 1), widths[0], 1)
        self.recall = Conv(memory, widths[0], 1, gain=0.5)
        self.body = UNet(widths, (1, 2, 2))
        self.answer = output_conv(widths[0], 2 * ESTIMATES * (2 + PULLS))

    def forward(
        self, features: Tensor, moves: Tensor, weights: Tensor, pixel: Tensor, memory: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The change to `moves`, and what the next round should remember."""
        size = features.shape[-2:]
        positions = torch.addcmul(centres(features)[:, :, None], moves, pixel[..., None])
        warps = sample(features, positions).flatten(1, 2)
        with torch.no_grad():
            smooth = box_blur(moves.flatten(1, 2))
            wide = box_blur(box_blur(smooth, 2), 4)
            targets = [moves.flip(2), smooth.view_as(moves), wide.view_as(moves), -swap(moves)]
            pulls = torch.stack(targets, 3) - moves[:, :, :, None]
            first, second = warps.chunk(2)
            misses = [(first - moved).abs_().unflatten(1, (-1, ESTIMATES)).mean(1) for moved in shifted(second, CROSS)]
            each = [squash(pulls.flatten(1, 3)), outside(positions)[:, 0], shrink(weights, size) * 3 - 1.5]
            speed = torch.sub(*moves.chunk(2)).abs_().sum(1)
            motion = [*torch.cat(each, 1).chunk(2), (torch.cat(misses, 1) + 0.03).log_() + 1.5, speed.log1p_() * 0.5]

        hidden = self.read_warps(_side_by_side(warps)) + self.read_frames(_side_by_side(features))
        hidden = hidden + self.read_motion(torch.cat(motion, 1))
        if memory is not None:
            hidden = hidden + resize(self.recall(memory), size)
        hidden = self.body(hidden.relu_())
        answer = torch.cat(planar(self.answer(hidden)).chunk(2, 1)).unflatten(1, (-1, ESTIMATES))
        gates = answer[:, 2:].transpose(1, 2)[:, None]
        return answer[:, :2] * self.stride + (pulls * gates).sum(3), hidden


def _side_by_side(pair: Tensor) -> Tensor:
    return torch.cat(pair.chunk(2), 1)


class Aligner(nn.Module):
    """One round at a quarter of the guide's resolution, then one at half."""

    def __init__(self, coarse: Sequence[int], fine: Sequence[int]) -> None:
        super().__init__()
        self.encode_half = nn.Sequential(Conv(3, 24, 4, stride=2), nn.ReLU(True), Residual(24))
        self.encode_quarter = nn.Sequential(Conv(24, 48, 4, stride=2), nn.ReLU(True), Residual(48), Residual(48))
        self.read_half, self.read_quarter = Conv(24, 12, 1), Conv(48, 32, 1)
        self.coarse = Round(32, coarse, memory=coarse[0], stride=2)
        self.fine = Round(12, fine, memory=coarse[0], stride=0.7)

    def forward(self, guides: Tensor, moves: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The change to `moves` at their own size, features at half of it, and the moves after each round."""
        half = self.encode_half((guides - 0.5) * 4)
        fine, coarse = planar(self.read_half(half)), planar(self.read_quarter(self.encode_quarter(half)))
        change, memory, history = torch.zeros_like(moves[..., :1, :1]), None, []
        for one_round, features in ((self.coarse, coarse), (self.fine, fine)):
            size = features.shape[-2:]
            start = shrink(moves.flatten(1, 2), size).unflatten(1, (2, -1))
            change = resize(change.flatten(1, 2), size).view_as(start)
            step, memory = one_round(features, start + change.detach(), weights, pixel_size(guides), memory)
            change = change + step
            history.append(start + change)
        assert memory is not None
        return resize(change.flatten(1, 2), guides.shape[-2:]).view_as(moves), memory, history
