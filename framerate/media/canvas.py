"""One size and shape for a video whose own may change, and the crop that its header asks for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

import av

from framerate.media.decoding import Timed
from framerate.media.filters import Chain, Filter
from framerate.media.header import Header
from framerate.media.info import Shape, VideoInfo
from framerate.media.pixels import planar_name

STRETCH = 0.04  # shapes that differ less are taken for the same


def cropped(shape: Shape, header: Header) -> Shape:
    if header.crop is None or shape[:2] != header.size:
        return shape
    left, right, top, bottom = header.crop
    return Shape(shape.width - left - right, shape.height - top - bottom, shape.aspect)


def largest(frames_in: Mapping[Shape, int]) -> Shape:
    """Of the shapes that lie the way most frames do, upright or flat."""
    upright = sum(count for shape, count in frames_in.items() if shape.ratio < 1)
    is_upright = 2 * upright > sum(frames_in.values())
    return max(
        frames_in, key=lambda shape: ((shape.ratio < 1) == is_upright, shape.width * shape.height, frames_in[shape])
    )


def fitted(frames: Iterable[Timed], info: VideoInfo) -> Iterator[Timed]:
    """Cropped, and within black bars where their shape is not the video's."""
    assert info.survey is not None and info.header is not None
    chains: dict[Shape, Chain[av.VideoFrame]] = {}
    for frame in frames:
        picture, shape = frame.picture, _shape_of(frame, info.survey.shapes)
        if shape not in chains:
            chains[shape] = Chain(_fitting(shape, info.header, info))
        if chains[shape].filters:
            picture.pts, picture.time_base = 0, Fraction(1)
            (picture,) = chains[shape].push(picture)
        yield frame._replace(picture=picture)


def _shape_of(frame: Timed, shapes: Sequence[tuple[Fraction, Shape]]) -> Shape:
    """A decoded picture does not state its aspect; the survey knows it by size and time."""
    size = frame.picture.width, frame.picture.height
    alike = [(since, shape) for since, shape in shapes if shape[:2] == size]
    begun = [entry for entry in alike if entry[0] < frame.time + frame.duration / 4]
    return (begun or alike[:1])[-1][1] if alike else Shape(*size, shapes[0][1].aspect)


def _fitting(stored: Shape, header: Header, info: VideoInfo) -> list[Filter]:
    filters: list[Filter] = []
    shape, canvas = cropped(stored, header), Shape(info.layout.width, info.layout.height, info.aspect)
    if header.crop and shape != stored:
        filters.append(("crop", f"{shape.width}:{shape.height}:{header.crop.left}:{header.crop.top}:exact=1"))
    wider = shape.ratio / canvas.ratio
    if abs(wider - 1) > STRETCH:
        width = canvas.width if wider > 1 else max(round(canvas.width * wider / 2) * 2, 2)
        height = canvas.height if wider < 1 else max(round(canvas.height / wider / 2) * 2, 2)
        filters += [
            ("scale", f"{width}:{height}:flags=lanczos"),
            ("format", planar_name(info.layout)),
            ("pad", f"ceil({canvas.width}/hsub)*hsub:ceil({canvas.height}/vsub)*vsub:-1:-1"),
        ]
    return filters
