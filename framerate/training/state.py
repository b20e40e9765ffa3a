"""The file from which a stopped training run resumes."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

import torch
from torch import nn

from framerate.core.errors import UsageError
from framerate.core.files import atomic
from framerate.models.migration import migrated, renamed
from framerate.training.optimise import Optimiser

FORMAT = 4


def save_state(path: Path, part: str, network: nn.Module, optimiser: Optimiser) -> None:
    state = {"format": FORMAT, "part": part, "network": network.state_dict(), "optimiser": optimiser.state()}
    with atomic(path) as partial:
        torch.save(state, partial)


def restore_state(path: Path, part: str, network: nn.Module, optimiser: Optimiser) -> None:
    try:
        state = torch.load(path, "cpu", weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise UsageError(f"{path}: damaged; remove its folder to start again") from error
    if state["format"] > FORMAT or state["part"] != part:
        raise UsageError(f"{path.parent}: belongs to another kind of run; remove it or choose another output")
    network.load_state_dict(migrated(part, state["network"], state["format"]))
    optimiser.restore(_migrated_moments(state, optimiser) if state["format"] < FORMAT else state["optimiser"])


def _migrated_moments(state: dict[str, Any], optimiser: Optimiser) -> dict[str, Any]:
    """An earlier format's optimiser in today's shapes. It stores moments by position, not by name."""
    part, saved = state["part"], optimiser.state()
    saved["progress"] = state["optimiser"]["progress"]
    for kind, names in optimiser.names.items():
        old_names = [name for name in state["network"] if {renamed(name), f"finest.{name}"} & set(names)]
        old = {old_names[place]: moments for place, moments in state["optimiser"][kind]["state"].items()}
        first: dict[str, torch.Tensor] = next(iter(old.values()), {})
        moments = {
            key: migrated(part, {name: values[key] for name, values in old.items()}, state["format"], are_weights=False)
            for key in first.keys() - {"step"}
        }
        saved[kind]["state"] = {
            place: {key: moments[key][name] if key in moments else value.clone() for key, value in first.items()}
            for place, name in enumerate(names)
            if first
        }
    return saved
