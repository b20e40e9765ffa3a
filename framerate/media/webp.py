"""An animated WebP as a video. FFmpeg decodes only still ones."""

from __future__ import annotations

import struct
from collections.abc import Generator
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageSequence

from framerate.core.errors import DamageError
from framerate.core.frames import Frame
from framerate.core.settings import Settings
from framerate.core.streams import check_stop
from framerate.media.demux import Origin
from framerate.media.pixels import FULL, RGB_MATRIX, Unpacker
from framerate.media.rates import RateMeter
from framerate.media.source import Source, check_size, info_of, reading_errors

TICK = Fraction(1, 1000)
SHORTEST, INSTEAD = 10, 100  # milliseconds: browsers show a frame that is no longer than the first for the second


def _durations(path: Path) -> list[int]:
    """Of each frame, from the file's chunks: Pillow tells only by decoding."""
    durations = []
    with path.open("rb") as file:
        file.seek(12)
        while len(start := file.read(24)) == 24:
            kind, size = struct.unpack_from("<4sI", start)
            if kind == b"ANMF":
                duration = int.from_bytes(start[20:23], "little")
                durations.append(duration if duration > SHORTEST else INSTEAD)
            file.seek(size + size % 2 - 16, 1)
    return durations


def _decoded(image: Image.Image, *, alpha: bool) -> av.VideoFrame:
    frame = av.VideoFrame.from_ndarray(
        np.asarray(image.convert("RGBA" if alpha else "RGB")), "rgba" if alpha else "rgb24"
    )
    frame.color_range, frame.colorspace = FULL, RGB_MATRIX
    return frame


class AnimatedWebP(Source):
    def __init__(self, origin: Origin, settings: Settings) -> None:
        super().__init__(salvage=settings.salvage)
        self.origin = origin
        self.files = [] if origin.is_stream else [origin.path]
        check_size(*(int.from_bytes(origin.head[at : at + 3], "little") + 1 for at in (24, 27)))
        try:
            with Image.open(origin.path) as image:
                # Encoders also claim alpha where they only leave out what stays the same.
                has_alpha = image.mode == "RGBA" and any(
                    np.asarray(frame.getchannel("A")).min() < 255 for frame in ImageSequence.Iterator(image)
                )
                first, plays = _decoded(image, alpha=has_alpha), image.info["loop"]
        except OSError as error:
            raise DamageError("it is damaged or cut short, and no frame of it can be read") from error
        stamps = list(accumulate(_durations(origin.path), initial=0))
        meter = RateMeter(TICK, [])
        for stamp in stamps:
            meter.add(stamp)
        meter.end_run(is_complete=True)
        pace = meter.pace()
        rate = settings.input_fps or pace.rate
        self.times = [pace.snapped(stamp * TICK) * pace.rate / rate for stamp in stamps]  # and when the last one ends
        self.info = replace(info_of(first, rate=rate, duration=self.times[-1], codec="webp"), plays=plays)

    def close(self) -> None:
        self.origin.close()

    def frames(self, start: Fraction = Fraction(0), context: int = 0) -> Generator[Frame, None, None]:
        unpacker = Unpacker(self.info.layout, self.info.colour)
        first = max(sum(time <= start for time in self.times[:-1]) - 1 - context, 0)
        with reading_errors(), Image.open(self.origin.path) as image:
            for number in range(first, len(self.times) - 1):
                check_stop()
                time, end = self.times[number : number + 2]
                try:
                    image.seek(number)
                    picture = _decoded(image, alpha=self.info.layout.alpha)
                except (OSError, EOFError):
                    self._damaged(f"{float(time):.2f} s", "damaged")
                    return  # each frame is drawn over the one before
                yield unpacker.frame(picture, time, end - time)
