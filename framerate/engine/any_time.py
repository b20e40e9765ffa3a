"""Running CURE: each pair is prepared once, and then serves any t."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from framerate.engine.batches import in_batches, padded, selected
from framerate.engine.flow_based import FlowInterpolator, Prepared
from framerate.engine.graphs import Replayed
from framerate.engine.interpolator import Moment
from framerate.engine.transfer import Picture


class CureInterpolator(FlowInterpolator):
    def __init__(self, *arguments: Any, **networks: Any) -> None:
        super().__init__(*arguments, **networks)
        self.frames_at = Replayed(self._frames_at, self.device)

    def synthesise(self, moments: Sequence[Moment]) -> list[Picture]:
        spans = list(dict.fromkeys(span for span, _ in moments))
        pairs, made = self.surrounded(spans), []
        for start in range(0, len(spans), self.batch):
            some = spans[start : start + self.batch]
            wanted = [(some.index(span), float(t)) for span, t in moments if span in some]
            made += self._frames_of(self.prepared(padded(pairs[start : start + self.batch], self.batch)), wanted)
        return made

    def _frames_of(self, prepared: Prepared, wanted: Sequence[tuple[int, float]]) -> list[Picture]:
        """A frame for each pair's place in the batch, and time."""
        count = len(prepared.closeup.still)

        def made(some: Sequence[tuple[int, float]]) -> list[Picture]:
            places, times = zip(*some, strict=True)
            is_whole = places == tuple(range(count))
            own = prepared if is_whole else selected(prepared, self.numbers(places).flatten().long(), count)
            groups = self.frames_at(own, self.numbers(times))
            return [[group[place : place + 1] for group in groups] for place in range(len(some))]

        return in_batches(made, wanted, self.batch)

    def _frames_at(self, prepared: Prepared, t: Tensor) -> Picture:
        recipe, _ = self.cure(prepared.pairs[0], t)
        return self.rendered(self.finished(recipe, prepared, t), prepared.sources, self.quality.taps)
