"""CUDA graphs: these networks are so small that launching their kernels costs more than running them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

P = ParamSpec("P")
T = TypeVar("T")
EAGER_CALLS = 12  # with one set of shapes, before a recording is worth its cost
MOST_GRAPHS = 4


class Replayed(Generic[P, T]):
    """`function`, replayed from a recording once it has often been called with the same shapes on CUDA.

    It must take and give only tensors, nested at will, and never wait for the device.
    """

    def __init__(self, function: Callable[P, T], device: torch.device) -> None:
        self.function, self.is_on = function, device.type == "cuda"
        self.calls: Counter[tuple] = Counter()
        self.graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, Any, T]] = {}

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> T:
        if self.is_on:
            tensors = tree_leaves(arguments)
            shapes = tuple((tensor.shape, tensor.dtype) for tensor in tensors)
            self.calls[shapes] += 1
            if self.calls[shapes] == EAGER_CALLS and len(self.graphs) < MOST_GRAPHS:
                self._record(shapes, arguments)
            if shapes in self.graphs:
                graph, inputs, outputs = self.graphs[shapes]
                for fixed, tensor in zip(tree_leaves(inputs), tensors, strict=True):
                    fixed.copy_(tensor)
                graph.replay()
                return tree_map_only(Tensor, Tensor.clone, outputs)
        return self.function(*arguments)  # type: ignore[call-arg]

    def _record(self, shapes: tuple, arguments: Any) -> None:
        inputs, graph = tree_map_only(Tensor, Tensor.clone, arguments), torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream):
                self.function(*inputs)  # type: ignore[call-arg]  # libraries set themselves up for each stream
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                outputs = self.function(*inputs)  # type: ignore[call-arg]
        except RuntimeError:
            self.turn_off()
        else:
            self.graphs[shapes] = graph, inputs, outputs

    def turn_off(self) -> None:
        """Run eagerly from now on, and free what the recordings hold."""
        self.is_on = False
        self.graphs.clear()
