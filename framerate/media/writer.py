"""Video packets, and all that goes with them, into a file, a pipe or numbered pictures."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av

from framerate.core.clock import Clock
from framerate.core.errors import OutputError
from framerate.core.frames import Planes
from framerate.core.settings import Settings
from framerate.media import marks, playback_intent
from framerate.media.captions import Captions, can_carry_captions
from framerate.media.containers import PICTURES, numbered
from framerate.media.demux import STDIO
from framerate.media.encoder import VideoFormat
from framerate.media.extras import Extras, needs_free_tags
from framerate.media.header_patch import PATCHED_IN, missing_from_header, patch_header
from framerate.media.projection import settle_stereo_layout, state_projection
from framerate.media.reader import VideoFile
from framerate.media.source import Source

MOST_REORDERING = 16  # frames


@contextlib.contextmanager
def writing(output: Path) -> Iterator[None]:
    """Failures of FFmpeg and of the system, as one line that names the output."""
    try:
        yield
    except (av.FFmpegError, OSError, MemoryError) as error:
        reason = "out of memory" if isinstance(error, MemoryError) else str(error.strerror or error).lower()
        raise OutputError(f"cannot write {'standard output' if output == STDIO else output}: {reason}") from error


def evenly_decoded(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    """With decoding times that rise by one frame. An encoder's own are wrong for a run of one or two frames."""
    delay = None
    for number, packet in enumerate(packets):
        assert packet.pts is not None
        if delay is None:
            delay = 0 if packet.dts is None or not 0 <= -packet.dts <= MOST_REORDERING else -packet.dts
        packet.dts = min(number - delay, packet.pts)
        yield packet


