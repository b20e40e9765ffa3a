"""A few frames held in memory, played forwards and backwards as a clip of any length."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, cycle, islice
from typing import TypeVar

from framerate.core.clock import Clock
from framerate.core.frames import Frame
from framerate.media.info import VideoInfo
from framerate.timeline.schedule import Moment, moments
from framerate.timeline.spans import spans

T = TypeVar("T")


def swinging(held: Sequence[T], count: int | None) -> Iterator[T]:
    return islice(cycle(chain(held, held[-2:0:-1])), count)


def swinging_moments(held: Sequence[Frame], count: int | None, info: VideoInfo, clock: Clock) -> Iterator[Moment]:
    """Those of `count` source frames, or without end."""
    frames = (replace(frame, time=number / info.rate) for number, frame in enumerate(swinging(held, count)))
    return moments(spans(frames, info.rate, find_cuts=False, keep_repeats=True), clock, 0, None, None, info.rate)
