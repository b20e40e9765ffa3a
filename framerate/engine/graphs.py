"""Recording a function's operators once as a CUDA graph: launching thousands costs more than running them.

Nothing is compiled or fused, so a replay gives the very same numbers.
"""

from __future__ import annotations

import threading
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from framerate.engine.batches import mapped, tensors_of

P = ParamSpec("P")
T = TypeVar("T")
EAGER_CALLS = 3  # with one set of shapes, before they count as usual
MOST_RECORDINGS = 4
_recording = threading.Lock()


class Replayed(Generic[P, T]):
    """`function`, which on a CUDA device is recorded after a few calls with the same shapes.

    It must take and give only tensors, nested at will, and never look at their values.
    """

    def __init__(self, function: Callable[P, T], device: torch.device) -> None:
        self.function: Callable[..., T] = function
        self.is_on = device.type == "cuda"
        self.calls: Counter[tuple] = Counter()
        self.recordings: dict[tuple, Callable[..., T]] = {}

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> T:
        if not self.is_on:
            return self.function(*arguments)
        shapes = tuple((tensor.shape, tensor.dtype) for tensor in tensors_of(arguments))
        self.calls[shapes] += 1
        if self.calls[shapes] == EAGER_CALLS and len(self.recordings) < MOST_RECORDINGS:
            try:
                with _recording:
                    self.recordings[shapes] = _replay_of(self.function, arguments)
            except RuntimeError:
                self.turn_off()
        return self.recordings.get(shapes, self.function)(*arguments)

    def turn_off(self) -> None:
        """Run eagerly from now on, and free what the recordings hold."""
        self.is_on = False
        self.recordings.clear()


def _replay_of(function: Callable[..., T], examples: tuple) -> Callable[..., T]:
    inputs = mapped(Tensor.clone, examples)
    graph, outputs = captured(lambda: function(*inputs))

    def replay(*arguments: Any) -> T:
        mapped(Tensor.copy_, inputs, arguments)
        graph.replay()
        return mapped(Tensor.clone, outputs)

    return replay


class _Witness(TorchFunctionMode):
    """Notes the tensors that operators read, without keeping them alive."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: list[weakref.ref[Tensor]] = []

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for argument in (*args, *(kwargs or {}).values()):
            leaves = argument if isinstance(argument, list | tuple) else [argument]
            self.seen += [weakref.ref(leaf) for leaf in leaves if isinstance(leaf, Tensor)]
        return function(*args, **kwargs or {})


def captured(call: Callable[[], T]) -> tuple[torch.cuda.CUDAGraph, T]:
    """The graph, and the tensors that each replay fills."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream), _Witness() as witness:
        call()  # libraries set themselves up for each stream
    # The graph reads cached tables by address, so they must outlive their caches.
    graph.tables = [tensor for reference in witness.seen if (tensor := reference()) is not None]  # type: ignore[attr-defined]
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        return graph, call()
