"""Video packets into frames: choosing a decoder, and a place to start it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

import av
from av.codec.hwaccel import HWAccel

from framerate.media.demux import seconds

ALPHA_DECODERS = {"vp9": "libvpx-vp9", "vp8": "libvpx"}  # FFmpeg's own drop WebM's alpha
NVDEC_CODECS = ("h264", "hevc")
NVDEC_FROM = 1920 * 1080  # pixels; smaller frames decode faster than the card can be set up
MOST_THREADS_PIXELS = 2**25  # each thread holds frames of its own


class Timed(NamedTuple):
    """A decoded picture, with seconds from the video's first."""

    picture: av.VideoFrame
    time: Fraction
    duration: Fraction


def fresh_context(video: av.VideoStream, decoder: str, hardware: HWAccel | None = None) -> av.VideoCodecContext:
    """Without the reorder depth, a decoder drops the frame from which it learns that there is one."""
    context = av.CodecContext.create(decoder, "r", hwaccel=hardware)
    assert isinstance(context, av.VideoCodecContext)
    for fact in ("extradata", "reorder_depth", "color_range", "colorspace", "color_primaries", "color_trc"):
        setattr(context, fact, getattr(video.codec_context, fact))
    return context


class Decoder:
    """A decoder of its own for a stream, so that one container can be read more than once."""

    def __init__(self, video: av.VideoStream, *, threads: bool = True, gpu: str | None = None) -> None:
        self.video, self.threads = video, threads
        source = video.codec_context
        self.gpu = gpu if source.name in NVDEC_CODECS and source.width * source.height >= NVDEC_FROM else None

    def _context(self, hardware: HWAccel | None = None) -> av.VideoCodecContext:
        source = self.video.codec_context
        has_alpha = any(key.lower() == "alpha_mode" and value == "1" for key, value in self.video.metadata.items())
        name = ALPHA_DECODERS.get(source.name, source.name) if has_alpha else source.name
        if hardware is None and name == source.name:
            # The stream's own context knows what only the container states: rotation, HDR, palettes.
            if source.is_open:
                source.flush_buffers()
            else:
                source.thread_type = "AUTO" if self.threads else "SLICE"
                source.thread_count = 2 if source.width * source.height > MOST_THREADS_PIXELS // 8 else 0
            return source
        return fresh_context(self.video, name, hardware)

    def _working_context(self, packet: av.Packet) -> av.VideoCodecContext:
        if self.gpu is not None:
            with contextlib.suppress(av.FFmpegError, RuntimeError, OSError, NotImplementedError):
                trial, context = (
                    self._context(HWAccel("cuda", self.gpu, allow_software_fallback=False)) for _ in range(2)
                )
                if trial.decode(packet) or trial.decode(None):
                    return context
        return self._context()

    def run(self, packets: Iterable[av.Packet], damaged: Callable[[], None]) -> Iterator[av.VideoFrame]:
        """Errors before the first frame are no damage: broadcasts start in the middle of a group of frames."""
        context, has_begun = None, False
        for packet in chain(packets, [None]):
            if context is None and packet is None:
                return
            context = context or self._working_context(packet)  # type: ignore[arg-type]
            try:
                frames = context.decode(packet)
            except av.FFmpegError:
                if has_begun:
                    damaged()
                continue
            has_begun = has_begun or bool(frames)
            yield from frames


def from_keyframe(
    packets: Iterator[av.Packet], target: Fraction, context: int
) -> tuple[Iterator[av.Packet], Fraction | None]:
    """Skip, without decoding, to the last keyframe that has `context` frames between it and `target`.

    Also gives the time of the first of those frames; None, with nothing skipped, if there are fewer.
    """
    kept: list[av.Packet] = []
    for packet in packets:
        time = seconds(packet)
        if time is not None and time > target and (packet.dts is None or packet.dts * packet.time_base > target):
            packets = chain([packet], packets)
            break
        kept.append(packet)
        if packet.is_keyframe:
            keys = [place for place, held in enumerate(kept[: -2 * context]) if held.is_keyframe]
            del kept[: keys[-1] if keys else 0]
    times = sorted(time for time in map(seconds, kept) if time is not None and time <= target)
    if len(times) > context:
        begin = times[-context - 1]
        keys = [place for place, held in enumerate(kept) if held.is_keyframe and (seconds(held) or 0) <= begin]
        if keys:
            return chain(kept[keys[-1] :], packets), begin
    return chain(kept, packets), None
