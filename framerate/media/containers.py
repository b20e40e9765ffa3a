"""The output formats, and what each is best filled with."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from framerate.core.errors import UsageError
from framerate.core.settings import MAX_RATE

IMAGE_CODECS = {
    ".png": "png",
    ".jpg": "mjpeg",
    ".jpeg": "mjpeg",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".bmp": "bmp",
    ".exr": "exr",
    ".dpx": "dpx",
    ".tga": "targa",
    ".webp": "webp",
}
NUMBER = re.compile(r"%(0\d|)d")
PICTURES = "pictures"


@dataclass(frozen=True)
class Container:
    muxer: str
    suffix: str
    video: tuple[str, ...]  # encoders, the most widely played first
    other_video: tuple[str, ...] = ()  # those used only when asked for, or when the source has them
    audio: tuple[str, ...] = ()  # encoders for sound that cannot be copied
    subtitles: str | None = None
    keeps_rotation: bool = False
    fastest: int = MAX_RATE  # above it, timestamps collide or players slow the video down
    audio_rate: int | None = None  # if it holds only one

    @property
    def is_mov(self) -> bool:
        return self.muxer in ("mp4", "mov")

    @property
    def is_matroska(self) -> bool:
        return self.muxer in ("matroska", "webm")

    @property
    def has_global_header(self) -> bool:
        return self.is_mov or self.is_matroska or self.muxer == "nut"

    @property
    def can_join(self) -> bool:
        """Whether runs of frames encoded apart can be put end to end."""
        return self.muxer not in ("gif", "webp", "yuv4mpegpipe")


X26X = ("libx264", "libx265")
MODERN = ("libsvtav1", "libvpx-vp9")
CONTAINERS = {
    "mp4": Container(
        "mp4",
        ".mp4",
        (*X26X, "libvpx-vp9", "ffv1"),
        (*MODERN, "libx264rgb", "mpeg4", "png"),
        ("aac",),
        "mov_text",
        keeps_rotation=True,
    ),
    "mov": Container(
        "mov",
        ".mov",
        (*X26X, "prores_ks", "png"),
        ("libx264rgb", "mpeg4", "qtrle", "dnxhd"),
        ("aac",),
        "mov_text",
        keeps_rotation=True,
    ),
    "mkv": Container(
        "matroska",
        ".mkv",
        (*X26X, "ffv1", "libvpx-vp9"),
        (*MODERN, "libx264rgb", "prores_ks"),
        ("aac", "flac"),
        "ass",
        keeps_rotation=True,
        fastest=1000,
    ),
    "webm": Container(
        "webm",
        ".webm",
        ("libvpx-vp9", "libsvtav1"),
        ("libvpx",),
        ("libopus",),
        "webvtt",
        keeps_rotation=True,
        fastest=1000,
    ),
    "mxf": Container("mxf", ".mxf", ("dnxhd", "prores_ks"), ("libx264", "ffv1"), ("pcm_s24le",), audio_rate=48_000),
    "avi": Container(
        "avi", ".avi", ("libx264", "ffv1"), ("mpeg4", "mjpeg", "utvideo", "libvpx-vp9"), ("libmp3lame", "ac3")
    ),
    "ts": Container("mpegts", ".ts", X26X, (), ("aac",)),
    "nut": Container("nut", ".nut", ("rawvideo",), (), ("pcm_s16le", "pcm_s24le")),
    "gif": Container("gif", ".gif", ("gif",), fastest=50),
    "webp": Container("webp", ".webp", ("libwebp_anim",), fastest=90),
    "y4m": Container("yuv4mpegpipe", ".y4m", ("wrapped_avframe",)),
}
NUMBERED = {
    suffix[1:]: Container(PICTURES, suffix, ("libwebp" if codec == "webp" else codec,))
    for suffix, codec in IMAGE_CODECS.items()
}
ALIASES = {"matroska": "mkv", "mpegts": "ts", "mts": "ts", "m2ts": "ts", "m4v": "mp4", "qt": "mov"}
# Inputs that a folder is searched for. Those we do not write become Matroska.
VIDEO_SUFFIXES = {
    *(f".{name}" for name in (*CONTAINERS, *ALIASES)),
    *".3gp .3g2 .asf .divx .dv .f4v .flv .h264 .h265 .hevc .m2v .mod .mpeg .mpg .ogv .tod .vob .wmv".split(),
} - IMAGE_CODECS.keys()


def is_pattern(path: Path) -> bool:
    """Whether this names numbered pictures. In a video's name, a percent sign is just text."""
    return path.suffix.lower() in IMAGE_CODECS and bool(NUMBER.search(path.name)) and not path.is_file()


def numbered(pattern: Path, number: int) -> Path:
    return pattern.with_name(NUMBER.sub(lambda found: found[0] % number, pattern.name, 1))


def find_container(name: str, *, is_numbered: bool = False) -> Container | None:
    """By a name for --format, or a suffix. `is_numbered` prefers pictures to an animation of that name."""
    name = name.lower().removeprefix(".")
    return (CONTAINERS | NUMBERED if is_numbered else NUMBERED | CONTAINERS).get(ALIASES.get(name, name))


def named_container(name: str, *, is_numbered: bool = False) -> Container:
    if container := find_container(name, is_numbered=is_numbered):
        return container
    raise UsageError(f"cannot write the format {name!r}; choose from {', '.join(CONTAINERS | NUMBERED)}")
