"""Opening weights of format 1, whose networks were smaller.

Every layer and channel added since comes after the old ones and is summed into them, so with zeros
for weights it changes nothing.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.layers import Conv
from framerate.models.parts import PARTS


def grown(part: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """A part's tensors in today's shapes. They may be its weights, or an optimiser's moments of them."""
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
