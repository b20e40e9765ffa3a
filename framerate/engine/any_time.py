"""Running CURE: each pair is prepared once, and then serves any t.

It runs on the guide within the flow's focus, and on half the guide elsewhere.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from framerate.engine.batches import in_batches, padded, selected
from framerate.engine.flow_based import Batch, FlowInterpolator
from framerate.engine.graphs import Replayed
from framerate.engine.guides import guide_of
from framerate.engine.interpolator import Moment
from framerate.engine.transfer import Picture
from framerate.models.cure import Pair
from framerate.models.finish import Closeup
from framerate.models.flow import halved
from framerate.models.focus import Region
from framerate.models.paths import Window
from framerate.models.recipe import Recipe
from framerate.models.sampling import resize


class Fine(NamedTuple):
    region: Region
    window: Window
    pair: Pair


class Prepared(NamedTuple):
    """All that is done before t is chosen. Either level is left out where it is known not to show."""

    sources: Picture
    closeup: Closeup
    focus: Tensor
    coarse: Pair | None
    fine: Fine | None


class CureInterpolator(FlowInterpolator):
    def __init__(self, *arguments: Any, **networks: Any) -> None:
        super().__init__(*arguments, **networks)
        self.frames_at = Replayed(self._frames_at, self.device)

    def _guides(self, levels: Picture) -> list[Tensor]:
        guide = guide_of(levels, self.layout, self.size)
        return [halved(guide), guide] if self.quality.focus_tolerance else [guide]

    def _find_flows(self, guides: list[Tensor]) -> list[Tensor]:
        if len(guides) == 1:
            return super()._find_flows(guides)
        quality = self.quality
        return self.flow.focused(guides[-1], quality.wide_pixels, quality.focus_tolerance, self.has_fixed_shapes)

    def synthesise(self, moments: Sequence[Moment]) -> list[Picture]:
        spans = list(dict.fromkeys(span for span, _ in moments))
        pairs, made = self.surrounded(spans), []
        for start in range(0, len(spans), self.batch):
            some = spans[start : start + self.batch]
            batch = self.batched(padded(pairs[start : start + self.batch], self.batch))
            wanted = [(some.index(span), float(t)) for span, t in moments if span in some]
            made += self._frames_of(self._prepared(batch), wanted)
        return made

    def _prepared(self, batch: Batch) -> Prepared:
        guides, inner, outer, spacing = batch.windows[-1]
        focus, coarse, fine = inner[: len(inner) // 2, 5:], None, None
        is_dense = len(batch.windows) == 1
        if region := Region.whole(focus) if is_dense or self.has_fixed_shapes else Region.around(focus, inner):
            window = Window(region.of(guides).contiguous(), region.of(inner[:, :5]), region.of(outer[:, :5]), spacing)
            fine = Fine(region, window, self.cure.prepare(window, region.of(batch.features[-1]).contiguous()))
        if not is_dense and (self.has_fixed_shapes or focus.min() < 1):
            coarse = self.cure.prepare(batch.windows[0], batch.features[0])
        return Prepared(batch.sources, batch.closeup, focus, coarse, fine)

    def _frames_of(self, prepared: Prepared, wanted: Sequence[tuple[int, float]]) -> list[Picture]:
        """A frame for each pair's place in the batch, and time."""
        count = len(prepared.focus)

        def made(some: Sequence[tuple[int, float]]) -> list[Picture]:
            places, times = zip(*some, strict=True)
            is_whole = places == tuple(range(count))
            own = prepared if is_whole else selected(prepared, self.numbers(places).flatten().long(), count)
            groups = self.frames_at(own, self.numbers(times))
            return [[group[place : place + 1] for group in groups] for place in range(len(some))]

        return in_batches(made, wanted, self.batch)

    def _frames_at(self, prepared: Prepared, t: Tensor) -> Picture:
        recipe = self.finished(self._recipe(prepared, t), prepared.sources, prepared.closeup, t)
        return self.rendered(recipe, prepared.sources, self.quality.taps)

    def _recipe(self, prepared: Prepared, t: Tensor) -> Recipe:
        if prepared.fine is None:
            return self.cure(prepared.coarse, t)[0]
        region, window, pair = prepared.fine
        fine = self.finish.gate(self.cure(pair, t)[0], window, t)
        if prepared.coarse is None:
            return fine
        coarse, _ = self.cure(prepared.coarse, t)
        offsets, mask = (resize(field, self.size) for field in (coarse.offsets[:, :, 0], coarse.mask))
        offsets = region.blend(offsets, fine.offsets[:, :, 0] * region.share(t.device), prepared.focus)
        return Recipe(offsets[:, :, None], region.blend(mask, fine.mask, prepared.focus))
