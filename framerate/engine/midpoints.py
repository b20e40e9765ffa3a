"""Running MSAF: midpoints of midpoints, each made once and kept in floating point."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction

import torch
from torch import Tensor

from framerate.core.frames import Layout, Span
from framerate.engine.flow_based import Analysed, FlowInterpolator, Outer, Prepared, standard_guide_pixels
from framerate.engine.graphs import Replayed
from framerate.engine.guides import guide_size
from framerate.engine.transfer import Picture
from framerate.models.cure import Cure
from framerate.models.flow import FlowNet
from framerate.models.msaf import Msaf

STEPS = 16
FINE_GUIDE = 125_000  # pixels, or twice the standard guide's if that is more; the coarse guide has a quarter
# Frames up to this size spend on their motion what they save in resampling and encoding.
THOROUGH_UP_TO, THOROUGH_GUIDE = 1280 * 720, 145_000
ONE_WORKER_FROM = 3840 * 2160  # pixels; a pair's tree of midpoints is held in floating point


class MsafInterpolator(FlowInterpolator):
    cpu_tile = 256
    tile_bytes = 600

    def __init__(
        self, layout: Layout, device: torch.device, tile: int | None, flow: FlowNet, cure: Cure, msaf: Msaf
    ) -> None:
        pixels = layout.width * layout.height
        thorough = pixels <= THOROUGH_UP_TO
        fine = min(THOROUGH_GUIDE, pixels) if thorough else max(FINE_GUIDE, 2 * standard_guide_pixels(layout))
        super().__init__(
            layout, device, tile, flow, cure, [guide_size(layout, fine / 4), guide_size(layout, fine)], thorough
        )
        self.msaf, self.midpoint = msaf, Replayed(self._midpoint)
        self.frames_per_task = 1024  # all of a pair, so that no midpoint is made twice
        if pixels >= ONE_WORKER_FROM:
            self.workers = 1

    def _midpoint(self, prepared: Prepared) -> Picture:
        return self.rendered(self.msaf(self.cure, prepared.pairs)[0], prepared, lambda values: values)

    def synthesise(self, span: Span, times: Sequence[Fraction]) -> list[Picture]:
        places = [round(t * STEPS) for t in times]
        first, second, *motion = self.window(span)
        made = {0: first.picture, STEPS: second.picture}
        made.update(self._halve(set(places), 0, STEPS, first, second, *motion))  # type: ignore[arg-type]
        return [made[place] for place in places]

    def _halve(
        self,
        wanted: set[int],
        start: int,
        end: int,
        first: Analysed,
        second: Analysed,
        inner: list[Tensor],
        before: Outer | None,
        after: Outer | None,
    ) -> Iterator[tuple[int, Picture]]:
        """Stored samples for the `wanted` sixteenths that lie between these two frames."""
        middle, inside = (start + end) // 2, {place for place in wanted if start < place < end}
        if not inside:
            return
        picture = self.midpoint(self.prepared(first, second, inner, before, after))
        if middle in inside:
            yield middle, [self.transfer.rounded(values) for values in picture]
        if inside != {middle}:
            centre = self.analyse(picture)
            early, late = self.flows(first, centre), self.flows(centre, second)
            before, after = (outer and Outer(outer.flows, 2 * outer.spacing) for outer in (before, after))
            yield from self._halve(
                inside, start, middle, first, centre, early, before, Outer([flow[:1] for flow in late], 1)
            )
            yield from self._halve(
                inside, middle, end, centre, second, late, Outer([flow[1:] for flow in early], 1), after
            )
