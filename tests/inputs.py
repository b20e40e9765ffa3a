"""Reading an input as a job does, and making those that ffmpeg alone cannot."""

import struct
from contextlib import closing
from pathlib import Path

from framerate.core.settings import Settings
from framerate.media.opening import open_input


def opened(name, **options):
    return closing(open_input(Path(name), Settings.parse(**options)))


def info(name, **options):
    with opened(name, **options) as source:
        return source.info


def read(name, **options):
    with opened(name, **options) as source:
        return list(source.frames())


def joined(name, *parts):
    Path(name).write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    return name


def box(kind, body):
    return struct.pack(">I", 8 + len(body)) + kind + body


def with_boxes(name, boxes):
    """Adds to the H.264 sample entry of an MP4 whose index comes last."""
    data = bytearray(Path(name).read_bytes())
    place = data.rindex(b"moov")
    for kind in b"moov trak mdia minf stbl stsd avc1".split():
        place = data.index(kind, place)
        size = int.from_bytes(data[place - 4 : place], "big")
        data[place - 4 : place] = (size + len(boxes)).to_bytes(4, "big")
    data[place - 4 + size : place - 4 + size] = boxes
    Path(name).write_bytes(data)
    return name
