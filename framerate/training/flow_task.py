"""Training the flow network: exact flow on generated scenes, photometric error on real pairs."""

from __future__ import annotations

from random import Random

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.flow import FlowNet, Step
from framerate.models.sampling import box_blur, centres, outside, pixel_size, resize, sample, swap
from framerate.training.footage import Footage
from framerate.training.scenes import Scene

SIZE = 128
GENERATED, REAL = 6, 1
REMEMBERED = 1500  # scenes kept to be shown again, turned another way


class FlowTask:
    def __init__(self, footage: Footage, rng: Random, device: torch.device, flow: FlowNet) -> None:
        self.network, self.footage, self.rng, self.device = flow, footage, rng, device
        self.scenes: list[tuple[Tensor, Tensor]] = []

    def _batch(self) -> tuple[Tensor, Tensor]:
        rng = self.rng
        for _ in range(GENERATED // 3 if self.scenes else GENERATED):
            self.scenes.append(Scene(rng, self.footage, SIZE, 0.08).render((0.0, 1.0), with_flow=True))
        del self.scenes[:-REMEMBERED]
        generated = [_turned(rng, *scene) for scene in rng.sample(self.scenes, GENERATED)]
        pictures = [frames for frames, _ in generated]
        for _ in range(REAL):
            run, first, gap = self.footage.pick_span(rng, (1, 2, 2, 3, 4, 6))
            pictures.append(run.random_crop(rng, [first, first + gap], rng.choice((2, 2, 3)) * SIZE, SIZE))
        flows = torch.stack([flow for _, flow in generated], 1)
        return torch.stack(pictures, 1).flatten(0, 1).to(self.device), flows.flatten(0, 1).to(self.device)

    def loss(self) -> tuple[Tensor, dict[str, float]]:
        pictures, truth = self._batch()
        targets = centres(truth) + truth * pixel_size(truth)
        round_trip = (truth + sample(swap(truth), targets, "nearest")).abs().sum(1, keepdim=True)
        hidden = torch.maximum((round_trip > 1.5).float(), outside(targets))
        total = pictures.new_zeros(())
        steps = list(self.network.steps(pictures, passes=self.rng.choice((1, 1, 2))))
        for step in steps:
            share = (step.level.pictures.shape[-1] / SIZE) ** 0.5
            supervised, error = _flow_loss(step, truth, hidden)
            total = total + share * (supervised + 0.6 * _photometric_loss(step))
        return total, {"flow error": float(error)}


def _turned(rng: Random, frames: Tensor, flow: Tensor) -> tuple[Tensor, Tensor]:
    for channel, dim in ((0, -1), (1, -2)):
        if rng.random() < 0.5:
            frames, flow = frames.flip(dim), flow.flip(dim)
            flow[:, channel] *= -1
    return (frames.mT, flow.mT.flip(1)) if rng.random() < 0.3 else (frames, flow)


def _generated(values: Tensor) -> Tensor:
    return values.unflatten(0, (2, -1))[:, :GENERATED].flatten(0, 1)


def _flow_loss(step: Step, truth: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
    """The loss on the generated scenes, and their mean flow error."""
    height, width = step.level.size
    points = F.interpolate(truth, (2 * height, 2 * width), mode="nearest-exact")
    points = F.pixel_unshuffle(points * (pixel_size(truth) / step.level.pixel), 2).unflatten(1, (2, 4))
    hidden = F.adaptive_avg_pool2d(hidden, (height, width))
    # Cells at a motion edge are few, and they are what a viewer sees go wrong.
    edges = (points.mean(2) - box_blur(points.mean(2))).abs().sum(1, keepdim=True).clamp(max=1)
    # And a wrong flow matters as far as it lands on the wrong colour.
    level = step.level
    landed = sample(swap(level.means), level.centres + step.candidates[:, :, 0] * level.pixel)
    harm = (_generated(landed - level.means).abs().sum(1, keepdim=True) * 12).clamp(max=2)
    weight = (1 - 0.5 * hidden) * (0.6 + edges + harm * (1 - hidden))

    def distance(flows: Tensor) -> Tensor:
        """NxKxhxw: from each of K flows to four true points in each cell, made robust."""
        squared = (_generated(flows)[:, :, :, None] - points[:, :, None]).square().sum(1)
        return ((squared + 0.003).log() * 0.35).exp().mean(2)

    refined, picked = distance(torch.stack([step.flow, step.picked], 2)).split(1, 1)
    expected = (distance(step.candidates) * _generated(step.choice)).sum(1, keepdim=True)
    doubt = _generated(step.doubt)
    error = refined.detach() ** (1 / 0.7)
    calibration = F.smooth_l1_loss(doubt[:, :1], error.log()) + F.binary_cross_entropy_with_logits(doubt[:, 1:], hidden)
    return (weight * (refined + 0.3 * picked + 0.3 * expected)).mean() + 0.15 * calibration, error.mean()


def _photometric_loss(step: Step) -> Tensor:
    level = step.level
    targets = centres(level.pictures) + resize(step.flow * level.pixel, level.pictures.shape[-2:])
    difference = sample(level.other_luma, targets) - level.pictures[:, :1]
    visible = resize(torch.sigmoid(-step.doubt[:, 1:].detach()), level.pictures.shape[-2:]) * (1 - outside(targets))
    return (visible * (difference.square() * 2500 + 0.3).log()).mean() * 0.5
