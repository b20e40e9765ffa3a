"""Planes into video packets."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import av
from av.codec.context import Flags
from av.video.reformatter import Colorspace, VideoReformatter

from framerate.core.errors import OutputError
from framerate.core.frames import Planes
from framerate.media.codecs import Encoding
from framerate.media.containers import Container
from framerate.media.filters import Chain, Filter, Palette
from framerate.media.info import VideoInfo
from framerate.media.pixels import BT709, UNSPECIFIED, frame_of, tag

SCALER_MATRICES = {1: Colorspace.ITU709, 5: Colorspace.ITU601, 9: Colorspace.BT2020}
LARGE_FRAME = 1920 * 1080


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

    @property
    def turns(self) -> list[Filter]:
        """Rotation is applied to the pixels only where the container cannot state it."""
        return [] if self.container.keeps_rotation else turns_for(self.info.matrix)

    def configure(self, context: av.VideoCodecContext) -> None:
        info, encoding = self.info, self.encoding
        width, height, aspect = info.layout.width, info.layout.height, info.aspect
        if any(name == "transpose" for name, _ in self.turns):
            width, height, aspect = height, width, 1 / aspect
        context.width, context.height, context.pix_fmt = width, height, encoding.pixel_format
        context.sample_aspect_ratio = aspect
        context.framerate, context.time_base = self.rate, 1 / self.rate
        context.options = dict(encoding.options)
        context.thread_type, context.thread_count = "AUTO", 0
        if encoding.encoder == "libx264" and width * height >= LARGE_FRAME and "preset" in encoding.options:
            context.thread_count = min(os.cpu_count() or 1, 16)  # each thread holds several frames
            if context.thread_count <= 4:  # and so does the one that only looks ahead
                context.options["x264opts"] = "sync-lookahead=0"
        tag(context, encoding.colour)
        if self.container.has_global_header:
            context.flags |= Flags.global_header
        if self.container.is_mov and context.codec.canonical_name == "hevc":
            context.codec_tag = "hvc1"  # Apple's players refuse the default

    def open(self, context: av.VideoCodecContext | None = None) -> av.VideoCodecContext:
        os.environ.setdefault("SVT_LOG", "1")  # it prints past FFmpeg's logging
        if context is None:
            created = av.CodecContext.create(self.encoding.encoder, "w")
            assert isinstance(created, av.VideoCodecContext)
            context = created
        self.configure(context)
        try:
            context.open()
        except av.FFmpegError as error:
            tuning = {"crf": "crf", "cq": "crf", "preset": "preset", "cpu-used": "preset"}
            asked = "".join(f", {tuning[key]} {value}" for key, value in self.encoding.options.items() if key in tuning)
            raise OutputError(
                f"{self.encoding.encoder} refuses {context.width}x{context.height} {context.pix_fmt}"
                f" at {float(self.rate):g} fps{asked} ({error.strerror})"
            ) from error
        return context

    def encode(
        self, pictures: Iterable[Planes], first: int, context: av.VideoCodecContext | None = None
    ) -> Iterator[av.Packet]:
        """Packets for frames numbered from `first`, stamped in frames. They begin with a keyframe."""
        for frame in self._frames(pictures, first):
            context = context or self.open()
            yield from context.encode(frame)
        if context:
            yield from context.encode(None)

    def _frames(self, pictures: Iterable[Planes], first: int) -> Iterator[av.VideoFrame]:
        layout, source, target = self.info.layout, self.info.colour, self.encoding.colour
        if source.matrix == UNSPECIFIED != target.matrix and layout.family == "yuv" and layout.height > 576:
            source = replace(source, matrix=BT709)  # as players assume
        is_palette, scaler = self.encoding.pixel_format == "pal8", VideoReformatter()

        def converted() -> Iterator[av.VideoFrame]:
            for number, planes in enumerate(pictures, first):
                frame = scaler.reformat(
                    frame_of(planes, layout, source),
                    format="bgra" if is_palette else self.encoding.pixel_format,
                    dst_colorspace=SCALER_MATRICES.get(target.matrix) if source.matrix != target.matrix else None,
                    interpolation="BICUBIC",
                    src_color_range=source.range,
                    dst_color_range=target.range,
                )
                tag(frame, target)
                frame.pts, frame.time_base = number, 1 / self.rate
                yield frame

        if is_palette:
            return Palette(self.turns).run(converted())
        if self.turns:
            return Chain[av.VideoFrame]([*self.turns, ("format", self.encoding.pixel_format)]).run(converted())
        return converted()
