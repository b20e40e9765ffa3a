"""The trained parts, each of which builds on those before it."""

from __future__ import annotations

from collections.abc import Callable

from torch import nn

from framerate.models.cure import Cure
from framerate.models.flow import FlowNet
from framerate.models.msaf import Msaf

PARTS: dict[str, Callable[[], nn.Module]] = {"flow": FlowNet, "cure": Cure, "msaf": Msaf}


def build(top: str) -> dict[str, nn.Module]:
    """The part `top` and all that it needs, untrained."""
    names = list(PARTS)
    return {name: PARTS[name]() for name in names[: names.index(top) + 1]}
