"""Which pixel format an encoder is given, the colour that results, and what that loses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import av

from framerate.core.errors import UsageError
from framerate.core.frames import Colour, Layout
from framerate.media.containers import IMAGE_CODECS, Container
from framerate.media.info import VideoInfo
from framerate.media.pixels import (
    BT709,
    FULL,
    LIMITED,
    LINEAR,
    RGB_MATRIX,
    SRGB,
    UNSPECIFIED,
    describe,
    planar_name,
    working_layout,
)

STILLS = {*IMAGE_CODECS.values(), "gif", "webp_anim", "libwebp", "libwebp_anim"}
HDR_TRANSFERS = (16, 18)  # PQ and HLG
WHOLE_CHROMA = ("libx264", "libx265", "h264_nvenc", "hevc_nvenc", "av1_nvenc")  # they refuse to split a chroma sample
ALPHA_BESIDE = ("libvpx", "libvpx-vp9")  # their alpha travels beside the packet, which only Matroska stores
Y4M_FORMATS = [
    f"{stem}{depth}" for depth in ("", "10le", "12le", "16le") for stem in ("yuv420p", "yuv422p", "yuv444p", "gray")
]
# Where what an encoder lists is not what it should be given.
FORMATS = {"gif": ["pal8"], "wrapped_avframe": Y4M_FORMATS, "libwebp": ["bgra"], "libwebp_anim": ["bgra"]}


def formats_of(encoder: str, wanted: Layout) -> list[str]:
    listed = FORMATS.get(encoder) or [format.name for format in av.Codec(encoder, "w").video_formats or ()]
    if encoder == "ffv1":  # its floats are still experimental
        listed = [name for name in listed if not describe(name, 16, 16).is_float]
    packed = ["rgb24", "rgba", "rgb48le", "rgba64le"]
    own = [planar_name(working_layout(wanted))] * (wanted.family != "rgb")
    return listed or list(dict.fromkeys([*own, *Y4M_FORMATS, *packed]))


def nearest_format(encoder: str, formats: Sequence[str], wanted: Layout, container: Container) -> str:
    if len(formats) > 1:
        formats = [name for name in formats if not name.startswith(("yuvj", "mono", "pal", "nv", "rgb555"))]
    usable = []
    for name in formats:
        if not av.VideoFormat(name).components:  # a hardware surface
            continue
        held = describe(name, wanted.width, wanted.height)
        splits_chroma = wanted.width % held.subsampling[0] or wanted.height % held.subsampling[1]
        drops_alpha = encoder == "libx265" or (
            encoder in ALPHA_BESIDE and not (container.is_matroska and name == "yuva420p")
        )
        if not (splits_chroma and encoder in WHOLE_CHROMA) and not (held.alpha and drops_alpha):
            usable.append((harm(wanted, name, encoder), held.frame_bytes, held.bits, name))
    if not usable:
        asked = f" as {formats[0]}" if len(formats) == 1 else ""
        raise UsageError(f"{encoder} in {container.suffix} cannot hold {wanted.width}x{wanted.height} frames{asked}")
    return min(usable, key=lambda entry: entry[:3])[3]


def harm(source: Layout, pixel_format: str, encoder: str) -> tuple[int, ...]:
    """How much a format changes, worst first."""
    target = describe(pixel_format, source.width, source.height)
    keeps = 12 if encoder == "prores_ks" and target.subsampling == (1, 1) else target.bits  # as it is decoded
    return (
        source.alpha and not target.alpha,
        source.family != "grey" and target.family == "grey",
        max(0, source.bits - keeps),
        source.family != "grey"
        and any(new > old for old, new in zip(source.subsampling, target.subsampling, strict=True)),
        source.family != target.family,
        source.subsampling != target.subsampling,
    )


def losses(info: VideoInfo, target: Layout, encoder: str, *, exact: bool) -> tuple[str, ...]:
    """Finer chroma loses nothing to the eye, but its samples are no longer `exact`."""
    source = info.stored
    is_finer = all(new <= old for old, new in zip(source.subsampling, target.subsampling, strict=True))
    keeps_chroma = source.subsampling == target.subsampling or (is_finer and not exact)
    is_widened = source.family == "grey" or (source.family == target.family and keeps_chroma)
    depth = "floating point, and values over 1" if source.is_float else f"{source.bits}-bit depth"
    lost = {
        "alpha": source.alpha and not target.alpha,
        depth: target.bits < source.bits and (encoder != "prores_ks" or source.is_float),
        "RGB" if source.family == "rgb" else "the chroma format": not is_widened and encoder not in STILLS,
        "the HDR transfer function": target.is_float and info.colour.transfer in HDR_TRANSFERS,
    }
    return tuple(name for name, is_lost in lost.items() if is_lost)


def colour_for(info: VideoInfo, target: Layout, encoder: str) -> Colour:
    colour, was_rgb = info.colour, info.stored.family == "rgb"
    if info.layout.is_float and not target.is_float and colour.transfer == LINEAR:
        colour = replace(colour, transfer=SRGB)
    elif target.is_float and not info.layout.is_float and colour.transfer not in HDR_TRANSFERS:
        colour = replace(colour, transfer=LINEAR)
    if target.family == "rgb" and not was_rgb:
        return replace(colour, range=FULL, matrix=RGB_MATRIX)
    if encoder == "mjpeg" and info.codec != "mjpeg":
        return replace(colour, range=FULL, matrix=5)
    if target.family == "yuv" and was_rgb:
        return replace(colour, range=LIMITED, matrix=9 if colour.primaries == 9 else BT709)
    if target.family == "yuv" and info.stored.family == "grey":
        return replace(colour, range=colour.range or FULL, matrix=colour.matrix or UNSPECIFIED)
    return replace(colour, range=FULL) if target.family == "grey" and (was_rgb or encoder in STILLS) else colour
