"""Running the shipped models: caches per frame and per pair, and recipes rendered tile by tile."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from framerate.core.frames import Frame, Layout, Span
from framerate.engine.graphs import Replayed
from framerate.engine.guides import Size, as_seen, guide_of, guide_size, still_maps, tints
from framerate.engine.interpolator import once
from framerate.engine.on_device import DeviceInterpolator
from framerate.engine.transfer import Picture, uploaded
from framerate.models.cure import Cure, Pair
from framerate.models.flow import FlowNet
from framerate.models.paths import Window
from framerate.models.recipe import Recipe, overlay_cues, render
from framerate.models.sampling import shrink

# The pixels of a frame and of its guide. A larger guide gives better frames; these are what the speed allows.
GUIDES = {854 * 480: 17_500, 1024 * 576: 31_000, 1920 * 1080: 34_000, 3840 * 2160: 64_000, 7680 * 4320: 120_000}
GPU_BATCH = 8
WORTH_RECORDING = 100  # source frames


class View(NamedTuple):
    """One frame at one guide size."""

    guide: Tensor
    seen: Tensor  # what flow is found on
    features: Tensor


@dataclass(eq=False)
class Analysed:
    """A frame on the device, with a view for each guide size."""

    picture: Picture
    views: list[View]


class Outer(NamedTuple):
    """What lies beyond one end of a pair."""

    flows: list[Tensor]
    spacing: float


class Prepared(NamedTuple):
    sources: Picture  # both frames, as floats
    stills: list[Tensor]  # for each group of planes
    pairs: list[Pair]  # for each guide size


def standard_guide_pixels(layout: Layout) -> float:
    pixels = layout.width * layout.height
    return min(pixels, float(np.interp(pixels, list(GUIDES), list(GUIDES.values()))))


class FlowInterpolator(DeviceInterpolator):
    cpu_tile = 448  # its working set stays in the processor's cache
    tile_bytes = 400

    def __init__(
        self,
        layout: Layout,
        device: torch.device,
        tile: int | None,
        flow: FlowNet,
        cure: Cure,
        sizes: list[Size],
        thorough: bool = False,
    ) -> None:
        super().__init__(layout, device, tile)
        self.cure, self.sizes = cure, sizes
        self.find_flow = Replayed(lambda pictures: flow(pictures, thorough))
        self.prepare = Replayed(self._prepare)

    def expect(self, frames: float) -> None:
        # Two threads on large frames seldom meet at the interpreter lock, and a recording takes memory.
        is_small = self.layout.width * self.layout.height <= 1280 * 720
        if frames >= WORTH_RECORDING and (self.device.type != "cpu" or self.workers > (1 if is_small else 2)):
            for replayed in self._replayed():
                replayed.turn_on(self.device)

    def economise(self) -> None:
        super().economise()
        for replayed in self._replayed():
            replayed.turn_off()

    def _replayed(self) -> list[Replayed]:
        return [value for value in vars(self).values() if isinstance(value, Replayed)]

    def analyse(self, picture: Picture) -> Analysed:
        floats = self.transfer.floats(picture)
        guides = [guide_of(floats, self.layout, size) for size in self.sizes]
        return Analysed(picture, [View(g, as_seen(g, floats, self.layout), self.cure.features(g)) for g in guides])

    def analysed(self, frame: Frame) -> Analysed:
        return once(frame.cache, "analysed", lambda: self.analyse(self.transfer.upload(frame.planes)))

    def flows(self, first: Analysed, second: Analysed) -> list[Tensor]:
        return [self.find_flow(torch.cat([a.seen, b.seen])) for a, b in zip(first.views, second.views, strict=True)]

    def window(self, span: Span) -> tuple[Analysed, Analysed, list[Tensor], Outer | None, Outer | None]:
        """The span's frames, the flows between them, and those to its neighbours."""

        def between(first: Frame, second: Frame) -> list[Tensor]:
            return once(
                first.cache, ("flows", second.time), lambda: self.flows(self.analysed(first), self.analysed(second))
            )

        assert span.second is not None
        # The latest pair first: other threads are already at work on the earlier ones.
        before = after = None
        if span.after:
            after = Outer([flow[:1] for flow in between(span.second, span.after.frame)], float(span.after.spacing))
        inner = between(span.first, span.second)
        if span.before:
            before = Outer([flow[1:] for flow in between(span.before.frame, span.first)], float(span.before.spacing))
        return self.analysed(span.first), self.analysed(span.second), inner, before, after

    def prepared(
        self, first: Analysed, second: Analysed, inner: list[Tensor], before: Outer | None, after: Outer | None
    ) -> Prepared:
        before = before or Outer([flow[:1] for flow in inner], 0)
        after = after or Outer([flow[1:] for flow in inner], 0)
        spacing = self.numbers([before.spacing, after.spacing])
        return self.prepare(
            first.picture,
            second.picture,
            list(zip(first.views, second.views, inner, before.flows, after.flows, strict=True)),
            spacing,
        )

    def numbers(self, values: Sequence[float]) -> Tensor:
        """Nx1x1x1 on the device, without waiting for it."""
        return uploaded(torch.tensor(values, dtype=torch.float32), self.device).view(-1, 1, 1, 1)

    def _prepare(
        self, first: Picture, second: Picture, views: list[tuple[View, View, Tensor, Tensor, Tensor]], spacing: Tensor
    ) -> Prepared:
        sources = self.transfer.floats(first, second)
        still, edges = still_maps(sources, self.layout, self.bands(sources[0]))
        pairs = []
        for one, other, inner, before, after in views:
            guides = torch.cat([one.guide, other.guide])
            window = Window(
                guides, overlay_cues(still, edges, guides.shape[-2:]), inner, torch.cat([before, after]), spacing
            )
            pairs.append(self.cure.prepare(window, torch.cat([one.features, other.features])))
        return Prepared(sources, [shrink(still, group.shape[-2:]) for group in sources], pairs)

    def bands(self, planes: Tensor) -> list[range]:
        """A tile is a band of whole rows with the area of a `tile` square."""
        height, width = planes.shape[-2:]
        step = max(1, self.tile**2 // width)
        return [range(top, min(top + step, height)) for top in range(0, height, step)]

    def rendered(self, recipe: Recipe, prepared: Prepared, finish: Callable[[Tensor], Tensor]) -> Picture:
        """Follow a recipe."""
        picture = []
        for planes, still, tint in zip(prepared.sources, prepared.stills, tints(recipe, self.layout), strict=True):
            parts = [finish(render(recipe, planes, still, tint, rows)) for rows in self.bands(planes)]
            picture.append(torch.cat(parts, 2))
        return picture


class CureInterpolator(FlowInterpolator):
    def __init__(self, layout: Layout, device: torch.device, tile: int | None, flow: FlowNet, cure: Cure) -> None:
        super().__init__(layout, device, tile, flow, cure, [guide_size(layout, standard_guide_pixels(layout))])
        self.batch = 1 if device.type == "cpu" else GPU_BATCH
        # Weak as well as forgotten: a task that started earlier may enter its span again.
        self.by_span: WeakKeyDictionary[Span, Any] = WeakKeyDictionary()
        self.frames_at = Replayed(self._frames_at)

    def economise(self) -> None:
        super().economise()
        self.batch = 1

    def forget(self, span: Span) -> None:
        self.by_span.pop(span, None)

    def synthesise(self, span: Span, times: Sequence[Fraction]) -> list[Picture]:
        prepared = once(self.by_span, span, lambda: self.prepared(*self.window(span)))
        batches = self.numbers([float(t) for t in times]).split(self.batch)
        return [picture for batch in batches for picture in self.frames_at(prepared, batch)]

    def _frames_at(self, prepared: Prepared, times: Tensor) -> list[Picture]:
        count, pair = len(times), prepared.pairs[0]
        if count > 1:
            pair = tree_map_only(Tensor, lambda tensor: tensor.repeat_interleave(count, 0), pair)
        recipes, _ = self.cure(pair, times)
        each = (Recipe(*(part[place::count] for part in recipes)) for place in range(count))
        return [self.rendered(recipe, prepared, self.transfer.rounded) for recipe in each]
