"""Running MSAF: midpoints of midpoints, each made once and kept in floating point."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

from torch import Tensor

from framerate.engine.batches import in_batches
from framerate.engine.flow_based import Analysed, Batch, FlowInterpolator, Outer, Surrounded
from framerate.engine.graphs import Replayed
from framerate.engine.guides import guide_of, guide_size
from framerate.engine.interpolator import Moment
from framerate.engine.transfer import Picture
from framerate.models.msaf import Msaf

STEPS = 16  # parts of a span, at least
ONE_WORKER_FROM = 3840 * 2160  # pixels; a pair's tree of midpoints is held in floating point


class Branch(NamedTuple):
    """A stretch of a span, with the places wanted inside it, each under its number among the results."""

    pair: Surrounded
    start: Fraction
    end: Fraction
    wanted: dict[int, Fraction]


class MsafInterpolator(FlowInterpolator):
    tile_bytes = 250

    def __init__(self, *arguments: Any, msaf: Msaf, **networks: Any) -> None:
        super().__init__(*arguments, **networks)
        self.msaf, self.midpoint = msaf, Replayed(self._midpoint, self.device)
        self.frames_per_task = max(self.frames_per_task, 16)  # up to 16x, no midpoint is made twice
        if self.layout.width * self.layout.height >= ONE_WORKER_FROM:
            self.workers = 1

    def makeable(self, t: Fraction, ratio: Fraction) -> Fraction:
        """The nearest of enough midpoints that no two frames fall on the same one."""
        steps = max(STEPS, 1 << (math.ceil(ratio) - 1).bit_length())
        return Fraction(round(t * steps), steps)

    def _guides(self, levels: Picture) -> list[Tensor]:
        coarse = guide_size(self.layout, math.prod(self.size) / 4)
        return [guide_of(levels, self.layout, size) for size in (coarse, self.size)]

    def _midpoint(self, batch: Batch) -> Picture:
        recipe, _ = self.msaf(self.cure, list(map(self.cure.prepare, batch.windows, batch.features)))
        t = recipe.mask.new_full((len(recipe.mask), 1, 1, 1), 0.5)
        recipe = self.finish.gate(recipe, batch.windows[-1], t)
        recipe = self.finished(recipe, batch.sources, batch.closeup, t)
        return self.rendered(recipe, batch.sources, self.quality.taps, as_stored=False)

    def _midpoints(self, branches: Sequence[Branch]) -> list[Picture]:
        groups = self.midpoint(self.batched([branch.pair for branch in branches]))
        return [[group[place : place + 1] for group in groups] for place in range(len(branches))]

    def synthesise(self, moments: Sequence[Moment]) -> list[Picture]:
        spans = list(dict.fromkeys(span for span, _ in moments))
        made: dict[int, Picture] = {}
        branches = []
        for span, pair in zip(spans, self.surrounded(spans), strict=True):
            places = {number: t for number, (own, t) in enumerate(moments) if own is span}
            made |= {number: self._stored(pair.second.levels) for number, t in places.items() if t == 1}
            branches.append(Branch(pair, Fraction(0), Fraction(1), places))
        made.update(self._halve(branches))
        return [made[number] for number in range(len(moments))]

    def _stored(self, levels: Picture) -> Picture:
        return [self.stored(values, group) for group, values in enumerate(levels)]

    def _halve(self, branches: Sequence[Branch]) -> Iterator[tuple[int, Picture]]:
        """Depth first, a batch at a time, so that few midpoints are held."""
        branches = [branch for branch in branches if _inside(branch)]
        for start in range(0, len(branches), self.batch):
            some, forks = branches[start : start + self.batch], []
            for branch, levels in zip(some, in_batches(self._midpoints, some, self.batch), strict=True):
                middle, inside = (branch.start + branch.end) / 2, _inside(branch)
                yield from ((number, self._stored(levels)) for number, t in inside.items() if t == middle)
                if set(inside.values()) != {middle}:
                    forks.append((branch, self.analyse(levels)))
            yield from self._halve(self._halves(forks))

    def _halves(self, forks: Sequence[tuple[Branch, Analysed]]) -> list[Branch]:
        chains = [(branch.pair.first, centre, branch.pair.second) for branch, centre in forks]
        flows, halves = self.flows([pair for chain in chains for pair in pairwise(chain)]), []
        for ((pair, start, end, wanted), centre), early, late in zip(forks, flows[::2], flows[1::2], strict=True):
            before, after = (outer and Outer(outer.flows, 2 * outer.spacing) for outer in (pair.before, pair.after))
            first = Surrounded(pair.first, centre, early, before, Outer([flow[:1] for flow in late], 1))
            second = Surrounded(centre, pair.second, late, Outer([flow[1:] for flow in early], 1), after)
            halves += [Branch(first, start, (start + end) / 2, wanted), Branch(second, (start + end) / 2, end, wanted)]
        return halves


def _inside(branch: Branch) -> dict[int, Fraction]:
    return {number: t for number, t in branch.wanted.items() if branch.start < t < branch.end}
