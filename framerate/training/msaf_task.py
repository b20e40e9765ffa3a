"""Training MSAF on top of a fixed flow network and compact CURE."""

from __future__ import annotations

from torch import Tensor

from framerate.models.cure import Cure
from framerate.models.finish import Closeup, Finish
from framerate.models.flow import FlowNet
from framerate.models.msaf import Msaf
from framerate.training.footage import Footage
from framerate.training.frame_loss import Spotlight, Viewer, astray, frame_loss
from framerate.training.perception import Perception
from framerate.training.pool import Sample, Supply
from framerate.training.windows import Windows, unpacked

BATCH = 3
STRANGENESS_WEIGHT = 4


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
        self.network, self.cure, self.perception = msaf, cure, perception
        self.windows = Windows(flow, footage, supply, guides=(56, 112), overlay_chance=0, midpoints=True)

    def draw(self) -> Sample:
        return self.windows.draw(BATCH, shows_text=False)

    def loss(self, drawn: Sample) -> tuple[Tensor, dict[str, Tensor]]:
        batch = unpacked(drawn)
        pairs = [self.cure.prepare(window, self.cure.features(window.guides)) for window in batch.windows]
        recipe, rounds = self.network(self.cure, pairs)
        viewer = Viewer(self.perception, batch, Spotlight.on_failure(recipe, Closeup.of(batch.luma), batch.luck))
        loss, figures = frame_loss(viewer.view(recipe), viewer, STRANGENESS_WEIGHT)
        misses = [astray(moves, batch) for moves in rounds]
        return loss + 0.08 * sum(misses), figures | {"flow error": misses[-1]}
