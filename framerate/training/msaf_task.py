"""Training MSAF on top of a fixed flow network and compact CURE."""

from __future__ import annotations

from torch import Tensor

from framerate.models.cure import Cure
from framerate.models.flow import FlowNet
from framerate.models.msaf import Msaf
from framerate.training.examples import WINDOW_SIDE
from framerate.training.footage import Footage
from framerate.training.frame_loss import astray, frame_loss
from framerate.training.pool import Sample, Supply
from framerate.training.windows import GUIDES, Windows, unpacked

BATCH = 2
DETAIL_WEIGHT = 0.85  # softness adds up over the levels of a recursion
SIDES = (WINDOW_SIDE, WINDOW_SIDE, WINDOW_SIDE // 2)


class MsafTask:
    def __init__(self, footage: Footage, supply: Supply, flow: FlowNet, cure: Cure, msaf: Msaf) -> None:
        self.network, self.cure, self.supply = msaf, cure, supply
        self.windows = Windows(flow, footage, supply, midpoints=True)

    def draw(self) -> Sample:
        return self.windows.draw(BATCH * self.supply.scale, tuple(GUIDES), self.supply.rng.choice(SIDES))

    def loss(self, drawn: Sample) -> tuple[Tensor, dict[str, Tensor]]:
        batch = unpacked(drawn)
        pairs = [self.cure.prepare(window, self.cure.features(window.guides)) for window in batch.windows]
        recipe, rounds = self.network(self.cure, pairs)
        loss, figures = frame_loss(recipe, batch, DETAIL_WEIGHT)
        misses = [astray(moves, GUIDES["fine"], batch) for moves in rounds]
        return loss + 0.06 * sum(misses), figures | {"flow error": misses[-1]}
