"""Showing a batch another way each time.

A batch's pictures and flows are N x frames x channels x H x W. Where there are two frames, they are the pair.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.training.pool import Sample


def turned(rng: Random, batch: Sample, flows: Sequence[str]) -> Sample:
    """Mirrored, transposed and played backwards, at random. `flows` names the parts that begin with x and y."""
    dims, is_transposed = [dim for dim in (1, 3, 4) if rng.random() < 0.5], rng.random() < 0.25
    result = {}
    for name, part in batch.items():
        if part.ndim == 5:
            part = part.flip(dims)
            if name in flows:
                x, y = (part[:, :, axis : axis + 1] * (-1 if 4 - axis in dims else 1) for axis in (0, 1))
                part = torch.cat([*((y, x) if is_transposed else (x, y)), part[:, :, 2:]], 2)
            part = part.mT.contiguous() if is_transposed else part
        elif 1 in dims:
            part = 1 - part if name == "t" else part.flip(1)
        result[name] = part
    return result


def graded(luma: Tensor, chroma: Tensor) -> tuple[Tensor, Tensor]:
    """Bytes as 0..1, with each sample's own contrast, hue and saturation."""
    gamma, contrast, lift, hue, saturation = torch.rand(5, len(luma), 1, 1, 1, 1, device=luma.device)
    luma = (luma / 255) ** (gamma * 0.6 - 0.3).exp()
    luma = torch.lerp(luma, lift, (contrast * 0.8 - 0.5).relu())
    u, v = ((chroma / 255 - 0.5) * (0.4 + 1.3 * saturation)).chunk(2, 2)
    cos, sin = (hue * math.tau).cos(), (hue * math.tau).sin()
    return luma, (torch.cat([u * cos - v * sin, u * sin + v * cos], 2) + 0.5).clamp(0, 1)


def overlaid(luma: Tensor, chroma: Tensor, cover: Tensor) -> tuple[Tensor, Tensor]:
    """With `cover` painted on every frame of each sample: in white, in black, or in a grey near its ground."""
    ground = (luma * cover).mean((1, 3, 4), True) / (cover.mean((3, 4), True) + 1e-6)
    contrast = (torch.rand_like(ground) * 2 - 0.75).pow(3)
    grey = (ground + contrast + 0.05 * contrast.sign()).clamp(0.06, 0.92)
    half = F.avg_pool2d(cover[:, 0], 2)[:, None]
    return torch.lerp(luma, grey, cover), chroma + (0.5 - chroma) * half


def by_frame(part: Tensor) -> Tensor:
    """As the networks take it: all first frames, then all second frames, and so on."""
    return part.transpose(0, 1).flatten(0, 1)


def by_sample(part: Tensor, count: int) -> Tensor:
    return part.unflatten(0, (-1, count)).transpose(0, 1)
