"""Opening an input of any kind."""

from __future__ import annotations

from fractions import Fraction
from pathlib import Path

from framerate.core.settings import Settings
from framerate.media.containers import VIDEO_SUFFIXES, is_pattern
from framerate.media.info import VideoInfo
from framerate.media.reader import VideoFile
from framerate.media.sequence import PictureSequence, listed, pictures_in
from framerate.media.source import Source


def is_sequence(path: Path) -> bool:
    return path.is_dir() or is_pattern(path)


def videos_in(path: Path) -> list[Path]:
    """Those in a folder; none for anything else."""
    return [file for file in listed(path) if file.suffix.lower() in VIDEO_SUFFIXES] if path.is_dir() else []


def open_source(path: Path, rate: Fraction | None = None, *, salvage: bool = False, gpu: str | None = None) -> Source:
    if is_sequence(path):
        return PictureSequence(pictures_in(path), rate, salvage=salvage)
    return VideoFile(path, rate, salvage=salvage, gpu=gpu)


def open_input(path: Path, settings: Settings, *, gpu: str | None = None, known: VideoInfo | None = None) -> Source:
    """`known` is the `info` of an earlier opening with the same settings, which saves surveying it again."""
    return open_source(path, settings.input_fps, salvage=settings.salvage, gpu=gpu)
