"""Finding frames that only repeat the one before, so that motion can run across them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from statistics import fmean

import numpy as np

from framerate.core.frames import Frame

LONGEST_HOLD = Fraction(17, 100)  # seconds; a picture that stays longer is a real pause
MOST_REPEATS = 7
BLOCK = 8
LONGEST_CADENCE = 6  # frames between the repeats of a padded rate


class Change:
    """The difference between two reduced frames. Energies are mean squares of 8-bit levels."""

    def __init__(self, first: Frame, second: Frame) -> None:
        self.pictures = first.reduced, second.reduced
        self.blocks = _block_means(np.square(np.subtract(*self.pictures, dtype=np.float32)))
        self.energy, self.peak = float(self.blocks.mean()), float(self.blocks.max())

    @property
    def is_motion(self) -> bool:
        return self.peak > 6

    @property
    def could_be_noise(self) -> bool:
        return self.energy < 20 and self.peak < 500

    @cached_property
    def is_shift(self) -> bool:
        """Whether small movements explain nearly all of it: coding noise is also part shift."""
        first, second = (picture.astype(np.float32) for picture in self.pictures)
        slopes = np.gradient(first + second)
        explained = sum(
            _block_means(slope * (second - first)) ** 2 / (_block_means(slope * slope) + 4) for slope in slopes
        )
        return bool(np.mean(explained) > 0.85 * self.energy + 0.002)

    def is_repeat(self, flanks: list[Change]) -> bool:
        """Coding noise is far weaker than the motion on either side, and is strong only where that motion is."""
        if not self.could_be_noise or not all(flank.is_motion and flank.energy > 5 * self.energy for flank in flanks):
            return False
        allowed = 6 + 50 * self.energy + 0.3 * np.max([flank.blocks for flank in flanks], 0)
        is_negligible = 300 * self.energy < min(flank.energy for flank in flanks)
        return bool((self.blocks < allowed).all()) and (is_negligible or not self.is_shift)


def _block_means(values: np.ndarray) -> np.ndarray:
    rows = values.reshape(-1, BLOCK, values.shape[1]).sum(1)
    return np.einsum("rcb->rc", rows.reshape(len(rows), -1, BLOCK)) / BLOCK**2


def without_repeats(frames: Iterable[Frame], rate: Fraction) -> Iterator[Frame]:
    """Drop short runs of frames that barely change, with real motion before and after them."""
    most = min(max(int(LONGEST_HOLD * rate) - 1, 1), MOST_REPEATS)
    held: list[tuple[Frame, Change | None]] = []  # each with its change from the frame before
    for frame in frames:
        change = Change(held[-1][0], frame) if held else None
        for keep in range(len(held) - 1):
            (kept, into), run = held[keep], held[keep + 1 :]
            flanks = [flank for flank in (into, change) if flank]
            is_short = run[-1][0].time - kept.time <= Fraction(2 * most + 1, 2) / rate
            if is_short and all(step and step.is_repeat(flanks) for _, step in run):
                kept.repeats = len(run)
                del held[keep + 1 :]
                break
        held.append((frame, change))
        # Only the newest run of quiet frames, and the frame that began it, can still be affected.
        while len(held) > most + 1 or not all(step and step.could_be_noise for _, step in held[1:]):
            yield held.pop(0)[0]
    yield from (frame for frame, _ in held)


def evened(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Space frames evenly where repeats only padded the rate, as from 24 to 30 frames a second.

    A dropped frame looks similar, but there the gap holds twice the motion and the times are right.
    """
    cycle: list[Frame] = []
    previous: Frame | None = None
    for frame in frames:
        if len(cycle) > 1 and cycle[-1].repeats > cycle[-2].repeats:
            yield from _respaced(cycle, frame)
            cycle = [frame]
        elif previous is None or (not cycle and previous.repeats) or 0 < len(cycle) < LONGEST_CADENCE:
            if len(cycle) == 1 and cycle[0].repeats > frame.repeats:
                yield cycle.pop()
            cycle.append(frame)
        elif frame.repeats and all(held.repeats == frame.repeats for held in cycle):
            yield from cycle
            cycle = [frame]
        else:
            yield from (*cycle, frame)
            cycle = []
        previous = frame
    yield from cycle


def _respaced(cycle: list[Frame], following: Frame) -> list[Frame]:
    *short, long = (float(np.abs(b.thumbnail - a.thumbnail).mean()) for a, b in pairwise([*cycle, following]))
    if len({frame.repeats for frame in cycle[:-1]}) > 1 or long > 1.25 * fmean(short):
        return cycle
    step = (following.time - cycle[0].time) / len(cycle)
    return [replace(frame, time=cycle[0].time + place * step) for place, frame in enumerate(cycle)]
