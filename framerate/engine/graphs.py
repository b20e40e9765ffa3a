"""Recording a function's operators once, to replay them without Python.

These networks are a thousand small operators. On a GPU, launching them costs more than running
them; on the CPU, threads queue for the interpreter lock after each. Nothing is compiled or fused,
so a replay gives the very same numbers.
"""

from __future__ import annotations

import threading
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import TreeSpec, tree_flatten, tree_unflatten

P = ParamSpec("P")
T = TypeVar("T")
Flat = Callable[..., Sequence[Tensor]]  # from tensors to tensors
EAGER_CALLS = 3  # with one set of shapes, before they count as usual
MOST_RECORDINGS = 4
SIZE_QUERIES = (Tensor.shape.__get__, Tensor.size, Tensor.numel, Tensor.__len__)  # type: ignore[attr-defined]
_recording = threading.Lock()


class Replayed(Generic[P, T]):
    """`function`, which when turned on is recorded after a few calls with the same shapes.

    It must take and give only tensors, nested at will, and never look at their values.
    """

    def __init__(self, function: Callable[P, T]) -> None:
        self.function: Callable[..., T] = function
        self.recorder: Callable[..., Flat] | None = None
        self.calls: Counter[tuple] = Counter()
        self.recordings: dict[tuple, tuple[Flat, TreeSpec]] = {}

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> T:
        if self.recorder:
            tensors, nesting = tree_flatten(arguments)
            shapes = tuple((tensor.shape, tensor.dtype) for tensor in tensors)
            self.calls[shapes] += 1
            if self.calls[shapes] == EAGER_CALLS and len(self.recordings) < MOST_RECORDINGS:
                self._record(self.recorder, shapes, tensors, nesting)
            if recording := self.recordings.get(shapes):
                replay, result_nesting = recording
                return tree_unflatten(replay(*tensors), result_nesting)
        return self.function(*arguments)

    def _record(self, recorder: Callable[..., Flat], shapes: tuple, tensors: list[Tensor], nesting: TreeSpec) -> None:
        result_nestings = []

        def flat(*inputs: Tensor) -> Sequence[Tensor]:
            outputs, result_nesting = tree_flatten(self.function(*tree_unflatten(inputs, nesting)))
            result_nestings.append(result_nesting)
            return tuple(outputs)

        try:
            with _recording:
                self.recordings[shapes] = recorder(flat, tensors), result_nestings[0]
        except RuntimeError:
            self.turn_off()

    def turn_on(self, device: torch.device) -> None:
        self.recorder = {"cuda": _cuda_graph, "cpu": _trace}.get(device.type)

    def turn_on_for_gpu(self, device: torch.device) -> None:
        """For functions that use autograd or changing weights, which the CPU's trace cannot follow."""
        if device.type == "cuda":
            self.turn_on(device)

    def turn_off(self) -> None:
        """Run eagerly from now on, and free what the recordings hold."""
        self.recorder = None
        self.recordings.clear()


class _Witness(TorchFunctionMode):
    """Notes the tensors that operators read, without keeping them alive."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: list[weakref.ref[Tensor]] = []

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.seen += [weakref.ref(leaf) for leaf in tree_flatten((args, kwargs))[0] if isinstance(leaf, Tensor)]
        return function(*args, **kwargs or {})


def _cuda_graph(function: Flat, examples: list[Tensor]) -> Flat:
    inputs, graph, stream = [tensor.clone() for tensor in examples], torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream), _Witness() as witness:
        function(*inputs)  # libraries set themselves up for each stream
    # The graph reads cached tables by address, so they must outlive their caches.
    graph.tables = [tensor for reference in witness.seen if (tensor := reference()) is not None]  # type: ignore[attr-defined]
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        outputs = function(*inputs)

    def replay(*tensors: Tensor) -> Sequence[Tensor]:
        for fixed, tensor in zip(inputs, tensors, strict=True):
            fixed.copy_(tensor)
        graph.replay()
        return [output.clone() for output in outputs]

    return replay


class _PlainSizes(TorchFunctionMode):
    """The tracer would turn sizes into tensors, to allow for other shapes. Ours are fixed."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        state = torch._C._get_tracing_state()
        if function in SIZE_QUERIES:
            torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
        try:
            return function(*args, **kwargs or {})
        finally:
            torch._C._set_tracing_state(state)  # type: ignore[attr-defined]


def _trace(function: Flat, examples: list[Tensor]) -> Flat:
    def with_plain_sizes(*inputs: Tensor) -> Sequence[Tensor]:
        with _PlainSizes():
            return function(*inputs)

    # The tracer tells inputs apart by identity, so a tensor that is given twice needs two views.
    inputs = tuple(tensor[...] for tensor in examples)
    with warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace(with_plain_sizes, inputs, check_trace=False, _store_inputs=False)
    # Otherwise most of its memory goes to copies of 0, 1 and 2.
    torch._C._jit_pass_constant_pooling(traced.graph)  # type: ignore[attr-defined]

    def replay(*tensors: Tensor) -> Sequence[Tensor]:
        with torch.jit.optimized_execution(False):
            return traced(*tensors)

    return replay
