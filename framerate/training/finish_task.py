"""Training the gate and the refiner on the recipes of a fixed CURE."""

from __future__ import annotations

import torch
from torch import Tensor

from framerate.models.cure import Cure
from framerate.models.finish import Closeup, Finish
from framerate.models.flow import FlowNet
from framerate.models.recipe import Recipe, render
from framerate.training.footage import Footage
from framerate.training.frame_loss import Focus, frame_loss, per_sample
from framerate.training.perception import Perception
from framerate.training.pool import Sample, Supply
from framerate.training.windows import Batch, Windows, unpacked

BATCH = 3
STRANGENESS_WEIGHT = 5


class FinishTask:
    def __init__(
        self, footage: Footage, supply: Supply, perception: Perception, flow: FlowNet, cure: Cure, finish: Finish
    ) -> None:
        self.network, self.cure, self.perception = finish, cure, perception
        self.windows = Windows(flow, footage, supply, guides=(96,), overlay_chance=0.25)

    def draw(self) -> Sample:
        return self.windows.draw(BATCH)

    def loss(self, drawn: Sample) -> tuple[Tensor, dict[str, Tensor]]:
        batch = unpacked(drawn)
        (window,) = batch.windows
        recipe, _ = self.cure(self.cure.prepare(window, self.cure.features(window.guides)), batch.t)
        return finished_loss(self.network, recipe, batch, self.perception)


def finished_loss(
    finish: Finish, recipe: Recipe, batch: Batch, perception: Perception
) -> tuple[Tensor, dict[str, Tensor]]:
    closeup = Closeup.of(batch.luma)
    focus = Focus.on_failure(recipe, closeup, batch.luck)
    recipe, gates = finish.gate(recipe, batch.windows[-1], batch.t)
    numbers = focus.numbers
    recipe = finish.refined(recipe, closeup, batch.t, numbers, torch.ones_like(numbers), numbers.shape[1])
    loss, figures = frame_loss(recipe, batch, focus, perception, STRANGENESS_WEIGHT, finish.dimensions.most_sharpening)
    overlays = _misjudged_overlays(recipe, batch, focus)
    return loss + overlays, figures | {"overlays": overlays, "gated": gates.mean()}


def _misjudged_overlays(recipe: Recipe, batch: Batch, focus: Focus) -> Tensor:
    """A cross-entropy for staying put, by what is at stake: the frame's error has no slope where the odds are long."""
    assert recipe.stay is not None
    with torch.no_grad():
        moving = Recipe(recipe.offsets.detach(), recipe.mask, recipe.kernel)
        moved = render(moving, batch.luma, range(batch.luma.shape[-2]), "bilinear")
        unmoved = torch.lerp(*batch.luma.chunk(2), recipe.mask)
        saved = focus.of((moved - batch.true_luma).abs() - (unmoved - batch.true_luma).abs())
    stay, cover = focus.of(recipe.stay), focus.of(batch.cover)
    missed = per_sample(cover * (saved * 20).clamp(0, 1) * -(stay + 1e-6).log()) / (per_sample(cover) + 0.004)
    imagined = per_sample((-saved - 0.01).relu() * -(1 + 1e-6 - stay).log())
    return (missed + 60 * imagined).mean()
