"""FFmpeg's motion-compensating filter, for comparison."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction

import av

from framerate.core.frames import Planes
from framerate.media.filters import Chain
from framerate.media.info import VideoInfo
from framerate.media.pixels import frame_of, planar_name, planes_of

SMALLEST_SIDE = 32


def minterpolated(pictures: Iterable[Planes], info: VideoInfo, factor: int) -> Iterator[Planes]:
    """`factor` pictures for each one given, at the filter's usual high-quality settings."""

    def frames() -> Iterator[av.VideoFrame]:
        number, planes = 0, None
        for number, planes in enumerate(pictures):
            yield stamped(planes, number)
        if planes:  # the filter swallows its last frames
            yield from (stamped(planes, number + extra) for extra in (1, 2))

    def stamped(planes: Planes, number: int) -> av.VideoFrame:
        frame = frame_of(planes, info.layout, info.colour)
        frame.pts, frame.time_base = number, Fraction(1)
        return frame

    settings = f"fps={factor}:mc_mode=aobmc:me_mode=bidir:vsbmc=1:scd=none"
    steps = [("format", "yuv444p")] * (info.layout.family == "rgb") + [
        ("minterpolate", settings),
        ("format", planar_name(info.layout)),
    ]
    return (planes_of(frame, info.layout.dtype) for frame in Chain[av.VideoFrame](steps).run(frames()))
