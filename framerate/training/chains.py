"""Labels for large motion in real footage: the network's own small steps, followed from frame to frame."""

from __future__ import annotations

from random import Random
from typing import NamedTuple

import torch
from torch import Tensor

from framerate.models.flow import FlowNet
from framerate.models.sampling import centres, outside, pixel_size, resize, sample, swap
from framerate.training.footage import Footage

STEPS = 6
SIDE = 144


class Labelled(NamedTuple):
    """A pair of frames. Each field is 2xCxHxW."""

    frames: Tensor
    flow: Tensor
    known: Tensor  # how far the flow can be believed, 0..1

    def hidden(self) -> Tensor:
        """1 where a pixel is not to be seen in the other frame."""
        targets = centres(self.flow) + self.flow * pixel_size(self.flow)
        round_trip = (self.flow + sample(swap(self.flow), targets, "nearest")).abs().sum(1, keepdim=True)
        return torch.maximum((round_trip > 1.5).float(), outside(targets))


class Chain:
    """Consecutive frames of a lively place, with the flow across each step."""

    @torch.no_grad()
    def __init__(self, network: FlowNet, footage: Footage, rng: Random, device: torch.device) -> None:
        tries = []
        for _ in range(3):
            run, first, gap = footage.pick_span(rng, (STEPS,) * 9 + (2,))
            tries.append(run.random_crop(rng, range(first, first + gap + 1), rng.choice((2, 3, 4)) * SIDE, SIDE))
        self.frames = max(tries, key=lambda frames: float((frames[-1] - frames[0]).abs().mean()))
        self.steps = network(torch.cat([self.frames[:-1], self.frames[1:]]).to(device))[:, :2].cpu().chunk(2)

    def pair(self, rng: Random, size: int) -> Labelled:
        """Two of the frames, several steps apart, cropped to `size`."""
        gap = rng.randint(2, len(self.frames) - 1)
        first = rng.randrange(len(self.frames) - gap)
        onward, back = (resize(steps[first : first + gap], (SIDE, SIDE)) for steps in self.steps)
        flow, slip = torch.zeros(2, 2, SIDE, SIDE), torch.zeros(2, 1, SIDE, SIDE)
        home, pixel = centres(flow), pixel_size(flow)
        for step in range(gap):
            move = sample(torch.stack([onward[step], back[-1 - step]]), home + flow * pixel)
            flow = flow + move
            undo = sample(torch.stack([back[step], onward[-1 - step]]), home + flow * pixel)
            slip += (move + undo).abs().sum(1, keepdim=True) / (1 + 0.1 * move.abs().sum(1, keepdim=True))
            slip += 3 * outside(home + flow * pixel)
        top, left = (rng.randint(0, SIDE - size) for _ in range(2))
        fields = self.frames[[first, first + gap]], flow, (-(slip / 1.5).square()).exp()
        return Labelled(*(field[..., top : top + size, left : left + size] for field in fields))
