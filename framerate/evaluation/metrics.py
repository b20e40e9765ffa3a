"""PSNR and SSIM: on luma for YUV and grey video, on all three channels for RGB."""

from __future__ import annotations

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.core.frames import Layout, Planes

BEST_PSNR = 100.0  # for identical frames
SIGMA, RADIUS = 1.5, 5


def scored(planes: Planes, layout: Layout) -> Tensor:
    """CxHxW in 0..1."""
    return torch.from_numpy(np.array(planes[: 3 if layout.family == "rgb" else 1], np.float32)) / layout.peak


def psnr(made: Tensor, truth: Tensor) -> float:
    return -10 * math.log10(max(float(F.mse_loss(made, truth)), 10 ** (-BEST_PSNR / 10)))


def ssim(made: Tensor, truth: Tensor) -> float:
    """Wang et al. (2004), with their 11x11 Gaussian window."""
    radius = min(RADIUS, (min(made.shape[1:]) - 1) // 2)
    taps = (torch.arange(-radius, radius + 1) ** 2 / (-2 * SIGMA**2)).softmax(0).tolist()

    def mean(values: Tensor) -> Tensor:
        for axis in (1, 2):
            length = values.shape[axis] - 2 * radius
            total = values.narrow(axis, 0, length) * taps[0]
            for place, tap in enumerate(taps[1:], 1):
                total.add_(values.narrow(axis, place, length), alpha=tap)
            values = total
        return values

    first, second = mean(made), mean(truth)
    product, energy = first * second, first * first + second * second
    covariance, variance = mean(made * truth) - product, mean(made * made + truth * truth) - energy
    return float(
        ((2 * product + 0.01**2) * (2 * covariance + 0.03**2) / ((energy + 0.01**2) * (variance + 0.03**2))).mean()
    )
