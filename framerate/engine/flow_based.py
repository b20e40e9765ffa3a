"""What both shipped models do around their own networks: analysing frames, finding flow, and finishing recipes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from framerate.core.frames import Colour, Frame, Layout, Span
from framerate.engine.batches import in_batches, joined
from framerate.engine.graphs import Replayed
from framerate.engine.guides import closeup_of, guide_size
from framerate.engine.interpolator import once
from framerate.engine.qualities import Quality
from framerate.engine.rendering import RecipeInterpolator
from framerate.engine.transfer import Picture, uploaded
from framerate.models.cure import Cure
from framerate.models.finish import Closeup, Finish
from framerate.models.flow import FlowNet
from framerate.models.paths import Window
from framerate.models.recipe import Recipe
from framerate.models.sharpness import levelled
from framerate.models.tiles import HALO, SIDE, failures, grid_of

GPU_BATCH, GPU_BATCH_PIXELS = 16, 2**25


class Analysed(NamedTuple):
    """A frame on the device, with a guide and features for each guide size."""

    levels: Picture
    guides: list[Tensor]
    features: list[Tensor]


class Outer(NamedTuple):
    """What lies beyond one end of a pair."""

    flows: list[Tensor]
    spacing: float


class Surrounded(NamedTuple):
    """A pair of frames with the flows inside it, for each guide size, and on either side."""

    first: Analysed
    second: Analysed
    inner: list[Tensor]
    before: Outer | None
    after: Outer | None


class Batch(NamedTuple):
    """Pairs as the networks take them: all first frames, then all second frames."""

    sources: Picture
    closeup: Closeup
    windows: list[Window]  # for each guide size
    features: list[Tensor]


def _frames_around(span: Span) -> list[Frame | None]:
    before, after = (side.frame if side else None for side in (span.before, span.after))
    return [before, span.first, span.second, after]


class FlowInterpolator(RecipeInterpolator):
    def __init__(
        self,
        layout: Layout,
        colour: Colour,
        device: torch.device,
        tile: int | None,
        quality: Quality,
        flow: FlowNet,
        cure: Cure,
        finish: Finish,
    ) -> None:
        super().__init__(layout, colour, device, tile)
        self.quality, self.flow, self.cure, self.finish = quality, flow, cure, finish
        self.size = guide_size(layout, quality.guide_pixels(layout))
        self.find_flows = Replayed(self._find_flows, device)
        self.batch, self.has_fixed_shapes = 1, False
        if device.type != "cpu":
            self.work_as_on_a_gpu()

    def work_as_on_a_gpu(self) -> None:
        """Many pairs in each call, in shapes that do not depend on the pictures. The frames stay the same."""
        self.batch = min(max(GPU_BATCH_PIXELS // (self.layout.width * self.layout.height), 1), GPU_BATCH)
        self.has_fixed_shapes, self.spans_per_task = True, self.batch
        self.frames_per_task = max(self.frames_per_task, 2 * self.batch)

    def economise(self) -> None:
        super().economise()
        self.batch = max(self.batch // 2, 1)
        for replayed in self._replayed():
            replayed.turn_off()

    def _replayed(self) -> list[Replayed]:
        return [value for value in vars(self).values() if isinstance(value, Replayed)]

    @abstractmethod
    def _guides(self, levels: Picture) -> list[Tensor]:
        """From coarse to fine."""

    def _find_flows(self, guides: list[Tensor]) -> list[Tensor]:
        return [self.flow(own, self.quality.wide_pixels) for own in guides]

    def analyse(self, levels: Picture) -> Analysed:
        guides = self._guides(levels)
        return Analysed(levels, guides, [self.cure.features(guide) for guide in guides])

    def flows(self, pairs: Sequence[tuple[Analysed, Analysed]]) -> list[list[Tensor]]:
        """For each pair and each guide size, the flow in both directions."""

        def found(some: Sequence[tuple[Analysed, Analysed]]) -> list[list[Tensor]]:
            flows = self.find_flows(joined([pair[side].guides for side in (0, 1) for pair in some]))
            return [[flow[place :: len(some)] for flow in flows] for place in range(len(some))]

        return in_batches(found, pairs, self.batch)

    def surrounded(self, spans: Sequence[Span]) -> list[Surrounded]:
        def analysed(frames: Sequence[Frame]) -> list[Analysed]:
            return [self.analyse(self.levels(self.transfer.upload(frame.planes))) for frame in frames]

        def flows(pairs: Sequence[tuple[Frame, Frame]]) -> list[list[Tensor]]:
            return self.flows([(views[first], views[second]) for first, second in pairs])

        # The latest first: other threads are already at work on the earlier ones.
        pairs = [(a, b) for span in spans for a, b in pairwise(_frames_around(span)) if a and b][::-1]
        views = once({frame: (frame.cache, "analysed") for pair in pairs for frame in pair}, analysed)
        found = once({pair: (pair[0].cache, ("flows", pair[1].time)) for pair in pairs}, flows)
        results = []
        for span in spans:
            first, second, before, after = span.first, span.second, None, None
            assert second is not None
            if span.before:
                before = Outer([flow[1:] for flow in found[span.before.frame, first]], float(span.before.spacing))
            if span.after:
                after = Outer([flow[:1] for flow in found[second, span.after.frame]], float(span.after.spacing))
            results.append(Surrounded(views[first], views[second], found[first, second], before, after))
        return results

    def numbers(self, values: Sequence[float]) -> Tensor:
        """Nx1x1x1 on the device, without waiting for it."""
        return uploaded(torch.tensor(values, dtype=torch.float32), self.device).view(-1, 1, 1, 1)

    def batched(self, pairs: Sequence[Surrounded]) -> Batch:
        frames = joined([pair.first for pair in pairs] + [pair.second for pair in pairs])
        inner = [[flow[side : side + 1] for flow in pair.inner] for side in (0, 1) for pair in pairs]
        beyond = [pair.before for pair in pairs] + [pair.after for pair in pairs]
        outers = [outer or Outer(own, 0) for outer, own in zip(beyond, inner, strict=True)]
        spacing = self.numbers([outer.spacing for outer in outers])
        views = zip(frames.guides, joined(inner), joined([outer.flows for outer in outers]), strict=True)
        windows = [Window(*view, spacing) for view in views]
        return Batch(frames.levels, Closeup.of(closeup_of(frames.levels, self.layout)), windows, frames.features)

    def finished(self, recipe: Recipe, sources: Picture, closeup: Closeup, t: Tensor) -> Recipe:
        """Refined on the tiles where it fails, and as sharp as its sources."""
        # Corrections fade in, so that a tile at the tolerance neither flickers nor tells one device from another.
        scores = failures(recipe, closeup.halves, grid_of(closeup.lumas))
        strengths = (scores * (2 / self.quality.tolerance) - 2).clamp(0, 1)
        if count := strengths.shape[1] if self.has_fixed_shapes else int(strengths.count_nonzero(1).max()):
            strengths, numbers = strengths.topk(count)
            at_once = max(1, self.tile**2 // (len(t) * (SIDE + 2 * HALO) ** 2))
            recipe = self.finish.refined(recipe, closeup, t, numbers, strengths, at_once)
        lumas = sources[0][:, :1]  # green stands in for the luma of RGB
        sharpen, light = levelled(recipe, lumas, t, self.quality.taps, self.finish.dimensions.most_sharpening)
        return recipe._replace(sharpen=sharpen, light=light)
