"""Which inputs the names on a command line stand for."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted, ns

from framerate.media.containers import is_pattern
from framerate.media.demux import STDIO
from framerate.media.opening import videos_in
from framerate.media.sequence import pictures_in

log = logging.getLogger("framerate")
NAMED_FOLDERS = 3


@dataclass(frozen=True)
class Input:
    path: Path
    branch: Path = Path()  # its folder, within the tree that was named
    looks_made: bool = False  # named like the result of a video beside it


def exists(path: Path) -> bool:
    return bool(pictures_in(path)) if is_pattern(path) else os.path.lexists(path)


def inputs_in(path: Path, label: str, output: Path | None, *, recursive: bool) -> list[Input]:
    """A folder's videos, or else the path itself. The folder `output` is not searched."""
    if path == STDIO or not path.is_dir():
        return [Input(path)]
    found = _videos(path, path, label)
    below = _subfolders(path, output)
    if recursive:
        found += [video for folder in below for video in _videos(folder, path, label)]
    elif left := list(dict.fromkeys(folder.relative_to(path).parts[0] for folder in below if videos_in(folder))):
        more = f" and {len(left) - NAMED_FOLDERS} more" * (len(left) > NAMED_FOLDERS)
        names = ", ".join(left[:NAMED_FOLDERS]) + more
        log.warning("%s: the videos in its subfolders (%s) are left out; --recursive converts them", path, names)
    return found or [Input(path)]


def _videos(folder: Path, top: Path, label: str) -> list[Input]:
    videos = videos_in(folder)
    results = {f"{file.stem}_{label}" for file in videos}

    def looks_made(stem: str) -> bool:
        base, _, copy = stem.rpartition("_")
        return stem in results or (copy.isdigit() and base in results)

    return [Input(file, folder.relative_to(top), looks_made(file.stem)) for file in videos]


def _subfolders(top: Path, output: Path | None) -> Iterator[Path]:
    """Visible ones at any depth, each once however it is linked."""
    seen = {os.path.realpath(path) for path in (top, output) if path}

    def unreadable(error: OSError) -> None:
        log.warning("%s: left out: %s", error.filename, str(error.strerror).lower())

    for parent, names, _ in os.walk(top, onerror=unreadable, followlinks=True):
        visible = natsorted((name for name in names if not name.startswith(".")), alg=ns.IGNORECASE)
        names.clear()
        for name in visible:
            if (real := os.path.realpath(Path(parent, name))) not in seen:
                seen.add(real)
                names.append(name)
        if Path(parent) != top:
            yield Path(parent)
