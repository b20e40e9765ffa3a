"""The network of RIFE 4.25 and 4.26 (Huang et al.), built around the tensors of a file that the user brings.

Five stages work from coarse to fine. Each looks at both frames as the flows so far bring them to time t,
corrects the flows, and states the blend mask afresh. Our own models never learn from it.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.core.errors import ModelError
from framerate.models.pickles import is_pickled, unpickled
from framerate.models.sampling import centres, pixel_size, sample

STRIDES = (16, 8, 4, 2, 1)  # of the stages, in pixels of the frame
LITE_STRIDES, LITE_WIDTH = (32, 16, 8, 4, 1), 24  # the lite files are told by their last stage's width
STAGE_STRIDE = 4  # within a stage
RESIDUALS = 8
MEMO = 8  # channels that a stage hands to the next
SLOPE = 0.2


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor

    def conv(self, x: Tensor, stride: int = 1) -> Tensor:
        return F.conv2d(x, self.weight, self.bias, stride, 1)

    def doubling(self, x: Tensor) -> Tensor:
        return F.conv_transpose2d(x, self.weight, self.bias, 2, 1)


class Stage(NamedTuple):
    halvings: list[Layer]
    residuals: list[Layer]
    output: Layer

    def __call__(self, x: Tensor) -> Tensor:
        """Four channels of flow, one of mask, and the memo; at the size of `x`."""
        x = x.to(self.output.weight.dtype, memory_format=torch.channels_last)
        for layer in self.halvings:
            x = F.leaky_relu_(layer.conv(x, 2), SLOPE)
        for layer in self.residuals:
            x = F.leaky_relu_(layer.conv(x).add_(x), SLOPE)
        return F.pixel_shuffle(self.output.doubling(x), 2).float()


class Rife(NamedTuple):
    encoder: list[Layer]
    stages: list[Stage]
    strides: tuple[int, ...]

    def coarser(self, times: int) -> Rife:
        """With every stage looking at a smaller picture: faster, and surer of large motion."""
        return self._replace(strides=tuple(stride * times for stride in self.strides))

    def encode(self, rgb: Tensor) -> Tensor:
        """Nx3 RGB in 0..1, padded below and to the right until the stages' strides divide it, with its features."""
        multiple, (height, width) = self.strides[0] * STAGE_STRIDE, rgb.shape[-2:]
        rgb = F.pad(rgb, (0, -width % multiple, 0, -height % multiple), mode="replicate")
        x = rgb.to(self.encoder[0].weight.dtype, memory_format=torch.channels_last)
        for layer, stride in zip(self.encoder, (2, 1, 1), strict=False):
            x = F.leaky_relu_(layer.conv(x, stride), SLOPE)
        return torch.cat([rgb, self.encoder[-1].doubling(x).float()], 1)

    def motion(self, first: Tensor, second: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """For encoded frames and Nx1x1x1 times: Nx4 flows from t into either, in pixels, and the first's Nx1 share."""
        pair, size = (first, second), first.shape[-2:]
        flows = handed = None
        for stage, stride in zip(self.stages, self.strides, strict=True):
            small = [side // stride for side in size]
            seen = pair if flows is None else map(_warped, pair, flows.chunk(2, 1))
            earlier, later = (_resized(frame, small) for frame in seen)
            inputs = [earlier[:, :3], later[:, :3], earlier[:, 3:], later[:, 3:], t.expand(-1, 1, *small)]
            if flows is not None and handed is not None:
                inputs += [_resized(handed, small), _resized(flows, small) / stride]
            found = stage(torch.cat(inputs, 1))
            found = _resized(found[:, :5] if stage is self.stages[-1] else found, size)
            flows = found[:, :4] * stride if flows is None else flows.add_(found[:, :4], alpha=stride)
            handed = found[:, 4:]
        assert flows is not None and handed is not None
        return flows, handed.sigmoid()


def _warped(frame: Tensor, flow: Tensor) -> Tensor:
    return sample(frame, torch.addcmul(centres(frame), flow, pixel_size(frame)))


def _resized(field: Tensor, size: list[int] | torch.Size) -> Tensor:
    return field if list(size) == list(field.shape[-2:]) else F.interpolate(field, size, mode="bilinear")


def tensor_shapes(widths: list[int], features: int) -> dict[str, tuple[int, ...]]:
    """All that a file must hold, for stages of these widths and an encoder with that many output channels."""
    shapes: dict[str, tuple[int, ...]] = {}

    def add(name: str, inputs: int, outputs: int, *, doubles: bool = False) -> None:
        shapes[f"{name}.weight"] = (inputs, outputs, 4, 4) if doubles else (outputs, inputs, 3, 3)
        shapes[f"{name}.bias"] = (outputs,)

    for number, inputs in enumerate((3, 16, 16)):
        add(f"encode.cnn{number}", inputs, 16)
    add("encode.cnn3", 16, features, doubles=True)
    for number, width in enumerate(widths):
        add(f"block{number}.conv0.0.0", 2 * (3 + features) + 1 + (5 + MEMO if number else 0), width // 2)
        add(f"block{number}.conv0.1.0", width // 2, width)
        for place in range(RESIDUALS):
            add(f"block{number}.convblock.{place}.conv", width, width)
            shapes[f"block{number}.convblock.{place}.beta"] = (1, width, 1, 1)
        add(f"block{number}.lastconv.0", width, 4 * (5 + MEMO), doubles=True)
    return shapes


def load_rife(path: Path, device: torch.device, dtype: torch.dtype) -> Rife:
    """From the authors' `flownet.pkl`, or the same tensors as safetensors. What only their training used is ignored."""
    state = _checked_tensors(path)

    def layer(name: str, gain: Tensor | None = None) -> Layer:
        weight, bias = state[f"{name}.weight"], state[f"{name}.bias"]
        if gain is not None:
            weight, bias = weight * gain.view(-1, 1, 1, 1), bias * gain.flatten()
        return Layer(weight.to(device, dtype, memory_format=torch.channels_last), bias.to(device, dtype))

    def stage(name: str) -> Stage:
        residuals = (f"{name}.convblock.{place}" for place in range(RESIDUALS))
        return Stage(
            [layer(f"{name}.conv0.{place}.0") for place in range(2)],
            [layer(f"{residual}.conv", state[f"{residual}.beta"]) for residual in residuals],
            layer(f"{name}.lastconv.0"),
        )

    stages = [stage(f"block{number}") for number in range(len(STRIDES))]
    is_lite = len(stages[-1].output.weight) == LITE_WIDTH
    return Rife([layer(f"encode.cnn{number}") for number in range(4)], stages, LITE_STRIDES if is_lite else STRIDES)


def _checked_tensors(path: Path) -> dict[str, Tensor]:
    try:
        stored = unpickled(path) if is_pickled(path) else safetensors.torch.load_file(path)
    except safetensors.SafetensorError as error:
        raise ModelError(f"{path}: not a readable checkpoint") from error
    state = {key.removeprefix("module."): value for key, value in stored.items()}
    widths = [state.get(f"block{number}.conv0.1.0.bias", torch.empty(0)).numel() for number in range(len(STRIDES))]
    shapes = tensor_shapes(widths, state.get("encode.cnn3.bias", torch.empty(0)).numel())
    if any(key not in state or state[key].shape != shape for key, shape in shapes.items()):
        raise ModelError(f"{path}: not the flownet.pkl of RIFE 4.25 or 4.26")
    if not all(state[key].isfinite().all() for key in shapes):
        raise ModelError(f"{path}: the weights are damaged")
    return {key: state[key].detach().float() for key in shapes}
