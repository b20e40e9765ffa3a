"""Opening weights of earlier formats."""

from __future__ import annotations

import torch
from torch import Tensor

from framerate.models.layers import Conv
from framerate.models.parts import unfilled

POSITION = slice(13, 15)  # the channels of CURE's local evidence that held it, up to format 2
# Up to format 3: the input channels that told of overlays, each with its value where there were none.
CURE_CUES = {6: 0.0, 9: 0.3, 10: 0.0, 11: 0.0, 13: -0.97}
MSAF_CUES = {11: -1.5, 14: 0.0, 26: -1.5, 29: 0.0, 39: 0.0}
CUES = {
    "cure": {"gather_local": CURE_CUES, "read_local": CURE_CUES, "bilateral.observe": {61: 0.0}},
    "msaf": dict.fromkeys(
        ("pyramid.blocks.0.down", "syntheses.0.read_evidence", "syntheses.1.read_evidence"), MSAF_CUES
    ),
}
# And the layers whose other outputs softened the picture: how many they had, and those that remain.
HEADS = {
    "cure": {"decode.1": (18, list(range(9)))},
    "msaf": {f"syntheses.{n}.estimate.1": (33, [0, 3, 6, 12, 15, 18, 24, 29]) for n in range(2)},
}


def migrated(part: str, tensors: dict[str, Tensor], version: int, are_weights: bool = True) -> dict[str, Tensor]:
    """A part's weights, or an optimiser's moments of them, from that format into today's shapes."""
    if version < 2:
        tensors = grown(part, tensors)
    if version < 3 and part == "cure" and are_weights:
        tensors = _without_position(tensors)
    if version < 4:
        tensors = _without_patches(part, tensors, are_weights)
    return tensors


def renamed(name: str) -> str:
    return name.replace("read_chances", "read_matches")


def _layers(part: str) -> dict[str, Conv]:
    return {name: layer for name, layer in unfilled(part).named_modules() if isinstance(layer, Conv)}


def _without_patches(part: str, tensors: dict[str, Tensor], are_weights: bool) -> dict[str, Tensor]:
    tensors = {renamed(name): value.float() for name, value in tensors.items()}
    layers = _layers(part)
    for layer, cues in CUES.get(part, {}).items():
        weight, bias = f"{layer}.weight", f"{layer}.bias"
        inputs = layers[layer].shape[3] + len(cues)
        if weight in tensors:
            by_channel = tensors[weight].unflatten(1, (-1, inputs))
            tensors[weight] = by_channel[..., [n for n in range(inputs) if n not in cues]].flatten(1)
            if are_weights:
                tensors[bias] = tensors[bias] + by_channel[..., list(cues)].sum(1) @ torch.tensor(list(cues.values()))
    for layer, (_, kept) in HEADS.get(part, {}).items():
        tensors |= {name: value[kept] for name, value in tensors.items() if name.startswith(f"{layer}.")}
    return tensors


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
    """Format 1's tensors in the shapes of formats 2 and 3.

    Every layer and channel that was added comes after the old ones and is summed into them, so with zeros
    for weights it changes nothing.
    """
    if part == "flow":  # one network served every level
        tensors = {f"{role}.{name}": value for role in ("coarse", "finest") for name, value in tensors.items()}
    state: dict[str, Tensor] = {}
    for name, layer in _layers(part).items():
        outputs, size, _, inputs = layer.shape
        inputs += len(CUES.get(part, {}).get(name, ()))
        outputs, _ = HEADS.get(part, {}).get(name, (outputs, None))
        weight, bias = torch.zeros(outputs, size * size, inputs), torch.zeros(outputs)
        if (old := tensors.get(f"{name}.weight")) is not None:
            old = old.reshape(len(old), size * size, -1)
            weight[: len(old), :, : old.shape[2]] = old
        if (old := tensors.get(f"{name}.bias")) is not None:
            bias[: len(old)] = old
        state |= {f"{name}.weight": weight.flatten(1), f"{name}.bias": bias}
    return state
