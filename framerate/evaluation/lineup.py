"""Which models a run of `eval` or `bench` sets side by side, and with what weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framerate.core.errors import UsageError
from framerate.core.registry import DEFAULT_MODEL, DEFAULT_QUALITY, MODELS
from framerate.core.settings import Settings


def usual_models(*, has_weights: bool) -> list[str]:
    """Those that run as installed. A file of weights is taken to be the default model's."""
    return [
        name
        for name, entry in MODELS.items()
        if entry.weights == "none" or (name == DEFAULT_MODEL if has_weights else entry.weights == "shipped")
    ]


def lineup(models: Sequence[str], qualities: Sequence[str], weights: str | None, **options: Any) -> list[Settings]:
    """Each model at each of the qualities that it has, or else at its default.

    If a model needs a file, `weights` is that file and the others keep their own.
    """
    entries = [MODELS[name] for name in dict.fromkeys(models)]
    takers = "brought" if any(entry.weights == "brought" for entry in entries) else "shipped"
    if weights and not any(entry.weights == takers for entry in entries):
        raise UsageError("none of these models takes --weights")
    return [
        Settings.parse(
            model=entry.name, quality=quality, weights=weights if entry.weights == takers else None, **options
        )
        for entry in entries
        for quality in [quality for quality in entry.qualities if quality in qualities] or [DEFAULT_QUALITY]
    ]


def label(settings: Settings) -> str:
    return settings.model if settings.quality == DEFAULT_QUALITY else f"{settings.model}-{settings.quality}"
