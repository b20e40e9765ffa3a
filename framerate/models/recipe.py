"""A new frame as a recipe over the source's own planes, and the rendering that follows it.

Each of a recipe's fields has a size of its own. It is applied to any band of rows of any plane, and
every band reads from the whole source, so the result does not depend on how a frame is tiled.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.resampling import points_of, resample, resized_rows
from framerate.models.sampling import mixed, pixel_size

GRAIN = 0.018  # detail is sharpened up to this depth; beyond it, edges would get halos and ghosts would stand out


class Recipe(NamedTuple):
    offsets: Tensor  # 2Nx2xK: K taps into either frame, as changes of position
    mask: Tensor  # Nx1: the second frame's share
    kernel: Tensor | None = None  # 2NxK: each tap's share of its frame; None for a single tap
    stay: Tensor | None = None  # Nx1: the share of the pixel that does not move
    sharpen: Tensor | None = None  # Nx1: the gain that gives the finest octave its strength back
    light: Tensor | None = None  # Nx2x1x1: what to add to the first frame and the second, to light them as at this time


def render(recipe: Recipe, planes: Tensor, rows: range, mode: str = "bicubic") -> Tensor:
    """Some rows of the new frame, from 2NxC source `planes`."""
    if recipe.sharpen is None:
        return blended(recipe, warped(recipe, planes, rows, mode), planes, rows)
    wider = range(max(rows.start - 1, 0), min(rows.stop + 1, planes.shape[-2]))
    frame = render(recipe._replace(sharpen=None), planes, wider, mode)
    padded = F.pad(frame, (1, 1, 1 - rows.start + wider.start, 1 - wider.stop + rows.stop), mode="replicate")
    across = (padded[..., :-2] + padded[..., 2:]).add_(padded[..., 1:-1])
    smooth = (across[..., :-2, :] + across[..., 2:, :]).add_(across[..., 1:-1, :])
    frame, gain = padded[..., 1:-1, 1:-1], resized_rows(recipe.sharpen, planes.shape[-2:], rows)
    return torch.addcmul(frame, gain, torch.sub(frame, smooth, alpha=1 / 9).clamp(-GRAIN, GRAIN))


def warped(recipe: Recipe, planes: Tensor, rows: range, mode: str) -> Tensor:
    """2NxC: those rows of either frame, brought to the new frame's time."""
    size = planes.shape[-2:]
    own = points_of(*size, planes.device)[:, :, None, rows.start : rows.stop : rows.step]
    points = torch.addcmul(own, resized_rows(recipe.offsets, size, rows), 1 / pixel_size(planes)[..., None])
    kernel = None if recipe.kernel is None else resized_rows(recipe.kernel, size, rows)
    return tapped(resample(planes, points, mode), kernel)


def tapped(taps: Tensor, kernel: Tensor | None) -> Tensor:
    """2NxCxK taps, summed by their shares."""
    return taps[:, :, 0] if kernel is None else (taps * kernel[:, None]).sum(2)


def blended(recipe: Recipe, warps: Tensor, planes: Tensor, rows: range) -> Tensor:
    size = planes.shape[-2:]
    mask = resized_rows(recipe.mask, size, rows)
    frame = mixed(warps, mask)
    if recipe.light is not None:
        frame += torch.lerp(recipe.light[:, :1], recipe.light[:, 1:], mask)
    if recipe.stay is None:
        return frame
    unmoved = mixed(resized_rows(planes, size, rows), mask)
    return torch.lerp(frame, unmoved, resized_rows(recipe.stay, size, rows))
