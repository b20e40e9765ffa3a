"""Training the gate and the refiner on the recipes of a fixed CURE."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.cure import Cure
from framerate.models.finish import Closeup, Finish
from framerate.models.flow import FlowNet
from framerate.models.gate import carried
from framerate.models.recipe import Recipe, render
from framerate.models.sampling import box_blur, mixed, resize, shrink
from framerate.training.footage import Footage
from framerate.training.frame_loss import Spotlight, View, Viewer, frame_loss, per_sample
from framerate.training.perception import Perception
from framerate.training.pool import Sample, Supply
from framerate.training.windows import Batch, Windows, unpacked

BATCH = 3
STRANGENESS_WEIGHT = 4
TORN_WEIGHT, USUAL_STRANGENESS = 15, 0.15


class FinishTask:
    def __init__(
        self, footage: Footage, supply: Supply, perception: Perception, flow: FlowNet, cure: Cure, finish: Finish
    ) -> None:
        self.network, self.cure, self.perception = finish, cure, perception
        self.windows = Windows(flow, footage, supply, guides=(96,), overlay_chance=0.12)

    def draw(self) -> Sample:
        return self.windows.draw(BATCH, shows_text=True)

    def loss(self, drawn: Sample) -> tuple[Tensor, dict[str, Tensor]]:
        batch = unpacked(drawn)
        (window,) = batch.windows
        recipe, _ = self.cure(self.cure.prepare(window, self.cure.features(window.guides)), batch.t)
        closeup = Closeup.of(batch.luma)
        viewer = Viewer(self.perception, batch, Spotlight.on_failure(recipe, closeup, batch.luck))
        numbers = viewer.spotlight.numbers
        refined = self.network.refined(recipe, closeup, batch.t, numbers, torch.ones_like(numbers), numbers.shape[1])
        view = viewer.view(refined)
        loss, figures = frame_loss(view, viewer, STRANGENESS_WEIGHT)
        overlays = _misjudged_overlays(refined, batch, viewer.spotlight)

        logits, bent = self.network.gate.judged(recipe, window, batch.t)
        with torch.no_grad():
            bent_view = viewer.view(carried(recipe, bent, batch.t, torch.ones_like(logits)))
            gain = box_blur(_ugliness(view) - _ugliness(bent_view))
        # The frame's own gradient sees a pixel around it, and so cannot tell what bending would gain.
        logits = shrink(viewer.spotlight.of(resize(logits, batch.luma.shape[-2:])), gain.shape[-2:])
        weight = gain.abs() / (gain.abs().mean((2, 3), keepdim=True) + 0.1)
        gate = F.binary_cross_entropy_with_logits(logits, (gain > 0).float(), weight)
        return loss + overlays + gate, figures | {
            "overlays": overlays,
            "gate": gate,
            "gated": (logits > 0).float().mean(),
        }


def _ugliness(view: View) -> Tensor:
    return view.distance + TORN_WEIGHT * F.avg_pool2d((view.strangeness - USUAL_STRANGENESS).relu(), 2)


def _misjudged_overlays(recipe: Recipe, batch: Batch, spotlight: Spotlight) -> Tensor:
    """A cross-entropy for staying put, by what is at stake: the frame's error has no slope where the odds are long."""
    assert recipe.stay is not None
    with torch.no_grad():
        moving = Recipe(recipe.offsets.detach(), recipe.mask, recipe.kernel)
        moved = render(moving, batch.luma, range(batch.luma.shape[-2]), "bilinear")
        unmoved = mixed(batch.luma, recipe.mask)
        saved = spotlight.of((moved - batch.true_luma).abs() - (unmoved - batch.true_luma).abs())
    stay, cover = spotlight.of(recipe.stay), spotlight.of(batch.cover)
    missed = per_sample(cover * (saved * 20).clamp(0, 1) * -(stay + 1e-6).log()) / (per_sample(cover) + 0.004)
    imagined = per_sample((-saved - 0.01).relu() * -(1 + 1e-6 - stay).log())
    return (missed + 120 * imagined).mean()
