"""MSAF's feature extractors: the pyramid of attention blocks and the context module."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from framerate.models.layers import Conv, Residual

LAMBDA = 0.3
WINDOW = 6
HEAD_WIDTH = 16
POOLED_SIZES = (2, 3, 6)  # cells that each level of pyramid pooling averages along a side


def _enlarged(x: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(x, like.shape[-2:], mode="bilinear")


class Sac(nn.Module):
    """Local multi-head self-attention, plus λ times a convolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = Conv(width, 3 * width, 1, gain=0.7)
        self.conv = Conv(width, width, gain=2)

    def forward(self, x: Tensor) -> Tensor:
        count, channels, height, width = x.shape
        projected = self.project(F.pad(x, (0, -width % WINDOW, 0, -height % WINDOW), mode="replicate"))
        rows, columns = (side // WINDOW for side in projected.shape[-2:])
        split = projected.permute(0, 2, 3, 1).reshape(count, rows, WINDOW, columns, WINDOW, 3, -1, HEAD_WIDTH)
        query, key, value = split.permute(5, 0, 1, 3, 6, 2, 4, 7).flatten(1, 3).flatten(3, 4)
        attended = F.scaled_dot_product_attention(query, key, value)  # windows, heads, pixels, channels
        attended = attended.reshape(count, rows, columns, -1, WINDOW, WINDOW, HEAD_WIDTH).permute(0, 1, 4, 2, 5, 3, 6)
        attended = attended.reshape(count, rows * WINDOW, columns * WINDOW, channels)[:, :height, :width]
        return attended.permute(0, 3, 1, 2).add(self.conv(x), alpha=LAMBDA)


class AttentionBlock(nn.Module):
    """Halves the resolution, then a residual block of two SACs and a convolution."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.down = Conv(inputs, width, 2, stride=2)
        self.body = nn.Sequential(Sac(width), nn.ReLU(), Sac(width), nn.ReLU(), Conv(width, width, 1, gain=0.5))

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x).relu_()
        return (self.body(x) + x).relu_()


class Pyramid(nn.Module):
    """Four attention blocks, pyramid pooling at the top, and a way down that fuses every level."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(AttentionBlock(*pair) for pair in pairwise((inputs, *widths)))
        self.pools = nn.ModuleList(Conv(widths[-1], widths[-1], 1, gain=0.3) for _ in POOLED_SIZES)
        self.narrow = nn.ModuleList(Conv(coarse, fine, 1, gain=0.5) for fine, coarse in pairwise(widths))
        self.smooth = nn.ModuleList(Residual(width) for width in widths[:-1])
        self.fuse = nn.ModuleList(Conv(width, widths[0], 1, gain=0.3) for width in widths[1:])

    def forward(self, x: Tensor) -> Tensor:
        levels = [x := block(x) for block in self.blocks]
        for size, pool in zip(POOLED_SIZES, self.pools, strict=True):
            x = x + _enlarged(pool(F.avg_pool2d(levels[-1].float(), size, ceil_mode=True)), x)
        coarser = []
        for level in reversed(range(len(self.smooth))):
            coarser.append(self.fuse[level](x))
            x = self.smooth[level](levels[level] + _enlarged(self.narrow[level](x), levels[level]))
        return sum((_enlarged(part, x) for part in coarser), x)


class Context(nn.Module):
    """A plain four-level pyramid over the frames themselves, read out by 1x1 convolutions."""

    def __init__(self, inputs: int, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.downs = nn.ModuleList(Conv(fine, coarse, 4, stride=2) for fine, coarse in pairwise((inputs, *widths)))
        self.reads = nn.ModuleList(Conv(width, outputs, 1, gain=0.3) for width in widths)

    def forward(self, x: Tensor) -> Tensor:
        *finer, total = [read(x := down(x).relu_()) for down, read in zip(self.downs, self.reads, strict=True)]
        for level in reversed(finer):
            total = level + _enlarged(total, level)
        return total
