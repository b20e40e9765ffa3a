"""Convolutional building blocks that run channels-last at a chosen precision."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Conv(nn.Module):
    """A convolution whose weight is stored as a matrix: channels-last, and as Muon needs it."""

    def __init__(
        self, inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1, gain: float = 1
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs * size * size, dtype=torch.float32))
        self.bias = nn.Parameter(torch.empty(outputs, dtype=torch.float32))
        self.gain = gain
        self.shape = (outputs, size, size, inputs)
        self.stride, self.dilation = stride, dilation
        self.padding = dilation * ((size - stride + 1) // 2)
        self.is_output = gain < 0.1
        self.precision = torch.float32

    def randomise(self) -> None:
        nn.init.normal_(self.weight, std=self.gain * self.weight.shape[1] ** -0.5)
        nn.init.zeros_(self.bias)

    def packed(self, x: Tensor) -> Tensor:
        """`x` as this layer reads it. Two steps are faster than one that does both."""
        return x.to(self.precision).contiguous(memory_format=torch.channels_last)

    def _product(self, x: Tensor) -> Tensor:
        """A 1x1 convolution that reads either layout where it lies. A last layer writes planes."""
        pixels, weight = x.flatten(2), self.weight.expand(len(x), -1, -1)
        if self.is_output:
            return torch.bmm(weight, pixels).add_(self.bias[:, None]).unflatten(2, x.shape[2:])
        return torch.bmm(pixels.mT, weight.mT).add_(self.bias).unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        if self.shape[1] == 1 and self.precision == torch.float32:
            return self._product(x)
        weight = self.weight.to(self.precision).view(self.shape).permute(0, 3, 1, 2)
        return F.conv2d(self.packed(x), weight, self.bias.to(self.precision), self.stride, self.padding, self.dilation)


def output_conv(inputs: int, outputs: int, size: int = 1) -> Conv:
    """A last layer that starts near zero, so an untrained network passes its prior through."""
    return Conv(inputs, outputs, size, gain=0.02)


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.conv = Conv(width, width, dilation=dilation, gain=0.5)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x).add_(x).relu_()


class UNet(nn.Module):
    """Residual layers at halving resolutions, joined by addition. Keeps size and `widths[0]`."""

    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(depth))) for width, depth in zip(widths, depths, strict=True)
        )
        self.downs = nn.ModuleList(Conv(fine, coarse, stride=2, size=2) for fine, coarse in pairwise(widths))
        self.ups = nn.ModuleList(Conv(coarse, fine, 1, gain=0.5) for fine, coarse in pairwise(widths))
        self.decoders = nn.ModuleList(Residual(width) for width in widths[:-1])

    def forward(self, x: Tensor, level: int = 0) -> Tensor:
        x = self.encoders[level](x)
        if level == len(self.downs):
            return x
        coarse = self.ups[level](self.forward(self.downs[level](x).relu_(), level + 1))
        return self.decoders[level](F.interpolate(coarse, x.shape[-2:], mode="bilinear").add_(x))


def planar(x: Tensor) -> Tensor:
    """A network's output as float32 planes, fit for arithmetic on coordinates."""
    return x.contiguous().float()


def set_precision(network: nn.Module, precision: torch.dtype, *, cast_weights: bool = False) -> None:
    """Choose what the convolutions compute in. Training keeps its weights in float32."""
    for layer in network.modules():
        if isinstance(layer, Conv):
            layer.precision = precision
            if cast_weights:
                layer.to(precision)
