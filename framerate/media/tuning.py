"""An encoder's options: our defaults, and what users set over them."""

from __future__ import annotations

from difflib import get_close_matches
from typing import NamedTuple

import av

from framerate.core.errors import UsageError
from framerate.core.settings import Settings
from framerate.media.info import VideoInfo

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
    "exr": {"compression": "zip16"},
    "libwebp": {"lossless": "1", "quality": "20", "compression_level": "1"},
    "libwebp_anim": {"quality": "90"},
    **{name: {"qmin": "2", "qmax": "2", "b": "400M", "strict": "-1"} for name in ("mpeg4", "mjpeg", "mpeg2video")},
    # A constant quantiser, since in its constant-quality mode the driver caps the bit rate.
    "h264_nvenc": {"rc": "constqp", "qp": "19", "preset": "p4"},
    "hevc_nvenc": {"rc": "constqp", "qp": "20", "preset": "p4"},
    "av1_nvenc": {"rc": "constqp", "qp": "70", "preset": "p4"},
}
LOSSLESS_OPTIONS = {
    "libx264": {"qp": "0"},
    "libx264rgb": {"qp": "0"},
    "libx265": {},
    "libvpx-vp9": {"lossless": "1"},
    "libwebp_anim": {"lossless": "1"},
}
QUALITY_OPTIONS = ("crf", "qp", "rc", "qmin", "qmax", "b")
TAKE_NO_BITRATE = ("prores_ks", "prores_aw", "prores", "dnxhd", "libwebp_anim", "gif")
X26X_PRESETS = "ultrafast superfast veryfast faster fast medium slow slower veryslow placebo".split()
# HDR10's static data can only be given through each library's own parameters: the option, and two names in it.
LIBRARY_PARAMETERS = {
    "libx264": ("x264-params", "mastering-display", "cll"),
    "libx265": ("x265-params", "master-display", "max-cll"),
    "libsvtav1": ("svtav1-params", "mastering-display", "content-light"),
}


class Profile(NamedTuple):
    value: str  # as the encoder takes it
    formats: tuple[str, ...]
    decoded: str | None = None  # as a source that has it reports it


def _plain(**formats: str) -> dict[str, Profile]:
    return {
        name.replace("_", "-"): Profile(name.replace("_", "-"), tuple(text.split())) for name, text in formats.items()
    }


PRORES_422, PRORES_444 = ("yuv422p10le",), ("yuv444p10le", "yuva444p10le")
FLOATS = ("gbrpf32le", "gbrapf32le", "grayf32le")
# For each pixel format, the first that has it is the default.
PROFILES = {
    "prores_ks": {
        "hq": Profile("hq", PRORES_422, "HQ"),
        "proxy": Profile("proxy", PRORES_422, "Proxy"),
        "lt": Profile("lt", PRORES_422, "LT"),
        "standard": Profile("standard", PRORES_422, "Standard"),
        "4444": Profile("4444", PRORES_444, "4444"),
        "4444xq": Profile("4444xq", PRORES_444, "XQ"),
    },
    "dnxhd": {
        "hq": Profile("dnxhr_hq", ("yuv422p",), "DNXHR HQ"),
        "lb": Profile("dnxhr_lb", ("yuv422p",), "DNXHR LB"),
        "sq": Profile("dnxhr_sq", ("yuv422p",), "DNXHR SQ"),
        "hqx": Profile("dnxhr_hqx", ("yuv422p10le",), "DNXHR HQX"),
        "444": Profile("dnxhr_444", ("yuv444p10le", "gbrp10le"), "DNXHR 444"),
    },
    "exr": {"half": Profile("half", FLOATS, "half"), "float": Profile("float", FLOATS, "float")},
    "libx264": _plain(
        baseline="yuv420p",
        main="yuv420p",
        high="yuv420p",
        high10="yuv420p10le",
        high422="yuv422p yuv422p10le",
        high444="yuv444p yuv444p10le",
    ),
    "libx265": _plain(main="yuv420p", main10="yuv420p10le", main422_10="yuv422p10le", main444_10="yuv444p10le"),
}
NEED_A_PROFILE = ("prores_ks", "dnxhd", "exr")


