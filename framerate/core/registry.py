"""The models. Options, `models`, `eval` and `bench` all follow from these entries."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Literal

QUALITIES = ("fast", "standard", "best")
DEFAULT_QUALITY = "standard"


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    loader: str  # "module:function", imported when it is needed, since torch takes a second
    weights: Literal["shipped", "brought", "none"]
    qualities: tuple[str, ...] = (DEFAULT_QUALITY,)
    ratios: str = "any"

    @property
    def shipped_weights(self) -> Path | None:
        if self.weights != "shipped":
            return None
        return Path(str(resources.files("framerate.weights") / f"{self.name}.safetensors"))


MODELS = {
    entry.name: entry
    for entry in (
        Entry(
            "cure",
            "compact CURE, trained by framerate; or its authors' file",
            "framerate.engine.loaders:cure",
            "shipped",
            QUALITIES,
        ),
        Entry(
            "msaf",
            "MSAF, trained by framerate; slower, with a slightly higher PSNR",
            "framerate.engine.loaders:msaf",
            "shipped",
            QUALITIES,
            "any, from the nearest midpoints",
        ),
        Entry(
            "rife",
            "RIFE 4.25 or 4.26, by its authors; you bring their flownet.pkl as --weights",
            "framerate.engine.rife:load",
            "brought",
            ("fast", DEFAULT_QUALITY),
        ),
        Entry("blend", "a cross-fade, with no network", "framerate.engine.loading:blend", "none"),
    )
}
DEFAULT_MODEL = "cure"
TRAINED_PARTS = ("flow", "cure", "finish", "msaf")  # each builds on those before it
MINTERPOLATE = "minterpolate"  # FFmpeg's filter, which only `eval` runs
