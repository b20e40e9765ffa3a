"""From a model's name and a weights file to something that interpolates."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from framerate.core.errors import ModelError
from framerate.core.frames import Colour, Layout
from framerate.engine.interpolator import Blend, Interpolator


@dataclass(frozen=True)
class Model:
    """Loaded once, and then set up for each video with its layout, colour and tile size."""

    device: str
    for_video: Callable[[Layout, Colour, int | None], Interpolator]

    @property
    def cuda_index(self) -> str | None:
        kind, _, index = self.device.partition(":")
        return (index or "0") if kind == "cuda" else None


def shipped_weights(model: str) -> Path:
    return Path(str(resources.files("framerate.weights") / f"{model}.safetensors"))


def weights_file(model: str, weights: Path | None) -> Path | None:
    return None if model == "blend" else weights or shipped_weights(model)


def load_model(model: str, weights: Path | None, device: str) -> Model:
    path = weights_file(model, weights)
    if path is None and device in ("auto", "cpu"):
        return Model("cpu", lambda layout, _colour, _tile: Blend(layout))
    if path is not None and not path.is_file():
        raise ModelError(f"{path}: no such weights file")
    return _load(model, path, path and path.stat().st_mtime_ns, device)


@functools.lru_cache(maxsize=8)
def _load(model: str, path: Path | None, _modified: int | None, device_name: str) -> Model:
    # torch takes a second to import, so only those who need it wait for it.
    from framerate.engine.flow_based import CureInterpolator
    from framerate.engine.midpoints import MsafInterpolator
    from framerate.engine.published import PublishedInterpolator
    from framerate.models.checkpoint import Checkpoint
    from framerate.models.hardware import fastest_precision, find_device
    from framerate.models.layers import set_precision
    from framerate.models.parts import build
    from framerate.models.published.loading import is_pickled, load_published

    device = find_device(device_name)
    if path is None:
        return Model(str(device), lambda layout, _colour, _tile: Blend(layout))
    if model == "cure" and is_pickled(path):
        weights = load_published(path, device)
        return Model(
            str(device), lambda layout, colour, tile: PublishedInterpolator(layout, colour, device, tile, weights)
        )

    checkpoint, networks = Checkpoint.load(path), build(model)
    for name, network in networks.items():
        checkpoint.fill(name, network, path)
        set_precision(network.to(device).requires_grad_(False), fastest_precision(device), cast_weights=True)
    kind: Callable[..., Interpolator] = CureInterpolator if model == "cure" else MsafInterpolator
    return Model(str(device), lambda layout, _colour, tile: kind(layout, device, tile, **networks))
