"""The registry's loaders for the networks that are shipped."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from framerate.engine import qualities
from framerate.engine.any_time import CureInterpolator
from framerate.engine.interpolator import Interpolator
from framerate.engine.loading import Model
from framerate.engine.midpoints import MsafInterpolator
from framerate.engine.published import PublishedInterpolator
from framerate.models.checkpoint import Checkpoint
from framerate.models.hardware import fastest_precision, find_device
from framerate.models.layers import set_precision
from framerate.models.parts import needed_by
from framerate.models.pickles import is_pickled
from framerate.models.published.loading import load_published


def cure(path: Path, device_name: str, quality: str) -> Model:
    if not is_pickled(path):
        return _own(CureInterpolator, "finish", path, device_name, qualities.CURE[quality])
    device = find_device(device_name)
    weights = load_published(path, device)
    return Model(str(device), lambda layout, colour, tile: PublishedInterpolator(layout, colour, device, tile, weights))


def msaf(path: Path, device_name: str, quality: str) -> Model:
    return _own(MsafInterpolator, "msaf", path, device_name, qualities.MSAF[quality])


def _own(
    kind: Callable[..., Interpolator], top: str, path: Path, device_name: str, quality: qualities.Quality
) -> Model:
    device, checkpoint = find_device(device_name), Checkpoint.load(path).with_a_finish()
    networks = {part: checkpoint.network(part, path).to(device).requires_grad_(False) for part in needed_by(top)}
    for network in networks.values():
        set_precision(network, fastest_precision(device), cast_weights=True)
    return Model(str(device), lambda layout, colour, tile: kind(layout, colour, device, tile, quality, **networks))
