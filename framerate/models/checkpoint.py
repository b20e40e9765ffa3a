"""The weights file: safetensors, with a version and the record of how each part was trained."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor, nn

from framerate.core.errors import ModelError
from framerate.core.files import atomic
from framerate.models.migration import migrated

FORMAT = 3


@dataclass
class Checkpoint:
    """Trained parts by name: `flow`, `cure` and `msaf`, each of which builds on those before it."""

    parts: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    records: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def update(self, other: Checkpoint) -> None:
        self.parts |= other.parts
        self.records |= other.records

    def save(self, path: Path) -> None:
        """Store in half precision, which is what the networks compute in at best."""
        tensors = {
            f"{part}.{key}": value.detach().cpu().half().contiguous()
            for part, state in self.parts.items()
            for key, value in state.items()
        }
        header = json.dumps({"format": FORMAT, "records": self.records})
        with atomic(path) as partial:
            partial.write_bytes(safetensors.torch.save(tensors, {"framerate": header}))

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        try:
            with safetensors.safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["framerate"])
                if header["format"] > FORMAT:
                    raise ModelError(f"{path}: these weights need a newer version of framerate")
                checkpoint = cls(records=header["records"])
                for name in file.keys():  # noqa: SIM118 (not a mapping)
                    part, _, key = name.partition(".")
                    checkpoint.parts.setdefault(part, {})[key] = file.get_tensor(name)
                for part, state in checkpoint.parts.items():
                    checkpoint.parts[part] = migrated(part, state, header["format"])
        except FileNotFoundError as error:
            raise ModelError(f"{path}: no such weights file") from error
        except (OSError, KeyError, RuntimeError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise ModelError(f"{path}: not a framerate weights file") from error
        if not all(value.isfinite().all() for state in checkpoint.parts.values() for value in state.values()):
            raise ModelError(f"{path}: the weights are damaged")
        return checkpoint

    def fill(self, part: str, network: nn.Module, source: object) -> None:
        """Load one part into its network; `source` names the file in messages."""
        if part not in self.parts:
            raise ModelError(f"{source}: holds no {part} network")
        try:
            network.load_state_dict(self.parts[part])
        except RuntimeError as error:
            raise ModelError(f"{source}: the weights do not fit the {part} network") from error
