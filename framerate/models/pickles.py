"""Reading torch's pickled files without running any code that they may hold."""

from __future__ import annotations

import warnings
from pathlib import Path

import torch
from torch import Tensor

from framerate.core.errors import ModelError

SIGNATURES = (b"PK\3\4", b"\x80\x02\x8a")  # torch's two file formats


class _Inert:
    """Stands in for whatever class or function the file names, and does nothing."""

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def is_pickled(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith(SIGNATURES)


def unpickled(path: Path) -> dict[str, Tensor]:
    """The tensors by name: those under `state_dict`, if the file has that."""
    try:
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_archive else []
        stand_ins = [(type("Inert", (_Inert,), {}), name) for name in names]
        with torch.serialization.safe_globals(stand_ins), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
            content = torch.load(path, map_location="cpu", weights_only=True)
        state = content.get("state_dict", content)
        return {str(key): value for key, value in state.items() if isinstance(value, Tensor)}
    except Exception as error:  # torch raises all kinds for a malformed file
        raise ModelError(f"{path}: not a readable checkpoint") from error
