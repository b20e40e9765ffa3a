"""Records of tensors, nested at will, joined into batches and taken apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")
R = TypeVar("R")


def mapped(function: Callable[..., Any], *records: T) -> T:
    """A record like these, of `function` over the tensors that they hold in each place."""
    first: Any = records[0]
    others: Any = records
    if isinstance(first, dict):
        return {key: mapped(function, *(record[key] for record in others)) for key in first}  # type: ignore[return-value]
    if not isinstance(first, list | tuple):
        return function(*records) if isinstance(first, Tensor) else first
    parts = [mapped(function, *places) for places in zip(*others, strict=True)]
    rebuild: Any = getattr(first, "_make", type(first))
    return rebuild(parts)


def tensors_of(record: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, record)
    return found


def joined(records: Sequence[T]) -> T:
    return mapped(lambda *tensors: torch.cat(tensors), *records)


def selected(record: T, places: Tensor, count: int) -> T:
    """Those places of a batch of `count`, in each tensor of N or 2N."""
    return mapped(lambda tensor: tensor.unflatten(0, (-1, count)).index_select(1, places).flatten(0, 1), record)


def padded(items: Sequence[T], most: int) -> list[T]:
    """With the last repeated up to a power of two, or `most`: a device then meets few shapes."""
    return [*items, *[items[-1]] * (min(1 << (len(items) - 1).bit_length(), most) - len(items))]


def in_batches(function: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T], size: int) -> list[R]:
    """A result for each item, from `function` over padded batches of up to `size`."""
    batches = (items[start : start + size] for start in range(0, len(items), size))
    return [result for batch in batches for result in function(padded(batch, size))[: len(batch)]]
