"""A video file or pipe, decoded into frames with exact times."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from framerate.core.errors import InputError
from framerate.core.frames import Frame
from framerate.media import fields
from framerate.media.damage import Inspector
from framerate.media.decoding import Decoder, from_keyframe
from framerate.media.demux import Origin, has_index, packets, seconds
from framerate.media.filters import Chain
from framerate.media.header import read_header
from framerate.media.pixels import Unpacker
from framerate.media.rates import nominal_rate
from framerate.media.source import Source, check_size, info_of, reading_errors

PROBE_PACKETS, PROBE_BYTES = 120, 2**25
REORDERING = 16  # the last packets of a probe may lack frames that belong between them
SCAN_FRAMES = 17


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

    def __init__(self, path: Path, rate: Fraction | None, *, salvage: bool, gpu: str | None = None) -> None:
        """`rate` overrides the file's timing. `gpu` is the CUDA device to try decoding on."""
        super().__init__(salvage=salvage)
        self.origin = Origin(path)
        self.files = [] if self.origin.is_stream else [path]
        self.container = self.origin.open()
        self.passed: deque[av.Packet] | None = None  # for a pipe: other streams' packets, for the writer
        self.gpu = gpu
        try:
            self._probe(rate)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.container.close()
        self.origin.close()

    def _probe(self, forced_rate: Fraction | None) -> None:
        video = self.video = main_video(self.container)
        assert video.time_base is not None
        header = read_header(video, self.origin.head)
        self._rest = packets(self.container)
        self._head, is_whole = _first_packets(self._rest, video)
        own = [packet for packet in self._head if packet.stream.index == video.index]
        self.covers = {
            packet.stream.index: packet
            for packet in self._head
            if Disposition.attached_pic in packet.stream.disposition
        }
        first = next(Decoder(video, threads=self.origin.pipe is not None).run(own, _ignore), None)
        if first is None:
            raise InputError("its video is empty, encrypted or damaged from the start")

        self._is_avi = self.container.format.name == "avi"  # its frames have no times, but its packets do
        stamps = [
            packet.dts * packet.time_base if self._is_avi and packet.dts is not None else seconds(packet)
            for packet in own
        ]
        times = sorted(
            time for time, packet in zip(stamps, own, strict=True) if time is not None and not packet.is_discard
        )
        self._is_timed = bool(times) and not video.container.format.flags & av.format.Flags.no_timestamps.value  # type: ignore[operator]
        shown = first.pts * video.time_base if first.pts is not None and not self._is_avi else None
        self.zero = shown if shown is not None and self._is_timed else times[0] if self._is_timed else Fraction(0)
        times = [time for time in times if time >= self.zero] if self._is_timed and len(times) > 0.9 * len(own) else []
        settled = times if is_whole or len(times) < 2 * REORDERING else times[:-REORDERING]
        claimed = [video.guessed_rate, video.average_rate, video.codec_context.framerate]
        self._rate, self._slack = nominal_rate(settled, video.time_base, claimed)
        self.speed = forced_rate / self._rate if forced_rate else Fraction(1)

        self.scan, self._field_order = self._classify(first, own)
        rate = (
            self._rate * {"progressive": Fraction(1), "interlaced": Fraction(2), "telecined": Fraction(4, 5)}[self.scan]
        )
        if video.duration and not self._is_avi:
            duration = video.duration * video.time_base
        else:
            duration = Fraction(self.container.duration or 0, av.time_base)
        self.info = info_of(
            first,
            rate=rate * self.speed,
            duration=duration / self.speed or None,
            codec=video.codec_context.codec.canonical_name,
            profile=video.codec_context.profile,
            aspect=video.sample_aspect_ratio or Fraction(1),
            chroma_location=header.chroma_location,
            plays=header.plays,
        )

    def _classify(self, first: av.VideoFrame, opening: list[av.Packet]) -> tuple[fields.Scan, str]:
        is_broadcast = first.height in fields.BROADCAST_HEIGHTS and round(self._rate) in (25, 30)
        is_suspect = first.width in (352, 640, 704, 720) or self.container.format.name in ("mpegts", "mpeg", "avi")
        if not first.interlaced_frame and not (is_broadcast and is_suspect):
            return "progressive", "auto"

        def runs() -> Iterator[Iterable[av.VideoFrame]]:
            yield islice(Decoder(self.video).run(opening, _ignore), 2 * SCAN_FRAMES)
            if self.origin.pipe is None and (self.container.duration or 0) > 8 * av.time_base:
                with self.origin.open() as container, contextlib.suppress(av.FFmpegError):
                    video = main_video(container)
                    for quarter in (1, 2, 3):
                        container.seek((container.start_time or 0) + (container.duration or 0) * quarter // 4)
                        yield islice(Decoder(video).run(filter(None, container.demux(video)), _ignore), SCAN_FRAMES)

        return fields.classify(runs(), first.interlaced_frame, self._rate)

    def frames(self, start: Fraction = Fraction(0), context: int = 0) -> Generator[Frame, None, None]:
        with reading_errors(), contextlib.ExitStack() as stack:
            container = self.container if self.origin.pipe else stack.enter_context(self.origin.open())
            frames = self._unpacked(self._timed(container, start * self.speed, 2 * context + 2))
            for frame in fields.decimated(frames, self._rate) if self.scan == "telecined" else frames:
                frame.time, frame.duration = frame.time / self.speed, frame.duration / self.speed
                yield frame

    def _unpacked(self, timed: Iterator[tuple[av.VideoFrame, Fraction, Fraction]]) -> Iterator[Frame]:
        unpacker = Unpacker(self.info.layout, self.info.colour)
        if self.scan == "progressive":
            yield from (unpacker.frame(*entry) for entry in timed)
            return
        slots: deque[tuple[Fraction, Fraction]] = deque()  # the filters keep the order, but not our times
        parts = 2 if self.scan == "interlaced" else 1

        def noted() -> Iterator[av.VideoFrame]:
            for frame, time, duration in timed:
                slots.extend((time + part * duration / parts, duration / parts) for part in range(parts))
                frame.pts, frame.time_base = round(time * 90000), Fraction(1, 90000)
                yield frame

        latest = Fraction(-1)
        for frame in Chain[av.VideoFrame](fields.filters(self.scan, self._field_order)).run(noted()):
            time, duration = slots.popleft()
            if time > latest:
                yield unpacker.frame(frame, latest := time, duration)

    def _timed(
        self, container: InputContainer, start: Fraction, context: int
    ) -> Iterator[tuple[av.VideoFrame, Fraction, Fraction]]:
        """Decoded frames, each with its time and duration, on the rate's grid where they mean to be."""
        video, step = main_video(container), 1 / self._rate
        assert video.time_base is not None
        inspector = Inspector(self.origin, container, video)
        time, duration, delay = -step, step, Fraction(0)

        def damaged(what: str = "damaged") -> None:
            self._damaged(f"{max(float(time + duration), 0):.2f} s", what)

        def snapped(value: Fraction) -> Fraction:
            on_grid = round(value / step) * step
            return on_grid if abs(value - on_grid) <= self._slack else value

        stream, begin = self._packets_from(container, inspector, start, context, damaged)
        if self._is_avi:
            delay = video.codec_context.reorder_depth * step
        for frame in Decoder(video, gpu=self.gpu).run(stream, damaged):
            stamp = frame.dts if self._is_avi else frame.pts
            stated = (
                None if stamp is None or not self._is_timed else snapped(stamp * video.time_base - self.zero - delay)
            )
            if stated is not None and stated < begin and time < 0:
                continue
            if time < 0 and not begin:
                stated = Fraction(0)
            time = stated if stated is not None and stated > time else time + (step if stated is None else step / 16)
            duration = snapped(frame.duration * video.time_base) if self._is_timed and not self._is_avi else step
            duration = duration or step
            if frame.is_corrupt:
                damaged()
            yield frame, time, duration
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
        if not start or not self._is_timed:
            return own(source), Fraction(0)
        margin = (context + 1) / self._rate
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


def _ignore() -> None:
    """Damage is reported when the frames are read, not while probing."""


def _first_packets(source: Iterator[av.Packet], video: av.VideoStream) -> tuple[list[av.Packet], bool]:
    """Enough packets to judge the video by, and whether they are all there is."""
    head: list[av.Packet] = []
    count = size = 0
    with contextlib.suppress(av.FFmpegError):
        for packet in source:
            head.append(packet)
            if packet.stream.index == video.index and (count or packet.is_keyframe or len(head) > 10_000):
                count, size = count + (not packet.is_discard), size + packet.size
                if count >= PROBE_PACKETS or (size > PROBE_BYTES and count >= 3):
                    return head, False
    return head, True
