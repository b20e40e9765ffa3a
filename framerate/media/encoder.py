"""Planes into video packets."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.codec.context import Flags

from framerate.core.cores import cores
from framerate.core.errors import OutputError
from framerate.core.frames import Planes
from framerate.media.codecs import Encoding
from framerate.media.containers import Container
from framerate.media.conversion import Converter
from framerate.media.filters import Chain, Filter, Palette
from framerate.media.info import VideoInfo
from framerate.media.pixels import describe, tag

LIBRARY_VERSION = av.library_versions["libavcodec"]
LARGE_FRAME = 1920 * 1080
SVT_FASTEST = 240


def turns_for(matrix: tuple[int, ...] | None) -> list[Filter]:
    """Filters that do to the pixels what a display matrix asks of a player."""
    a, b, _, c, d, *_ = matrix or (1, 0, 0, 0, 1)
    swaps = abs(b) > abs(a)
    across, down = (c, b) if swaps else (a, d)
    wanted = {("transpose", "cclock_flip"): swaps, ("hflip", None): across < 0, ("vflip", None): down < 0}
    return [step for step, is_needed in wanted.items() if is_needed]


@dataclass(frozen=True)
class VideoFormat:
    """All that decides the video's packets, so that any process can encode any run of frames alike."""

    info: VideoInfo
    container: Container
    encoding: Encoding
    rate: Fraction
    gpu: str | None = None  # the CUDA device, for NVENC

    @property
    def turns(self) -> list[Filter]:
        """Rotation is applied to the pixels only where the container cannot state it."""
        return [] if self.container.keeps_rotation else turns_for(self.info.matrix)

    @property
    def geometry(self) -> tuple[int, int, Fraction]:
        """The width, height and sample aspect ratio of what is encoded."""
        layout, aspect = self.info.layout, self.info.aspect
        if any(name == "transpose" for name, _ in self.turns):
            return layout.height, layout.width, 1 / aspect
        return layout.width, layout.height, aspect

    def _configure(self, context: av.VideoCodecContext) -> None:
        info, encoding, (width, height, aspect) = self.info, self.encoding, self.geometry
        context.width, context.height, context.pix_fmt = width, height, encoding.pixel_format
        context.sample_aspect_ratio = aspect
        context.framerate, context.time_base = self.rate, 1 / self.rate
        context.thread_type, context.thread_count = "AUTO", 0
        options = {}
        if encoding.encoder == "libx264" and width * height >= LARGE_FRAME:
            context.thread_count = min(cores(), 16)  # each thread holds several frames
            if context.thread_count <= 4:  # and so does the one that only looks ahead
                options["x264opts"] = "sync-lookahead=0"
        if encoding.encoder.endswith("_nvenc") and self.gpu:
            options["gpu"] = self.gpu
        keeps_chroma = describe(encoding.pixel_format, width, height).subsampling == info.layout.subsampling != (1, 1)
        if info.chroma_location and keeps_chroma and not self.turns:
            options["chroma_sample_location"] = info.chroma_location
        context.options = options | encoding.options
        if encoding.encoder == "libsvtav1" and self.rate > SVT_FASTEST and "b" not in encoding.options:
            # It refuses more, and at a constant quality has no use for the number.
            parameters = [f"fps-num={SVT_FASTEST}:fps-denom=1", encoding.options.get("svtav1-params")]
            context.options["svtav1-params"] = ":".join(filter(None, parameters))
        tag(context, encoding.colour)
        if self.container.has_global_header:
            context.flags |= Flags.global_header
        if self.container.is_mov and encoding.codec == "hevc":
            context.codec_tag = "hvc1"  # Apple's players refuse the default

    def open(self, context: av.VideoCodecContext | None = None) -> av.VideoCodecContext:
        os.environ.setdefault("SVT_LOG", "0")  # it prints past FFmpeg's logging
        if context is None:
            created = av.CodecContext.create(self.encoding.encoder, "w")
            assert isinstance(created, av.VideoCodecContext)
            context = created
        self._configure(context)
        frames = f"{context.width}x{context.height} {context.pix_fmt} at {float(self.rate):g} fps"
        try:
            context.open()
        except av.FFmpegError as error:
            tuning = {"crf": "crf", "preset": "preset", "cpu-used": "preset", "profile": "profile"}
            asked = "".join(f", {tuning[key]} {value}" for key, value in self.encoding.options.items() if key in tuning)
            why = "it needs 256x120 or more" if self.encoding.encoder == "dnxhd" else error.strerror
            raise OutputError(f"{self.encoding.encoder} refuses {frames}{asked} ({why})") from error
        return context

    def encode(self, pictures: Iterable[Planes], context: av.VideoCodecContext | None = None) -> Iterator[av.Packet]:
        encoder = Encoder(self, 0, context)
        for planes in pictures:
            yield from encoder.push(planes)
        yield from encoder.push(None)

    def blank(self) -> Planes:
        """A picture for trials."""
        return tuple(np.zeros(shape, self.info.layout.dtype) for shape in self.info.layout.shapes)


class Encoder:
    """Packets for frames numbered from `first`, stamped in frames. They begin with a keyframe."""

    def __init__(self, format: VideoFormat, first: int, context: av.VideoCodecContext | None = None) -> None:
        self.format, self.first, self.count = format, first, 0
        self.context, name = context or format.open(), format.encoding.pixel_format
        self.converter = Converter(format.info.layout, format.info.colour, format.encoding)
        self.filters: Chain[av.VideoFrame] | None = None
        if name == "pal8":
            self.filters = Palette(format.turns)
        elif format.turns:
            self.filters = Chain([*format.turns, ("format", name)])

    def push(self, planes: Planes | None) -> list[av.Packet]:
        """What comes out for this picture. None drains the encoder."""
        frames: list[av.VideoFrame | None] = [None] * bool(self.count)
        if planes is not None:
            frame = self.converter.frame(planes)
            frame.pts, frame.time_base = self.first + self.count, 1 / self.format.rate
            frames, self.count = [frame], self.count + 1
        if self.filters and frames:
            frames = [*self.filters.push(frames[0]), *[None] * (planes is None)]
        return [packet for ready in frames for packet in self.context.encode(ready)]
