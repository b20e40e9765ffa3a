"""Training the flow network: exact flow on generated scenes, chained flow on real pairs, and photometric error."""

from __future__ import annotations

from collections import deque
from itertools import islice
from random import Random

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.flow import COARSEST_PASSES, FlowNet, Step
from framerate.models.sampling import box_blur, centres, constant, outside, pixel_size, resize, sample, swap
from framerate.training.chains import Chain, Labelled
from framerate.training.footage import Footage
from framerate.training.scenes import Scene

SIZE = 112
GENERATED, REAL = 5, 3  # pairs of a batch
COARSE_SHARE, COARSE_BATCHES = 0.3, 2  # some steps skip the dear, finest level, and see more pairs instead
REMEMBERED = 1500  # scenes kept to be shown again, turned another way
NEW_CHAINS = 0.25  # for each step
SCATTER = (0.003,) * GENERATED + (0.1,) * REAL  # squared error, in pixels, that a label itself may have


class FlowTask:
    def __init__(self, footage: Footage, rng: Random, device: torch.device, flow: FlowNet) -> None:
        self.network, self.footage, self.rng, self.device = flow, footage, rng, device
        self.scenes: deque[Labelled] = deque(maxlen=REMEMBERED)
        self.chains: deque[Chain] = deque(maxlen=REMEMBERED // 5)

    def _batch(self, count: int) -> Labelled:
        rng, pairs = self.rng, []
        for _ in range(3 if self.scenes else GENERATED):
            frames, flow = Scene(rng, self.footage, SIZE, 0.08).render((0.0, 1.0), with_flow=True)
            self.scenes.append(Labelled(frames, flow, torch.ones_like(flow[:, :1])))
        if len(self.chains) < 20 or rng.random() < NEW_CHAINS:
            self.chains.append(Chain(self.network, self.footage, rng, self.device))
        for _ in range(count):
            pairs += rng.sample(self.scenes, GENERATED)
            pairs += [chain.pair(rng, SIZE) for chain in rng.choices(self.chains, k=REAL)]
        fields = zip(*(_varied(rng, pair) for pair in pairs), strict=True)
        return Labelled(*(torch.stack(field, 1).flatten(0, 1).to(self.device) for field in fields))

    def loss(self) -> tuple[Tensor, dict[str, float]]:
        is_coarse, passes = self.rng.random() < COARSE_SHARE, self.rng.choice((1, 1, 1, 2))
        batch = self._batch(COARSE_BATCHES if is_coarse else 1)
        hidden, total = batch.hidden(), batch.frames.new_zeros(())
        steps = self.network.steps(batch.frames, passes)
        for step in islice(steps, COARSEST_PASSES + passes if is_coarse else None):
            share = (step.level.pictures.shape[-1] / SIZE) ** 0.5
            supervised, error = _flow_loss(step, batch, hidden)
            total = total + share * (supervised + 0.6 * _photometric_loss(step))
        return total, {"coarse error" if is_coarse else "flow error": float(_generated(error).mean())}


def _varied(rng: Random, pair: Labelled) -> Labelled:
    """Turned and recoloured."""
    for channel, dim in ((0, -1), (1, -2)):
        if rng.random() < 0.5:
            pair = Labelled(*(field.flip(dim) for field in pair))
            pair.flow[:, channel] *= -1
    if rng.random() < 0.3:
        pair = Labelled(pair.frames.mT, pair.flow.mT.flip(1), pair.known.mT)
    gains = torch.tensor([rng.uniform(0.9, 1.2), *(rng.choice((-1, 1)) * rng.uniform(0.6, 1.8) for _ in range(2))])
    return pair._replace(frames=((pair.frames - 0.5) * gains.view(3, 1, 1) + 0.5).clamp(0, 1))


def _flow_loss(step: Step, truth: Labelled, hidden: Tensor) -> tuple[Tensor, Tensor]:
    """The loss against the labels, and each cell's flow error."""
    level, (height, width) = step.level, step.level.size
    points = F.interpolate(truth.flow, (2 * height, 2 * width), mode="nearest-exact")
    points = F.pixel_unshuffle(points * (pixel_size(truth.flow) / level.pixel), 2).unflatten(1, (2, 4))
    hidden, known = (F.adaptive_avg_pool2d(field, level.size) for field in (hidden, truth.known))
    # Cells at a motion edge are few, and they are what a viewer sees go wrong.
    edges = (points.mean(2) - box_blur(points.mean(2))).abs().sum(1, keepdim=True).clamp(max=1)
    # And a wrong flow matters as far as it lands on the wrong colour.
    landed = sample(swap(level.means), level.centres + step.candidates[:, :, 0] * level.pixel)
    harm = ((landed - level.means).abs().sum(1, keepdim=True) * 12).clamp(max=2)
    weight = known * (1 - 0.5 * hidden) * (0.6 + edges + harm * (1 - hidden))
    scatter = constant(SCATTER * (len(points) // len(SCATTER)), points.device).view(-1, 1, 1, 1, 1)

    def distance(flows: Tensor) -> Tensor:
        """NxKxhxw: from each of K flows to four true points in each cell, made robust."""
        squared = (flows[:, :, :, None] - points[:, :, None]).square().sum(1)
        return ((squared + scatter).log() * 0.35).exp().mean(2)

    refined, picked = distance(torch.stack([step.flow, step.picked], 2)).split(1, 1)
    expected = (distance(step.candidates) * step.choice).sum(1, keepdim=True)
    error = refined.detach() ** (1 / 0.7)
    # Only exact labels can teach the network how sure to be.
    calibration = F.smooth_l1_loss(_generated(step.doubt[:, :1]), _generated(error).log())
    calibration += F.binary_cross_entropy_with_logits(_generated(step.doubt[:, 1:]), _generated(hidden))
    loss = (weight * (refined + 0.3 * picked + 0.3 * expected)).mean() + 0.15 * calibration
    if step.likeness:
        loss = loss - 0.3 * (weight * (1 - hidden) * step.likeness.at(points)).mean()
    return loss, error


def _generated(values: Tensor) -> Tensor:
    return values.unflatten(0, (-1, GENERATED + REAL))[:, :GENERATED]


def _photometric_loss(step: Step) -> Tensor:
    level = step.level
    targets = centres(level.pictures) + resize(step.flow * level.pixel, level.pictures.shape[-2:])
    difference = sample(level.other_luma, targets) - level.pictures[:, :1]
    visible = resize(torch.sigmoid(-step.doubt[:, 1:].detach()), level.pictures.shape[-2:]) * (1 - outside(targets))
    return (visible * (difference.square() * 2500 + 0.3).log()).mean() * 0.5
