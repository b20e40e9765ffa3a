"""The registry's loaders for the networks that are shipped."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from framerate.engine.flow_based import CureInterpolator
from framerate.engine.interpolator import Interpolator
from framerate.engine.loading import Model
from framerate.engine.midpoints import MsafInterpolator
from framerate.engine.published import PublishedInterpolator
from framerate.models.checkpoint import Checkpoint
from framerate.models.hardware import fastest_precision, find_device
from framerate.models.layers import set_precision
from framerate.models.parts import build
from framerate.models.pickles import is_pickled
from framerate.models.published.loading import load_published


def cure(path: Path, device_name: str, quality: str) -> Model:
    if not is_pickled(path):
        return _own(CureInterpolator, "cure", path, device_name)
    device = find_device(device_name)
    weights = load_published(path, device)
    return Model(str(device), lambda layout, colour, tile: PublishedInterpolator(layout, colour, device, tile, weights))


def msaf(path: Path, device_name: str, quality: str) -> Model:
    return _own(MsafInterpolator, "msaf", path, device_name)


def _own(kind: Callable[..., Interpolator], top: str, path: Path, device_name: str) -> Model:
    device, checkpoint, networks = find_device(device_name), Checkpoint.load(path), build(top)
    for name, network in networks.items():
        checkpoint.fill(name, network, path)
        set_precision(network.to(device).requires_grad_(False), fastest_precision(device), cast_weights=True)
    return Model(str(device), lambda layout, _colour, tile: kind(layout, device, tile, **networks))
