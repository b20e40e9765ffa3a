"""Opening an input of any kind."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from pathlib import Path

from framerate.core.errors import UsageError
from framerate.core.settings import Settings
from framerate.media.containers import VIDEO_SUFFIXES, is_pattern
from framerate.media.demux import HEAD, Origin, is_animated_webp
from framerate.media.info import VideoInfo
from framerate.media.numbering import places_of
from framerate.media.reader import VideoFile
from framerate.media.sequence import PictureSequence, listed, pictures_in
from framerate.media.source import Source, reading_errors
from framerate.media.webp import AnimatedWebP


def is_sequence(path: Path) -> bool:
    return path.is_dir() or is_pattern(path)


def videos_in(path: Path) -> list[Path]:
    """Those in a folder; none for anything else."""
    return list(filter(_is_video, listed(path))) if path.is_dir() else []


def _is_video(file: Path) -> bool:
    if file.suffix.lower() != ".webp":
        return file.suffix.lower() in VIDEO_SUFFIXES
    with suppress(OSError), file.open("rb") as opened:
        return is_animated_webp(opened.read(HEAD))
    return False


def open_input(path: Path, settings: Settings, *, gpu: str | None = None, known: VideoInfo | None = None) -> Source:
    """`known` is the `info` of an earlier opening with the same settings, which saves surveying it again."""
    with reading_errors(), ExitStack() as on_failure:
        if is_sequence(path):
            _check_scan(settings)
            files = pictures_in(path)
            return PictureSequence(files, settings.input_fps, salvage=settings.salvage, places=places_of(files))
        origin = Origin(path)
        on_failure.callback(origin.close)
        source: Source
        if is_animated_webp(origin.head):
            _check_scan(settings)
            source = AnimatedWebP(origin, settings)
        else:
            source = VideoFile(origin, settings, gpu, known)
        on_failure.pop_all()
        return source


def _check_scan(settings: Settings) -> None:
    if settings.scan not in ("auto", "progressive"):
        raise UsageError(f"--scan {settings.scan} is for video files; pictures are taken as whole frames")


def open_source(path: Path, *, salvage: bool = False, gpu: str | None = None) -> Source:
    """With default settings otherwise."""
    return open_input(path, Settings(salvage=salvage), gpu=gpu)
