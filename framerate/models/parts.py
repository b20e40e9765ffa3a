"""The trained parts, each of which builds on those before it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import nn

from framerate.core.registry import TRAINED_PARTS
from framerate.models.cure import Cure, CureDimensions
from framerate.models.finish import Finish, FinishDimensions
from framerate.models.flow import FlowDimensions, FlowNet
from framerate.models.layers import Conv
from framerate.models.msaf import Msaf, MsafDimensions

PARTS: dict[str, tuple[Callable[..., nn.Module], type]] = {
    "flow": (FlowNet, FlowDimensions),
    "cure": (Cure, CureDimensions),
    "finish": (Finish, FinishDimensions),
    "msaf": (Msaf, MsafDimensions),
}


def unfilled(part: str, **dimensions: Any) -> nn.Module:
    """The network, for weights to be loaded into."""
    network, record = PARTS[part]
    return network(record(**dimensions))


def untrained(part: str) -> nn.Module:
    network = unfilled(part)
    for layer in network.modules():
        if isinstance(layer, Conv):
            layer.randomise()
    return network


def needed_by(top: str) -> list[str]:
    """The part `top`, after all that it builds on."""
    return list(TRAINED_PARTS[: TRAINED_PARTS.index(top) + 1])
