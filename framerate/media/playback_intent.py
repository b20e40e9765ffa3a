"""Telling Apple's players that a fast video is not slow motion.

They read the key only as an integer in `moov/meta`, where FFmpeg writes text in `moov/udta`. So the video's
handler gets a padded name, whose room is given to that box once the file is complete. No sample has to move.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path

KEY = "com.apple.quicktime.full-frame-rate-playback-intent"
SLOWED_ABOVE = 60  # frames a second
PADDING = "~" * 176
ONE = struct.pack(">IIB", 22, 0, 1)  # an unsigned integer, in no language


def padded_handler(name: str) -> str:
    """MOV states its length in one byte."""
    return name.encode()[: 255 - len(PADDING)].decode(errors="ignore") + PADDING


def state_full_rate(path: Path, handler: str) -> None:
    """`handler` is the padded name that the file has."""
    with path.open("r+b") as file:
        while (header := struct.unpack(">I4s", file.read(8)))[1] != b"moov":
            file.seek(header[0] - 8, 1)
        old = file.read(header[0] - 8)
        keys, values, new = [], [], b""
        for kind, body in _boxes(_unpadded(old, handler.encode())):
            if kind == b"udta" and b"keys" in (meta := dict(_boxes(dict(_boxes(body)).get(b"meta", b"")[4:]))):
                # Readers follow only one list of keys, so FFmpeg's moves too.
                keys = [key for _, key in _boxes(meta[b"keys"][8:])]
                values = [value for _, value in _boxes(meta[b"ilst"])]
                body = b"".join(_box(*child) for child in _boxes(body) if child[0] != b"meta")
            new += _box(kind, body)
        new += _meta([*keys, KEY.encode()], [*values, _box(b"data", ONE)])
        file.seek(-len(old), 1)
        file.write(new + _box(b"free", bytes(len(old) - len(new) - 8)))


def _meta(keys: list[bytes], values: list[bytes]) -> bytes:
    return _box(
        b"meta",
        _box(b"hdlr", bytes(8), b"mdta", bytes(14)),
        _box(b"keys", len(keys).to_bytes(8), *(_box(b"mdta", key) for key in keys)),
        _box(b"ilst", *(_box(place.to_bytes(4), value) for place, value in enumerate(values, 1))),
    )


def _unpadded(boxes: bytes, handler: bytes) -> bytes:
    name, rebuilt = handler[: -len(PADDING)], b""
    for kind, body in _boxes(boxes):
        if kind == b"hdlr":
            body = body.replace(bytes([len(handler)]) + handler, bytes([len(name)]) + name).replace(handler, name)
        rebuilt += _box(kind, _unpadded(body, handler) if kind in (b"trak", b"mdia") else body)
    return rebuilt


def _box(kind: bytes, *parts: bytes) -> bytes:
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 0
    while start < len(data):
        size, kind = struct.unpack_from(">I4s", data, start)
        yield kind, data[start + 8 : start + size]
        start += size
