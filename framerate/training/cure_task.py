"""Training the compact CURE on top of a fixed flow network."""

from __future__ import annotations

import torch
from torch import Tensor

from framerate.models.cure import Cure
from framerate.models.flow import FlowNet
from framerate.models.sampling import shrink
from framerate.training.examples import WINDOW_SIDE
from framerate.training.footage import Footage
from framerate.training.frame_loss import astray, frame_loss, per_sample, tempered
from framerate.training.pool import Sample, Supply
from framerate.training.windows import Windows, unpacked

DETAIL_WEIGHT = 1.0
# Samples in a batch, the guide and the side of the frames; and how often each is drawn.
KINDS = {
    (4, "coarse", WINDOW_SIDE): 12,
    (4, "coarse", WINDOW_SIDE // 2): 2,
    (2, "fine", WINDOW_SIDE): 4,
    (2, "fine", WINDOW_SIDE // 2): 2,
}


class CureTask:
    def __init__(self, footage: Footage, supply: Supply, flow: FlowNet, cure: Cure) -> None:
        self.network, self.supply = cure, supply
        self.windows = Windows(flow, footage, supply, midpoints=False)

    def draw(self) -> Sample:
        count, guide, side = self.supply.rng.choices(list(KINDS), list(KINDS.values()))[0]
        return self.windows.draw(count * self.supply.scale, (guide,), side)

    def loss(self, drawn: Sample) -> tuple[Tensor, dict[str, Tensor]]:
        batch = unpacked(drawn)
        (window,) = batch.windows
        recipe, picked = self.network(self.network.prepare(window, self.network.features(window.guides)), batch.t)
        loss, figures = frame_loss(recipe, batch, DETAIL_WEIGHT)

        # A warp's gradient sees one pixel around it; the candidates' colours and hindsight tell of distant choices.
        size = picked.sketch.shape[-2:]
        truth = torch.cat([shrink(batch.true_luma, size), shrink(batch.true_chroma, size)], 1)
        sketch = tempered(per_sample((picked.sketch - truth).square().sum(1)))
        misses = (picked.colours - truth.repeat(2, 1, 1, 1)[:, :, None]).abs().sum(1)
        first, second = (misses * picked.choice).sum(1, keepdim=True).chunk(2)
        expected = torch.lerp(first, second, torch.sigmoid(picked.balance.detach()))
        loss = loss + 0.1 * astray(picked.offsets[:, :, None], window.guides.shape[-1], batch)
        return loss + (0.2 * sketch + 0.15 * (per_sample(expected) * 50 + 0.1).sqrt()).mean(), figures
