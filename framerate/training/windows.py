"""Windows of four frames with their flow, kept in a pool and served as random crops.

Flow is found once, on a region much larger than a crop, so it is as good as in real use and its
cost is shared among many training steps.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor

from framerate.models.flow import FlowNet
from framerate.models.matching import CELL
from framerate.models.paths import Window
from framerate.models.recipe import fixed_edges, overlay_cues, stillness
from framerate.models.sampling import resize, shrink
from framerate.training.footage import Footage
from framerate.training.scenes import Scene

POOL = 800
REAL_REGION, GENERATED_REGION = (128, 192), 112  # pixels of the finest guide
GENERATED_SHARE = 0.3
Crop = Callable[[Sequence[int], int, int, int, int], tuple[Tensor, Tensor]]


@dataclass
class Analysed:
    crop: Crop  # luma and chroma of some frames: 0 and 1 are the pair, then one for each of `times`
    times: list[float]
    flows: dict[int, Tensor]  # by scale, 4x5 per cell: both inner flows, then both outer
    spacing: Tensor


class Batch(NamedTuple):
    luma: Tensor  # 2N source frames
    chroma: Tensor
    still: Tensor
    edges: Tensor
    windows: list[Window]  # one for each scale
    t: Tensor
    true_luma: Tensor
    true_chroma: Tensor


def guides_of(luma: Tensor, chroma: Tensor, scale: int) -> Tensor:
    size = [side // scale for side in luma.shape[-2:]]
    return torch.cat([shrink(luma, size), shrink(chroma, size)], 1)


class WindowPool:
    """`scales` are the sizes of a guide pixel at which flow is found; the first is the coarsest."""

    def __init__(
        self, flow: FlowNet, footage: Footage, rng: Random, device: torch.device, scales: Sequence[int], midpoints: bool
    ) -> None:
        self.flow, self.footage, self.rng, self.device = flow, footage, rng, device
        self.scales, self.midpoints = scales, midpoints
        self.real: deque[Analysed] = deque(maxlen=POOL)
        self.generated: deque[Analysed] = deque(maxlen=POOL // 2)

    def batch(self, count: int, side: int, fresh: float) -> Batch:
        """`count` crops of `side` guide pixels. On average `fresh` new windows join the pool."""
        rng = self.rng
        for pool, make, chance in ((self.real, self._real, 0.65), (self.generated, self._generated, 0.35)):
            if len(pool) < 30 or rng.random() < fresh * chance:
                pool.append(make())
        pools = (self.generated if rng.random() < GENERATED_SHARE else self.real for _ in range(count))
        samples = [self._sample(rng.choice(pool), side) for pool in pools]
        luma, chroma, spacing, t, *flows = (torch.stack(part, 1).to(self.device) for part in zip(*samples, strict=True))
        pair = luma[:2].flatten(0, 1), chroma[:2].flatten(0, 1)
        still, edges = stillness(pair[0]), fixed_edges(pair[0])
        windows = []
        for scale, flow in zip(self.scales, flows, strict=True):
            guides = guides_of(*pair, scale)
            inner, outer = flow.flatten(0, 1).chunk(2)
            windows.append(
                Window(guides, overlay_cues(still, edges, guides.shape[-2:]), inner, outer, spacing.view(-1, 1, 1, 1))
            )
        return Batch(*pair, still, edges, windows, t.view(-1, 1, 1, 1), luma[2], chroma[2])

    @torch.no_grad()
    def _flows(self, luma: Tensor, chroma: Tensor) -> dict[int, Tensor]:
        """From four frames: the pair, the one before it and the one after."""
        flows = {}
        for scale in self.scales:
            guides = guides_of(luma.to(self.device), chroma.to(self.device), scale)
            flows[scale] = self.flow(guides[[0, 0, 1, 1, 2, 3]])[[0, 3, 1, 2]].cpu()
        return flows

    def _real(self) -> Analysed:
        rng, scale = self.rng, self.scales[0]
        gaps = (2, 2, 2, 4, 4, 6, 8) if self.midpoints else (2, 2, 2, 3, 4, 4, 4, 6, 8)
        run, first, gap = self.footage.pick_span(rng, gaps)
        last = first + gap
        before, after = (rng.choice((gap,) * 6 + (gap // 2, 2 * gap)) for _ in range(2))
        before *= run.is_steady(first - before, last)
        after *= run.is_steady(first, last + after)
        steps = [gap // 2] if self.midpoints else list(range(1, gap))
        unit = 2 * CELL * scale
        height, width = (
            min(n * self.scales[-1], most) // unit * unit
            for n, most in zip(REAL_REGION, (run.height, run.width), strict=True)
        )
        top, left = rng.randint(0, (run.height - height) // 2) * 2, rng.randint(0, (run.width - width) // 2) * 2
        frames = [first, last, *(first + step for step in steps)]

        def crop(indices: Sequence[int], y: int, x: int, rows: int, columns: int) -> tuple[Tensor, Tensor]:
            return run.crop([frames[index] for index in indices], top + y, left + x, rows, columns)

        flows = self._flows(*run.crop([first, last, first - before, last + after], top, left, height, width))
        return Analysed(crop, [step / gap for step in steps], flows, torch.tensor([before / gap, after / gap]))

    def _generated(self) -> Analysed:
        rng, size = self.rng, GENERATED_REGION * self.scales[-1]
        times = [0.5] if self.midpoints else [rng.uniform(0.35, 0.65), rng.uniform(0.03, 0.97)]
        frames, _ = Scene(rng, self.footage, size, overlay_chance=0.5).render([0, 1, -1, 2, *times])
        luma, chroma = frames[:, :1], resize(frames[:, 1:], (size // 2, size // 2))
        flows = self._flows(luma[:4], chroma[:4])
        kept_luma, kept_chroma = ((torch.cat([p[:2], p[4:]]) * 255).round().byte() for p in (luma, chroma))

        def crop(indices: Sequence[int], y: int, x: int, rows: int, columns: int) -> tuple[Tensor, Tensor]:
            part = kept_chroma[list(indices), :, y // 2 : (y + rows) // 2, x // 2 : (x + columns) // 2]
            return kept_luma[list(indices), :, y : y + rows, x : x + columns] / 255, part / 255

        return Analysed(crop, times, flows, torch.ones(2))

    def _sample(self, window: Analysed, side: int) -> list[Tensor]:
        """One crop, turned at random: luma, chroma, spacing, t and the flows at each scale."""
        rng, unit, cells = self.rng, CELL * self.scales[0], side // CELL
        error = window.flows[self.scales[0]][:2, 4]
        places = [[rng.randint(0, extent - cells) for extent in error.shape[1:]] for _ in range(rng.choice((1, 2, 3)))]
        row, column = max(
            places, key=lambda at: float(error[:, at[0] : at[0] + cells, at[1] : at[1] + cells].exp().mean())
        )
        which = rng.randrange(len(window.times))
        luma, chroma = window.crop([0, 1, 2 + which], row * unit, column * unit, cells * unit, cells * unit)
        flows = []
        for scale, flow in window.flows.items():
            top, left, extent = (n * self.scales[0] // scale for n in (row, column, cells))
            flows.append(flow[..., top : top + extent, left : left + extent].clone())
        t = window.times[which]
        spacing = window.spacing * torch.tensor(rng.choices(((1, 1), (0, 0), (0, 1), (1, 0)), (5, 3, 1, 1))[0])

        if rng.random() < 0.5:
            luma, chroma, spacing, t = luma[[1, 0, 2]], chroma[[1, 0, 2]], spacing.flip(0), 1 - t
            flows = [flow[[1, 0, 3, 2]] for flow in flows]
        for channel, dim in ((0, -1), (1, -2)):
            if rng.random() < 0.5:
                luma, chroma, *flows = (part.flip(dim) for part in (luma, chroma, *flows))
                for flow in flows:
                    flow[:, channel] *= -1
        if rng.random() < 0.25:
            luma, chroma, flows = luma.mT, chroma.mT, [flow.mT[:, [1, 0, 2, 3, 4]] for flow in flows]
        chroma = (chroma.flip(1) if rng.random() < 0.5 else chroma).sub(0.5).mul(rng.uniform(-1.3, 1.3)).add(0.5)
        return [luma, chroma, spacing, torch.tensor([t]), *flows]
