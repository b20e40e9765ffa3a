"""Training MSAF between a fixed CURE and a fixed refiner."""

from __future__ import annotations

from torch import Tensor

from framerate.models.cure import Cure
from framerate.models.finish import Finish
from framerate.models.flow import FlowNet
from framerate.models.msaf import Msaf
from framerate.training.finish_task import refined_loss
from framerate.training.footage import Footage
from framerate.training.frame_loss import astray
from framerate.training.perception import Perception
from framerate.training.pool import Sample, Supply
from framerate.training.windows import Windows, unpacked

BATCH = 3


class MsafTask:
    def __init__(
        self,
        footage: Footage,
        supply: Supply,
        perception: Perception,
        flow: FlowNet,
        cure: Cure,
        finish: Finish,
        msaf: Msaf,
    ) -> None:
        self.network, self.cure, self.finish, self.perception = msaf, cure, finish, perception
        self.windows = Windows(flow, footage, supply, guides=(56, 112), overlay_chance=0.1, midpoints=True)

    def draw(self) -> Sample:
        return self.windows.draw(BATCH)

    def loss(self, drawn: Sample) -> tuple[Tensor, dict[str, Tensor]]:
        batch = unpacked(drawn)
        pairs = [self.cure.prepare(window, self.cure.features(window.guides)) for window in batch.windows]
        recipe, rounds = self.network(self.cure, pairs)
        loss, figures, *_ = refined_loss(self.finish, recipe, batch, self.perception)
        misses = [astray(moves, batch) for moves in rounds]
        return loss + 0.08 * sum(misses), figures | {"flow error": misses[-1]}
