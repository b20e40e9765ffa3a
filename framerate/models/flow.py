"""Optical flow in both directions, coarse to fine, for frames of any size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from framerate.models.correlation import STEPS, Describer, best_match, correlation, key_distance
from framerate.models.focus import Region, focus_of
from framerate.models.layers import Conv, Residual, output_conv, planar
from framerate.models.matching import CELL, Level
from framerate.models.sampling import box_blur, log_error, log_length, resize, shifted

NEAR = ((2, 0), (-2, 0), (0, 2), (0, -2))
FAR = ((4, 4), (-4, 4), (4, -4), (-4, -4))
SQUARE = tuple((x, y) for y in (-1, 0, 1) for x in (-1, 0, 1))
CANDIDATES = 14
STATE = 14


@dataclass(frozen=True)
class FlowDimensions:
    wide: tuple[int, int] = (96, 64)  # channels that refine, and that pick
    narrow: tuple[int, int] = (64, 48)
    context: int = 40
    key: int = 16
    coarsest_side: int = 16
    coarsest_passes: int = 2  # large motion is won or lost here, where a pass costs least
    largest_search: int = 40_000  # pixels of a level on which the whole frame is still searched


class Step(NamedTuple):
    """What one pass over a level gives. Training scores all of it."""

    level: Level
    matches: Tensor  # log match probabilities around the first candidate
    candidates: Tensor
    choice: Tensor
    picked: Tensor
    flow: Tensor
    uncertainty: Tensor  # log of the expected flow error, and the logit of being occluded in the other frame


class Estimate(NamedTuple):
    """What one level hands to the next."""

    flow: Tensor  # as changes of position
    state: Tensor
    context: Tensor | None


def halved(pictures: Tensor) -> Tensor:
    """The next coarser level, a whole number of cells."""
    size = [CELL * ((side // CELL + 1) // 2) for side in pictures.shape[-2:]]
    return resize(torch.lerp(pictures, box_blur(pictures), 0.5), size)


def pyramid(pictures: Tensor, coarsest_side: int) -> list[Level]:
    """From coarse to fine."""
    coarser = pyramid(halved(pictures), coarsest_side) if min(pictures.shape[-2:]) >= 2 * coarsest_side else []
    return [*coarser, Level(pictures)]


def trust(uncertainty: Tensor) -> Tensor:
    """A weight that favours flow which is sure and visible in both frames."""
    return (uncertainty[:, :1].clamp(-2, 3) * -0.7).exp() * (0.02 + torch.sigmoid(-uncertainty[:, 1:2])).square()


class Pass(nn.Module):
    """One pass over a level: each cell picks among candidate flows, then refines its pick."""

    def __init__(self, width: int, picker_width: int, context: int) -> None:
        super().__init__()
        self.judge = nn.Sequential(
            Conv(5 * CANDIDATES + 1 + STATE + 2 + CANDIDATES, picker_width, 1), nn.ReLU(True),
            Residual(picker_width), Residual(picker_width, 2),
        )  # fmt: skip
        self.read_matches = Conv(len(STEPS), picker_width, 1)
        self.read_context = Conv(context, picker_width, 1, gain=0.5)
        self.choose = output_conv(picker_width, CANDIDATES)
        self.recall = Conv(picker_width, width, 1, gain=0.5)
        self.observe = Conv(34, width)
        self.refine = nn.Sequential(*(Residual(width, dilation) for dilation in (1, 2, 4, 1)))
        self.correct = output_conv(width, 2 + 5 + len(SQUARE) + 2)
        self.remember = Conv(width, STATE, 1, gain=0.5)

    def forward(
        self, level: Level, context: Tensor, keys: Tensor, before: Tensor, state: Tensor, search: bool
    ) -> tuple[Step, Tensor]:
        own = resize(before, level.size)
        matches = correlation(level, keys, own)
        with torch.no_grad():
            matched = best_match(level, matches, own)
            candidates, cost, evidence = _candidates(level, before, own, matched, trust(state[:, -2:]), search)
            apart = key_distance(level, keys, candidates)
        hidden = self.judge[0](torch.cat([evidence, state, apart - 1], 1)) + self.read_context(context)
        hidden = self.judge[1:](hidden + self.read_matches((matches * 0.4 + 1).exp().permute(0, 3, 1, 2)))
        choice = (planar(self.choose(hidden)) * 3 - cost).softmax(1)
        picked = (candidates * choice[:, None]).sum(2)

        start = picked.detach()
        features, corrections = level.surroundings(start)
        hidden = self.refine((self.observe(features) + self.recall(hidden)).relu_())
        free, gates, kernel, uncertainty = planar(self.correct(hidden)).split([2, 5, len(SQUARE), 2], 1)
        flow = start + free * 0.5 + (corrections * gates[:, None]).sum(2) + corrections[:, :, 1] * 0.5
        kernel = kernel * 3
        kernel[:, len(SQUARE) // 2] += 3
        flow = (torch.stack(shifted(flow, SQUARE), 2) * kernel.softmax(1)[:, None]).sum(2)
        uncertainty = uncertainty * 2
        state = torch.cat([planar(self.remember(hidden)).tanh(), uncertainty.detach().clamp(-4, 4)], 1)
        return Step(level, matches, candidates, choice, picked, flow, uncertainty), state


class FlowNet(nn.Module):
    """A wide network serves the coarse levels, where cells are few, and a narrow one the fine levels."""

    def __init__(self, dimensions: FlowDimensions) -> None:
        super().__init__()
        self.dimensions, self.describe = dimensions, Describer(dimensions.context, dimensions.key)
        self.coarse, self.finest = (Pass(*each, dimensions.context) for each in (dimensions.wide, dimensions.narrow))

    def forward(self, pictures: Tensor, wide_pixels: float) -> Tensor:
        """Match 2Nx3xHxW YUV (first frames, then second; sides a multiple of 4).

        Gives 2Nx5 per cell: flow in pixels, the two uncertainties of `Step`, and the log matching error.
        """
        *_, (last, _) = self.steps(pictures, wide_pixels)
        return _result(last)

    def focused(self, pictures: Tensor, wide_pixels: float, tolerance: float, everywhere: bool) -> list[Tensor]:
        """`forward` at half the size, and at full size with the finest level only in a focus: its sixth channel.

        The sides are a multiple of 16. `everywhere` keeps the shapes fixed, at the cost of work that is not used.
        """
        *_, (last, estimate) = self.steps(halved(pictures), wide_pixels, is_final=False)
        coarse, level = _result(last), Level(pictures)
        flows = resize(coarse, level.size)
        flows[:, :2] *= 2
        errors, levelled = level.costs(flows[:, :2, None])
        flows[:, 4:], focus = log_error(errors), focus_of(levelled, tolerance)
        if region := Region.whole(focus) if everywhere else Region.around(focus, flows):
            flow, state, context = (region.of(part) for part in estimate if part is not None)
            start = Estimate(flow / region.share(flow.device), state, context)
            *_, (last, _) = self._passes(Level(region.of(pictures)), start, [self.finest])
            region.blend(flows, _result(last), focus)
        return [coarse, torch.cat([flows, focus.repeat(2, 1, 1, 1)], 1)]

    def steps(self, pictures: Tensor, wide_pixels: float, is_final: bool = True) -> Iterator[tuple[Step, Estimate]]:
        """Every pass from coarse to fine. The wide network takes the levels of up to `wide_pixels`."""
        levels = pyramid(pictures, self.dimensions.coarsest_side)
        flow, state = (pictures.new_zeros(len(pictures), channels, *levels[0].size) for channels in (2, STATE + 2))
        estimate = Estimate(flow, state, None)
        for level in levels:
            wide = self.dimensions.coarsest_passes if level is levels[0] else level.other_luma[0].numel() <= wide_pixels
            narrow = not wide or (is_final and level is levels[-1])
            passes = list(self._passes(level, estimate, [self.coarse] * wide + [self.finest] * narrow))
            yield from passes
            _, estimate = passes[-1]

    def _passes(self, level: Level, start: Estimate, networks: Sequence[Pass]) -> Iterator[tuple[Step, Estimate]]:
        context, keys = self.describe(level, start.context)
        flow, state = start.flow / level.pixel, resize(start.state, level.size)
        for network in networks:
            search = network is self.coarse and level.other_luma[0].numel() <= self.dimensions.largest_search
            step, state = network(level, context, keys, flow, state, search)
            flow = step.flow.detach()
            yield step, Estimate(flow * level.pixel, state, context)


def _result(last: Step) -> Tensor:
    cost, _ = last.level.costs(last.flow[:, :, None])
    return torch.cat([last.flow, last.uncertainty, log_error(cost)], 1)


def _candidates(
    level: Level, before: Tensor, own: Tensor, matched: Tensor, weight: Tensor, search: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Nx2xKxhxw flows worth trying, their log costs, and all that speaks for or against them."""
    blocky = F.interpolate(before, level.size, mode="nearest-exact")
    local = [
        own,
        blocky,
        *shifted(blocky, NEAR),
        *shifted(own, FAR),
        own * 0,
        level.reversed(blocky, weight),
        matched,
    ]
    flows = torch.stack(local, 2)
    plain, levelled = level.costs(flows)
    if search:
        found = level.searched(own, plain.amin(1))[:, :, None]
        found_plain, found_levelled = level.costs(found)
    else:
        found, found_plain, found_levelled = own[:, :, None], plain[:, :1], levelled[:, :1]
    flows = torch.cat([flows, found], 2)
    cost = log_error(torch.cat([plain, found_plain], 1))
    levelled = log_error(torch.cat([levelled, found_levelled], 1))
    chroma, round_trip = level.agreement(flows, own)
    distance = log_length(flows - own[:, :, None], 0.5)[:, 0]
    best = cost.amin(1, keepdim=True)
    evidence = [cost - best, levelled - best, chroma, round_trip * 0.5, distance * 0.5, best]
    return flows, cost, torch.cat(evidence, 1)
