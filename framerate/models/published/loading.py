"""Reading the authors' checkpoint without running any code that it may hold."""

from __future__ import annotations

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.core.errors import ModelError
from framerate.models.pickles import unpickled

PARTS = {"FE", "OF", "Fuser", "INR"}
PARAMETERS = 247


class Weights(dict[str, Tensor]):
    def conv(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        weight = self[f"{name}.weight"]
        return F.conv2d(x, weight, self[f"{name}.bias"], stride, (weight.shape[2] // 2, weight.shape[3] // 2))


def load_published(path: Path, device: torch.device) -> Weights:
    state = unpickled(path)
    if len(state) != PARAMETERS or {key.partition(".")[0] for key in state} != PARTS:
        raise ModelError(f"{path}: neither framerate weights nor the CURE authors' checkpoint")
    return Weights({key: value.float().to(device) for key, value in state.items()})
