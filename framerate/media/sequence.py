"""Numbered pictures in a folder, read as a video."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
from natsort import natsorted, ns

from framerate.core.errors import InputError
from framerate.core.frames import Frame
from framerate.core.streams import in_context
from framerate.media.containers import IMAGE_CODECS, NUMBER, is_pattern
from framerate.media.pixels import Unpacker
from framerate.media.source import Source, info_of, reading_errors

DEFAULT_RATE = Fraction(24)
DECODERS = 3


def listed(folder: Path) -> list[Path]:
    """The visible files of a folder in natural order: 2 before 10."""
    files = (path for path in folder.iterdir() if not path.name.startswith(".") and path.is_file())
    return natsorted(files, key=lambda path: path.name, alg=ns.IGNORECASE)


def matching(pattern: Path) -> list[Path]:
    """The files that a name such as `shot/%04d.png` stands for."""
    before, _, after = NUMBER.split(pattern.name, 1)
    name = re.compile(rf"{re.escape(before)}\d+{re.escape(after)}")
    return [path for path in listed(pattern.parent) if name.fullmatch(path.name)] if pattern.parent.is_dir() else []


def pictures_in(path: Path) -> list[Path]:
    """Those of a pattern or a folder."""
    return (
        matching(path) if is_pattern(path) else [file for file in listed(path) if file.suffix.lower() in IMAGE_CODECS]
    )


def decode_picture(path: Path) -> av.VideoFrame:
    decoder = av.CodecContext.create(IMAGE_CODECS[path.suffix.lower()], "r")
    if decoder.name == "mjpeg":  # it would fill a truncated picture with grey
        decoder.options = {"err_detect": "explode"}
    frames = [*decoder.decode(av.Packet(path.read_bytes())), *decoder.decode(None)]  # type: ignore[attr-defined]
    if not frames:
        raise EOFError
    return frames[0]


class PictureSequence(Source):
    def __init__(
        self, files: list[Path], rate: Fraction | None, *, salvage: bool, places: Sequence[int] | None = None
    ) -> None:
        """`places` are the frames that the files stand for; by default they follow one another."""
        super().__init__(salvage=salvage)
        self.files, self.places = files, places or range(len(files))
        kinds = sorted({IMAGE_CODECS[file.suffix.lower()] for file in self.files})
        if len(kinds) != 1:
            mixed = f"it mixes {' and '.join(kinds)} pictures; choose one kind with a pattern such as %04d.png"
            raise InputError(mixed if kinds else "no pictures or videos found")
        first = self._decoded(self.files[0])
        if first is None:
            raise InputError(f"{self.files[0].name} is not a readable picture")
        rate = rate or DEFAULT_RATE
        self.info = info_of(first, rate=rate, duration=(self.places[-1] + 1) / rate, codec=kinds[0])

    def _decoded(self, path: Path) -> av.VideoFrame | None:
        try:
            return decode_picture(path)
        except (av.FFmpegError, OSError, EOFError):
            return None

    def frames(self, start: Fraction = Fraction(0), context: int = 0) -> Generator[Frame, None, None]:
        step, unpacker = 1 / self.info.rate, Unpacker(self.info.layout, self.info.colour)
        numbers = range(max(0, bisect_right(self.places, start / step) - 1 - context), len(self.files))
        with reading_errors(), ThreadPoolExecutor(DECODERS) as pool:
            jobs = ((number, pool.submit(self._decoded, self.files[number])) for number in numbers)
            for job, *_ in in_context(jobs, 0, DECODERS):
                assert job is not None
                if (frame := job[1].result()) is None:
                    self._damaged(self.files[job[0]].name, "damaged")
                else:
                    yield unpacker.frame(frame, self.places[job[0]] * step, step)
