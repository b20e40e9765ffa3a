"""Everything in a file besides the picture: sound, subtitles, chapters, attachments, covers and tags."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Iterator
from fractions import Fraction

import av
from av.container import OutputContainer
from av.stream import Disposition, Stream

from framerate.core.clock import Clock
from framerate.media.containers import Container
from framerate.media.demux import has_index, packets, seconds
from framerate.media.reader import VideoFile
from framerate.media.sound import ConvertedSound, sound_track
from framerate.media.tracks import ConvertedSubtitles, CopiedTrack, Timing, can_copy

# Tags about the old encoding, which would be wrong on the new one.
STALE = re.compile(
    r"(encoder|encoding_tool|stereo_mode|major_brand|minor_version|compatible_brands|vendor_id|alpha_mode|duration|bps|number_of_.*|_statistics_.*)(-\w+)?",
    re.I,
)
MP4_TAGS = set(
    "title artist album album_artist composer date comment genre copyright description synopsis show episode_id network"
    " grouping lyrics track disc keywords creation_time media_type compilation season_number episode_sort".split()
)
MOV_TAGS = set("title artist album date comment genre copyright make model location keywords creation_time".split())
MOST_TIMECODE_FRAMES = 255  # a second, in MP4 and MOV
PCM_BYTES = 3  # of a sample in MXF
SUBTITLE_REACH = 60  # seconds before --start at which a cue that is still showing may have begun


def fresh_tags(tags: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if not STALE.fullmatch(key)}


def needs_free_tags(source: VideoFile, container: Container) -> bool:
    """Whether MP4 or MOV must store tags by name, which leaves no place for cover art."""
    return container.is_mov and bool(_unusual_tags(source, container)) and not source.covers


def _unusual_tags(source: VideoFile, container: Container) -> list[str]:
    usual = MP4_TAGS if container.muxer == "mp4" else MOV_TAGS
    return [key for key in fresh_tags(source.container.metadata) if key.lower() not in (*usual, "timecode")]


class Extras:
    """Adds the source's other streams to an output, and then feeds them in step with the picture."""

    def __init__(
        self, source: VideoFile, output: OutputContainer, container: Container, clock: Clock, *, audio: str
    ) -> None:
        self.source, self.output, self.container = source, output, container
        self.audio, keep_sound = audio, audio != "drop"
        self.losses: list[str] = []
        self.tracks: dict[int, CopiedTrack | ConvertedSound] = {}
        self.covers: list[av.Packet] = []
        opened = source.container
        sound_starts = [
            s.start_time * s.time_base for s in opened.streams.audio if s.start_time is not None and s.time_base
        ]
        early = (
            (source.zero - min([source.zero, *sound_starts])) / source.speed
            if keep_sound and not clock.start
            else Fraction(0)
        )
        self.timing = Timing(clock, source.zero, source.speed, -clock.output_time(clock.start - early))
        if container.muxer in ("avi", "mxf"):  # they have no way to start the picture late
            self.timing = Timing(clock, source.zero, source.speed, Fraction(0))

        for stream in opened.streams:
            if stream.index != source.video.index and (keep_sound or stream.type != "audio"):
                self._add(stream)
        self.timecode = self._timecode()
        if self.timecode and container.is_mov and round(clock.rate) > MOST_TIMECODE_FRAMES:
            self.timecode = None
            self.losses.append(f"the timecode, which counts to {MOST_TIMECODE_FRAMES} fps at most")
        output.metadata.update(self._retimed_tags(opened.metadata))
        if container.is_mov and source.covers:
            self.losses += [f"the tag {key}" for key in _unusual_tags(source, container)]
        self._add_chapters()
        self._sound_ends: dict[int, Fraction] = {}
        self._waiting: av.Packet | None = None
        self._packets = self._read()
        if source.origin.pipe:
            source.passed = deque()

    def _add(self, stream: Stream) -> None:
        container, timing = self.container, self.timing
        if stream.index in self.source.covers:
            self._add_cover(stream)
            return
        if isinstance(stream, av.stream.AttachmentStream) and container.muxer == "matroska":
            self.output.add_stream_from_template(stream)
            return
        is_copyable = bool(container.audio) and can_copy(stream, container)
        track: CopiedTrack | ConvertedSound | None = None
        if isinstance(stream, av.AudioStream):
            track = sound_track(stream, self.output, timing, container, self.audio)
        elif is_copyable and (
            stream.type == "subtitle" or (stream.type == "video" and timing.keeps_speed and not timing.clock.start)
        ):
            track = CopiedTrack(stream, self.output, timing)
        elif (
            stream.type == "subtitle"
            and container.subtitles
            and stream.codec_context
            and stream.codec_context.codec.text_sub
        ):
            track = ConvertedSubtitles(stream, self.output, timing, container.subtitles)
        if track is None:
            is_chapter_list = (
                stream.metadata.get("handler_name") == "SubtitleHandler" and self.source.container.chapters()
            )
            if stream.type != "data" or not ("timecode" in stream.metadata or is_chapter_list):
                self.losses.append(f"{stream.type} stream {stream.index}")
            return
        track.stream.metadata.update(fresh_tags(stream.metadata))
        track.stream.disposition = stream.disposition
        self.tracks[stream.index] = track

    def _add_cover(self, stream: Stream) -> None:
        packet = self.source.covers[stream.index]
        kind = "png" if stream.codec_context.name == "png" else "jpeg"
        if self.container.muxer == "matroska":
            name = stream.metadata.get("filename", f"cover.{kind.replace('jpeg', 'jpg')}")
            self.output.add_attachment(name, stream.metadata.get("mimetype", f"image/{kind}"), bytes(packet))
        elif self.container.muxer == "mp4":
            copy = av.Packet(bytes(packet))
            copy.stream = self.output.add_stream_from_template(stream, opaque=True)
            copy.stream.disposition = stream.disposition | Disposition.attached_pic
            copy.pts = copy.dts = 0
            copy.time_base, copy.is_keyframe = Fraction(1, 1000), True
            self.covers.append(copy)
        else:
            self.losses.append("the cover art")

    def _add_chapters(self) -> None:
        chapters, tick = [], Fraction(1, 1000)
        for chapter in self.source.container.chapters():
            start, end = (
                self.timing.output(chapter[side] * (chapter["time_base"] or tick)) for side in ("start", "end")
            )
            start, end = max(start, Fraction(0)), min(end, self.timing.end or end)
            if end >= start and (end > 0 or not self.timing.clock.start):
                chapters.append(chapter | {"start": round(start / tick), "end": round(end / tick), "time_base": tick})
        if self.container.has_global_header:
            self.output.set_chapters(chapters)
        elif chapters:
            self.losses.append("the chapters")

    def _retimed_tags(self, tags: dict[str, str]) -> dict[str, str]:
        retimed = {
            key: self.timecode if key.lower() == "timecode" else value for key, value in fresh_tags(tags).items()
        }
        return {key: value for key, value in retimed.items() if value is not None}

    def video_tags(self) -> dict[str, str]:
        tags = self._retimed_tags(self.source.video.metadata)
        return tags | {"timecode": self.timecode} if self.timecode and "TIMECODE" not in tags else tags

    def _timecode(self) -> str | None:
        """The source's timecode at the output's first frame, with frames counted at the new rate."""
        opened, clock = self.source.container, self.timing.clock
        tags = [self.source.video.metadata, opened.metadata, *(stream.metadata for stream in opened.streams)]
        text = next((value for found in tags for key, value in found.items() if key.lower() == "timecode"), "")
        if not (match := re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", text)):
            return None
        hours, minutes, whole, separator, frames = match.groups()
        old, new = (max(1, round(rate)) for rate in (self.source.info.rate, clock.rate))
        skipped = clock.start if separator == ";" else clock.start * self.source.info.rate / old
        count = int((int(hours) * 3600 + int(minutes) * 60 + int(whole) + Fraction(int(frames), old) + skipped) * new)
        separator = ";" if separator != ":" and new % 30 == 0 and clock.rate.denominator == 1001 else ":"
        second, frame = divmod(count, new)
        return f"{second // 3600 % 24:02}:{second // 60 % 60:02}:{second % 60:02}{separator}{frame:02}"

    def _read(self) -> Iterator[av.Packet]:
        """A file's packets, from a second opening of it."""
        if not self.tracks or self.source.origin.pipe:
            return
        with self.source.origin.open() as opened:
            skip_to = self.timing.input(Fraction(0)) - SUBTITLE_REACH
            if skip_to > self.source.zero and has_index(opened):
                opened.seek(int(skip_to * av.time_base))
            limit = None if self.timing.end is None else self.timing.input(self.timing.end) + 10
            try:
                for packet in packets(opened):
                    if limit is not None and (seconds(packet) or 0) > limit:
                        return
                    yield packet
            except av.FFmpegError:
                return  # the picture's reader reports damage

    def until(self, time: Fraction | None) -> Iterator[av.Packet]:
        """The packets due by this output time; with None, all that are left."""
        yield from self.covers
        self.covers, passed = [], self.source.passed
        limit = None if time is None else self.timing.input(time)
        while packet := self._waiting or (passed.popleft() if passed else next(self._packets, None)):
            self._waiting = None
            if limit is not None and (seconds(packet) or 0) > limit:
                self._waiting = packet
                return
            if track := self.tracks.get(packet.stream.index):
                yield from self._noted(track.packets(packet))
        if time is None:
            for track in self.tracks.values():
                yield from self._noted(track.packets(None))

    def _noted(self, written: Iterator[av.Packet]) -> Iterator[av.Packet]:
        for packet in written:
            if self.container.muxer == "mxf":
                self._sound_ends[packet.stream.index] = (seconds(packet) or 0) + (
                    packet.duration or 0
                ) * packet.time_base
            yield packet

    def silence(self, end: Fraction) -> Iterator[av.Packet]:
        """What fills MXF's sound up to `end`. Its muxer drops the frames that have none."""
        for stream in self.output.streams.audio if self.container.muxer == "mxf" else ():
            first = round(self._sound_ends.get(stream.index, 0) * stream.rate)
            last = math.ceil(end * stream.rate) + 1
            for start in range(first, last, stream.rate):
                samples = min(stream.rate, last - start)
                packet = av.Packet(bytes(PCM_BYTES * stream.channels * samples))
                packet.stream, packet.time_base, packet.duration = stream, Fraction(1, stream.rate), samples
                packet.pts = packet.dts = start
                yield packet
