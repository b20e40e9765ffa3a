"""Choosing the encoder, its pixel format and its options."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from fractions import Fraction

import av

from framerate.core.errors import UsageError
from framerate.core.frames import Colour, Layout
from framerate.core.settings import Settings
from framerate.media.containers import IMAGE_CODECS, Container
from framerate.media.info import VideoInfo
from framerate.media.pixels import BT709, FULL, LIMITED, RGB_MATRIX, UNSPECIFIED, describe

ENCODERS = {
    "h264": "libx264",
    "hevc": "libx265",
    "h265": "libx265",
    "av1": "libsvtav1",
    "vp9": "libvpx-vp9",
    "vp8": "libvpx",
    "prores": "prores_ks",
}
NVENC = {"libx264": "h264_nvenc", "libx265": "hevc_nvenc", "libsvtav1": "av1_nvenc"}
ALWAYS_LOSSLESS = {
    "ffv1",
    "png",
    "tiff",
    "bmp",
    "qtrle",
    "utvideo",
    "huffyuv",
    "ffvhuff",
    "magicyuv",
    "rawvideo",
    "wrapped_avframe",
}
LOSSLESS_OPTIONS = {"libx264": {"qp": "0"}, "libx264rgb": {"qp": "0"}, "libx265": {}, "libvpx-vp9": {"lossless": "1"}}
# Each looks like its source at a fair speed.
DEFAULT_OPTIONS = {
    "libx264": {"crf": "17", "preset": "veryfast"},
    "libx264rgb": {"crf": "15", "preset": "veryfast"},
    "libx265": {"crf": "18", "preset": "superfast"},
    "libsvtav1": {"crf": "24", "preset": "9"},
    "libvpx-vp9": {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "7", "row-mt": "1"},
    "libvpx": {"crf": "6", "b": "200M", "qmax": "16", "deadline": "good", "cpu-used": "5", "auto-alt-ref": "0"},
    "ffv1": {"level": "3", "g": "1"},
    "png": {"compression_level": "1", "pred": "up"},
    "tiff": {"compression_algo": "lzw"},
    **{name: {"qmin": "2", "qmax": "2", "b": "400M", "strict": "-1"} for name in ("mpeg4", "mjpeg", "mpeg2video")},
    **{name: {"rc": "vbr", "cq": "19", "b": "0", "preset": "p4"} for name in NVENC.values()},
}
X26X_PRESETS = "ultrafast superfast veryfast faster fast medium slow slower veryslow placebo".split()
PRORES_PROFILES = {"Proxy": "proxy", "LT": "lt", "Standard": "standard", "HQ": "hq", "4444": "4444", "XQ": "4444xq"}
Y4M_FORMATS = [
    f"{stem}{depth}" for depth in ("", "10le", "12le", "16le") for stem in ("yuv420p", "yuv422p", "yuv444p", "gray")
]
WHOLE_CHROMA = ("libx264", "libx265", *NVENC.values())  # they refuse a size that splits a chroma sample
STILLS = {*IMAGE_CODECS.values(), "gif"}


@dataclass(frozen=True)
class Encoding:
    encoder: str
    pixel_format: str
    colour: Colour
    options: dict[str, str]
    losses: tuple[str, ...]

    @property
    def carries_hdr(self) -> bool:
        return self.encoder in ("libx264", "libx265", "libsvtav1")


def choose_encoding(info: VideoInfo, container: Container, settings: Settings, *, has_cuda: bool) -> Encoding:
    """By default the source's codec; else the first of the container's that loses the least."""
    wanted = info.stored
    if info.codec in STILLS and container.muxer in ("mp4", "webm", "mpegts") and not settings.lossless:
        is_even = wanted.width % 2 == wanted.height % 2 == 0
        # Players show little but YUV 4:2:0 in these, and pictures come with no such expectation of their own.
        wanted = replace(
            wanted, family="yuv", bits=min(wanted.bits, 10), alpha=wanted.alpha and container.muxer == "webm",
            subsampling=(2, 2) if is_even or container.muxer == "webm" else (1, 1),
        )  # fmt: skip
    choices = [(name, _pixel_format(name, wanted, container)) for name in _candidates(info, container, settings)]
    name, pixel_format = min(choices, key=lambda choice: _harm(wanted, choice[1], choice[0]))
    target = describe(pixel_format, wanted.width, wanted.height)
    losses = _losses(info.stored, target, name)
    if settings.lossless and losses:
        raise UsageError(
            f"--lossless: {name} in {container.suffix} cannot keep {' or '.join(losses)}; use .mkv with ffv1"
        )
    is_ours_to_tune = settings.crf is None and settings.preset is None and not settings.lossless
    suits_nvenc = name in NVENC and settings.codec not in NVENC and pixel_format == "yuv420p"
    is_plain = not (info.mastering or info.light_level)
    if has_cuda and is_ours_to_tune and suits_nvenc and is_plain and _works(NVENC[name], wanted.width, wanted.height):
        name = NVENC[name]
    options = _options(name, info, target, settings)
    return Encoding(name, pixel_format, _colour(info, target, name), options, losses)


def _candidates(info: VideoInfo, container: Container, settings: Settings) -> list[str]:
    if settings.codec:
        names = [ENCODERS.get(settings.codec.lower(), settings.codec.lower())]
        try:
            codec = av.Codec(names[0], "w")
        except ValueError:
            codec = None
        if codec is None or codec.type != "video":
            raise UsageError(
                f"--codec: there is no video encoder {settings.codec!r}; try h264, hevc, av1, vp9, prores or ffv1"
            )
        names = [codec.name]
        held = {av.Codec(name, "w").id for name in (*container.video, *container.other_video)}
        if codec.id not in held and container.muxer not in ("matroska", "mov", "mp4", "avi"):
            raise UsageError(f"--codec: {container.suffix} cannot hold {settings.codec}")
    else:
        own = ENCODERS.get(info.codec, info.codec)
        own = "libx264rgb" if own == "libx264" and info.stored.family == "rgb" else own
        is_held = own in (*container.video, *container.other_video) and not (
            info.codec in STILLS and container.muxer == "mp4"
        )
        names = [own] * is_held + list(container.video)
        if settings.lossless and container.muxer in ("matroska", "avi"):
            names.insert(0, "ffv1")
        names += ["libx264rgb"] * (settings.lossless and container.is_mov)
    if settings.lossless:
        names = [name for name in names if name in ALWAYS_LOSSLESS or name in LOSSLESS_OPTIONS]
        if not names:
            raise UsageError(
                f"--lossless: {settings.codec or container.suffix} has no lossless mode; use .mkv with ffv1"
            )
    elif settings.crf is not None or settings.preset:
        names = [name for name in names if "crf" in DEFAULT_OPTIONS.get(name, ())] or names
    return names


def _pixel_format(encoder: str, wanted: Layout, container: Container) -> str:
    if encoder == "gif":
        return "pal8"
    formats = (
        Y4M_FORMATS if encoder == "wrapped_avframe" else [f.name for f in av.Codec(encoder, "w").video_formats or ()]
    )
    usable = []
    for name in formats or ["yuv420p", "yuv422p", "yuv444p", "rgb24", "rgba"]:
        if name.startswith(("yuvj", "mono", "pal", "nv")) or not av.VideoFormat(name).components:
            continue
        held = describe(name, wanted.width, wanted.height)
        splits_chroma = wanted.width % held.subsampling[0] or wanted.height % held.subsampling[1]
        drops_alpha = encoder == "libx265" or (
            encoder in ALPHA_BESIDE and not (container.is_matroska and name == "yuva420p")
        )
        if not (splits_chroma and encoder in WHOLE_CHROMA) and not (held.alpha and drops_alpha):
            usable.append((_harm(wanted, name, encoder), held.frame_bytes, held.bits, name))
    if not usable:
        raise UsageError(f"--codec: {encoder} cannot hold frames of {wanted.width}x{wanted.height}")
    return min(usable, key=lambda entry: entry[:3])[3]


ALPHA_BESIDE = ("libvpx", "libvpx-vp9")  # their alpha travels beside the packet, which only Matroska stores


def _harm(source: Layout, pixel_format: str, encoder: str) -> tuple[int, ...]:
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


def _losses(source: Layout, target: Layout, encoder: str) -> tuple[str, ...]:
    is_widened = source.family == "grey" or (source.family, source.subsampling) == (target.family, target.subsampling)
    lost = {
        "alpha": source.alpha and not target.alpha,
        f"{source.bits}-bit depth": target.bits < source.bits and encoder != "prores_ks",
        "RGB" if source.family == "rgb" else "the chroma format": not is_widened and encoder not in STILLS,
    }
    return tuple(name for name, is_lost in lost.items() if is_lost)


def _colour(info: VideoInfo, target: Layout, encoder: str) -> Colour:
    colour, was_rgb = info.colour, info.stored.family == "rgb"
    if target.family == "rgb" and not was_rgb:
        return replace(colour, range=FULL, matrix=RGB_MATRIX)
    if encoder == "mjpeg" and info.codec != "mjpeg":
        return replace(colour, range=FULL, matrix=5)
    if target.family == "yuv" and was_rgb:
        return replace(colour, range=LIMITED, matrix=9 if colour.primaries == 9 else BT709)
    if target.family == "yuv" and info.stored.family == "grey":
        return replace(colour, range=colour.range or FULL, matrix=colour.matrix or UNSPECIFIED)
    return replace(colour, range=FULL) if target.family == "grey" and (was_rgb or encoder in STILLS) else colour


def _options(encoder: str, info: VideoInfo, target: Layout, settings: Settings) -> dict[str, str]:
    options = dict(DEFAULT_OPTIONS.get(encoder, {}))
    known = {option.name for option in av.CodecContext.create(encoder, "w").supported_options.private}
    for flag, value, names in (
        ("crf", settings.crf, ("crf", "cq")),
        ("preset", settings.preset, ("preset", "cpu-used")),
    ):
        if value is not None:
            name = next((name for name in names if name in known), None)
            if name is None:
                raise UsageError(f"--{flag}: {encoder} has no such setting")
            options[name] = value if isinstance(value, str) else f"{value:g}"
    if encoder.startswith("libx26") and options["preset"] not in X26X_PRESETS:
        raise UsageError(f"--preset: {encoder} has no {options['preset']!r}; choose from {', '.join(X26X_PRESETS)}")
    if settings.lossless:
        options.pop("crf", None)
        options |= LOSSLESS_OPTIONS.get(encoder, {})
    if encoder == "prores_ks":
        fitting = ("4444", "XQ") if target.subsampling == (1, 1) else ("HQ", "Proxy", "LT", "Standard")
        options |= {
            "profile": PRORES_PROFILES[next((name for name in fitting if name == info.profile), fitting[0])],
            "vendor": "apl0",
        }
    if encoder == "ffv1" and min(target.width, target.height) < 32:
        options["level"] = "1"  # too small for slices

    # HDR10's static data can only be given through each library's own parameters.
    private = {
        "libx264": ("x264-params", "mastering-display", "cll", []),
        "libx265": (
            "x265-params",
            "master-display",
            "max-cll",
            ["log-level=none", *["lossless=1"] * settings.lossless],
        ),
        "libsvtav1": ("svtav1-params", "mastering-display", "content-light", []),
    }
    if encoder in private:
        option, display, light, parameters = private[encoder]
        if info.mastering:
            parameters.append(f"{display}={info.mastering.text(decimal=encoder == 'libsvtav1')}")
        if info.light_level:
            parameters.append(f"{light}={info.light_level[0]},{info.light_level[1]}")
        if parameters:
            options[option] = ":".join(parameters)
    return options


@functools.cache
def _works(encoder: str, width: int, height: int) -> bool:
    """The wheel lists hardware encoders whatever the machine has, so try a frame."""
    try:
        context = av.CodecContext.create(encoder, "w")
        assert isinstance(context, av.VideoCodecContext)
        context.width, context.height, context.pix_fmt, context.time_base = width, height, "yuv420p", Fraction(1, 30)
        context.options = dict(DEFAULT_OPTIONS[encoder])
        return bool(context.encode(av.VideoFrame(width, height, "yuv420p")) + context.encode(None))
    except (av.FFmpegError, ValueError, OSError):
        return False
