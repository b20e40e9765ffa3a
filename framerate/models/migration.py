"""Opening weights of earlier formats."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.layers import Conv
from framerate.models.parts import PARTS

POSITION = slice(13, 15)  # the channels of CURE's local evidence that held it, up to format 2


def migrated(part: str, weights: dict[str, Tensor], version: int) -> dict[str, Tensor]:
    """A part's weights, stored in that format, as today's network takes them."""
    if version < 2:
        weights = grown(part, weights)
    if version < 3 and part == "cure":
        weights = _without_position(weights)
    return weights


def _without_position(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """To the layer that gathers 2x2 pixels, their positions were a constant. The other layer drew stripes with them."""
    gather, read = weights["gather_local.weight"].clone(), weights["read_local.weight"].clone()
    by_corner = gather.view(len(gather), 4, -1)[..., POSITION]
    constant = (by_corner * torch.tensor([(x, y) for y in (-0.5, 0.5) for x in (-0.5, 0.5)])).sum((1, 2))
    by_corner.zero_()
    read[:, POSITION] = 0
    bias = weights["gather_local.bias"] + constant
    return weights | {"gather_local.weight": gather, "gather_local.bias": bias, "read_local.weight": read}


def grown(part: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Format 1's weights, or an optimiser's moments of them, in today's shapes.

    Every layer and channel added since comes after the old ones and is summed into them, so with zeros
    for weights it changes nothing.
    """
    if part == "flow":  # one network served every level
        tensors = {f"{role}.{name}": value for role in ("coarse", "finest") for name, value in tensors.items()}
    with torch.device("meta"):
        network = PARTS[part]()
    state = {name: torch.zeros(value.shape) for name, value in network.state_dict().items()}
    layers = dict(network.named_modules())
    for name, old in tensors.items():
        layer = layers[name.rpartition(".")[0]]
        assert isinstance(layer, Conv)
        _, size, _, inputs = layer.shape
        if old.ndim == 2:
            old = old.reshape(len(old), size * size, -1)
            old = F.pad(old, (0, inputs - old.shape[2])).flatten(1)
        state[name][: len(old)] = old
    return state
