"""Opening local files and standard input, and reading their packets on one continuous clock."""

from __future__ import annotations

import io
import select
import shutil
import sys
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags

from framerate.core.errors import InputError
from framerate.core.streams import PATIENCE, check_stop, is_stopping

STDIO = Path("-")
NOT_VIDEO = {"tty", "bin", "xbin", "adf", "idf", "hls", "concat", "dash", "imf", "sdp", "rtsp", "rtp", "lavfi"}
INDEXED_MP4 = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
OPEN_ENDED_MATROSKA = bytes.fromhex("1853806701ffffffffffffff")
HEAD = 2048  # bytes; they reach past a GIF's palette
LONGEST_GAP = 10  # seconds; in a transport stream, a larger jump is a splice and not a pause
LARGEST_OVERLAP = 0.2
WHOLE_UP_TO = 2**30  # bytes
PART_BYTES, PART_PACKETS, MOST_PARTS = 2**24, 20, 64


class _Pipe(io.RawIOBase):
    """Standard input, with the bytes that were already looked at put back in front."""

    def __init__(self, head: bytes, rest: io.RawIOBase) -> None:
        self.head, self.rest = head, rest
        self.count = 0  # of bytes read

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        data, self.head = self.head[:size], self.head[size:]
        data = data or (self._is_ready() and self.rest.read(size)) or b""
        self.count += len(data)
        return data

    def _is_ready(self) -> bool:
        """Waits for bytes, unless this thread is stopped first. On Windows only the read itself can wait."""
        while sys.platform != "win32" and not select.select([self.rest], [], [], PATIENCE)[0]:
            if is_stopping():
                return False
        return True


class Origin:
    """Where a video's bytes come from. A file can be opened many times, a pipe once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.pipe: _Pipe | None = None
        self._spool: tempfile.TemporaryDirectory | None = None
        try:
            if path != STDIO and path.is_file():
                with path.open("rb") as file:
                    self.head = file.read(HEAD)
            else:
                self._attach(io.FileIO(sys.stdin.fileno(), closefd=False) if path == STDIO else io.FileIO(path))
        except OSError as error:
            raise InputError(str(error.strerror).lower()) from error
        if not self.head:
            raise InputError("it is empty")

    def _attach(self, stream: io.RawIOBase) -> None:
        self.head = b""
        while len(self.head) < HEAD and (more := stream.read(HEAD - len(self.head))):
            self.head += more
        self.pipe = _Pipe(self.head, stream)
        if self.head[4:8] in INDEXED_MP4 or is_animated_webp(self.head):  # neither can be read in one pass
            self._spool = tempfile.TemporaryDirectory(prefix="framerate-", ignore_cleanup_errors=True)
            self.path = Path(self._spool.name, "input")
            with self.path.open("wb") as file:  # Windows lets nobody else open it until it is closed
                shutil.copyfileobj(self.pipe, file)
            self.pipe = None

    @property
    def is_stream(self) -> bool:
        """Whether the bytes are gone once this process ends."""
        return self.pipe is not None or self._spool is not None

    @property
    def states_its_length(self) -> bool:
        """Matroska written to a pipe may carry a duration, but only as a guess."""
        return OPEN_ENDED_MATROSKA not in self.head

    def open(self) -> InputContainer:
        options = {"protocol_whitelist": "file", "pattern_type": "none"}
        try:
            container = av.open(
                self.pipe or f"file:{self.path}", "r", container_options=options, metadata_errors="replace"
            )
        except av.FFmpegError as error:
            if self.head[4:8] in INDEXED_MP4:
                raise InputError("its index is missing or damaged, as after an interrupted copy") from error
            raise InputError("not a video file") from error
        if container.format.name in NOT_VIDEO:
            container.close()
            raise InputError("not a video file")
        return container

    def close(self) -> None:
        if self._spool:
            self._spool.cleanup()


def has_index(container: InputContainer) -> bool:
    """Whether a seek lands where it says, with the timestamps that reading from the top gives."""
    return container.format.name.startswith(("mov", "matroska"))


def has_timestamps(container: av.container.Container) -> bool:
    return not container.format.flags & Flags.no_timestamps.value  # type: ignore[operator]


def is_animated_webp(head: bytes) -> bool:
    return head[8:16] == b"WEBPVP8X" and len(head) > 20 and bool(head[20] & 2)


def seconds(packet: av.Packet) -> Fraction | None:
    stamp = packet.dts if packet.pts is None else packet.pts
    return None if stamp is None else stamp * packet.time_base


def packets(container: InputContainer) -> Iterator[av.Packet]:
    """Every packet that has data. Where recordings were joined and the clock jumps, it runs on."""
    splicer = _Splicer() if container.format.flags & Flags.ts_discont.value else None  # type: ignore[operator]
    for packet in container.demux():
        check_stop()
        if packet.size:
            if splicer and packet.dts is not None:
                splicer.restamp(packet)
            yield packet


def is_too_large(container: InputContainer) -> bool:
    """Whether reading all of it only to look it over would take long, and seeking can be trusted."""
    return (container.size or 0) > WHOLE_UP_TO and has_index(container) and bool(container.duration)


def parts_of(container: InputContainer, video: av.VideoStream, end: Fraction | None) -> Iterator[Iterator[av.Packet]]:
    """Runs of the video's packets, evenly spread up to `end` seconds, that hold an eighth of it at most."""
    assert container.size and container.duration
    length = min(container.duration, int(end * av.time_base)) if end else container.duration
    count = min(max(container.size * length // container.duration // (8 * PART_BYTES), 1), MOST_PARTS)

    def part() -> Iterator[av.Packet]:
        size = 0
        for number, packet in enumerate(packet for packet in packets(container) if packet.stream is video):
            yield packet
            size += packet.size
            if size > PART_BYTES and number >= PART_PACKETS:
                return

    for place in range(count):
        if place:
            container.seek((container.start_time or 0) + length * place // count)
        yield part()


class _Splicer:
    """A stream that goes back, or far ahead of all others, meets a splice. One that only rested does not."""

    def __init__(self) -> None:
        self.expected: dict[int, float] = {}  # the time of each stream's next packet
        self.offsets: dict[int, float] = {}
        self.latest = 0.0  # the offset since the last splice

    def restamp(self, packet: av.Packet) -> None:
        assert packet.dts is not None
        index, tick = packet.stream_index, float(packet.time_base)
        is_steady = packet.stream.type in ("video", "audio")
        offset = self._offset(index, packet.dts * tick) if is_steady and index in self.expected else self.latest
        if ticks := round(offset / tick):
            packet.dts += ticks
            packet.pts = None if packet.pts is None else packet.pts + ticks
        if is_steady:
            self.offsets[index], self.expected[index] = offset, (packet.dts + (packet.duration or 0)) * tick

    def _offset(self, index: int, time: float) -> float:
        own, now = self.expected[index], max(self.expected.values())
        for offset in (self.offsets[index], self.latest):
            if own - LARGEST_OVERLAP < time + offset < now + LONGEST_GAP:
                return offset
        # The first stream to meet a splice sets the offset, so that the others stay in sync with it.
        self.latest = (own if now - own < LONGEST_GAP else now) - time
        return self.latest
