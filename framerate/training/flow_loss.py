"""How wrong one pass of the flow network is."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.correlation import REACH, STEPS
from framerate.models.flow import Step
from framerate.models.matching import CELL
from framerate.models.sampling import box_blur, centres, constant, outside, pixel_size, resize, sample, shrink, swap


class Truth(NamedTuple):
    flow: Tensor  # in its own pixels
    occluded: Tensor  # 1 where the other frame does not show a pixel
    sure: Tensor  # how far `flow` is to be believed
    is_exact: Tensor  # 2Nx1x1x1


def step_loss(step: Step, truth: Truth) -> tuple[Tensor, dict[str, Tensor]]:
    level, (height, width) = step.level, step.level.size
    points = F.interpolate(truth.flow, (2 * height, 2 * width), mode="nearest-exact")
    points = F.pixel_unshuffle(points * (pixel_size(truth.flow) / level.pixel), 2).unflatten(1, (2, 4))
    occluded, sure = shrink(torch.cat([truth.occluded, truth.sure], 1), level.size).split(1, 1)
    # Cells at a motion edge are few, and they are what a viewer sees go wrong.
    edges = (points.mean(2) - box_blur(points.mean(2))).abs().sum(1, keepdim=True).clamp(max=1)
    # And a wrong flow matters as far as it lands on the wrong colour.
    landed = sample(swap(level.means), level.centres + step.candidates[:, :, 0] * level.pixel)
    harm = ((landed - level.means).abs().sum(1, keepdim=True) * 12).clamp(max=2)
    # On a plain ground any flow will do, and the few cells with something in them are all that shows.
    luma = level.pictures[:, :1]
    contrast = (F.avg_pool2d((luma - box_blur(luma)).square(), CELL).sqrt() * 50).clamp(max=1.5) + 0.1
    contrast = contrast / (contrast.mean((2, 3), keepdim=True) + 0.15)
    weight = sure * (1 - 0.5 * occluded) * (0.6 + edges + harm * (1 - occluded)) * (0.25 + contrast)

    def distance(flows: Tensor) -> Tensor:
        """NxKxhxw: from each of K flows to four true points in each cell, made robust."""
        squared = (flows[:, :, :, None] - points[:, :, None]).square().sum(1)
        return (squared + 0.002).pow(0.35).mean(2)

    refined, picked = distance(torch.stack([step.flow, step.picked], 2)).split(1, 1)
    expected = (distance(step.candidates) * step.choice).sum(1, keepdim=True)
    error = refined.detach() ** (1 / 0.7)
    calibration = F.smooth_l1_loss(step.uncertainty[:, :1], error.log(), reduction="none")
    calibration = calibration + F.binary_cross_entropy_with_logits(step.uncertainty[:, 1:], occluded, reduction="none")
    cross_entropy = _cross_entropy(step, points) * (1 - occluded)
    loss = (
        weight * (refined + 0.3 * picked + 0.3 * expected + 0.15 * cross_entropy) + 0.2 * truth.is_exact * calibration
    )
    figures = {
        "flow error": (error * truth.is_exact).mean() / truth.is_exact.mean(),
        "cross-entropy": cross_entropy.mean(),
    }
    return loss.mean() + 0.6 * (_photometric_errors(step) * (1 - 0.8 * truth.is_exact)).mean(), figures


def _cross_entropy(step: Step, points: Tensor) -> Tensor:
    """The cross-entropy of the correlation, for the point of each cell that the present flow serves worst."""
    own, (height, width) = step.candidates[:, :, 0], step.level.size
    worst = (points - own[:, :, None]).abs().sum(1, keepdim=True).argmax(2, keepdim=True)
    true = points.gather(2, worst.expand(-1, 2, -1, -1, -1))[:, :, 0]
    # Steps that leave the frame are made to miss.
    reached = F.pad(own / CELL, (REACH,) * 4, value=1e3).unfold(2, height, 1).unfold(3, width, 1)
    misses = reached.permute(0, 1, 4, 5, 2, 3).flatten(4) - true[..., None] / CELL
    misses += constant(STEPS, own.device).T.reshape(2, 1, 1, -1)
    target = torch.mul(*(1 - misses.abs_()).relu_().unbind(1))
    target = target / target.sum(3, keepdim=True).clamp(min=0.5)
    return -(target * step.matches).sum(3)[:, None]


def _photometric_errors(step: Step) -> Tensor:
    """Generated pairs count little: their still text must not hold the flow."""
    level = step.level
    targets = centres(level.pictures) + resize(step.flow * level.pixel, level.pictures.shape[-2:])
    difference = sample(level.other_luma, targets) - level.pictures[:, :1]
    visible = resize(torch.sigmoid(-step.uncertainty[:, 1:].detach()), level.pictures.shape[-2:]) * (
        1 - outside(targets)
    )
    return (visible * (difference.square() * 2500 + 0.3).log()) * 0.5
