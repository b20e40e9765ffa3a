"""The frame rate that a video really has, from its timestamps."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from statistics import median_low

from framerate.core.parsing import NTSC

WHOLE = (24, 25, 30, 48, 50, 60, 90, 100, 120, 144, 240)
STANDARD = (*map(Fraction, WHOLE), *(rate * NTSC for rate in (24, 30, 48, 60, 120, 240)))
FALLBACK = Fraction(25)


def nominal_rate(
    times: Sequence[Fraction], tick: Fraction, claimed: Sequence[Fraction | None]
) -> tuple[Fraction, Fraction]:
    """The rate, and how far a timestamp may lie from its grid and still mean a place on it.

    `times` are those of the first frames, in order; `claimed` are the header's rates, best first.
    """
    stated = [
        _tidied(rate) for rate in claimed if rate and rate < 1 / tick * (1 if tick > 0.002 else 0.9) + (tick > 0.002)
    ]
    gaps = [later - earlier for earlier, later in pairwise(times) if later > earlier]
    if not gaps:
        return (stated[0] if stated else FALLBACK), Fraction(0)
    mean = Fraction(len(gaps), sum(gaps))

    def fits(rate: Fraction, slack: Fraction) -> bool:
        return all(abs(time - times[0] - place / rate) <= slack for place, time in enumerate(times))

    nearest = min(STANDARD, key=lambda rate: abs(rate - mean))
    for rate in (*stated, nearest, Fraction(round(mean)) or mean, mean.limit_denominator(1001) or mean):
        slack = min(tick, 1 / (3 * rate))
        if fits(rate, slack):
            return rate, slack
    film = 24 * NTSC  # discs mark film frames to be shown for two and three fields in turn
    if len(gaps) > 8 and fits(film, 1 / (4 * film)) and all(abs(a - b) * film > 0.3 for a, b in pairwise(gaps)):
        return film, 1 / (4 * film)

    # A variable rate is named after its brisker stretches: a phone slows down in the dark, a screen at rest.
    usual = median_low(sorted(gaps)[: (len(gaps) + 1) // 2 + 1])
    brisk = [gap for gap in gaps if abs(gap - usual) <= max(tick, Fraction(usual, 4))]
    measured = Fraction(len(brisk), sum(brisk))
    nearest = min(STANDARD, key=lambda rate: abs(rate - measured))
    plausible = [rate for rate in stated if rate in STANDARD] + [Fraction(round(nearest))]
    rate = next((rate for rate in plausible if abs(rate / measured - 1) < 0.04), Fraction(round(measured)) or measured)
    return rate, min(tick, 1 / (3 * rate))


def _tidied(rate: Fraction) -> Fraction:
    """Containers round: 60000/1001 may come back as 19001/317."""
    return next((standard for standard in STANDARD if abs(standard / rate - 1) < 2e-5), rate)
