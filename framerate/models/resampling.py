"""Reading large planes along a field: the one step with a library of its own for each device.

*Points* are in pixels of the planes that they read, with 0 at the centre of the first.
"""

from __future__ import annotations

from functools import lru_cache

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.sampling import centres_of, pixel_size, sample

MODES = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}
OPENCV_ROWS = 2**15 - 2  # the most that one call takes


def resample(planes: Tensor, points: Tensor, mode: str) -> Tensor:
    """Read NxCxHxW at Nx2x...xW points, giving NxCx...xW. The border repeats outwards."""
    if planes.is_cpu and not (planes.requires_grad or points.requires_grad):
        return by_opencv(planes, points, mode)
    return by_torch(planes, points, mode)


def by_torch(planes: Tensor, points: Tensor, mode: str) -> Tensor:
    pixel = pixel_size(planes).view(1, 2, *[1] * (points.ndim - 2))
    return sample(planes, torch.addcmul(pixel / 2 - 1, points, pixel), mode)


def by_opencv(planes: Tensor, points: Tensor, mode: str) -> Tensor:
    """Over twice as fast on the CPU."""
    values = planes.new_empty(*planes.shape[:2], *points.shape[2:])
    for picture, (x, y), results in zip(
        planes.numpy(), points.flatten(2, -2).numpy(), values.flatten(2, -2).numpy(), strict=True
    ):
        for top in range(0, len(x), OPENCV_ROWS):
            rows = slice(top, top + OPENCV_ROWS)
            for plane, result in zip(picture, results, strict=True):
                cv2.remap(plane, x[rows], y[rows], MODES[mode], result[rows], cv2.BORDER_REPLICATE)
    return values


@lru_cache(maxsize=8)
def points_of(height: int, width: int, device: torch.device) -> Tensor:
    """1x2xHxW: every pixel's own point."""
    with torch.inference_mode(False):
        axes = [torch.arange(side, dtype=torch.float32, device=device) for side in (width, height)]
        return torch.stack(torch.meshgrid(axes, indexing="xy"))[None]


@lru_cache(maxsize=2048)
def _row_taps(source: int, target: int, rows: range, planes: int) -> tuple[Tensor, Tensor, Tensor]:
    """The `source` rows that `rows` of `target` need; and for each new row, two of those with their shares."""
    with torch.inference_mode(False):
        places = ((torch.tensor(rows, dtype=torch.float64) + 0.5) * (source / target) - 0.5).clamp(0, source - 1)
        needed, taps = torch.stack([places.floor(), places.ceil()], 1).long().unique(return_inverse=True)
        taps = taps + torch.arange(planes)[:, None, None] * len(needed)
        shares = torch.stack([1 - places.frac(), places.frac()], 1).float().repeat(planes, 1)
        return needed, taps.flatten(0, 1), shares


def resized_rows(field: Tensor, size: tuple[int, ...], rows: range) -> Tensor:
    """Those rows of Nx...xhxw `field`, resized bilinearly to `size`."""
    if field.shape[-2:] == size:
        return field[..., rows.start : rows.stop : rows.step, :]
    return (rows_by_bags if field.is_cpu else rows_by_sampling)(field, size, rows)


def rows_by_sampling(field: Tensor, size: tuple[int, ...], rows: range) -> Tensor:
    positions = centres_of(*size, field.device)[:, :, rows.start : rows.stop : rows.step]
    return sample(field.flatten(1, -3), positions.expand(len(field), -1, -1, -1)).unflatten(1, field.shape[1:-2])


def rows_by_bags(field: Tensor, size: tuple[int, ...], rows: range) -> Tensor:
    """Columns first, then each row as a weighted sum of two: on the CPU, four times as fast as `interpolate`."""
    needed, taps, shares = _row_taps(field.shape[-2], size[0], rows, field.shape[:-2].numel())
    wide = F.interpolate(field.index_select(-2, needed).flatten(0, -2)[None], size[1], mode="linear")[0]
    return F.embedding_bag(taps, wide, mode="sum", per_sample_weights=shares).view(*field.shape[:-2], -1, size[1])
