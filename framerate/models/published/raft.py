"""RAFT (Teed and Deng, 2020), as the checkpoint's `OF` part holds it."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.published.loading import Weights

ITERATIONS = 50
STRIDE, LEVELS, RADIUS = 8, 4, 4


class Encoded(NamedTuple):
    """Once per frame."""

    matching: Tensor
    context: Tensor


def _margins(length: int) -> tuple[int, int]:
    extra = -length % STRIDE
    return extra // 2, extra - extra // 2


def encode(weights: Weights, image: Tensor) -> Encoded:
    image = F.pad(image, (*_margins(image.shape[3]), *_margins(image.shape[2])), mode="replicate")
    return Encoded(_encoder(weights, "OF.fnet", image), _encoder(weights, "OF.cnet", image))


def _encoder(weights: Weights, name: str, x: Tensor) -> Tensor:
    def layer(conv: str, norm: str, x: Tensor, stride: int = 1) -> Tensor:
        x = weights.conv(f"{name}.{conv}", x, stride)
        if f"{name}.{norm}.weight" not in weights:
            return F.instance_norm(x)
        mean, variance, scale, bias = (
            weights[f"{name}.{norm}.{key}"] for key in ("running_mean", "running_var", "weight", "bias")
        )
        return F.batch_norm(x, mean, variance, scale, bias)

    x = layer("conv1", "norm1", x, 2).relu_()
    for stage in (1, 2, 3):
        for place in (0, 1):
            block, stride = f"layer{stage}.{place}", 2 if stage > 1 and place == 0 else 1
            skip = layer(f"{block}.downsample.0", f"{block}.norm3", x, 2) if stride == 2 else x
            x = layer(f"{block}.conv1", f"{block}.norm1", x, stride).relu_()
            x = (skip + layer(f"{block}.conv2", f"{block}.norm2", x).relu_()).relu_()
    return weights.conv(f"{name}.conv2", x)


def flow(weights: Weights, first: Encoded, second: Encoded, size: tuple[int, int]) -> Tensor:
    """1x2xHxW, in pixels, from the first frame to the second."""

    def conv(name: str, *inputs: Tensor) -> Tensor:
        return weights.conv(f"OF.update_block.{name}", torch.cat(inputs, 1))

    height, width = first.matching.shape[-2:]
    volumes = [(first.matching[0].flatten(1).T @ (second.matching[0].flatten(1) / 16)).view(-1, 1, height, width)]
    while len(volumes) < LEVELS:
        volumes.append(F.avg_pool2d(volumes[-1], 2))
    state, context = first.context[:, :128].tanh(), first.context[:, 128:].relu()
    sides = (torch.arange(side, device=state.device) for side in (width, height))
    cells = torch.stack(torch.meshgrid(*sides, indexing="xy"))[None].float()
    coarse = torch.zeros_like(cells)
    for _ in range(ITERATIONS):
        costs = conv("encoder.convc2", conv("encoder.convc1", _look_up(volumes, cells + coarse)).relu_()).relu_()
        shape = conv("encoder.convf2", conv("encoder.convf1", coarse).relu_()).relu_()
        update = torch.cat([context, conv("encoder.conv", costs, shape).relu_(), coarse], 1)
        for turn in (1, 2):
            gate, reset = (conv(f"gru.conv{kind}{turn}", state, update).sigmoid_() for kind in "zr")
            state = torch.lerp(state, conv(f"gru.convq{turn}", reset * state, update).tanh_(), gate)
        coarse = coarse + conv("flow_head.conv2", conv("flow_head.conv1", state).relu_())

    shares = (conv("mask.2", conv("mask.0", state).relu_()) / 4).view(1, 9, STRIDE**2, height, width).softmax(1)
    neighbours = F.unfold(coarse * STRIDE, 3, padding=1).view(2, 9, 1, height, width)
    fine = F.pixel_shuffle((shares * neighbours).sum(1), STRIDE).transpose(0, 1)
    top, left = (_margins(side)[0] for side in size)
    return fine[..., top : top + size[0], left : left + size[1]]


def _look_up(volumes: list[Tensor], targets: Tensor) -> Tensor:
    steps = torch.arange(-RADIUS, RADIUS + 1, device=targets.device)
    window = torch.stack(torch.meshgrid(steps, steps, indexing="ij"), 2)  # the slower index is horizontal
    found = []
    for level, volume in enumerate(volumes):
        places = targets[0].flatten(1).T[:, None, None] / 2**level + window
        grid = (2 * places + 1) / places.new_tensor([volume.shape[3], volume.shape[2]]) - 1
        found.append(F.grid_sample(volume, grid, align_corners=False).flatten(1))
    return torch.cat(found, 1).T.unflatten(1, targets.shape[-2:])[None]
