"""Settling the video's format by trying it: only an encoder itself knows what it takes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction

import av
import av.logging

from framerate.core.errors import OutputError, UsageError
from framerate.core.settings import Settings
from framerate.media.codecs import choose_encoding
from framerate.media.containers import Container
from framerate.media.encoder import VideoFormat
from framerate.media.info import VideoInfo
from framerate.media.tuning import DEFAULT_OPTIONS

NVENC = {"libx264": "h264_nvenc", "libx265": "hevc_nvenc", "libsvtav1": "av1_nvenc"}
IGNORED = re.compile(r"error parsing option|unknown option|invalid value|bad option|bad value", re.IGNORECASE)


def video_format(
    info: VideoInfo, container: Container, settings: Settings, rate: Fraction, gpu: str | None = None
) -> VideoFormat:
    """`gpu` is the CUDA device on which to try NVENC."""

    def tuned(settings: Settings) -> VideoFormat:
        return VideoFormat(info, container, choose_encoding(info, container, settings, rate), rate, gpu)

    format = tuned(settings)
    if settings.encoder_option:
        with _silenced():
            _blame_an_option(tuned, settings)
    if gpu is not None and _suits_nvenc(format, settings):
        name = NVENC[format.encoding.encoder]
        # FFmpeg lists hardware encoders whatever the machine has, and each card has its own limits.
        if works(
            on_card := replace(format, encoding=replace(format.encoding, encoder=name, options=DEFAULT_OPTIONS[name]))
        ):
            return on_card
    return format


def _blame_an_option(tuned: Callable[[Settings], VideoFormat], settings: Settings) -> None:
    """Raises for the first with which the encoder stops working, unless it works with all."""
    if works(format := tuned(settings)):
        return
    tuned(replace(settings, encoder_option=())).open()  # raises if the fault lies elsewhere
    for count, (key, value) in enumerate(settings.encoder_option, 1):
        if not works(tuned(replace(settings, encoder_option=settings.encoder_option[:count]))):
            raise UsageError(f"--encoder-option: {format.encoding.encoder} refuses {key}={value}")


@contextmanager
def _silenced() -> Iterator[None]:
    """The encoders' libraries print some complaints past FFmpeg's logging."""
    standard_error = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)


def _suits_nvenc(format: VideoFormat, settings: Settings) -> bool:
    tuning = (settings.preset, settings.bitrate, settings.profile, settings.encoder_option, settings.lossless)
    is_ours_to_tune = settings.crf is None and not any(tuning) and (settings.codec or "").lower() not in NVENC
    is_plain = format.encoding.pixel_format == "yuv420p" and not (format.info.mastering or format.info.light_level)
    return format.encoding.encoder in NVENC and is_ours_to_tune and is_plain


def works(format: VideoFormat) -> bool:
    """Whether a frame goes through at the real size and rate, with no option ignored."""
    with _warnings() as logged:
        try:
            packets = list(format.encode([format.blank()]))
        except (av.FFmpegError, OutputError):
            return False
    return bool(packets) and not any(IGNORED.search(message) for *_, message in logged)


@contextmanager
def _warnings() -> Iterator[list[tuple[int, str, str]]]:
    level = av.logging.get_level()
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture(local=False) as logged:
            yield logged
    finally:
        av.logging.set_level(level)
