"""What is known of a video before converting it."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import av

from framerate.core.frames import Colour, Layout
from framerate.media.header import Header
from framerate.media.rates import Pace
from framerate.media.scan import Order, Scan

PER_FRAME_DATA = {
    "DOVI_RPU_BUFFER": "Dolby Vision data",
    "DOVI_METADATA": "Dolby Vision data",
    "DYNAMIC_HDR_PLUS": "HDR10+ data",
    "DYNAMIC_HDR_VIVID": "HDR Vivid data",
    "ICC_PROFILE": "the ICC profile",
    "AMBIENT_VIEWING_ENVIRONMENT": "the ambient viewing data",
}
# In the order of FFmpeg's codes.
PROJECTIONS = (
    "equirectangular",
    "cubemap",
    "tiled equirectangular",
    "half equirectangular",
    "rectilinear",
    "fisheye",
    "parametric immersive",
)
PACKINGS = (
    "2D",
    "side by side",
    "top and bottom",
    "frame alternate",
    "checkerboard",
    "side by side (quincunx subsampling)",
    "interleaved lines",
    "interleaved columns",
)


class Mastering(NamedTuple):
    """HDR10's mastering display: chromaticities as x and y, and luminance in cd/m²."""

    red: tuple[float, float]
    green: tuple[float, float]
    blue: tuple[float, float]
    white: tuple[float, float]
    darkest: float
    brightest: float

    def text(self, *, decimal: bool = False) -> str:
        """As encoders take it: in decimals, or in the whole units of SMPTE ST 2086."""

        def pair(values: tuple[float, float], unit: int) -> str:
            return ",".join(f"{value:.5f}" if decimal else str(round(value * unit)) for value in values)

        points = {"G": self.green, "B": self.blue, "R": self.red, "WP": self.white}
        chromaticities = "".join(f"{name}({pair(point, 50000)})" for name, point in points.items())
        return f"{chromaticities}L({pair((self.brightest, self.darkest), 10000)})"


class Spherical(NamedTuple):
    """How a 360-degree video is projected."""

    projection: str
    yaw: int  # degrees in 16.16 fixed point, like pitch and roll
    pitch: int
    roll: int
    bounds: tuple[int, ...]  # of a tile: left, top, right and bottom, in 0.32 fixed point
    padding: int  # pixels around a cubemap's faces


class Stereo(NamedTuple):
    """How the views of two eyes share a frame."""

    packing: str
    is_inverted: bool  # the right eye comes first


class Shape(NamedTuple):
    width: int
    height: int
    aspect: Fraction  # of a sample

    @property
    def ratio(self) -> Fraction:
        return self.width * self.aspect / self.height


@dataclass(frozen=True)
class Survey:
    """What was found by looking through a file, and a reader needs wherever it starts."""

    pace: Pace  # of the stored frames
    zero: Fraction  # the time of the first picture on the file's own clock
    is_timed: bool  # whether it has such a clock
    shapes: tuple[tuple[Fraction, Shape], ...]  # each with the time at which it begins
    scan: Scan  # where the pictures do not tell
    order: Order
    is_scan_forced: bool


@dataclass(frozen=True)
class VideoInfo:
    layout: Layout  # of the planes that the reader gives
    stored: Layout  # of the file, which the output should match
    colour: Colour
    rate: Fraction
    duration: Fraction | None  # as found, or else as the header states it
    codec: str
    profile: str | None = None
    aspect: Fraction = Fraction(1)  # of a sample
    matrix: tuple[int, ...] | None = None  # rotation and mirroring
    mastering: Mastering | None = None
    light_level: tuple[int, int] | None = None
    per_frame_data: tuple[str, ...] = ()  # what is there but cannot follow to new frames
    chroma_location: str | None = None  # FFmpeg's name, such as "topleft"
    spherical: Spherical | None = None
    stereo: Stereo | None = None
    has_captions: bool = False  # closed captions in the picture stream
    plays: int | None = None  # how often an animation is played; 0 is for ever
    is_half: bool = False  # whether float samples were stored in 16 bits
    header: Header | None = None
    survey: Survey | None = None


def side_data_of(frame: av.VideoFrame) -> dict:
    """The fields of `VideoInfo` that a frame carries."""
    data = {kind.name: bytes(item) for kind, item in frame.side_data.items()}
    found: dict = {"per_frame_data": tuple(dict.fromkeys(PER_FRAME_DATA[key] for key in data if key in PER_FRAME_DATA))}
    if "DISPLAYMATRIX" in data:
        matrix = struct.unpack_from("9i", data["DISPLAYMATRIX"])
        found["matrix"] = None if matrix[:2] + matrix[3:5] == (65536, 0, 0, 65536) else matrix
    if "MASTERING_DISPLAY_METADATA" in data:
        numbers = struct.unpack_from("20i", data["MASTERING_DISPLAY_METADATA"])
        values = [top / (bottom or 1) for top, bottom in zip(numbers[::2], numbers[1::2], strict=True)]
        red, green, blue, white = zip(values[0:8:2], values[1:8:2], strict=True)
        found["mastering"] = Mastering(red, green, blue, white, values[8], values[9])
    if "CONTENT_LIGHT_LEVEL" in data:
        found["light_level"] = struct.unpack_from("2I", data["CONTENT_LIGHT_LEVEL"])
    if "SPHERICAL" in data:
        projection, yaw, pitch, roll, *bounds, padding = struct.unpack_from("4i5I", data["SPHERICAL"])
        found["spherical"] = Spherical(PROJECTIONS[projection], yaw, pitch, roll, tuple(bounds), padding)
    if "STEREO3D" in data:
        packing, flags = struct.unpack_from("2i", data["STEREO3D"])
        found["stereo"] = Stereo(PACKINGS[packing], bool(flags & 1)) if 0 < packing < len(PACKINGS) else None
    return found | {"has_captions": "A53_CC" in data}
