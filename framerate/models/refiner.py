"""The last stage: correcting a recipe at full size, on some tiles."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from framerate.models.layers import Conv, UNet, output_conv, planar
from framerate.models.matching import lucas_kanade
from framerate.models.recipe import Recipe, tapped
from framerate.models.resampling import resample
from framerate.models.sampling import box_blur, log_length, mixed, pixel_size, resize, shifted, squash, swap
from framerate.models.tiles import Tiles, apart, stacked

CELL = 4  # pixels that share a code
LOCAL, CONTEXT, PULLS = 12, 15, 4
STILL_LEVEL = 4 / 255  # a pixel that changes by this much is half still
FAINTEST_EDGES = 0.003


def stillness(lumas: Tensor) -> Tensor:
    """Nx1: near 1 where the two frames of a 2Nx1 batch are alike, else near 0."""
    return torch.sub(*lumas.chunk(2)).mul_(1 / STILL_LEVEL).square_().add_(1).reciprocal_()


class Refiner(nn.Module):
    """A U-Net's code corrects both flows; with it, a perceptron picks each pixel's source: either warp, or neither."""

    def __init__(self, widths: Sequence[int], hidden: int) -> None:
        super().__init__()
        self.gather_local = Conv(LOCAL, widths[0], CELL, stride=CELL)
        self.gather_context = Conv(CONTEXT, widths[0], 1)
        self.body = UNet(widths, (1, *[2] * (len(widths) - 1)))
        self.correct = output_conv(widths[0], 2 + PULLS + 3)
        self.read_code = Conv(widths[0], hidden, 1)
        self.read_local = Conv(LOCAL, hidden, 1)
        self.choose = output_conv(hidden, 2)

    def forward(self, recipe: Recipe, tiles: Tiles, still: Tensor, t: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For NT tiles: the change to both frames' offsets for each cell, to the mask, and the logit of staying put."""
        count, pixel = len(t), pixel_size(tiles.lumas)
        with torch.no_grad():
            cells = tiles.cut(recipe.offsets.detach().flatten(1, 2), CELL).unflatten(1, (2, -1)) / pixel[..., None]
            moves = stacked(resize(apart(cells.flatten(1, 2)), [cells.shape[-1] * CELL] * 2), 2 * count)
            own = tiles.points().repeat(2, 1, 1, 1)
            points = own[:, :, None] + moves.unflatten(1, (2, -1))
            kernel = None if recipe.kernel is None else tiles.cut(recipe.kernel)
            warps = apart(tapped(resample(tiles.lumas, points, "bilinear"), kernel))
            sources_still = apart(resample(still.expand(2, -1, -1, -1, -1).flatten(0, 1), points[:, :, -1], "nearest"))
            unmoved = apart(resample(tiles.lumas, own, "nearest"))
            # Where each frame would show the other's unmoved pixel, had that moved with the rest.
            arrived = apart(resample(tiles.lumas, own + (points[:, :, -1] - swap(points[:, :, -1])), "bilinear"))
        mask = apart(tiles.cut(recipe.mask))
        with torch.no_grad():
            local, stays = _local_evidence(warps, unmoved, arrived, sources_still, mask)
            outlined = _outlined(unmoved)
            t = t.repeat_interleave(len(mask) // count, 0)
            context, pulls, edges = _context(warps, apart(cells[:, :, -1]), t)

        code = self.body((self.gather_local(local) + self.gather_context(context)).relu_())
        free, gains, shift, steepen = planar(self.correct(code)).split([2, PULLS, 2, 1], 1)
        # A slightly wrong velocity only softens, while a shift of both warps displaces: it is given less play.
        velocity, shift = free * 0.5 + (pulls * gains[:, None]).sum(2), shift * 0.1 + steepen * edges
        change = torch.cat([(shift - t * velocity) * pixel, (shift + (1 - t) * velocity) * pixel], 1)
        hidden = F.interpolate(self.read_code(code), local.shape[-2:], mode="bilinear") + self.read_local(local)
        lean, stay = planar(self.choose(hidden.relu_())).split(1, 1)
        leaned = torch.add(torch.logit(mask, 0.002), lean, alpha=4).sigmoid()
        return change, leaned - mask, torch.add(stays * 7 + outlined * 6.5 - 12, stay, alpha=6)


def _local_evidence(
    warps: Tensor, unmoved: Tensor, arrived: Tensor, sources_still: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    """What is seen of each pixel, channels last; and how far it is still in a way that motion does not explain."""
    rest, is_still = mixed(unmoved, mask), stillness(unmoved)
    pictures = torch.cat([*warps.chunk(2), rest], 1)
    first, second, _ = pictures.split(1, 1)
    early, late, resting = (pictures - box_blur(pictures, 2)).split(1, 1)
    contrasts = [first - second, rest - torch.lerp(first, second, mask), torch.lerp(early, late, mask), resting]
    contrasts += [early.abs() - late.abs(), *_beyond(swap(unmoved), arrived).chunk(2)]
    squashed = squash(torch.cat(contrasts, 1).mul_(20))
    stays = is_still * torch.add(*squashed[:, -2:].split(1, 1)).tanh_()
    shares = torch.cat([is_still, *sources_still.chunk(2), mask, stays], 1).mul_(2).sub_(1)
    return torch.cat([squashed, shares], 1).contiguous(memory_format=torch.channels_last), stays


def _outlined(unmoved: Tensor) -> Tensor:
    """Near 1 around edges that both frames have in one place. Plain pixels that are alike by chance have none."""
    first, second = (unmoved - box_blur(unmoved)).chunk(2)
    fixed = (first + second).abs_().sub_((first - second).abs_(), alpha=3).relu_()
    around = box_blur(F.avg_pool2d(fixed, CELL))
    return resize(around / (around + FAINTEST_EDGES), unmoved.shape[-2:])


def _beyond(values: Tensor, picture: Tensor) -> Tensor:
    """How far each value lies outside those of the picture within a pixel of it."""
    near = torch.stack(shifted(picture, ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))))
    return torch.maximum(values - near.amax(0), near.amin(0) - values).relu_()


def _context(warps: Tensor, moves: Tensor, t: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What is seen of each cell; NTx2xPULLS ways in which its velocity might change; and the edges of its shift."""
    cells = moves.shape[-2:]
    first, second = F.avg_pool2d(warps, 2).chunk(2)
    right, left, below, above = shifted(first + second, ((1, 0), (-1, 0), (0, 1), (0, -1)))
    dx, dy, change = (right - left) / 4, (below - above) / 4, second - first
    moments = F.avg_pool2d(torch.cat([dx * dx, dy * dy, dx * dy, dx * change, dy * change], 1), 2)
    (near, structure), (wide, _) = lucas_kanade(moments), lucas_kanade(box_blur(moments))
    edges, velocity = moves - box_blur(moves), torch.sub(*moves.chunk(2)).neg_()
    pulls = torch.stack([near * 2, wide * 2, torch.sub(*edges.chunk(2)) * -2, velocity * 0.03], 2)
    features = [
        squash(torch.cat([near * 2, wide * 2, *edges.chunk(2), velocity / -8], 1)),
        structure,
        log_length(velocity) * 0.5,
        (t * 4 - 2).expand(-1, 1, *cells),
    ]
    return torch.cat(features, 1), pulls, torch.add(*edges.chunk(2))
