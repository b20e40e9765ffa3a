"""The caller's numpy arrays and torch tensors: checking them, and answering in kind."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from framerate.core.errors import UsageError
from framerate.core.frames import Planes
from framerate.core.settings import MAX_PIXELS, MAX_SIDE
from framerate.media.array_source import CHANNELS, store_planes

TYPES = ("uint8", "uint16", "float16", "bfloat16", "float32", "float64")
OVERSHOOT = 0.25  # past 0..1, as a generator's unclamped output has; more is another scale


def is_tensor(value: object) -> bool:
    """Without importing torch: a caller who has a tensor has done so."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value)


@dataclass(frozen=True)
class Kind:
    """What all frames of one call share."""

    shape: tuple[int, ...]
    dtype: Any
    device: Any  # None for numpy

    @classmethod
    def of(cls, frame: Any) -> Kind:
        if not is_array(frame):
            raise UsageError(f"a frame is a numpy array or a torch tensor, not {type(frame).__name__}")
        kind = cls(tuple(frame.shape), frame.dtype, frame.device if is_tensor(frame) else None)
        if (name := str(kind.dtype).removeprefix("torch.")) not in TYPES:
            raise UsageError(f"frames hold uint8, uint16 or floats, not {name}")
        if frame.ndim not in (2, 3) or 0 in kind.shape or (*kind.shape, 1)[2] not in CHANNELS:
            raise UsageError(f"a frame is height x width x channels, with 1, 3 or 4 channels last, not {kind.shape}")
        if max(kind.shape) > MAX_SIDE or kind.shape[0] * kind.shape[1] > MAX_PIXELS:
            raise UsageError(f"a frame is at most {MAX_SIDE} x {MAX_PIXELS // MAX_SIDE} pixels, not {kind.shape}")
        return kind

    def __str__(self) -> str:
        return f"{self.shape} {self.dtype}" + (f" on {self.device}" if self.device else "")

    @property
    def _host_type(self) -> Any:
        """A tensor's type, or the nearest that numpy has."""
        torch = sys.modules["torch"]
        return torch.float32 if self.dtype == torch.bfloat16 else self.dtype

    def taken(self, frame: Any) -> np.ndarray:
        """A copy as height x width x channels, since the caller may reuse its buffer."""
        if (other := Kind.of(frame)) != self:
            raise UsageError(f"the frames differ: {self}, then {other}")
        if self.device:
            frame = frame.to(self._host_type).numpy(force=True)
        array = np.atleast_3d(np.array(frame, order="C"))
        if array.dtype.kind == "f":
            low, high = array.min(), array.max()
            if not -OVERSHOOT <= low <= high <= 1 + OVERSHOOT:
                raise UsageError(f"floats lie between 0 and 1, but a frame's run from {low:.3g} to {high:.3g}")
        return array

    def empty(self, *count: int) -> Any:
        if self.device:
            return sys.modules["torch"].empty(*count, *self.shape, dtype=self.dtype, device=self.device)
        return np.empty((*count, *self.shape), self.dtype)

    def given(self, planes: Planes, target: Any = None) -> Any:
        """A picture as one of the caller's frames: in `target`, or else in a new one."""
        target = self.empty() if target is None else target
        if not self.device:
            store_planes(planes, np.atleast_3d(target))
            return target
        is_shared = target.is_cpu and self._host_type == self.dtype
        host = target if is_shared else target.new_empty(self.shape, dtype=self._host_type, device="cpu")
        store_planes(planes, np.atleast_3d(host.numpy()))
        return target if is_shared else target.copy_(host)
