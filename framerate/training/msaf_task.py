"""Training MSAF on top of a fixed flow network and compact CURE."""

from __future__ import annotations

from random import Random

import torch
from torch import Tensor

from framerate.models.cure import Cure
from framerate.models.flow import FlowNet
from framerate.models.msaf import Msaf
from framerate.training.footage import Footage
from framerate.training.frame_loss import frame_loss
from framerate.training.windows import WindowPool

BATCH = 6
DETAIL_WEIGHT = 1.6  # softness adds up over the levels of a recursion
SCALES = {(2, 1): 2, (4, 2): 3}  # frame pixels to a pixel of the coarse and the fine guide, and how often


class MsafTask:
    def __init__(
        self, footage: Footage, rng: Random, device: torch.device, flow: FlowNet, cure: Cure, msaf: Msaf
    ) -> None:
        self.network, self.cure, self.rng = msaf, cure, rng
        self.pools = [WindowPool(flow, footage, rng, device, scales, midpoints=True) for scales in SCALES]

    def loss(self) -> tuple[Tensor, dict[str, float]]:
        batch = self.rng.choices(self.pools, list(SCALES.values()))[0].batch(BATCH, 48, fresh=0.3)
        pairs = [self.cure.prepare(window, self.cure.features(window.guides)) for window in batch.windows]
        return frame_loss(self.network(self.cure, pairs), batch, DETAIL_WEIGHT)
