"""Float frames have no ceiling. They are worked on through a curve that can be undone, so highlights do not ring."""

from __future__ import annotations

import torch
from torch import Tensor

GAMMA = 2.2
SHOULDER = 0.25  # the rise for each factor of e above white
BRIGHTEST = 65504.0  # of half floats


def tone_mapped(values: Tensor, is_linear: bool) -> Tensor:
    level = values.nan_to_num(0, BRIGHTEST, -BRIGHTEST).abs()
    level = level ** (1 / GAMMA) if is_linear else level
    return torch.where(level > 1, 1 + SHOULDER * level.log(), level).copysign(values)


def unmapped(values: Tensor, is_linear: bool) -> Tensor:
    level = values.abs()
    level = torch.where(level > 1, ((level - 1) / SHOULDER).exp(), level)
    return (level**GAMMA if is_linear else level).copysign(values)
