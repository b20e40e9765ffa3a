"""The map between source time and output time."""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, pairwise

from framerate.core.parsing import Ramp


@dataclass(frozen=True)
class Clock:
    """Output time is zero at source time `start`, and grows by the ramp's factor per source second."""

    rate: Fraction
    ramp: Ramp = ((Fraction(0), Fraction(1)),)
    start: Fraction = Fraction(0)
    end: Fraction | None = None

    @property
    def keeps_speed(self) -> bool:
        return all(factor == 1 for _, factor in self.ramp)

    @cached_property
    def _marks(self) -> list[Fraction]:
        """The output time of each point of the ramp, counted from the first."""
        lengths = ((t1 - t0) * (f0 + f1) / 2 for (t0, f0), (t1, f1) in pairwise(self.ramp))
        return list(accumulate(lengths, initial=Fraction(0)))

    def _piece(self, after: int) -> tuple[Fraction, Fraction, Fraction, Fraction]:
        """Source time, output time, factor and slope where the piece after that many points is anchored."""
        index = max(after - 1, 0)
        time, factor = self.ramp[index]
        slope = Fraction(0)
        if 0 < after < len(self.ramp):
            slope = (self.ramp[after][1] - factor) / (self.ramp[after][0] - time)
        return time, self._marks[index], factor, slope

    def _stretched(self, source: Fraction) -> Fraction:
        if len(self.ramp) == 1:  # every packet of sound comes by here
            return source * self.ramp[0][1]
        time, mark, factor, slope = self._piece(bisect_right(self.ramp, source, key=lambda point: point[0]))
        return mark + (source - time) * (factor + slope * (source - time) / 2)

    @cached_property
    def _zero(self) -> Fraction:
        return self._stretched(self.start)

    def output_time(self, source: Fraction) -> Fraction:
        return self._stretched(source) - self._zero

    def source_time(self, output: Fraction) -> Fraction:
        """Exact where the factor is constant, else to a nanosecond."""
        if len(self.ramp) == 1:
            return self.start + output / self.ramp[0][1]
        time, mark, factor, slope = self._piece(bisect_right(self._marks, output + self._zero))
        passed = output + self._zero - mark
        if not slope:
            return time + passed / factor
        root = 2 * passed / (factor + math.sqrt(factor**2 + 2 * slope * passed))
        return time + Fraction(round(root * 10**9), 10**9)

    def frame_count(self, duration: Fraction) -> int:
        """How many frames a source of this duration gives."""
        end = duration if self.end is None else min(duration, self.end)
        return max(1, math.floor(self.output_time(end) * self.rate + Fraction(1, 2))) if end > self.start else 0
