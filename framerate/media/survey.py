"""Finding a video's rate, length, size and scan from all its packets and a few of its pictures."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import chain, groupby, islice
from typing import NamedTuple

import av
import numpy as np

from framerate.core.errors import InputError
from framerate.media.canvas import cropped, largest
from framerate.media.decoding import Decoder
from framerate.media.demux import has_timestamps
from framerate.media.header import Header
from framerate.media.info import Shape, Survey, VideoInfo, side_data_of
from framerate.media.rates import FALLBACK, FILM, Pace, RateMeter
from framerate.media.scan import PICTURES_PER_FRAME, Comber, Sample, Scan, may_have_fields, usual_scan
from framerate.media.source import info_of

FEWEST_SAMPLES, MOST_SAMPLES, FRAMES_PER_SAMPLE = 4, 32, 120
SAMPLE_FRAMES = 13  # two cycles of telecine
LONGEST_SAMPLE = 300  # packets

# The bytes early in a keyframe that state its size and aspect. A new picture is looked at whenever they change.
PARAMETER_SETS = {
    "h264": rb"\0\0\0.[\x27\x47\x67].+?\0\0[\0\x01]",
    "hevc": rb"\0\0\0.\x42\x01.+?\0\0[\0\x01]",
    "mpeg1video": rb"\0\0\x01\xb3.{4}",
    "mpeg2video": rb"\0\0\x01\xb3.{4}",
    "mpeg4": rb"\0\0\x01[\x20-\x2f].+?\0\0\x01",
    "vp8": rb"^...\x9d\x01\x2a.{4}",
    "vp9": rb"^.\x49\x83\x42.{5}",
    "av1": rb"^(\x12\0)?\x0a.{9}",
}


class Sighting(NamedTuple):
    """A picture of a new shape."""

    packet: int  # counted from 1
    stamp: int | None
    shape: Shape


class Surveyor:
    """Is given runs of packets, and holds little of them however many there are. Damage is the reader's to report."""

    def __init__(self, video: av.VideoStream, header: Header, end: Fraction | None, *, threads: bool) -> None:
        """Nothing much later than `end` seconds is looked at."""
        assert video.time_base is not None
        self.video, self.header, self.end, self.tick = video, header, end, video.time_base
        self.decoder = Decoder(video, threads=threads)
        self.container, self.codec = video.container.format.name, video.codec_context.codec.canonical_name
        self.meter = RateMeter(self.tick, header.rates)
        self.parameter_sets = re.compile(PARAMETER_SETS.get(self.codec, rb"^"), re.S)
        self.parameters = b""
        length = min(filter(None, (header.duration, end)), default=0)
        frames = int(length * self.meter.pace().rate)
        self.stride = frames // min(max(frames // FRAMES_PER_SAMPLE, FEWEST_SAMPLES), MOST_SAMPLES)

        self.count = self.stamped = self.next_sample = 0  # of packets
        self.first_stamp: int | None = None
        self.last = (0, 0)  # the latest frame's timestamp and duration
        self.zero: Fraction | None = None
        self.is_whole = False
        self.shapes: list[Sighting] = []
        self.pictures: dict[Shape, VideoInfo] = {}
        self.samples: list[Sample] = []
        self.passing_data: dict[str, None] = {}
        self.has_captions = False

    def read(self, run: Iterable[av.Packet], *, is_whole: bool) -> None:
        """`is_whole` says that the run is all of the video."""
        self.is_whole = is_whole
        for _, stretch in groupby(self._tallied(run), self._parameters_of):
            self._sample(stretch)
            for packet in stretch:  # noqa: B031 (a sample takes only its first packets)
                if self.count > self.next_sample and packet.is_keyframe:
                    self._sample(chain([packet], stretch))  # noqa: B031
        self.meter.end_run(is_complete=self.is_whole)

    def _tallied(self, run: Iterable[av.Packet]) -> Iterator[av.Packet]:
        index, is_avi = self.video.index, self.container == "avi"  # its frames have no times, but its packets do
        longest = None if self.end is None else (self.end + 2) // self.tick
        with contextlib.suppress(av.FFmpegError):
            for packet in run:
                if packet.stream_index != index:
                    continue
                self.count += 1
                stamp = packet.dts if is_avi or packet.pts is None else packet.pts
                self.stamped += stamp is not None
                if stamp is not None and not packet.is_discard:
                    self.meter.add(stamp)
                    self.first_stamp = stamp if self.first_stamp is None else min(self.first_stamp, stamp)
                    self.last = max(self.last, (stamp, packet.duration or 0))
                    if longest is not None and stamp - self.first_stamp > longest and self.shapes:
                        self.is_whole = False
                        return
                yield packet

    def _parameters_of(self, packet: av.Packet) -> bytes:
        if packet.has_sidedata("new_extradata"):
            self.parameters = bytes(packet.get_sidedata("new_extradata"))
        elif packet.is_keyframe and (found := self.parameter_sets.search(memoryview(packet)[:4096])):
            self.parameters = found[0]
        return self.parameters

    def _sample(self, run: Iterator[av.Packet]) -> None:
        """Looks at one picture, or at several in a row if they may have fields."""
        comber, sample, since, wanted = Comber(), Sample([]), self.count, 1
        stamps: list[int | None] = []

        def fed() -> Iterator[av.Packet]:
            for packet in islice(run, LONGEST_SAMPLE if self.shapes else 10 * LONGEST_SAMPLE):
                yield packet
                # A short clip may have no other keyframe, so its flags are doubted until one comes.
                is_doubted = sample.is_flagged and self.count < LONGEST_SAMPLE and not packet.is_keyframe
                if len(stamps) >= wanted and not is_doubted:
                    return

        for frame in self.decoder.run(fed(), lambda: None):
            if frame.is_corrupt and self.shapes:
                continue  # its size may be nonsense
            if not stamps:
                self._note(frame, since)
                if may_have_fields(frame, self.header.rates, self.container):
                    wanted, sample.is_flagged = SAMPLE_FRAMES, frame.interlaced_frame
            stamps.append(frame.pts)
            if wanted > 1:
                sample.fits.append(comber.fit(frame))
        if wanted > 1 and len(self.samples) < 4 * MOST_SAMPLES:
            self.samples.append(replace(sample, step=self._step(stamps)))
        self.next_sample = max(since + self.stride, since + self.count // 16, self.count + SAMPLE_FRAMES)

    def _step(self, stamps: list[int | None]) -> float | None:
        """Taken over two frames, so that pulldown's two and three fields even out."""
        if len(stamps) < 3 or None in stamps or self.container == "avi":
            return None
        times = np.array(stamps) * float(self.tick)
        return float(np.median(times[2:] - times[:-2])) / 2

    def _note(self, frame: av.VideoFrame, since: int) -> None:
        if not self.shapes and frame.pts is not None and self.container != "avi":
            self.zero = frame.pts * self.tick
        aspect = self.header.aspect or self.video.codec_context.sample_aspect_ratio or Fraction(1)
        shape = Shape(frame.width, frame.height, aspect)
        if not self.shapes or shape != self.shapes[-1].shape:
            self.shapes.append(Sighting(since, frame.pts, shape))
        if shape not in self.pictures:
            profile = self.video.codec_context.profile
            self.pictures[shape] = info_of(frame, rate=FALLBACK, duration=None, codec=self.codec, profile=profile)
        found = side_data_of(frame)
        self.passing_data |= dict.fromkeys(found["per_frame_data"])
        self.has_captions |= found["has_captions"]

    def info(self, forced_scan: Scan | None) -> VideoInfo:
        """What was found, and the header's word for the rest."""
        if not self.shapes:
            raise InputError("its video is empty, encrypted or damaged from the start")
        header, pace = self.header, self._pace()
        is_timed = self.first_stamp is not None and has_timestamps(self.video.container)
        zero = (self.first_stamp or 0) * self.tick if self.zero is None else self.zero
        zero = zero if is_timed else Fraction(0)
        duration = header.duration
        if self.is_whole:
            last, lasting = (ticks * self.tick for ticks in self.last)
            duration = max(last - zero, Fraction(0)) + (lasting or 1 / pace.rate)
            duration = duration if is_timed else self.count / pace.rate

        scan, order, briskest = usual_scan(self.samples, pace)
        scan, briskest = forced_scan or scan, forced_scan or briskest
        if briskest == "telecined" and pace.rate == FILM:
            briskest = "progressive"

        frames_in: Counter[Shape] = Counter()
        shapes = []
        ends = [*(sighting.packet for sighting in self.shapes[1:]), self.count + 1]
        for (packet, stamp, shape), end in zip(self.shapes, ends, strict=True):
            frames_in[shape] += end - packet
            since = stamp * self.tick - zero if is_timed and stamp is not None else (packet - 1) / pace.rate
            shapes.append((since, shape))
        picture = self.pictures[stored := largest(frames_in)]
        width, height, aspect = cropped(stored, header)
        return replace(
            picture,
            layout=replace(picture.layout, width=width, height=height),
            stored=replace(picture.stored, width=width, height=height),
            aspect=aspect,
            rate=pace.rate * PICTURES_PER_FRAME[briskest],
            duration=duration,
            per_frame_data=tuple(self.passing_data),
            has_captions=self.has_captions,
            chroma_location=header.chroma_location,
            plays=header.plays,
            header=header,
            survey=Survey(pace, zero, is_timed, tuple(shapes), scan, order, forced_scan is not None),
        )

    def _pace(self) -> Pace:
        if self.stamped < 0.9 * self.count or not has_timestamps(self.video.container):
            return RateMeter(self.tick, self.header.rates).pace()
        pace = self.meter.pace()
        steps = [sample.step for sample in self.samples if sample.is_flagged and sample.step]
        if self.codec == "h264" and round(pace.rate) in (50, 60) and min(steps, default=0) * pace.rate > 1.8:
            return pace._replace(rate=pace.rate / 2)  # each field has a packet of its own
        return pace
