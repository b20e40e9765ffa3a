"""Finding frames that only repeat the one before, so that motion can run across them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from framerate.core.frames import Frame

LONGEST_HOLD = Fraction(17, 100)  # seconds; a picture that stays longer is a real pause
MOST_REPEATS = 7
LONGEST_CADENCE = 6  # frames between the repeats of a padded rate


class Change(NamedTuple):
    """The difference between two reduced frames, in 8-bit levels."""

    energy: float  # mean square
    peak: int
    is_noise: bool  # weak, and spread out as coding noise is; a moving detail is concentrated


def measure(first: Frame, second: Frame) -> Change:
    difference = np.maximum(first.reduced, second.reduced) - np.minimum(first.reduced, second.reduced)
    peak, values = int(difference.max()), difference.astype(np.float32)
    energy = float(np.einsum("i,i", values, values)) / values.size
    return Change(energy, peak, peak <= min(40, 6 + 22 * energy**0.5) and energy < 6)


def _is_repeat(change: Change, flanks: list[Change]) -> bool:
    return change.is_noise and all(
        flank.peak >= max(4, 2.5 * change.peak) and flank.energy > 12 * change.energy for flank in flanks
    )


def without_repeats(frames: Iterable[Frame], rate: Fraction) -> Iterator[Frame]:
    """Drop short runs of frames that barely change, with real motion before and after them."""
    most = min(max(int(LONGEST_HOLD * rate) - 1, 1), MOST_REPEATS)
    held: list[tuple[Frame, Change | None]] = []  # each with its change from the frame before
    for frame in frames:
        change = measure(held[-1][0], frame) if held else None
        for keep in range(len(held) - 1):
            (kept, into), run = held[keep], held[keep + 1 :]
            flanks = [flank for flank in (into, change) if flank]
            is_short = run[-1][0].time - kept.time <= Fraction(2 * most + 1, 2) / rate
            if is_short and all(step and _is_repeat(step, flanks) for _, step in run):
                kept.repeats = len(run)
                del held[keep + 1 :]
                break
        held.append((frame, change))
        # Only the newest run of quiet frames, and the frame that began it, can still be affected.
        while len(held) > most + 1 or not all(step and step.is_noise for _, step in held[1:]):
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
