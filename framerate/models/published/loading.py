"""Reading the authors' checkpoint without running any code that it may hold."""

from __future__ import annotations

import warnings
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.core.errors import ModelError

SIGNATURES = (b"PK\3\4", b"\x80\x02\x8a")  # torch's two file formats
PARTS = {"FE", "OF", "Fuser", "INR"}
PARAMETERS = 247


class Weights(dict[str, Tensor]):
    def conv(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        weight = self[f"{name}.weight"]
        return F.conv2d(x, weight, self[f"{name}.bias"], stride, (weight.shape[2] // 2, weight.shape[3] // 2))


class _Inert:
    """Stands in for whatever class or function the file names, and does nothing."""

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def is_pickled(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith(SIGNATURES)


def load_published(path: Path, device: torch.device) -> Weights:
    try:
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_archive else []
        stand_ins = [(type("Inert", (_Inert,), {}), name) for name in names]
        with torch.serialization.safe_globals(stand_ins), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
            content = torch.load(path, map_location="cpu", weights_only=True)
        state = content.get("state_dict", content)
        is_cure = len(state) == PARAMETERS and {key.partition(".")[0] for key in state} == PARTS
        weights = Weights({key: value.float().to(device) for key, value in state.items()} if is_cure else {})
    except Exception as error:  # torch raises all kinds for a malformed file
        raise ModelError(f"{path}: not a readable checkpoint") from error
    if not weights:
        raise ModelError(f"{path}: neither framerate weights nor the CURE authors' checkpoint")
    return weights
