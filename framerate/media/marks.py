"""A mark in each output that tells which input it was made from. It holds a digest, and no name."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from framerate.core.files import fingerprint
from framerate.media.containers import Container
from framerate.media.glance import open_differently

SAMPLED_BYTES, SAMPLED_FILES = 2**20, 16
REACH = 2**16  # bytes from the start of a file
MARK = re.compile(rb"framerate [0-9a-f]{16}")
# Tags that name the program, and that stand near the start of the file.
FILE_TAGS = {
    "matroska": "encoding_tool",
    "webm": "encoding_tool",
    "mpegts": "service_provider",
    "mxf": "product_name",
    "avi": "ISRF",
    "nut": "encoding_tool",
}


def mark_for(files: Sequence[Path]) -> str:
    return f"framerate {fingerprint(files[:: len(files) // SAMPLED_FILES + 1], SAMPLED_BYTES)[:16]}"


def mark_in(path: Path) -> str | None:
    data = b""
    with contextlib.suppress(OSError), path.open("rb") as file:
        data = file.read(REACH)
        if data.startswith(b"GIF"):
            file.seek(-min(64, len(data)), 2)
            data = file.read()
    found = MARK.search(data.replace(b"\0", b""))  # MXF has it in UTF-16
    return found[0].decode() if found else None


def was_made_from(output: Path, files: Sequence[Path], *, is_from_the_top: bool) -> bool:
    """By its mark. One without a mark is believed, unless it plainly opens with another picture."""
    if mark := mark_in(output):
        return mark == mark_for(files)
    return not (is_from_the_top and open_differently(output, files[0]))


def tags_for(mark: str | None, container: Container) -> tuple[dict[str, str], dict[str, str]]:
    """Those of the file, and those of its video."""
    if mark and container.is_mov:
        return {}, {"encoder": mark}
    return {FILE_TAGS[container.muxer]: mark} if mark and container.muxer in FILE_TAGS else {}, {}


def mark_gif(path: Path, mark: str) -> None:
    """As a comment before the trailer, since FFmpeg writes no tags there."""
    with path.open("r+b") as file:
        file.seek(-1, 2)
        file.write(b"!\xfe" + bytes([len(mark)]) + mark.encode() + b"\0;")
