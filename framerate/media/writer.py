"""Video packets, and all that goes with them, into a file, a pipe or numbered pictures."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from framerate.core.clock import Clock
from framerate.core.errors import OutputError
from framerate.core.frames import Planes
from framerate.media.containers import NUMBER, PICTURES
from framerate.media.demux import STDIO
from framerate.media.encoder import VideoFormat
from framerate.media.extras import Extras, needs_free_tags
from framerate.media.header_patch import missing_from_header, patch_header
from framerate.media.reader import VideoFile
from framerate.media.source import Source


class Writer:
    """Use it in a `with` block; only `write` or `join` completes the output."""

    def __init__(self, path: Path | None, format: VideoFormat, source: Source, clock: Clock, *, audio: str) -> None:
        """`path` None is a rehearsal in memory, which finds `losses` and settings that cannot work."""
        self.path, self.format = path, format
        container, info = format.container, format.info
        self.losses = [*format.encoding.losses, *info.per_frame_data]
        self.is_pictures = container.muxer == PICTURES
        options = {"strict": "unofficial"}
        if container.is_mov:
            flags = ["frag_keyframe+empty_moov+delay_moov" if path == STDIO else "faststart"]
            flags += ["use_metadata_tags"] * (isinstance(source, VideoFile) and needs_free_tags(source, container))
            options["movflags"] = "+".join(flags)
        elif container.is_matroska:
            options["default_mode"] = "passthrough"
        elif container.muxer == "mpegts" and path and path.suffix.lower() in (".m2ts", ".mts"):
            options["mpegts_m2ts_mode"] = "1"
        target = io.BytesIO() if path is None or self.is_pictures else "pipe:1" if path == STDIO else f"file:{path}"
        self.output = av.open(
            target, "w", "image2pipe" if self.is_pictures else container.muxer, container_options=options
        )
        try:
            stream = self.output.add_stream(format.encoding.encoder, format.rate)
        except ValueError as error:
            raise OutputError(f"{container.suffix} cannot hold {format.encoding.encoder}") from error
        assert isinstance(stream, av.VideoStream)
        self.stream = stream
        stream.time_base = 1 / format.rate
        if container.keeps_rotation and info.matrix:
            stream.set_display_matrix(info.matrix)
        self.extras, self.lead = None, Fraction(0)
        if isinstance(source, VideoFile):
            self.extras = Extras(source, self.output, container, clock, audio=audio)
            self.losses += self.extras.losses
            self.lead = self.extras.timing.lead
            stream.metadata.update(self.extras.retimed_tags(source.video.metadata))
            stream.disposition = source.video.disposition
            if (timecode := self.extras.timecode()) and "TIMECODE" not in stream.metadata:
                stream.metadata["timecode"] = timecode
        self.unstated = missing_from_header(format)
        if path == STDIO or not container.has_global_header:
            self.losses += self.unstated
            self.unstated = []

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(av.FFmpegError, OSError):
            self.output.close()

    def start(self) -> None:
        self.format.open(self.stream.codec_context)
        try:
            self.output.start_encoding()
        except av.ArgumentError as error:
            raise OutputError(
                f"{self.format.container.suffix} cannot hold this {self.format.encoding.encoder} video"
            ) from error

    def write(self, pictures: Iterable[Planes]) -> int:
        """Encode and store these pictures. Gives their number."""
        return self.join(self.format.encode(pictures, 0, self.stream.codec_context))

    def join(self, packets: Iterable[av.Packet]) -> int:
        """Store packets that `format` encoded. Gives their number."""
        self.start()
        rate, count = self.format.rate, 0
        parts = max(1, 1_000_000 // rate.numerator)  # ticks fine enough for a late start
        per_frame, tick = rate.denominator * parts, Fraction(1, rate.numerator * parts)
        for count, packet in enumerate(packets, 1):
            assert packet.pts is not None
            if self.is_pictures:
                self._store_picture(packet, count)
                continue
            dts = packet.pts if packet.dts is None else packet.dts
            if self.extras:
                self.output.mux(self.extras.until(self.lead + dts / rate))  # type: ignore[arg-type]
            packet.stream, packet.time_base, packet.duration = self.stream, tick, per_frame
            packet.pts, packet.dts = (stamp * per_frame + round(self.lead / tick) for stamp in (packet.pts, dts))
            self.output.mux(packet)
        if self.extras:
            self.output.mux(self.extras.until(None))  # type: ignore[arg-type]
            self.losses += [loss for track in self.extras.tracks.values() for loss in track.losses]
        self.output.close()
        if self.unstated and self.path:
            patch_header(self.path, self.format)
        return count

    def _store_picture(self, packet: av.Packet, number: int) -> None:
        assert self.path is not None
        name = NUMBER.sub(lambda found: found[0] % number, self.path.name, 1)
        self.path.with_name(name).write_bytes(packet)
