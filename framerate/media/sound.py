"""Carrying a sound track into the output: copied if it can be, else decoded, retimed and encoded again."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer

from framerate.media.containers import Container
from framerate.media.demux import seconds
from framerate.media.filters import Chain
from framerate.media.tape import Tape
from framerate.media.tracks import CopiedTrack, Timing, can_copy
from framerate.media.vocoder import Vocoder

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
AVI_OFFSET = 0.03  # seconds; sound that starts later than this is padded, since AVI cannot say so
AUDIBLE_GAP = 0.2  # seconds; less is lost wherever a broadcast was cut


def sound_track(
    source: av.AudioStream, output: OutputContainer, timing: Timing, container: Container, audio: str
) -> CopiedTrack | ConvertedSound | None:
    """`audio` is stretch or tape. None if the container has no sound, or FFmpeg knows too little of this one."""
    if not (container.audio and source.codec_context and source.codec_context.sample_rate and source.channels):
        return None
    offset = timing.output((source.start_time or 0) * (source.time_base or Fraction(0)))
    needs_padding = container.muxer == "avi" and offset > AVI_OFFSET
    if timing.keeps_speed and can_copy(source, container) and not needs_padding:
        return CopiedTrack(source, output, timing)
    return ConvertedSound(source, output, timing, container, audio)


class ConvertedSound:
    """Decoded, made gapless from the output's time zero, stretched if need be, and encoded again."""

    def __init__(
        self, source: av.AudioStream, output: OutputContainer, timing: Timing, container: Container, audio: str
    ) -> None:
        self.timing, self.decoder, self.index = timing, source.codec_context, source.index
        self.losses: list[str] = []  # complete once the last packet has gone by
        layout = self.decoder.layout
        if "channels" in layout.name:  # no order is stated: assume the usual one
            layout = av.AudioLayout(f"{layout.nb_channels}c") if layout.nb_channels <= 8 else layout
        encoder = self._encoder(source, container, layout.nb_channels)
        rates = [container.audio_rate] if container.audio_rate else encoder.audio_rates or [self.decoder.sample_rate]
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
        self.retimer: Tape | Vocoder | None = None
        if not timing.keeps_speed:
            channels, place = layout.nb_channels, self._source_sample
            self.retimer = Tape(channels, place) if audio == "tape" else Vocoder(channels, self.rate, place)
        self.heard: int | None = None  # input samples since `first`
        self.written = 0
        # AVI cannot mark an encoder's lead-in as such, so as much is left out of the sound.
        self.lead_in = _lead_in(stream.codec_context) if container.muxer == "avi" else 0
        # AVI times ADPCM by a byte rate that is often misstated, so there the samples are counted.
        self.is_counted = source.container.format.name == "avi" and self.decoder.name.startswith("adpcm")
        self.fed = self.decoded = 0  # packets, and the samples that they gave
        self.unreadable = Fraction(0)  # seconds

    @staticmethod
    def _encoder(source: av.AudioStream, container: Container, channels: int) -> av.Codec:
        """The source's codec if the container holds it, else one as faithful."""
        codec = source.codec_context.codec
        own = codec.name if codec.name.startswith(("pcm_s", "pcm_f")) else AUDIO_ENCODERS.get(codec.canonical_name)
        if own and can_copy(source, container):
            return av.Codec(own, "w")
        if container.muxer == "avi" and codec.name.startswith("adpcm"):
            return av.Codec("pcm_s16le", "w")
        is_exact = codec.lossless and not codec.lossy
        return av.Codec(container.audio[-1 if is_exact or channels > 2 else 0], "w")

    def _source_sample(self, output_sample: int) -> float:
        return float(self.timing.input(Fraction(output_sample, self.rate)) * self.rate - self.first)

    def packets(self, packet: av.Packet | None) -> Iterator[av.Packet]:
        time, end = None if packet is None or self.is_counted else seconds(packet), self.timing.end
        if time is not None and (
            time < self.timing.input(Fraction(0)) - 1 or (end and time > self.timing.input(end) + 1)
        ):
            return
        for frame in [*self._decoded(packet), *[None] * (packet is None)]:
            for even in self.even.push(frame):
                for samples in self._placed(even):
                    yield from self._encoded(samples)
        if packet is None:
            yield from self._encoded(None)
            yield from self.stream.encode(None)
            if self.fed and not self.decoded:
                self.losses.append(f"audio stream {self.index}, which cannot be decoded")
            elif self.unreadable > AUDIBLE_GAP:
                self.losses.append(
                    f"{float(self.unreadable):.1f} s of audio stream {self.index} that cannot be decoded"
                )

    def _decoded(self, packet: av.Packet | None) -> list[av.AudioFrame]:
        """A broken packet gives nothing, and its place is filled with silence."""
        self.fed += packet is not None
        try:
            frames = self.decoder.decode(packet)
        except av.FFmpegError:
            if packet is not None:
                self.unreadable += (packet.duration or 1) * packet.time_base
            return []
        for frame in frames:
            if self.is_counted:
                frame.pts, frame.time_base = self.decoded, Fraction(1, frame.sample_rate)
            self.decoded += frame.samples
        return frames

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
        for block in self.retimer.push(samples) if self.retimer else [] if samples is None else [samples]:
            room = None if self.timing.end is None else max(0, round(self.timing.end * self.rate) - self.written)
            start, self.written = max(self.written, self.lead_in), self.written + block[:, :room].shape[1]
            if start < self.written:
                kept = np.ascontiguousarray(block[:, :room][:, start - self.written :], np.float32)
                frame = av.AudioFrame.from_ndarray(kept, "fltp", self.layout)
                frame.sample_rate, frame.pts, frame.time_base = self.rate, start, Fraction(1, self.rate)
                yield from self.stream.encode(frame)


def _lead_in(encoder: av.AudioCodecContext) -> int:
    """How many samples such an encoder puts before the first that it is given. PyAV has no getter for it."""
    trial = av.CodecContext.create(encoder.name, "w")
    assert isinstance(trial, av.AudioCodecContext)
    trial.sample_rate, trial.layout, trial.format = encoder.sample_rate, encoder.layout, encoder.format
    silence = av.AudioFrame.from_ndarray(np.zeros((encoder.channels, 4096), np.float32), "fltp", encoder.layout.name)
    silence.sample_rate, silence.pts, silence.time_base = encoder.sample_rate, 0, Fraction(1, encoder.sample_rate)
    return -([*trial.encode(silence), *trial.encode(None)][0].pts or 0)
