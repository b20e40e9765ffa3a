"""The part of a pair that needs the finest level, because the level before it fails there.

A *focus* is a weight for each of the flow's cells, with which the fine result replaces the coarse one. It
depends smoothly on the pictures. A CPU computes the fine result only in a region around it, and a GPU
everywhere, in fixed shapes; both get the same frames.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.matching import CELL
from framerate.models.sampling import constant, resize

SPREAD, FADE, HALO = 3, 1, 3  # cells around a failure: at full weight, fading, and only seen
GRAIN = 4  # cells; the networks halve a region as they would the whole
MOSTLY = 0.6  # of the frame; from here the focus grows to all of it, which saves the coarse result


def focus_of(errors: Tensor, tolerance: float) -> Tensor:
    """Nx1: a soft box around the cells where either direction's 2Nx1 matching error is over `tolerance`."""
    failing = (torch.maximum(*errors.chunk(2)) * (4 / tolerance) - 4).clamp(0, 1)
    rows, columns = (_hull(failing.amax(side)) for side in (3, 2))
    box = torch.minimum(rows[..., None], columns[..., None, :])
    return torch.maximum(box, (box.mean((2, 3), keepdim=True) - MOSTLY) * 10).clamp(max=1)


def _hull(line: Tensor) -> Tensor:
    filled = torch.minimum(line.cummax(2).values, line.flip(2).cummax(2).values.flip(2))
    widened = F.max_pool1d(filled, 2 * SPREAD + 1, 1, SPREAD)
    return F.avg_pool1d(F.pad(widened, (FADE, FADE), mode="replicate"), 2 * FADE + 1, 1)


@dataclass(frozen=True)
class Region:
    rows: range
    columns: range
    cells: tuple[int, int]  # of the whole guide

    @classmethod
    def whole(cls, focus: Tensor) -> Region:
        height, width = focus.shape[-2:]
        return cls(range(height), range(width), (height, width))

    @classmethod
    def around(cls, focus: Tensor, flow: Tensor) -> Region | None:
        """With room for the flow (in pixels of the guide) of every cell in focus; None if there is none."""
        is_held = focus.amax(0)[0] > 0
        if not is_held.any():
            return None
        spans = []
        for axis, held in ((1, is_held.any(1)), (0, is_held.any(0))):
            margin, places = HALO + float(flow[:, axis, is_held].abs().max()) / CELL, held.nonzero()
            start, stop = (int(places.min()) - margin) / GRAIN, (int(places.max()) + 1 + margin) / GRAIN
            spans.append(range(max(math.floor(start) * GRAIN, 0), min(math.ceil(stop) * GRAIN, len(held))))
        return cls(spans[0], spans[1], (focus.shape[-2], focus.shape[-1]))

    def of(self, field: Tensor) -> Tensor:
        """A view of this region in a field of any whole number of pixels, or halves, to a cell."""
        height, width = self.cells
        down, across = field.shape[-2:]
        rows = slice(self.rows.start * down // height, self.rows.stop * down // height)
        return field[..., rows, self.columns.start * across // width : self.columns.stop * across // width]

    def share(self, device: torch.device) -> Tensor:
        """1x2x1x1: what turns a change of position in the region into one in the whole."""
        return constant((len(self.columns) / self.cells[1], len(self.rows) / self.cells[0]), device).view(1, 2, 1, 1)

    def blend(self, whole: Tensor, part: Tensor, focus: Tensor) -> Tensor:
        """`whole`, of N or 2N, changed in place towards its `part` in this region."""
        weight = resize(self.of(focus), part.shape[-2:])
        self.of(whole).lerp_(part, weight.repeat(len(part) // len(focus), 1, 1, 1))
        return whole
