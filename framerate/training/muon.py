"""Muon in float32. torch's own works in bfloat16, which on most CPUs takes twice as long as the network."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, DECAY = 0.95, 0.05
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.Optimizer):
    """Steps along the momentum with its singular values made alike. For matrices only."""

    def __init__(self, matrices: Iterable[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        stacks = defaultdict(list)
        for matrix in group["params"]:
            # A GPU gains more from one padded stack than the padding costs.
            stacks[matrix.shape if matrix.is_cpu else None].append(matrix)
        for matrices in stacks.values():
            shapes = [sorted(matrix.shape) for matrix in matrices]
            stack = matrices[0].new_zeros(len(matrices), *map(max, zip(*shapes, strict=True)))
            for matrix, padded in zip(matrices, stack, strict=True):
                if not self.state[matrix]:
                    self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
                momentum = self.state[matrix]["momentum_buffer"].lerp_(matrix.grad, 1 - MOMENTUM)
                torch.lerp(matrix.grad, momentum, MOMENTUM, out=_place_of(matrix, padded))
            kept = 1 - group["lr"] * DECAY
            for matrix, update in zip(matrices, _orthogonal(stack) * group["lr"], strict=True):
                matrix.mul_(kept).sub_(_place_of(matrix, update), alpha=max(1, len(matrix) / matrix.shape[1]) ** 0.5)


def _place_of(matrix: Tensor, padded: Tensor) -> Tensor:
    """Tall matrices lie on their side."""
    rows, columns = matrix.shape
    return (padded.T if rows > columns else padded)[:rows, :columns]


def _orthogonal(stack: Tensor) -> Tensor:
    linear, cubic, quintic = NEWTON_SCHULZ
    stack = stack / stack.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = stack @ stack.mT
        stack = torch.baddbmm(stack, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), stack, beta=linear)
    return stack
