"""Facts that PyAV cannot put into a container's header, added by a stream copy with the bundled ffmpeg."""

from __future__ import annotations

import subprocess
from pathlib import Path

import imageio_ffmpeg

from framerate.core.errors import OutputError
from framerate.media.encoder import VideoFormat

ASPECT, HDR10 = "the sample aspect ratio", "the HDR10 data"
PATCHED_IN = {ASPECT: ("matroska", "webm", "avi", "nut"), HDR10: ("mp4", "mov", "matroska", "webm", "mxf")}
STATES_ASPECT = ("h264", "hevc", "mpeg4", "png", "jpeg", "x264", "x265")  # parts of encoders' names


def run_ffmpeg(*arguments: str) -> None:
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-nostdin", "-y", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise OutputError(f"ffmpeg failed: {done.stderr.strip().splitlines()[:1] or done.returncode}")


def missing_from_header(format: VideoFormat) -> list[str]:
    info, container, encoder = format.info, format.container, format.encoding.encoder
    has_aspect = container.is_mov or container.muxer == "mxf" or any(name in encoder for name in STATES_ASPECT)
    missing = {
        ASPECT: info.aspect != 1 and not has_aspect,
        HDR10: (info.mastering or info.light_level) and not format.encoding.carries_hdr,
    }
    return [name for name, is_missing in missing.items() if is_missing]


def patch_header(path: Path, format: VideoFormat, tags: dict[str, str], handler: str | None) -> None:
    """A copy would drop the file's `tags`, and garble a long name of the video's `handler`."""
    info, container, patched = format.info, format.container, path.with_name("patched")
    before = []
    if info.mastering:
        before += ["-mastering_display:v:0", info.mastering.text()]
    if info.light_level:
        before += ["-content_light:v:0", "{},{}".format(*info.light_level)]
    width, height, aspect = format.geometry
    shape = aspect * width / height
    after = ["-map", "0", "-map", "-0:d", "-c", "copy", "-aspect:v:0", f"{shape.numerator}:{shape.denominator}"]
    if container.is_mov:
        after += ["-movflags", "faststart+use_metadata_tags"]
    elif container.is_matroska:
        after += ["-default_mode", "passthrough"]
    after += [word for key, value in tags.items() for word in ("-metadata", f"{key}={value}")]
    after += ["-metadata:s:v:0", f"handler_name={handler}"] * bool(handler)
    # Naming any disposition stops ffmpeg from making the first track of each kind the default.
    after += ["-disposition:v:0", "+default", "-strict", "unofficial", "-f", container.muxer]
    run_ffmpeg("-copyts", *before, "-i", f"file:{path}", *after, f"file:{patched}")
    patched.replace(path)
