"""Training the compact CURE on top of a fixed flow network."""

from __future__ import annotations

import torch
from torch import Tensor

from framerate.models.cure import Cure
from framerate.models.finish import Closeup
from framerate.models.flow import FlowNet
from framerate.models.sampling import shrink
from framerate.training.footage import Footage
from framerate.training.frame_loss import Spotlight, Viewer, astray, frame_loss, per_sample, tempered
from framerate.training.perception import Perception
from framerate.training.pool import Sample, Supply
from framerate.training.windows import Windows, guides_of, unpacked

BATCH = 4
STRANGENESS_WEIGHT = 1.5


class CureTask:
    def __init__(self, footage: Footage, supply: Supply, perception: Perception, flow: FlowNet, cure: Cure) -> None:
        self.network, self.perception = cure, perception
        self.windows = Windows(flow, footage, supply, guides=(96,), overlay_chance=0)

    def draw(self) -> Sample:
        return self.windows.draw(BATCH, shows_text=False)

    def loss(self, drawn: Sample) -> tuple[Tensor, dict[str, Tensor]]:
        batch = unpacked(drawn)
        (window,) = batch.windows
        recipe, bilateral = self.network(self.network.prepare(window, self.network.features(window.guides)), batch.t)
        viewer = Viewer(self.perception, batch, Spotlight.on_failure(recipe, Closeup.of(batch.luma), batch.luck))
        loss, figures = frame_loss(viewer.view(recipe), viewer, STRANGENESS_WEIGHT)

        # A warp's gradient sees one pixel around it; the candidates' colours and the teacher tell of distant choices.
        truth = shrink(guides_of(batch.true_luma, batch.true_chroma, 96), bilateral.sketch.shape[-2:])
        sketch = tempered(per_sample((bilateral.sketch - truth).square().sum(1)))
        misses = (bilateral.colours - truth.repeat(2, 1, 1, 1)[:, :, None]).abs().sum(1)
        first, second = (misses * bilateral.choice).sum(1, keepdim=True).chunk(2)
        expected = torch.lerp(first, second, torch.sigmoid(bilateral.mask.detach()))
        loss = loss + 0.15 * astray(bilateral.flows[:, :, None], batch)
        return loss + (0.1 * sketch + 0.15 * (per_sample(expected) * 50 + 0.1).sqrt()).mean(), figures
