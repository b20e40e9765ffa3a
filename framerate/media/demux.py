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
from typing import IO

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
        self._spool: IO[bytes] | None = None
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
        if self.head[4:8] in INDEXED_MP4:  # its index may come last
            self._spool = tempfile.NamedTemporaryFile(prefix="framerate-")  # noqa: SIM115 (see `close`)
            shutil.copyfileobj(self.pipe, self._spool)
            self._spool.flush()
            self.path, self.pipe = Path(self._spool.name), None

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
            self._spool.close()


def has_index(container: InputContainer) -> bool:
    """Whether a seek lands where it says, with the timestamps that reading from the top gives."""
    return container.format.name.startswith(("mov", "matroska"))


def seconds(packet: av.Packet) -> Fraction | None:
    stamp = packet.dts if packet.pts is None else packet.pts
    return None if stamp is None else stamp * packet.time_base


def packets(container: InputContainer) -> Iterator[av.Packet]:
    """Every packet that has data. Where recordings were joined and the clock jumps, it runs on."""
    may_jump = bool(container.format.flags & Flags.ts_discont.value)  # type: ignore[operator]
    expected: dict[int, Fraction] = {}
    offsets: dict[int, Fraction] = {}
    latest = Fraction(0)
    for packet in container.demux():
        check_stop()
        if not packet.size:
            continue
        if may_jump and packet.dts is not None:
            index, time = packet.stream.index, packet.dts * packet.time_base
            if packet.stream.type not in ("video", "audio"):
                offsets[index] = latest
            elif index in expected and not -0.2 < time + offsets.get(index, 0) - expected[index] < LONGEST_GAP:
                # The first stream to meet a jump sets the offset, so that the others stay in sync with it.
                if not -0.2 < time + latest - expected[index] < 1:
                    latest = expected[index] - time
                offsets[index] = latest
            ticks = round(offsets.setdefault(index, latest) / packet.time_base)
            packet.dts += ticks
            packet.pts = None if packet.pts is None else packet.pts + ticks
            expected[index] = (packet.dts + (packet.duration or 0)) * packet.time_base
        yield packet
