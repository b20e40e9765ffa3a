"""A video file or pipe, decoded into frames with exact times."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from typing import cast

import av
from av.container import InputContainer
from av.stream import Disposition

from framerate.core.errors import InputError
from framerate.core.frames import Frame
from framerate.core.settings import Settings
from framerate.media import fields
from framerate.media.canvas import fitted
from framerate.media.damage import Inspector
from framerate.media.decoding import Decoder, Timed, from_keyframe
from framerate.media.demux import Origin, has_index, is_too_large, packets, parts_of
from framerate.media.header import read_header
from framerate.media.info import VideoInfo
from framerate.media.pixels import Unpacker
from framerate.media.scan import Scan
from framerate.media.source import Source, check_size, reading_errors
from framerate.media.survey import Surveyor

PIPE_PACKETS, PIPE_BYTES = 120, 2**25


def main_video(container: InputContainer) -> av.VideoStream:
    videos = [stream for stream in container.streams.video if Disposition.attached_pic not in stream.disposition]
    if not videos:
        raise InputError("it has audio but no video" if container.streams.audio else "it has no video")
    video = max(videos, key=lambda stream: Disposition.default in stream.disposition)
    if video.codec_context is None:
        raise InputError("there is no decoder for its video")
    check_size(video.codec_context.width, video.codec_context.height)
    return video


class VideoFile(Source):
    """`container` stays open so that the writer can copy its other streams."""

    def __init__(self, origin: Origin, settings: Settings, gpu: str | None, known: VideoInfo | None) -> None:
        """`gpu` is the CUDA device to try decoding on."""
        super().__init__(salvage=settings.salvage)
        self.origin, self.gpu = origin, gpu
        self.files = [] if origin.is_stream else [origin.path]
        self.passed: deque[av.Packet] | None = None  # for a pipe: other streams' packets, for the writer
        with contextlib.ExitStack() as on_failure:
            self.container = on_failure.enter_context(origin.open())
            self.video = main_video(self.container)
            self._rest = packets(self.container)
            self._head, is_whole = _first_packets(self._rest, self.video, PIPE_PACKETS if origin.pipe else 1)
            info = known or self._surveyed(settings, is_whole)
            on_failure.pop_all()
        self.covers = {
            packet.stream.index: packet
            for packet in self._head
            if Disposition.attached_pic in packet.stream.disposition
        }
        assert info.survey is not None
        self.survey, self.zero = info.survey, info.survey.zero
        self.speed = settings.input_fps / self.survey.pace.rate if settings.input_fps else Fraction(1)
        self.info = known or replace(
            info, rate=info.rate * self.speed, duration=info.duration and info.duration / self.speed
        )

    def close(self) -> None:
        self.container.close()
        self.origin.close()

    def _surveyed(self, settings: Settings, is_head_whole: bool) -> VideoInfo:
        """A pipe can only be judged by its first packets."""
        header = read_header(self.video, self.origin.head)
        end = None if settings.input_fps else settings.end
        with self._opened() as container:
            video = main_video(container)
            surveyor = Surveyor(video, header, end, threads=self.origin.pipe is not None)
            if self.origin.pipe:
                surveyor.read(self._head, is_whole=is_head_whole)
            elif is_too_large(container):
                for part in parts_of(container, video, end):
                    surveyor.read(part, is_whole=False)
            else:
                surveyor.read(packets(container), is_whole=True)
            return surveyor.info(None if settings.scan == "auto" else cast(Scan, settings.scan))

    def _opened(self) -> contextlib.AbstractContextManager[InputContainer]:
        return contextlib.nullcontext(self.container) if self.origin.pipe else self.origin.open()

    def frames(self, start: Fraction = Fraction(0), context: int = 0) -> Generator[Frame, None, None]:
        unpacker = Unpacker(self.info.layout, self.info.colour)
        with reading_errors(), self._opened() as container:
            timed = self._timed(container, start * self.speed, 2 * context + fields.CONTEXT)
            whole = fields.whole_frames(timed, self.survey, container.format.name)
            for picture, time, duration in fitted(whole, self.info):
                yield unpacker.frame(picture, time / self.speed, duration / self.speed)

    def _timed(self, container: InputContainer, start: Fraction, context: int) -> Iterator[Timed]:
        """Decoded frames, on the rate's grid where they mean to be."""
        video, pace = main_video(container), self.survey.pace
        assert video.time_base is not None
        inspector = Inspector(self.origin, container, video)
        is_timed, is_avi, step = self.survey.is_timed, container.format.name == "avi", 1 / pace.rate
        time, duration = -step, step

        def damaged(what: str = "damaged") -> None:
            self._damaged(f"{max(float(time + duration), 0):.2f} s", what)

        stream, begin = self._packets_from(container, inspector, start, context, damaged)
        zero = self.zero + (video.codec_context.reorder_depth * step if is_avi else 0)
        for frame in Decoder(video, gpu=self.gpu).run(stream, damaged):
            stamp = frame.dts if is_avi else frame.pts
            stated = None if stamp is None or not is_timed else pace.snapped(stamp * video.time_base - zero)
            if stated is not None and stated < begin and time < 0:
                continue
            if time < 0 and not begin:
                stated = Fraction(0)
            if stated is None:
                time += duration if pace.has_pulldown else step
            else:
                time = stated if stated > time else time + step / 16
            duration = (pace.snapped(frame.duration * video.time_base) if is_timed and not is_avi else None) or step
            if frame.is_corrupt:
                damaged()
            yield Timed(frame, time, duration)
        if inspector.is_truncated(max(step, duration)):
            damaged("cut short")

    def _packets_from(
        self,
        container: InputContainer,
        inspector: Inspector,
        start: Fraction,
        context: int,
        damaged: Callable[[], None],
    ) -> tuple[Iterator[av.Packet], Fraction]:
        """The video's packets from a keyframe well before `start`, and the time from which frames count."""

        def own(source: Iterable[av.Packet]) -> Iterator[av.Packet]:
            try:
                for packet in source:
                    if inspector.is_broken(packet):
                        damaged()
                    if packet.stream.index == self.video.index:
                        yield packet
                    elif self.passed is not None:
                        self.passed.append(packet)
            except av.FFmpegError:
                damaged()

        if self.origin.pipe:
            head, self._head = self._head, []
            source: Iterator[av.Packet] = chain(head, self._rest)
        else:
            source = packets(container)
        if not start or not self.survey.is_timed:
            return own(source), Fraction(0)
        margin = (context + 1) / self.survey.pace.rate
        while self.origin.pipe is None and has_index(container):
            is_top = margin >= start
            container.seek(int((self.zero + (-1 if is_top else start - margin)) * av.time_base))
            inspector.next_position = None
            stream, begin = from_keyframe(own(packets(container)), self.zero + start, context)
            if begin is not None or is_top:
                return stream, Fraction(0) if begin is None else begin - self.zero
            margin *= 4
        stream, begin = from_keyframe(own(source), self.zero + start, context)
        return stream, Fraction(0) if begin is None else begin - self.zero


def _first_packets(source: Iterator[av.Packet], video: av.VideoStream, wanted: int) -> tuple[list[av.Packet], bool]:
    """Packets up to the `wanted` one of the video, and whether they are all there is."""
    head: list[av.Packet] = []
    count = size = 0
    with contextlib.suppress(av.FFmpegError):
        for packet in source:
            head.append(packet)
            if packet.stream.index == video.index and (count or packet.is_keyframe or len(head) > 10_000):
                count, size = count + (not packet.is_discard), size + packet.size
                if count >= wanted or (size > PIPE_BYTES and count >= 3):
                    return head, False
    return head, True
