"""Training the compact CURE on top of a fixed flow network."""

from __future__ import annotations

from random import Random

import torch
from torch import Tensor

from framerate.models.cure import Cure
from framerate.models.flow import FlowNet
from framerate.models.sampling import shrink
from framerate.training.footage import Footage
from framerate.training.frame_loss import frame_loss, per_sample, tempered
from framerate.training.windows import WindowPool

BATCH = 8
DETAIL_WEIGHT = 0.5
SCALES = {1: 1, 2: 4, 3: 4, 4: 3}  # frame pixels to a guide pixel, and how often each is drawn


class CureTask:
    def __init__(self, footage: Footage, rng: Random, device: torch.device, flow: FlowNet, cure: Cure) -> None:
        self.network, self.rng = cure, rng
        self.pools = [WindowPool(flow, footage, rng, device, [scale], midpoints=False) for scale in SCALES]

    def loss(self) -> tuple[Tensor, dict[str, float]]:
        pool = self.rng.choices(self.pools, list(SCALES.values()))[0]
        batch = pool.batch(BATCH, 56, fresh=0.4)
        (window,) = batch.windows
        recipe, picked = self.network(self.network.prepare(window, self.network.features(window.guides)), batch.t)
        loss, figures = frame_loss(recipe, batch, DETAIL_WEIGHT)

        # A warp's gradient sees one pixel around it; the candidates' colours tell of distant choices.
        size = picked.sketch.shape[-2:]
        truth = torch.cat([shrink(batch.true_luma, size), shrink(batch.true_chroma, size)], 1)
        sketch = tempered(per_sample((picked.sketch - truth).square().sum(1)))
        misses = (picked.colours - truth.repeat(2, 1, 1, 1)[:, :, None]).abs().sum(1)
        first, second = (misses * picked.choice).sum(1, keepdim=True).chunk(2)
        expected = torch.lerp(first, second, torch.sigmoid(picked.balance.detach()))
        return loss + (0.25 * sketch + 0.2 * (per_sample(expected) * 50 + 0.1).sqrt()).mean(), figures