class Writer:
    """Use it in a `with` block; only `write` or `join` completes the output."""

    def __init__(
        self, path: Path | None, format: VideoFormat, source: Source, clock: Clock, settings: Settings
    ) -> None:
        """`path` None is for `rehearse`."""
        self.path, self.format, self.start_number = path, format, settings.start_number
        container, info = format.container, format.info
        self.is_pictures, self.is_file = container.muxer == PICTURES, path not in (None, STDIO)
        target = io.BytesIO() if path is None or self.is_pictures else "pipe:1" if path == STDIO else f"file:{path}"
        muxer = "image2pipe" if self.is_pictures else container.muxer
        self.output = av.open(target, "w", muxer, container_options=self._muxer_options(source, settings))
        try:
            stream = self.output.add_stream(format.encoding.encoder, format.rate)
        except ValueError as error:
            raise OutputError(f"{container.suffix} cannot hold {format.encoding.encoder}") from error
        assert isinstance(stream, av.VideoStream)
        self.stream = stream
        stream.time_base = 1 / format.rate
        if container.keeps_rotation and info.matrix:
            stream.set_display_matrix(info.matrix)
        self.losses = [*format.encoding.losses, *info.per_frame_data, *state_projection(stream, format)]
        self.extras: Extras | None = None
        self.captions: Captions | None = None
        if isinstance(source, VideoFile):
            self._carry_over(source, clock, settings.audio)
        missing = missing_from_header(format)
        self.unstated = [fact for fact in missing if path != STDIO and container.muxer in PATCHED_IN[fact]]
        self.losses += [fact for fact in missing if fact not in self.unstated]
        self.mark = marks.mark_for(source.files) if source.files and self.is_file else None
        file_tags, video_tags = marks.tags_for(self.mark, container)
        self.output.metadata.update(file_tags)
        stream.metadata.update(video_tags)
        self.handler = None
        if self.is_file and container.is_mov and format.rate > playback_intent.SLOWED_ABOVE:
            self.output.metadata.pop(playback_intent.KEY, None)
            self.handler = playback_intent.padded_handler(stream.metadata.get("handler_name", "VideoHandler"))
            stream.metadata["handler_name"] = self.handler

    def _muxer_options(self, source: Source, settings: Settings) -> dict[str, str]:
        container, plays, path = self.format.container, 0 if settings.loop else self.format.info.plays, self.path
        options = {"strict": "unofficial"}
        if path == STDIO:  # a player gets each frame at once, without waiting for the next subtitle
            options |= {"flush_packets": "1", "max_interleave_delta": str(max(1, int(10**6 / self.format.rate)))}
        if container.is_mov:
            flags = ["frag_keyframe+empty_moov+delay_moov"] if path == STDIO else ["faststart"] * self.is_file
            flags += ["use_metadata_tags"] * (isinstance(source, VideoFile) and needs_free_tags(source, container))
            options["movflags"] = "+".join(flags) or "0"
        elif container.is_matroska:
            options["default_mode"] = "passthrough"
        elif container.muxer == "gif" and plays:
            options["loop"] = str(plays - 1 or -1)
        elif container.muxer == "webp":
            options["loop"] = str(plays or 0)
        elif container.muxer == "mpegts":
            subtitles = source.container.streams.subtitles if isinstance(source, VideoFile) else ()
            has_pgs = any(stream.codec_context and stream.codec_context.name == "pgssub" for stream in subtitles)
            if has_pgs or (path and path.suffix.lower() in (".m2ts", ".mts")):  # only Blu-ray's form has PGS
                options["mpegts_m2ts_mode"] = "1"
        return options

    def _carry_over(self, source: VideoFile, clock: Clock, audio: str) -> None:
        extras = self.extras = Extras(source, self.output, self.format.container, clock, audio=audio)
        self.losses += extras.losses
        self.stream.metadata.update(extras.video_tags())
        self.stream.disposition = source.video.disposition
        if self.format.info.has_captions and can_carry_captions(source, self.format):
            self.captions = Captions(source, self.format, extras.timing)
        elif self.format.info.has_captions:
            self.losses.append("closed captions in the picture stream")

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(av.FFmpegError, OSError):
            self.output.close()

    @contextlib.contextmanager
    def _refusal(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            format = self.format
            video = f"{format.encoding.encoder} video ({format.encoding.pixel_format} at {float(format.rate):g} fps)"
            raise OutputError(f"{format.container.suffix} cannot hold this {video}") from error

    def _start(self) -> None:
        self.format.open(self.stream.codec_context)
        with self._refusal():
            self.output.start_encoding()

    def rehearse(self) -> None:
        """Write one frame and close the file, in memory, to meet now what would fail at the end."""
        self._start()
        with self._refusal():
            for packet in evenly_decoded(self.format.encode([self.format.blank()], self.stream.codec_context)):
                self.output.mux(self._stamped(packet))
            if self.extras:
                self.output.mux(self.extras.silence(1 / self.format.rate))  # type: ignore[arg-type]
            self.output.close()

    def write(self, pictures: Iterable[Planes]) -> None:
        """Encode and store these pictures."""
        self.join(self.format.encode(pictures, self.stream.codec_context))

    def join(self, packets: Iterable[av.Packet]) -> None:
        """Store packets that `format` encoded."""
        self._start()
        extras, count = self.extras, 0
        for count, packet in enumerate(evenly_decoded(packets), 1):
            if self.is_pictures:
                assert self.path is not None
                numbered(self.path, self.start_number + count - 1).write_bytes(packet)
                continue
            if extras:
                self.output.mux(extras.until(extras.timing.lead + (packet.dts or 0) / self.format.rate))  # type: ignore[arg-type]
            self.output.mux(self._stamped(self.captions.added_to(packet) if self.captions else packet))
        if not count:
            return
        if extras:
            self.output.mux(extras.until(None))  # type: ignore[arg-type]
            self.output.mux(extras.silence(count / self.format.rate))  # type: ignore[arg-type]
            self.losses += [loss for track in extras.tracks.values() for loss in track.losses]
        self.output.close()
        if self.path and self.is_file:
            self._amend(self.path)

    def _stamped(self, packet: av.Packet) -> av.Packet:
        """From frames to ticks that are fine enough for a late start."""
        assert packet.pts is not None and packet.dts is not None
        rate, lead = self.format.rate, self.extras.timing.lead if self.extras else 0
        parts = max(1, 1_000_000 // rate.numerator)
        per_frame, tick = rate.denominator * parts, Fraction(1, rate.numerator * parts)
        packet.stream, packet.time_base, packet.duration = self.stream, tick, per_frame
        packet.pts, packet.dts = (stamp * per_frame + round(lead / tick) for stamp in (packet.pts, packet.dts))
        return packet

    def _amend(self, path: Path) -> None:
        """Add what the muxer could not be told."""
        has_views = self.format.info.stereo and self.format.container.muxer == "mp4"
        if has_views:
            settle_stereo_layout(path)
        if self.unstated:
            patch_header(path, self.format, marks.tags_for(self.mark, self.format.container)[0], self.handler)
            if has_views:
                settle_stereo_layout(path)
        if self.handler:
            playback_intent.state_full_rate(path, self.handler)
        if self.mark and self.format.container.muxer == "gif":
            marks.mark_gif(path, self.mark)