def asked_profile(encoder: str, name: str) -> Profile | None:
    """Also by FFmpeg's name for it, such as `dnxhr_hq`."""
    name = name.lower().replace(" ", "")
    profiles = PROFILES.get(encoder, {})
    return profiles.get(name) or next((profile for profile in profiles.values() if profile.value == name), None)


def options_for(encoder: str, pixel_format: str, info: VideoInfo, settings: Settings) -> dict[str, str]:
    options = dict(DEFAULT_OPTIONS.get(encoder, {}))
    supported = av.CodecContext.create(encoder, "w").supported_options
    private = {option.name for option in supported.private}
    if settings.bitrate:
        if encoder in TAKE_NO_BITRATE or not av.Codec(encoder, "w").lossy or encoder == "libwebp":
            raise UsageError(f"--bitrate: {encoder} has no such setting" + "; use --profile" * (encoder in PROFILES))
        options = {key: value for key, value in options.items() if key not in QUALITY_OPTIONS}
        options["b"] = str(settings.bitrate)
    if settings.crf is not None and encoder.endswith("_nvenc"):
        options["qp"] = f"{settings.crf:.0f}"
    elif settings.crf is not None:
        options[_setting("--crf", encoder, private, "crf")] = f"{settings.crf:g}"
    if settings.preset is not None:
        options[_setting("--preset", encoder, private, "preset", "cpu-used")] = settings.preset
    if encoder.startswith("libx26") and options["preset"] not in X26X_PRESETS:
        raise UsageError(f"--preset: {encoder} has no {options['preset']!r}; choose from {', '.join(X26X_PRESETS)}")
    if settings.lossless:
        options.pop("crf", None)
        options |= LOSSLESS_OPTIONS.get(encoder, {})
    if profile := _profile(encoder, pixel_format, info, settings):
        options["format" if encoder == "exr" else "profile"] = profile.value
    if encoder == "prores_ks":
        options["vendor"] = "apl0"
    if encoder == "ffv1" and min(info.stored.width, info.stored.height) < 32:
        options["level"] = "1"  # too small for slices
    options |= _library_parameters(encoder, info, settings)

    known = private | {option.name for option in supported.generic}
    for key, value in settings.encoder_option:
        if key not in known:
            close = "".join(f"; did you mean {name!r}?" for name in get_close_matches(key, private, 1))
            raise UsageError(f"--encoder-option: {encoder} has no option {key!r}{close}")
        if key in ("b", "qp"):  # each chooses another way to control the rate
            options.pop("crf", None)
        options[key] = f"{options[key]}:{value}" if key.endswith("-params") and key in options else value
    return options


def _setting(flag: str, encoder: str, known: set[str], *names: str) -> str:
    for name in names:
        if name in known:
            return name
    raise UsageError(f"{flag}: {encoder} has no such setting")


def _profile(encoder: str, pixel_format: str, info: VideoInfo, settings: Settings) -> Profile | None:
    if settings.profile:
        return asked_profile(encoder, settings.profile)
    if encoder not in NEED_A_PROFILE:
        return None
    fitting = [profile for profile in PROFILES[encoder].values() if pixel_format in profile.formats]
    wanted = info.profile
    if encoder == "exr":  # half floats tell 10 bits apart
        wanted = "half" if info.is_half or info.stored.bits <= 10 else "float"
    return next((profile for profile in fitting if profile.decoded == wanted), fitting[0])


def _library_parameters(encoder: str, info: VideoInfo, settings: Settings) -> dict[str, str]:
    if encoder not in LIBRARY_PARAMETERS:
        return {}
    option, display, light = LIBRARY_PARAMETERS[encoder]
    parameters = ["log-level=none", *["lossless=1"] * settings.lossless] * (encoder == "libx265")
    if info.mastering:
        parameters.append(f"{display}={info.mastering.text(decimal=encoder == 'libsvtav1')}")
    if info.light_level:
        parameters.append(f"{light}={info.light_level[0]},{info.light_level[1]}")
    return {option: ":".join(parameters)} if parameters else {}
