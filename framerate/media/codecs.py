"""Choosing the encoder."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction

import av

from framerate.core.errors import UsageError
from framerate.core.frames import Colour, Layout
from framerate.core.settings import Settings
from framerate.media.containers import Container
from framerate.media.info import VideoInfo
from framerate.media.pixel_choice import STILLS, colour_for, formats_of, harm, losses, nearest_format
from framerate.media.pixels import describe
from framerate.media.tuning import (
    DEFAULT_OPTIONS,
    LIBRARY_PARAMETERS,
    LOSSLESS_OPTIONS,
    PROFILES,
    asked_profile,
    options_for,
)

ENCODERS = {
    "h264": "libx264",
    "hevc": "libx265",
    "h265": "libx265",
    "av1": "libsvtav1",
    "vp9": "libvpx-vp9",
    "vp8": "libvpx",
    "prores": "prores_ks",
    "dnxhr": "dnxhd",
    "raw": "rawvideo",
}
ALWAYS_LOSSLESS = set(
    "ffv1 png tiff bmp exr dpx targa libwebp qtrle utvideo huffyuv ffvhuff magicyuv rawvideo wrapped_avframe".split()
)
HOLD_MOST_CODECS = ("matroska", "mov", "mp4", "avi", "nut", "mxf")
MPEG4_TICKS = 65_535  # the most that a second can be divided into


@dataclass(frozen=True)
class Encoding:
    encoder: str
    pixel_format: str
    colour: Colour
    options: dict[str, str]
    losses: tuple[str, ...]

    @property
    def codec(self) -> str:
        return av.Codec(self.encoder, "w").canonical_name

    @property
    def carries_hdr(self) -> bool:
        return self.encoder in LIBRARY_PARAMETERS


def choose_encoding(info: VideoInfo, container: Container, settings: Settings, rate: Fraction) -> Encoding:
    """By default the source's codec; else the first of the container's that loses the least."""
    wanted = _wanted_layout(info, container, settings)
    names = [_asked_encoder(settings.codec, container)] if settings.codec else _usual(info, container, settings, rate)
    choices, refusals = [], []
    for name in _tunable(names, container, settings):
        try:
            choices.append((name, nearest_format(name, _formats(name, wanted, settings), wanted, container)))
        except UsageError as refusal:
            refusals.append(refusal)
        if choices and not any(harm(wanted, choices[-1][1], choices[-1][0])):
            break
    if not choices:
        raise refusals[0]
    name, pixel_format = min(choices, key=lambda choice: harm(wanted, choice[1], choice[0]))
    target = describe(pixel_format, wanted.width, wanted.height)
    lost = losses(info, target, name, exact=settings.lossless)
    if settings.lossless and lost:
        raise UsageError(
            f"--lossless: {name} in {container.suffix} cannot keep {' or '.join(lost)}; use .mkv with ffv1"
        )
    if settings.pix_fmt or settings.profile:  # what was asked for is no loss
        lost = tuple(loss for loss in lost if loss == "alpha" and not settings.pix_fmt)
    options = options_for(name, pixel_format, info, settings)
    return Encoding(name, pixel_format, colour_for(info, target, name), options, lost)


def _wanted_layout(info: VideoInfo, container: Container, settings: Settings) -> Layout:
    stored, is_webm = info.stored, container.muxer == "webm"
    if info.codec not in STILLS or container.muxer not in ("mp4", "webm", "mpegts") or settings.lossless:
        return stored
    # Players show little but YUV 4:2:0 in these, and pictures come with no such expectation of their own.
    is_even = stored.width % 2 == stored.height % 2 == 0
    return replace(
        stored,
        family="yuv",
        bits=min(stored.bits, 10),
        alpha=stored.alpha and is_webm,
        subsampling=(2, 2) if is_even or is_webm else (1, 1),
    )


def _asked_encoder(asked: str, container: Container) -> str:
    try:
        codec = av.Codec(ENCODERS.get(asked.lower(), asked.lower()), "w")
    except ValueError:
        codec = None
    if codec is None or codec.type != "video":
        raise UsageError(
            f"--codec: there is no video encoder {asked!r}; try h264, hevc, av1, vp9, prores, dnxhr or ffv1"
        )
    held = {av.Codec(name, "w").id for name in (*container.video, *container.other_video)}
    if codec.id not in held and container.muxer not in HOLD_MOST_CODECS:
        raise UsageError(f"--codec: {container.suffix} cannot hold {asked}")
    return codec.name


def _usual(info: VideoInfo, container: Container, settings: Settings, rate: Fraction) -> list[str]:
    own = ENCODERS.get(info.codec, info.codec)
    own = "libx264rgb" if own == "libx264" and info.stored.family == "rgb" else own
    is_unfit = (info.codec in STILLS and container.muxer == "mp4") or (own == "mpeg4" and rate.numerator > MPEG4_TICKS)
    names = [own] * (own in (*container.video, *container.other_video) and not is_unfit) + list(container.video)
    if settings.lossless and container.muxer in ("matroska", "avi", "mxf"):
        names.insert(0, "ffv1")
    return names + ["libx264rgb"] * (settings.lossless and container.is_mov)


def _tunable(names: list[str], container: Container, settings: Settings) -> list[str]:
    """Those that have the settings which were asked for."""
    if settings.lossless:
        if exact := [name for name in names if name in ALWAYS_LOSSLESS or name in LOSSLESS_OPTIONS]:
            return exact
        raise UsageError(f"--lossless: {settings.codec or container.suffix} has no lossless mode; use .mkv with ffv1")
    if settings.crf is not None or settings.preset or settings.bitrate:
        return [name for name in names if "crf" in DEFAULT_OPTIONS.get(name, ())] or names
    return names


def _formats(encoder: str, wanted: Layout, settings: Settings) -> list[str]:
    """The encoder's pixel formats that --profile and --pix-fmt leave."""
    formats, owner = formats_of(encoder, wanted), encoder
    if settings.profile:
        if not (profile := asked_profile(encoder, settings.profile)):
            choices = f"choose from {', '.join(PROFILES[encoder])}" if encoder in PROFILES else "see --encoder-option"
            raise UsageError(f"--profile: {encoder} has no {settings.profile!r}; {choices}, or name a --codec")
        formats, owner = list(profile.formats), f"the profile {settings.profile}"
    if not settings.pix_fmt:
        return formats
    asked = settings.pix_fmt.lower()
    if found := [name for name in (asked, f"{asked}le") if name in formats]:
        return found[:1]
    raise UsageError(f"--pix-fmt: {owner} has no {settings.pix_fmt!r}; choose from {', '.join(formats)}")
