"""What a file's header claims about its video. The survey finds out what is true."""

from __future__ import annotations

import contextlib
import re
import threading
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import av
import av.logging

from framerate.core.errors import InputError

GIF_LOOPS = re.compile(rb"\x21\xff\x0b(?:NETSCAPE2\.0|ANIMEXTS1\.0)\x03\x01(..)", re.S)
_LOGGING = threading.Lock()


class Crop(NamedTuple):
    """Pixels that players leave out at each edge."""

    left: int
    right: int
    top: int
    bottom: int


@dataclass(frozen=True)
class Header:
    rates: tuple[Fraction | None, ...]  # the most credible first
    duration: Fraction | None
    size: tuple[int, int]  # before the crop
    aspect: Fraction | None  # of a sample, where the container overrules the stream
    crop: Crop | None
    chroma_location: str | None
    plays: int | None


def read_header(video: av.VideoStream, head: bytes) -> Header:
    """`head` is the file's first bytes."""
    container, context = video.container, video.codec_context
    assert isinstance(container, av.container.InputContainer) and video.time_base is not None
    summary, side_data = _description(video)
    if dolby := re.search(r"DOVI.* profile: (5|10|20),.* compatibility id: 0", side_data):
        raise InputError(
            f"it is Dolby Vision profile {dolby[1]}, whose colours are wrong without Dolby's data for each frame;"
            " convert it to HDR10 first"
        )
    edges = re.search(r"Frame Cropping: (\d+)/(\d+)/(\d+)/(\d+)", side_data)
    crop = Crop(*map(int, edges.groups())) if edges else Crop(0, 0, 0, 0)
    leaves_a_picture = crop.left + crop.right < context.width and crop.top + crop.bottom < context.height
    location = re.search(r"[(, ](left|center|topleft|top|bottomleft|bottom)\)", summary)
    if video.duration and container.format.name != "avi":
        duration = video.duration * video.time_base
    else:
        duration = Fraction(container.duration or 0, av.time_base)
    return Header(
        rates=(video.guessed_rate, video.average_rate, context.framerate),
        duration=duration or None,
        size=(context.width, context.height),
        aspect=video.sample_aspect_ratio if video.sample_aspect_ratio != context.sample_aspect_ratio else None,
        crop=crop if any(crop) and leaves_a_picture else None,
        chroma_location=location[1] if location else None,
        plays=_gif_plays(head) if container.format.name == "gif" else None,
    )


def _gif_plays(head: bytes) -> int:
    """A GIF counts the times that it plays again."""
    if not (found := GIF_LOOPS.search(head)):
        return 1
    loops = int.from_bytes(found[1], "little")
    return loops and loops + 1


def _description(video: av.VideoStream) -> tuple[str, str]:
    """FFmpeg's line on the stream, and those on its side data. PyAV shows these facts only in the log."""
    with _LOGGING, contextlib.ExitStack() as restore:
        restore.callback(av.logging.set_level, av.logging.get_level())
        restore.callback(av.logging.set_skip_repeated, av.logging.get_skip_repeated())
        restore.callback(av.logging.set_libav_level, av.logging.INFO)
        av.logging.set_level(av.logging.VERBOSE)
        av.logging.set_libav_level(av.logging.VERBOSE)
        av.logging.set_skip_repeated(False)
        text = video.container.dumps_format()  # type: ignore[attr-defined]
    stream = re.search(rf"^  Stream #0:{video.index}\b(.*)((?:\n    .*)*)", text, re.M)
    return (stream[1], stream[2].partition("\n    Side data:\n")[2]) if stream else ("", "")
