"""Carrying a stream's packets into the output, on the output's clock."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
from av.container import OutputContainer
from av.format import Flags
from av.stream import Stream
from av.subtitles.codeccontext import SubtitleCodecContext

from framerate.core.clock import Clock
from framerate.media.containers import Container
from framerate.media.demux import seconds

# These muxers accept any stream, also those that no player would find again.
HELD_BY = {
    "mpegts": set("aac aac_latm ac3 eac3 mp2 mp3 dts truehd opus dvb_subtitle dvb_teletext hdmv_pgs_subtitle".split()),
    "nut": {"pcm_s16le", "pcm_s24le", "pcm_f32le"},
    # Not ADPCM: the muxer would time it by a byte rate that its encoders often misstate.
    "avi": {"aac", "ac3", "mp2", "mp3", "dts", "pcm_s16le", "pcm_s24le", "pcm_u8", "pcm_alaw", "pcm_mulaw", "wmav2"},
}


@dataclass(frozen=True)
class Timing:
    """From the input's timestamps to the output's."""

    clock: Clock
    zero: Fraction  # the input's timestamp of source time 0
    speed: Fraction  # input seconds to a source second
    lead: Fraction  # the output's timestamp of its first frame

    def output(self, stamp: Fraction) -> Fraction:
        return self.lead + self.clock.output_time((stamp - self.zero) / self.speed)

    def input(self, output: Fraction) -> Fraction:
        return self.zero + self.clock.source_time(output - self.lead) * self.speed

    @property
    def keeps_speed(self) -> bool:
        return self.clock.keeps_speed and self.speed == 1

    @property
    def end(self) -> Fraction | None:
        """The output's timestamp at which --end cuts."""
        return None if self.clock.end is None else self.lead + self.clock.output_time(self.clock.end)


def can_copy(stream: Stream, container: Container) -> bool:
    """The surest test is to write a header."""
    if stream.codec_context is None:
        return False
    if container.muxer in HELD_BY:
        return stream.codec_context.codec.canonical_name in HELD_BY[container.muxer]
    try:
        with av.open(io.BytesIO(), "w", format=container.muxer) as trial:
            if stream.codec_context.codec.name not in trial.supported_codecs:
                return False
            trial.add_stream_from_template(stream, opaque=True)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True


class CopiedTrack:
    """Packets as they are, with their times moved and, for subtitles, stretched."""

    def __init__(self, source: Stream, output: OutputContainer, timing: Timing) -> None:
        self.timing, self.is_cue = timing, source.type == "subtitle"
        self.stream = self._add_stream(source, output)
        self.losses: list[str] = []
        self.last_dts: int | None = None
        # TrueHD has more packets than Matroska has ticks, so they share them where they may.
        self.least_step = 0 if self.is_cue or output.format.flags & Flags.ts_nonstrict.value else 1  # type: ignore[operator]
        self.starts_at_zero = output.format.name == "avi"  # it stores no times, and so no late or early start
        self.shift = Fraction(0)

    def _add_stream(self, source: Stream, output: OutputContainer) -> Stream:
        return output.add_stream_from_template(source, opaque=True)

    def packets(self, packet: av.Packet | None) -> Iterator[av.Packet]:
        time = None if packet is None else seconds(packet)
        if packet is None or time is None:
            return
        timing, tick = self.timing, packet.time_base
        start, end = timing.output(time), timing.output(time + (packet.duration or 0) * tick)
        middle, is_cut = (start + end) / 2, timing.clock.start or self.starts_at_zero
        is_early = end <= 0 and start < 0 if self.is_cue else is_cut and middle < 0
        if is_early or (timing.end is not None and (start if self.is_cue else middle) >= timing.end):
            return
        if self.is_cue:
            start, end = max(start, Fraction(0)), min(end, timing.end or end)
        if self.starts_at_zero and self.last_dts is None:
            self.shift = start
        reordering = 0 if packet.pts is None or packet.dts is None or self.is_cue else (packet.pts - packet.dts) * tick
        tick = self.stream.time_base or tick  # the muxer's own, so that no later rounding undoes the order
        dts, pts = (math.floor((at - self.shift) / tick + Fraction(1, 2)) for at in (start - reordering, start))
        if self.last_dts is not None:  # muxers refuse a stream that runs backwards
            dts = max(dts, self.last_dts + self.least_step)
        self.last_dts = packet.dts = dts
        packet.pts, packet.duration, packet.time_base = max(pts, dts), round((end - start) / tick), tick
        packet.stream = self.stream
        yield packet


class ConvertedSubtitles(CopiedTrack):
    """Text subtitles in the container's own format."""

    def __init__(self, source: Stream, output: OutputContainer, timing: Timing, codec: str) -> None:
        assert isinstance(source.codec_context, SubtitleCodecContext)
        self.decoder, self.codec = source.codec_context, codec
        super().__init__(source, output, timing)

    def _add_stream(self, source: Stream, output: OutputContainer) -> Stream:
        self.decoder.open(strict=False)
        stream = output.add_stream(self.codec, time_base=Fraction(1, 1000))
        assert isinstance(stream.codec_context, SubtitleCodecContext)
        self.encoder = stream.codec_context
        self.encoder.subtitle_header = self.decoder.subtitle_header
        return stream

    def packets(self, packet: av.Packet | None) -> Iterator[av.Packet]:
        if packet is not None and (cues := self.decoder.decode2(packet)):
            converted = self.encoder.encode_subtitle(cues)
            converted.pts, converted.dts, converted.duration = packet.pts, packet.dts, packet.duration
            converted.time_base = packet.time_base
            yield from super().packets(converted)
