"""Training the flow network, on generated pairs with exact flow and on real pairs that it labels itself.

A real pair's label comes from an easier problem: two steps through the frame between, seen larger.
"""

from __future__ import annotations

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.engine.graphs import Replayed
from framerate.models.flow import FlowNet
from framerate.models.matching import CELL
from framerate.models.sampling import box_blur, centres, low_passed, outside, pixel_size, resize, sample, shrink, swap
from framerate.training.examples import PAIR_SIDE, as_bytes, generated_pair, real_triplet
from framerate.training.flow_loss import Truth, step_loss
from framerate.training.footage import Footage
from framerate.training.pool import Pool, Sample, Supply
from framerate.training.variation import by_frame, by_sample, graded, turned
from framerate.training.windows import guides_of

# The side of the pictures; and with it, the generated and the real pairs in a batch, and the widest wide level.
KINDS = {112: (5, 1, 56), 128: (3, 1, 128), 144: (3, 1, 40), 160: (2, 1, 80)}
SIDES = (112, 112, 112, 128, 144, 144, 144, 160)
LABELLING_SIDE = 288


class FlowTask:
    def __init__(self, footage: Footage, supply: Supply, _perception: object, flow: FlowNet) -> None:
        self.network, self.supply = flow, supply
        labelled = Replayed(self._labelled, supply.device)
        self.pools = (
            Pool(supply, partial(generated_pair, footage), _exact, share=0.85, showings=4),
            Pool(supply, partial(real_triplet, footage), labelled, share=0.15),
        )

    def _labelled(self, triplets: Sample) -> Sample:
        count, size = len(triplets["luma"]), (PAIR_SIDE, PAIR_SIDE)
        luma, chroma = (by_frame(triplets[name]) / 255 for name in ("luma", "chroma"))
        ends, middle = guides_of(luma, chroma, LABELLING_SIDE).split([2 * count, count])
        middle = middle.repeat(2, 1, 1, 1)
        inward, outward = self.network(torch.cat([ends, middle]), LABELLING_SIDE**2).chunk(2)
        half_way = centres(inward) + inward[:, :2] * pixel_size(ends)
        onward = sample(swap(outward), half_way)
        flow = inward[:, :2] + onward[:, :2]

        round_trip = (inward[:, :2] + sample(outward[:, :2], half_way)).abs().sum(1, keepdim=True)
        colours = shrink(torch.cat([ends, middle], 1), flow.shape[-2:])
        change = (sample(colours[:, 3:], half_way) - colours[:, :3]).abs().sum(1, keepdim=True)
        uncertainty = torch.maximum(inward[:, 2:3], onward[:, 2:3]).exp() + round_trip
        sure = (-(uncertainty / CELL).square() - (change / 0.12).square()).exp() * (1 - outside(half_way))
        labels = resize(torch.cat([flow * (PAIR_SIDE / LABELLING_SIDE), sure], 1), size)
        pictures = as_bytes(guides_of(luma[: 2 * count], chroma[: 2 * count], PAIR_SIDE))
        parts = {"luma": pictures[:, :1], "chroma": pictures[:, 1:], "flow": labels.half()}
        unevenness = sure * (flow - box_blur(box_blur(flow, 3), 9)).abs().sum(1, keepdim=True).clamp(max=4)
        difficulty = by_sample(unevenness, count).flatten(1).mean(1)
        return {name: by_sample(part, count) for name, part in parts.items()} | {"difficulty": difficulty}

    def draw(self) -> Sample:
        side = self.supply.rng.choice(SIDES)
        parts = [pool.draw(count * self.supply.scale) for pool, count in zip(self.pools, KINDS[side], strict=False)]
        drawn = turned(
            self.supply.rng, {name: torch.cat([part[name] for part in parts]) for name in parts[0]}, ["flow"]
        )
        pictures = by_frame(torch.cat(graded(drawn["luma"], drawn["chroma"]), 2))
        return {"pictures": low_passed(pictures, (side, side)), "flow": by_frame(drawn["flow"]).float()}

    def loss(self, drawn: Sample) -> tuple[Tensor, dict[str, Tensor]]:
        pictures, (flow, sure) = drawn["pictures"], drawn["flow"].split([2, 1], 1)
        side, count = pictures.shape[-1], len(pictures) // 2
        generated, _, wide_side = KINDS[side]
        targets = centres(flow) + flow * pixel_size(flow)
        round_trip = (flow + sample(swap(flow), targets, "nearest")).abs().sum(1, keepdim=True)
        occluded = torch.maximum((round_trip > 2).float(), outside(targets))
        is_exact = (torch.arange(2 * count, device=flow.device) % count < generated * self.supply.scale).float()
        truth = Truth(flow, occluded, sure, is_exact.view(-1, 1, 1, 1))
        total = pictures.new_zeros(())
        for step, _ in self.network.steps(pictures, wide_side**2):
            loss, figures = step_loss(step, truth)
            total = total + (step.level.pictures.shape[-1] / side) ** 0.5 * loss
        return total, figures


def _exact(pairs: Sample) -> Sample:
    flow = F.pad(pairs["flow"], (0, 0, 0, 0, 0, 1), value=1)
    return pairs | {"flow": flow, "difficulty": torch.ones(len(flow), device=flow.device)}
