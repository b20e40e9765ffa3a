"""Counting the operators that torch launches. On a GPU each is a kernel, and small ones leave it idle."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode  # the documented name has no public path

aten = torch.ops.aten
# These only describe or reserve memory.
LAUNCH_NOTHING = {aten._unsafe_view, aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty}


class OperatorCount(TorchDispatchMode):
    """Counts in a `with` block, and only in its own thread."""

    def __init__(self) -> None:
        super().__init__()
        self.launched = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # In inference mode, operators that only call others arrive whole. Resizing is one kernel, but would
        # come apart as it does for the compiler.
        if "upsample" not in func.name():
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        self.launched += not (func.is_view or func.overloadpacket in LAUNCH_NOTHING)
        return func(*args, **kwargs)
