"""The weights file: safetensors, with a version, and each part's dimensions and record of training."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor, nn

from framerate.core.errors import ModelError
from framerate.core.files import atomic
from framerate.core.registry import DEFAULT_MODEL, MODELS
from framerate.models.migration import migrated
from framerate.models.parts import unfilled

FORMAT = 4


@dataclass
class Checkpoint:
    """Trained parts by name: see `PARTS`."""

    parts: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    records: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    dimensions: dict[str, dict[str, Any]] = field(default_factory=dict)  # those left out are the defaults

    def put(self, part: str, network: Any, records: list[dict[str, Any]]) -> None:
        self.update(Checkpoint({part: network.state_dict()}, {part: records}, {part: asdict(network.dimensions)}))

    def update(self, other: Checkpoint) -> None:
        self.parts |= other.parts
        self.records |= other.records
        self.dimensions |= {part: other.dimensions.get(part, {}) for part in other.parts}

    def with_a_finish(self) -> Checkpoint:
        """The finish serves any recipe, so a file without one, as all were up to format 3, takes the shipped one."""
        if "finish" in self.parts or "cure" not in self.parts:
            return self
        shipped = MODELS[DEFAULT_MODEL].shipped_weights
        assert shipped is not None
        whole = Checkpoint.load(shipped)
        whole.update(self)
        return whole

    def save(self, path: Path) -> None:
        """Store in half precision, which is what the networks compute in at best."""
        tensors = {
            f"{part}.{key}": value.detach().cpu().half().contiguous()
            for part, state in self.parts.items()
            for key, value in state.items()
        }
        header = json.dumps({"format": FORMAT, "records": self.records, "dimensions": self.dimensions})
        with atomic(path) as partial:
            partial.write_bytes(safetensors.torch.save(tensors, {"framerate": header}))

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        try:
            with safetensors.safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["framerate"])
                if header["format"] > FORMAT:
                    raise ModelError(f"{path}: these weights need a newer version of framerate")
                checkpoint = cls(records=header["records"], dimensions=header.get("dimensions", {}))
                for name in file.keys():  # noqa: SIM118 (not a mapping)
                    part, _, key = name.partition(".")
                    checkpoint.parts.setdefault(part, {})[key] = file.get_tensor(name)
                for part, state in checkpoint.parts.items():
                    checkpoint.parts[part] = migrated(part, state, header["format"])
        except FileNotFoundError as error:
            raise ModelError(f"{path}: no such weights file") from error
        except (
            OSError,
            IndexError,
            KeyError,
            RuntimeError,
            TypeError,
            ValueError,
            safetensors.SafetensorError,
        ) as error:
            raise ModelError(f"{path}: not a framerate weights file") from error
        if not all(value.isfinite().all() for state in checkpoint.parts.values() for value in state.values()):
            raise ModelError(f"{path}: the weights are damaged")
        return checkpoint

    def network(self, part: str, source: object) -> nn.Module:
        """One part, built to its own dimensions; `source` names the file in messages."""
        if part not in self.parts:
            raise ModelError(f"{source}: holds no {part} network")
        try:
            network = unfilled(part, **self.dimensions.get(part, {}))
            network.load_state_dict(self.parts[part])
        except (RuntimeError, TypeError, ValueError) as error:
            raise ModelError(f"{source}: the weights do not fit the {part} network") from error
        return network
