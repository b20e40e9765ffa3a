"""The checkpoint's features, fuser and decoder, computed tile by tile with the whole frame's result.

The authors' code runs the fuser on transposed maps and stretches flow by W/(W-1). The weights have
learned both, so both are kept.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.published.loading import Weights

FEATURE_REACH = 18  # pixels that the feature network sees to either side
FUSER_REACH = 80
FUSER_STRIDE = 16


def _around(part: range, reach: int, length: int, unit: int = 1) -> range:
    return range(max(0, (part.start - reach) // unit * unit), min(length, part.stop + reach))


def features(weights: Weights, image: Tensor, tile: int, dtype: torch.dtype) -> Tensor:
    height, width = image.shape[-2:]
    result = image.new_empty(1, 64, height, width, dtype=dtype)
    step = max(4 * FEATURE_REACH, 2 * tile**2 // width)
    for top in range(0, height, step):
        rows = _around(range(top, top + step), FEATURE_REACH, height)
        x = start = weights.conv("FE.head.0", image[:, :, rows.start : rows.stop])
        for block in range(8):
            x = x + weights.conv(f"FE.body.{block}.body.2", weights.conv(f"FE.body.{block}.body.0", x).relu_())
        result[:, :, top : top + step] = (start + weights.conv("FE.body.8", x))[:, :, top - rows.start :][:, :, :step]
    return result


def synthesise(
    weights: Weights, sources: tuple[Tensor, Tensor], flows: tuple[Tensor, Tensor], t: float, tile: int
) -> Tensor:
    """RGB in 0..1 from both frames' features and the flows forward and backward."""
    height, width = flows[0].shape[-2:]
    result = flows[0].new_empty(1, 3, height, width)
    for top in range(0, height, tile):
        for left in range(0, width, tile):
            # In the ringed frame, which is a pixel larger on every side.
            wanted = range(top, min(top + tile, height) + 2), range(left, min(left + tile, width) + 2)
            rows, columns = (
                _around(part, FUSER_REACH, side + 2, FUSER_STRIDE)
                for part, side in zip(wanted, (height, width), strict=True)
            )
            code = _fuse(
                weights, _warps(sources, flows, t, rows, columns), (rows.start, columns.start), (height + 2, width + 2)
            )
            code = code[:, :, top - rows.start :, left - columns.start :][:, :, : len(wanted[0]), : len(wanted[1])]
            result[:, :, top : top + tile, left : left + tile] = _decode(weights, code, top, left, height, width, t)
    return (result / 2 + 0.5).clamp_(0, 1)


def _warps(
    sources: tuple[Tensor, Tensor], flows: tuple[Tensor, Tensor], t: float, rows: range, columns: range
) -> Tensor:
    """The four bilateral warps, over part of the ringed frame."""
    height, width = flows[0].shape[-2:]

    def unringed(part: range, length: int) -> Tensor:
        mirrored = (torch.arange(part.start, part.stop, device=flows[0].device) - 1).abs()
        return length - 1 - (length - 1 - mirrored).abs()

    y, x = unringed(rows, height)[:, None], unringed(columns, width)
    warps = []
    for side, direction, scale in ((0, 0, -t), (0, 1, t), (1, 0, 1 - t), (1, 1, t - 1)):
        dx, dy = flows[direction][0][:, y, x] * scale
        grid = torch.stack(
            [(2 * x + 1) / width - 1 + 2 * dx / (width - 1), (2 * y + 1) / height - 1 + 2 * dy / (height - 1)], 2
        )
        warps += [
            F.grid_sample(part.float(), grid[None], "bilinear", "reflection", False)
            for part in sources[side].split(16, 1)
        ]
    return torch.cat(warps, 1)


def _fuse(weights: Weights, x: Tensor, origin: tuple[int, int], whole: tuple[int, int], level: int = 1) -> Tensor:
    """One level of the U-Net on a tile that lies at `origin` in a map of size `whole`."""

    def conv(name: str, x: Tensor, stride: int) -> Tensor:
        key = next(key for key in weights if key.startswith(f"Fuser.{name}.") and key.endswith("weight"))
        padded = F.pad(x, (1, 1, 1, 1), mode="replicate")
        return F.conv2d(padded, weights[key].mT, weights[key.replace("weight", "bias")], stride).relu_()

    coarse = conv(f"enc{level}", x, 2)
    half = (whole[0] + 1) // 2, (whole[1] + 1) // 2
    if level < 4:
        coarse = _fuse(weights, coarse, (origin[0] // 2, origin[1] // 2), half, level + 1)
    for axis in (0, 1):  # the ratio is the whole frame's, which is seldom exactly 2
        places = torch.arange(x.shape[2 + axis], device=x.device) + origin[axis]
        places = ((places + 0.5) * (half[axis] / whole[axis]) - 0.5 - origin[axis] // 2).clamp(
            0, coarse.shape[2 + axis] - 1
        )
        share = places.frac().view(-1, *[1] * (1 - axis))
        coarse = torch.lerp(
            coarse.index_select(2 + axis, places.long()), coarse.index_select(2 + axis, places.ceil().long()), share
        )
    return conv(f"dec{5 - level}", torch.cat([coarse, x], 1), 1)


def _decode(weights: Weights, code: Tensor, top: int, left: int, height: int, width: int, t: float) -> Tensor:
    """The coordinate network. Reading each pixel's 3x3 codes is a convolution."""
    local = code.shape[1] * 9

    def dense(layer: int, x: Tensor, columns: slice = slice(None)) -> Tensor:
        return F.conv2d(
            x, weights[f"INR.layers.{layer}.weight"][:, columns, None, None], weights[f"INR.layers.{layer}.bias"]
        )

    def read(layer: int, start: int) -> Tensor:
        return F.conv2d(
            code, weights[f"INR.layers.{layer}.weight"][:, start : start + local].unflatten(1, (-1, 3, 3)).mT
        )

    y = (torch.arange(code.shape[2] - 2, device=code.device) + top) * 2 / (height - 1) - 1
    x = (torch.arange(code.shape[3] - 2, device=code.device) + left) * 2 / (width - 1) - 1
    y, x = torch.meshgrid(y, x, indexing="ij")
    hidden = (dense(0, torch.stack([y, x, torch.full_like(x, t)])[None], slice(3)) + read(0, 3)).relu_()
    for layer in (2, 6):
        hidden = (dense(layer + 2, dense(layer, hidden).relu_(), slice(local, None)) + read(layer + 2, 0)).relu_()
    return dense(10, hidden)
