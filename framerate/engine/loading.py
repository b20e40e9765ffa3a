"""From settings to something that interpolates."""

from __future__ import annotations

import functools
import logging
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from framerate.core.errors import ModelError
from framerate.core.frames import Colour, Layout
from framerate.core.registry import MODELS
from framerate.core.settings import Settings
from framerate.engine.interpolator import Blend, Interpolator


@dataclass(frozen=True)
class Model:
    """Loaded once, and then set up for each video with its layout, colour and tile size."""

    device: str
    for_video: Callable[[Layout, Colour, int | None], Interpolator]
    notice: str | None = None  # why `auto` left a card idle; loading logs it once

    @property
    def cuda_index(self) -> str | None:
        kind, _, index = self.device.partition(":")
        return (index or "0") if kind == "cuda" else None


def weights_file(settings: Settings) -> Path | None:
    return settings.weights or MODELS[settings.model].shipped_weights


def load_model(settings: Settings, device: str | None = None) -> Model:
    """On `device`, or else the first of the settings'."""
    path = weights_file(settings)
    if path is not None and not path.is_file():
        raise ModelError(f"{path}: no such weights file")
    modified = path and path.stat().st_mtime_ns
    return _load(settings.model, path, modified, device or settings.devices[0], settings.quality)


@functools.lru_cache(maxsize=8)
def _load(model: str, path: Path | None, _modified: int | None, device: str, quality: str) -> Model:
    notice = None
    if device == "auto" and path is not None:  # without weights there is no network, and no need of torch
        from framerate.models.hardware import automatic_device

        found, notice = automatic_device()
        device = str(found)
        if notice:
            _say_once(notice)
    return replace(pkgutil.resolve_name(MODELS[model].loader)(path, device, quality), notice=notice)


@functools.cache
def _say_once(line: str) -> None:
    logging.getLogger("framerate").warning(line)


def blend(_path: None, device: str, _quality: str) -> Model:
    if device not in ("auto", "cpu"):
        from framerate.models.hardware import find_device  # needs torch

        device = str(find_device(device))
    return Model(device.replace("auto", "cpu"), lambda layout, _colour, _tile: Blend(layout))
