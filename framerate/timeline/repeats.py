"""Finding frames that only repeat the one before, so that motion can run across them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from typing import Literal

import numpy as np

from framerate.core.frames import Frame, block_means

LONGEST_HOLD = Fraction(17, 100)  # seconds; a picture that stays longer is a real pause
MOST_REPEATS = 7
BLOCK = 8
PERIODS = (5, 6)  # of the repeats that pad 24 and 25 frames a second to 30


class Change:
    """The difference between two reduced frames. Energies are mean squares of 8-bit levels."""

    def __init__(self, first: Frame, second: Frame) -> None:
        self.pictures = first.reduced, second.reduced
        self.scenes = first.thumbnail, second.thumbnail
        self.blocks = block_means(np.square(np.subtract(*self.pictures, dtype=np.float32)), BLOCK)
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
            block_means(slope * (second - first), BLOCK) ** 2 / (block_means(slope * slope, BLOCK) + 4)
            for slope in slopes
        )
        return bool(np.mean(explained) > 0.85 * self.energy + 0.002)

    @cached_property
    def lighting(self) -> float:
        """The gain in brightness and contrast, if that makes most of the change; else 0."""
        first, second = (scene[0] for scene in self.scenes)
        gains = np.array([second.mean() - first.mean(), second.std() - first.std()])
        return float(gains.sum()) if gains @ gains > max(0.5 * np.square(second - first).mean(), 4) else 0

    def is_repeat(self, flanks: list[Change]) -> bool:
        """Coding noise is far weaker than the motion on either side, and is strong only where that motion is."""
        if not self.could_be_noise or not all(flank.is_motion and flank.energy > 5 * self.energy for flank in flanks):
            return False
        if not (flanks := _evidence(flanks)):
            return False
        is_negligible = 300 * self.energy < min(flank.energy for flank in flanks)
        return self._is_within(flanks) and (is_negligible or not self.is_shift)

    def is_dip(self, flanks: list[Change]) -> bool:
        """What a repeat still is where coding noise rivals slow motion."""
        is_lower = all(flank.energy > 2 * self.energy and not flank.lighting for flank in flanks)
        return self.could_be_noise and is_lower and self._is_within(flanks)

    def _is_within(self, flanks: list[Change]) -> bool:
        allowed = 6 + 50 * self.energy + 0.3 * np.max([flank.blocks for flank in flanks], 0)
        return bool((self.blocks < allowed).all())


def _evidence(flanks: list[Change]) -> list[Change]:
    """A flash is no sign that the frames beside it stand still: the dark hides their motion. A fade is one."""
    is_fade = len(flanks) == 2 and flanks[0].lighting * flanks[1].lighting > 0
    return flanks if is_fade else [flank for flank in flanks if not flank.lighting]


class Rhythm:
    """Remembers which of the latest frames were repeats or dips, to tell a faint repeat that comes on time."""

    def __init__(self) -> None:
        self.latest: deque[Literal["repeat", "dip"] | None] = deque([None] * 3 * max(PERIODS), 3 * max(PERIODS))

    def is_repeat(self, change: Change | None, flanks: list[Change], *, is_proven: bool) -> bool:
        """To be asked of every frame in turn."""
        is_dip = not is_proven and change is not None and len(flanks) == 2 and change.is_dip(flanks)
        beats = ([self.latest[-back * period] for back in (1, 2, 3)] for period in PERIODS)
        is_due = is_dip and any(all(marks[:2]) and "repeat" in marks for marks in beats)
        self.latest.append("repeat" if is_proven else "dip" if is_dip else None)
        return is_proven or is_due


def without_repeats(frames: Iterable[Frame], rate: Fraction) -> Iterator[Frame]:
    """Drop short runs of frames that barely change, with real motion before and after them."""
    most = min(max(int(LONGEST_HOLD * rate) - 1, 1), MOST_REPEATS)
    held: list[tuple[Frame, Change | None]] = []  # each with its change from the frame before
    rhythm = Rhythm()

    def flanks(keep: int, change: Change | None) -> list[Change]:
        return [flank for flank in (held[keep][1], change) if flank]

    def is_short(keep: int) -> bool:
        return held[-1][0].time - held[keep][0].time <= Fraction(2 * most + 1, 2) / rate

    def is_repeated(keep: int, change: Change | None) -> bool:
        """Whether all that is held after frame `keep` only repeats it."""
        return is_short(keep) and all(step and step.is_repeat(flanks(keep, change)) for _, step in held[keep + 1 :])

    for frame in frames:
        change = Change(held[-1][0], frame) if held else None
        keep = next((keep for keep in range(len(held) - 1) if is_repeated(keep, change)), None)
        last = held[-1][1] if len(held) > 1 and is_short(-2) else None
        if rhythm.is_repeat(last, flanks(-2, change) if last else [], is_proven=keep is not None):
            keep = len(held) - 2 if keep is None else keep
            held[keep][0].repeats = len(held) - 1 - keep
            del held[keep + 1 :]
        held.append((frame, change))
        # Only the newest run of quiet frames, and the frame that began it, can still be affected.
        while len(held) > most + 1 or not all(step and step.could_be_noise for _, step in held[1:]):
            yield held.pop(0)[0]
    yield from (frame for frame, _ in held)
