"""Settings and an input, resolved into exact rates, times and an encoding."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from framerate.core.clock import Clock
from framerate.core.errors import InputError, UsageError
from framerate.core.settings import MAX_FACTOR, MAX_RATE, Settings
from framerate.media.containers import Container
from framerate.media.encoder import VideoFormat
from framerate.media.info import VideoInfo


@dataclass(frozen=True)
class Plan:
    """All that any process needs to make any run of the output's frames."""

    input: Path
    settings: Settings
    clock: Clock
    format: VideoFormat

    @property
    def expected_frames(self) -> int | None:
        duration = self.format.info.duration or self.clock.end
        return None if duration is None else self.clock.frame_count(duration)


def clock_for(settings: Settings, info: VideoInfo, container: Container | None = None) -> Clock:
    fastest = container.fastest if container else MAX_RATE
    if settings.slowmo:
        rate, ramp = settings.fps or info.rate, settings.ramp or ((Fraction(0), settings.factor or Fraction(1)),)
    else:
        rate, ramp = settings.fps or info.rate * (settings.factor or 2), ((Fraction(0), Fraction(1)),)
    if not settings.fps and (settings.slowmo or not settings.factor):  # nobody asked for this very rate
        rate = min(rate, Fraction(fastest))
    if max(rate.numerator, rate.denominator) > 10**6:  # FFmpeg's fractions are small
        rate = rate.limit_denominator(10**6 // math.ceil(rate))
    ratio = rate * max(factor for _, factor in ramp) / info.rate
    if rate > fastest:
        raise UsageError(
            f"{float(rate):g} fps is past the limit of {fastest}" + (f" for {container.suffix}" if container else "")
        )
    if ratio > MAX_FACTOR:
        raise UsageError(f"{float(ratio):g} frames for each of the source's is past the limit of {MAX_FACTOR}")

    def next_frame(time: Fraction) -> Fraction:
        """Typed times are rounded, so one within a millisecond of a frame means that frame."""
        return max(math.ceil((time - min(Fraction(1, 1000), 1 / (4 * info.rate))) * info.rate), 0) / info.rate

    start, end = next_frame(settings.start or Fraction(0)), None if settings.end is None else next_frame(settings.end)
    if info.duration is not None and start and start >= info.duration:
        raise InputError(f"--start lies past its end at {float(info.duration):.2f} s")
    if end is not None and end <= start:
        raise InputError("no frame lies between --start and --end")
    return Clock(rate, ramp, start, end)
