"""The frame rate that a video really has, from its timestamps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from framerate.core.parsing import NTSC

WHOLE = (24, 25, 30, 48, 50, 60, 90, 100, 120, 144, 240)
STANDARD = (*map(Fraction, WHOLE), *(rate * NTSC for rate in (24, 30, 48, 60, 120, 240)))
FALLBACK = Fraction(25)
FILM, FIELD = 24 * NTSC, 1 / (60 * NTSC)
WINDOW = 80  # frames whose rate is judged together
REORDERING = 16  # the latest packets may lack frames that belong between them
ALIKE = Fraction(85, 100)  # rates in this ratio differ only by jitter


class Pace(NamedTuple):
    rate: Fraction
    slack: Fraction  # how far a timestamp may lie from the rate's grid and still mean a place on it
    has_pulldown: bool  # discs mark film frames to be shown for two and three fields in turn

    def snapped(self, time: Fraction) -> Fraction:
        on_grid = round(time * self.rate) / self.rate
        return on_grid if abs(time - on_grid) <= self.slack else time


class RateMeter:
    """Takes the timestamps of a video of any length, in stored order, and holds few of them."""

    def __init__(self, tick: Fraction, claimed: Sequence[Fraction | None]) -> None:
        """`claimed` are the header's rates, best first. One as fine as the ticks says nothing."""
        finest = 1 / tick + 1 if tick > 0.002 else 0.9 / tick
        self.tick, self.stated = tick, [_tidied(rate) for rate in claimed if rate and rate < finest]
        self.pending: list[int] = []
        self.frames_at: Counter[Fraction] = Counter()
        self.sustained: set[Fraction] = set()
        self.has_pulldown = False

    def add(self, stamp: int) -> None:
        self.pending.append(stamp)
        if len(self.pending) > WINDOW + REORDERING:
            self.pending.sort()
            self._judge(self.pending[: WINDOW + 1])
            del self.pending[:WINDOW]

    def end_run(self, *, is_complete: bool) -> None:
        """The next timestamp, if any, does not follow on."""
        stamps, self.pending = sorted(self.pending), []
        self._judge(stamps if is_complete or len(stamps) < 2 * REORDERING else stamps[:-REORDERING])

    def pace(self) -> Pace:
        """A variable rate is named after its briskest stretch: a phone slows down in the dark, a screen at rest."""
        if not self.frames_at:
            return Pace(self.stated[0] if self.stated else FALLBACK, Fraction(0), False)
        briskest = max({self.frames_at.most_common(1)[0][0], *self.sustained})
        rate = next(rate for rate, _ in self.frames_at.most_common() if ALIKE * briskest <= rate <= briskest)
        return Pace(rate, self._slack(rate), self.has_pulldown)

    def _slack(self, rate: Fraction) -> Fraction:
        return min(self.tick, 1 / (3 * rate))

    def _judge(self, stamps: list[int]) -> None:
        ticks = np.unique(stamps)
        if len(ticks) < 2:
            return
        ticks -= ticks[0]
        fields = np.diff(ticks) * float(self.tick / FIELD)
        pulled_down = is_pulldown(fields[:-1], fields[1:])
        self.has_pulldown |= pulled_down.sum() > max(len(fields) / 4, 7)
        is_film = len(fields) > 8 and pulled_down.mean() > 0.9
        rate = FILM if is_film else self._constant_rate(ticks) or self._variable_rate(np.diff(ticks))
        self.frames_at[rate] += len(fields)
        count = min(max(round(rate / 2), 8), WINDOW)  # frames that arrived in a burst make no rate
        if len(ticks) > count and int((ticks[count:] - ticks[:-count]).min()) * self.tick * ALIKE < count / rate:
            self.sustained.add(rate)

    def _constant_rate(self, ticks: np.ndarray) -> Fraction | None:
        def fits(rate: Fraction) -> bool:
            grid = np.arange(len(ticks)) * float(1 / (rate * self.tick))
            return bool(np.abs(ticks - grid).max() <= float(self._slack(rate) / self.tick) + 1e-6)

        if rate := next(filter(fits, self.stated), None):
            return rate
        mean = (len(ticks) - 1) / (int(ticks[-1]) * self.tick)
        guesses = _nearest_standard(mean), Fraction(round(mean)), mean.limit_denominator(1001)
        return next(filter(fits, (guess or mean for guess in guesses)), None)

    def _variable_rate(self, gaps: np.ndarray) -> Fraction:
        usual = np.sort(gaps)[min((len(gaps) + 1) // 2, len(gaps) - 1) // 2]  # the lower quartile
        brisk = gaps[np.abs(gaps - usual) <= max(1, usual / 4)]
        measured = len(brisk) / (int(brisk.sum()) * self.tick)
        plausible = [rate for rate in self.stated if rate in STANDARD] + [Fraction(round(_nearest_standard(measured)))]
        near = (rate for rate in plausible if abs(rate / measured - 1) < 0.04)
        return next(near, Fraction(round(measured)) or measured)


def is_pulldown(first: np.ndarray | float, second: np.ndarray | float) -> np.ndarray:
    """Whether successive gaps, counted in NTSC's fields, are two and three in either order."""
    return (np.abs(np.minimum(first, second) - 2) < 0.1) & (np.abs(np.maximum(first, second) - 3) < 0.1)


def _nearest_standard(rate: Fraction) -> Fraction:
    return min(STANDARD, key=lambda standard: abs(float(standard) - float(rate)))


def _tidied(rate: Fraction) -> Fraction:
    """Containers round: 60000/1001 may come back as 19001/317."""
    return next((standard for standard in STANDARD if abs(standard / rate - 1) < 2e-5), rate)
