"""Closed captions, carried from the source's pictures into the new ones as ATSC A/53 data."""

from __future__ import annotations

import contextlib
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

import av

from framerate.media.demux import packets
from framerate.media.encoder import VideoFormat
from framerate.media.reader import VideoFile
from framerate.media.tracks import Timing

SEI_HEADERS = {"h264": b"\x06", "hevc": b"\x4e\x01"}
# The start of the first unit that holds a part of the picture.
FIRST_SLICE = {
    "h264": re.compile(rb"\0?\0\0\x01[\x01\x05\x21\x25\x41\x45\x61\x65]"),
    "hevc": re.compile(rb"\0?\0\0\x01[\0-\x3f]"),
}
REGISTERED_DATA, ATSC_CAPTIONS = 4, b"\xb5\x00\x31GA94\x03"
MOST_CODES = 31  # in one message
VALID = 4  # a bit of a code's first byte; the others are padding
ROUNDING = Fraction(1, 16)  # of a frame, by which a timestamp may be early
WARM_UP = 2  # seconds decoded before --start, to pass a keyframe


def can_carry_captions(source: VideoFile, format: VideoFormat) -> bool:
    return format.encoding.codec in SEI_HEADERS and source.origin.pipe is None


class Captions:
    """The source's codes, each given to the output frame that is due when its own frame was."""

    def __init__(self, source: VideoFile, format: VideoFormat, timing: Timing) -> None:
        self.source, self.timing, self.rate, self.codec = source, timing, format.rate, format.encoding.codec
        self.due: dict[int, list[bytes]] = defaultdict(list)
        self.reached, self.frames = -1, self._read()

    def _read(self) -> Iterator[tuple[int, bytes]]:
        """Only a decoder finds the codes in every codec, and in the order of showing."""
        timing = self.timing
        with self.source.origin.open() as opened:
            video = opened.streams[self.source.video.index]
            assert isinstance(video, av.VideoStream) and video.time_base
            video.thread_type, video.codec_context.options = "AUTO", {"skip_loop_filter": "all", "skip_idct": "all"}
            begin = (timing.input(Fraction(0)) - WARM_UP) / video.time_base
            own = (p for p in packets(opened) if p.stream.index == video.index and (p.pts is None or p.pts >= begin))
            for packet in _then_none(own):
                frames = []
                with contextlib.suppress(av.FFmpegError):  # the picture's reader reports damage
                    frames = video.decode(packet)
                for frame in frames:
                    if frame.pts is not None:
                        number = (timing.output(frame.pts * video.time_base) - timing.lead) * self.rate
                        yield math.floor(number + ROUNDING), bytes(frame.side_data.get("A53_CC") or b"")

    def added_to(self, packet: av.Packet) -> av.Packet:
        """`packet` is stamped in frames, and has start codes, as our encoders write them."""
        assert packet.pts is not None
        while self.reached <= packet.pts and (found := next(self.frames, None)):
            self.reached, data = found
            if self.reached >= 0:
                self.due[self.reached] += [data[at : at + 3] for at in range(0, len(data), 3) if data[at] & VALID]
        codes, data = self.due.pop(packet.pts, None), bytes(packet)
        if not codes or not (first := FIRST_SLICE[self.codec].search(data)):
            return packet
        units = b"".join(self._unit(codes[at : at + MOST_CODES]) for at in range(0, len(codes), MOST_CODES))
        longer = av.Packet(len(data) + len(units))
        longer.update(data[: first.start()] + units + data[first.start() :])
        longer.pts, longer.dts, longer.is_keyframe = packet.pts, packet.dts, packet.is_keyframe
        return longer

    def _unit(self, codes: list[bytes]) -> bytes:
        body = ATSC_CAPTIONS + bytes([0x40 | len(codes), 0xFF]) + b"".join(codes) + b"\xff"
        escaped = re.sub(rb"\0\0(?=[\0-\x03])", b"\0\0\3", bytes([REGISTERED_DATA, len(body)]) + body)
        return b"\0\0\0\1" + SEI_HEADERS[self.codec] + escaped + b"\x80"


def _then_none(stream: Iterator[av.Packet]) -> Iterator[av.Packet | None]:
    with contextlib.suppress(av.FFmpegError):
        yield from stream
    yield None
