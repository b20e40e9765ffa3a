"""Resampling along motion.

Vectors have x in channel 0 and y in channel 1. *Positions* span -1..1 between the outer edges of
a picture, whatever its resolution, and are always float32.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

FEW = 2  # pictures in a batch


@lru_cache(maxsize=512)
def constant(values: tuple, device: torch.device) -> Tensor:
    """A small table, uploaded to the device once."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=torch.float32, device=device)


def pixel_size(picture: Tensor) -> Tensor:
    """1x2x1x1: what turns a vector in pixels of `picture` into a change of position."""
    height, width = picture.shape[-2:]
    return constant((2 / width, 2 / height), picture.device).view(1, 2, 1, 1)


def axis(length: int, device: torch.device) -> Tensor:
    """The positions of the pixel centres along one side."""
    return (torch.arange(length, dtype=torch.float32, device=device) * 2 + 1) / length - 1


@lru_cache(maxsize=32)
def centres_of(height: int, width: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.stack(torch.meshgrid(axis(width, device), axis(height, device), indexing="xy"))[None]


def centres(picture: Tensor) -> Tensor:
    """1x2xHxW: the position of every pixel of `picture`."""
    return centres_of(picture.shape[-2], picture.shape[-1], picture.device)


def sample(picture: Tensor, positions: Tensor, mode: str = "bilinear") -> Tensor:
    """Read NxCxHxW at Nx2x...xW positions, giving NxCx...xW. The border repeats outwards."""
    grid = positions.flatten(2, -2).permute(0, 2, 3, 1)
    values = F.grid_sample(picture, grid, mode, "border", align_corners=False)
    return values.view(*values.shape[:2], *positions.shape[2:])


def outside(positions: Tensor) -> Tensor:
    """1 where a position is off the picture, else 0."""
    return (positions.abs().amax(1, keepdim=True) > 1).float()


def splat(values: Tensor, weights: Tensor, positions: Tensor, size: Sequence[int]) -> Tensor:
    """Add weighted values to the nearest pixel of a picture of `size`; the last channel sums the weights."""
    height, width = size
    column = ((positions[:, :1] + 1) * (width / 2)).clamp(0, width - 1).long()
    row = ((positions[:, 1:] + 1) * (height / 2)).clamp(0, height - 1).long()
    weights = weights * (1 - outside(positions))
    source = torch.cat([values * weights, weights], 1).flatten(2)
    index = (row * width + column).flatten(2).expand_as(source)
    totals = source.new_zeros(*source.shape[:2], height * width).scatter_add(2, index, source)
    return totals.unflatten(2, (height, width))


def shifted(field: Tensor, offsets: Sequence[tuple[int, int]]) -> list[Tensor]:
    """For each (x, y) offset, every pixel's neighbour there."""
    height, width = field.shape[-2:]
    reach = max(abs(step) for offset in offsets for step in offset)
    padded = F.pad(field, (reach,) * 4, mode="replicate")
    return [padded[..., reach + y : reach + y + height, reach + x : reach + x + width] for x, y in offsets]


def box_blur(field: Tensor, step: int = 1) -> Tensor:
    """The mean of 3x3 pixels that lie `step` apart."""
    padded = F.pad(field, (step,) * 4, mode="replicate")
    rows = padded[..., : -2 * step, :] + padded[..., step:-step, :] + padded[..., 2 * step :, :]
    return (rows[..., : -2 * step] + rows[..., step:-step] + rows[..., 2 * step :]) * (1 / 9)


def resize(picture: Tensor, size: Sequence[int]) -> Tensor:
    """Bilinear, without a low-pass filter: to enlarge, or to halve."""
    if tuple(size) == picture.shape[-2:]:
        return picture
    if not picture.is_cpu and len(picture) > FEW and picture.stride(-1) == 1 and picture.dtype == torch.float32:
        # On a GPU, `interpolate` takes the planes of a batch one after another.
        return sample(picture, centres_of(*size, picture.device).expand(len(picture), -1, -1, -1))
    return F.interpolate(picture, tuple(size), mode="bilinear")


def shrink(picture: Tensor, size: Sequence[int]) -> Tensor:
    """Resize by any ratio, averaging what falls between the new pixels."""
    while picture.shape[-2] > 2.3 * size[0] and picture.shape[-1] > 2.3 * size[1]:
        picture = resize(picture, [(side + 1) // 2 for side in picture.shape[-2:]])
    return resize(picture, size)


def low_passed(picture: Tensor, size: Sequence[int]) -> Tensor:
    """Shrunk under a triangle filter. What aliases does not move with the picture, and so misleads the flow."""
    while picture.shape[-2] > 5 * size[0] and picture.shape[-1] > 5 * size[1]:
        picture = resize(picture, [(side + 1) // 2 for side in picture.shape[-2:]])
    return F.interpolate(picture, tuple(size), mode="bilinear", antialias=True)


def mixed(pair: Tensor, mask: Tensor) -> Tensor:
    """A batch of first frames, then second frames, blended with `mask` as the second's share."""
    first, second = pair.chunk(2)
    return torch.lerp(first, second, mask)


def swap(pair: Tensor) -> Tensor:
    """Exchange the halves of a batch that holds first frames, then second frames."""
    return torch.cat(pair.chunk(2)[::-1])


def log_length(vectors: Tensor, floor: float = 0.1) -> Tensor:
    """The log of a vector's size (as the sum of its sides), centred near one pixel."""
    return (vectors.abs().sum(1, keepdim=True) + floor).log()


def log_error(error: Tensor) -> Tensor:
    """A mean absolute difference of pixels in 0..1, spread over about -2..3."""
    return (error * 50 + 0.1).log()


def squash(values: Tensor) -> Tensor:
    """Near the identity around zero, and a square root far from it."""
    return values * (values.abs() + 1).rsqrt()
