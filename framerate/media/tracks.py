"""Carrying a sound or subtitle stream into the output: copied if it can be, else converted."""

from __future__ import annotations

import contextlib
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer
from av.stream import Stream
from av.subtitles.codeccontext import SubtitleCodecContext

from framerate.core.clock import Clock
from framerate.media.containers import Container
from framerate.media.demux import seconds
from framerate.media.filters import Chain
from framerate.media.vocoder import Vocoder

# These two muxers accept any stream, also those that no player would find again.
HELD_BY = {
    "mpegts": {"aac", "aac_latm", "ac3", "eac3", "mp2", "mp3", "dts", "truehd", "opus", "dvb_subtitle", "dvb_teletext"},
    "avi": {
        "aac",
        "ac3",
        "mp2",
        "mp3",
        "dts",
        "pcm_s16le",
        "pcm_s24le",
        "pcm_u8",
        "pcm_alaw",
        "pcm_mulaw",
        "wmav2",
        "adpcm_ima_wav",
        "adpcm_ms",
    },
}
AUDIO_ENCODERS = {
    "mp3": "libmp3lame",
    "opus": "libopus",
    "aac": "aac",
    "ac3": "ac3",
    "eac3": "eac3",
    "flac": "flac",
    "alac": "alac",
}
BITS_PER_CHANNEL = 96_000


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
        self.last_dts: int | None = None

    def _add_stream(self, source: Stream, output: OutputContainer) -> Stream:
        return output.add_stream_from_template(source, opaque=True)

    def packets(self, packet: av.Packet | None) -> Iterator[av.Packet]:
        time = None if packet is None else seconds(packet)
        if packet is None or time is None:
            return
        timing, tick = self.timing, packet.time_base
        start, end = timing.output(time), timing.output(time + (packet.duration or 0) * tick)
        is_early = end <= 0 and start < 0 if self.is_cue else timing.clock.start and (start + end) / 2 < 0
        if is_early or (timing.end is not None and (start if self.is_cue else (start + end) / 2) >= timing.end):
            return
        if self.is_cue:
            start, end = max(start, Fraction(0)), min(end, timing.end or end)
        reordering = 0 if packet.pts is None or packet.dts is None or self.is_cue else packet.pts - packet.dts
        dts = math.floor(start / tick + Fraction(1, 2)) - reordering
        if self.last_dts is not None:  # muxers refuse a stream that runs backwards
            dts = max(dts, self.last_dts + (not self.is_cue))
        self.last_dts = packet.dts = dts
        packet.pts, packet.duration = dts + reordering, round((end - start) / tick)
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


class ConvertedSound:
    """Decoded, made gapless from the output's time zero, stretched if need be, and encoded again."""

    def __init__(self, source: av.AudioStream, output: OutputContainer, timing: Timing, container: Container) -> None:
        self.timing, self.decoder = timing, source.codec_context
        layout = self.decoder.layout
        if "channels" in layout.name:  # no order is stated: assume the usual one
            layout = av.AudioLayout(f"{layout.nb_channels}c") if layout.nb_channels <= 8 else layout
        encoder = self._encoder(source, container, layout.nb_channels)
        rates = encoder.audio_rates or [self.decoder.sample_rate]
        self.rate = min(rates, key=lambda rate: (rate < self.decoder.sample_rate, abs(rate - self.decoder.sample_rate)))
        self.layout = (
            {"5.1(side)": "5.1", "5.0(side)": "5.0"}.get(layout.name, layout.name)
            if encoder.name in ("aac", "libopus")
            else layout.name
        )
        stream = output.add_stream(encoder.name, self.rate, layout=self.layout, time_base=Fraction(1, self.rate))
        assert isinstance(stream, av.AudioStream) and encoder.audio_formats
        self.stream = stream
        if encoder.lossless and not encoder.lossy:
            stream.codec_context.format = min(
                encoder.audio_formats, key=lambda f: abs(f.bits - self.decoder.format.bits)
            )
        else:
            stream.codec_context.bit_rate = min(BITS_PER_CHANNEL, 2 * self.rate) * min(layout.nb_channels, 6)

        self.first = round(timing.input(Fraction(0)) * self.rate)  # the input sample heard at output time zero
        self.even = Chain[av.AudioFrame](
            [
                ("aresample", f"{self.rate}:async=1:min_hard_comp=0.02"),
                ("aformat", f"sample_fmts=fltp:channel_layouts={self.layout}"),
            ]
        )
        self.vocoder = None if timing.keeps_speed else Vocoder(layout.nb_channels, self.rate, self._source_sample)
        self.heard: int | None = None  # input samples since `first`
        self.written = 0

    @staticmethod
    def _encoder(source: av.AudioStream, container: Container, channels: int) -> av.Codec:
        """The source's codec if the container holds it, else one as faithful."""
        codec = source.codec_context.codec
        own = codec.name if codec.name.startswith(("pcm_s", "pcm_f")) else AUDIO_ENCODERS.get(codec.canonical_name)
        if own and can_copy(source, container):
            return av.Codec(own, "w")
        is_exact = codec.lossless and not codec.lossy
        return av.Codec(container.audio[-1 if is_exact or channels > 2 else 0], "w")

    def _source_sample(self, output_sample: int) -> int:
        return round(self.timing.input(Fraction(output_sample, self.rate)) * self.rate) - self.first

    def packets(self, packet: av.Packet | None) -> Iterator[av.Packet]:
        time, end = None if packet is None else seconds(packet), self.timing.end
        if time is not None and (
            time < self.timing.input(Fraction(0)) - 1 or (end and time > self.timing.input(end) + 1)
        ):
            return
        frames: list[av.AudioFrame | None] = []
        with contextlib.suppress(av.InvalidDataError):  # a broken packet becomes silence
            frames += self.decoder.decode(packet)
        for frame in frames + [None] * (packet is None):
            for even in self.even.push(frame):
                for samples in self._placed(even):
                    yield from self._encoded(samples)
        if packet is None:
            yield from self._encoded(None)
            yield from self.stream.encode(None)

    def _placed(self, frame: av.AudioFrame) -> Iterator[np.ndarray]:
        """The samples; at the start, cut or padded so that they begin at `first`."""
        samples = frame.to_ndarray()
        if self.heard is None:
            self.heard = (
                0
                if frame.pts is None or frame.time_base is None
                else round(frame.pts * frame.time_base * self.rate) - self.first
            )
            for silent in range(self.heard, 0, -self.rate):
                yield np.zeros((len(samples), min(silent, self.rate)), np.float32)
        early, self.heard = max(0, -self.heard), self.heard + samples.shape[1]
        yield samples[:, early:]

    def _encoded(self, samples: np.ndarray | None) -> Iterator[av.Packet]:
        for block in self.vocoder.push(samples) if self.vocoder else [] if samples is None else [samples]:
            room = None if self.timing.end is None else max(0, round(self.timing.end * self.rate) - self.written)
            if block[:, :room].size:
                frame = av.AudioFrame.from_ndarray(
                    np.ascontiguousarray(block[:, :room], np.float32), "fltp", self.layout
                )
                frame.sample_rate, frame.pts, frame.time_base = self.rate, self.written, Fraction(1, self.rate)
                self.written += frame.samples
                yield from self.stream.encode(frame)
