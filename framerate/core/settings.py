"""What a conversion is asked to do, checked before any work starts."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from difflib import get_close_matches
from fractions import Fraction
from pathlib import Path
from typing import Any

from framerate.core.errors import UsageError
from framerate.core.parsing import (
    Ramp,
    parse_assignments,
    parse_bitrate,
    parse_decimal,
    parse_path,
    parse_positive,
    parse_ramp,
    parse_rate,
    parse_switch,
    parse_text,
    parse_time,
    parse_whole,
)
from framerate.core.registry import DEFAULT_MODEL, DEFAULT_QUALITY, MODELS

MAX_FACTOR = 1000
MAX_RATE = 10_000
MAX_SIDE = 16_384
MAX_PIXELS = 16_384 * 8_704
MIN_TILE = 64
DEVICE = r"(auto|cpu|mps|cuda(:\d{1,2})?)"

AUDIO = ("stretch", "tape", "drop")
CUTS = ("auto", "off")
SCANS = ("auto", "progressive", "interlaced", "telecined")

# Every other option is text, or a switch if its default is False.
PARSERS: dict[str, Callable[[Any], Any]] = {
    "fps": parse_rate,
    "input_fps": parse_rate,
    "factor": parse_positive,
    "shutter": parse_positive,
    "start": parse_time,
    "end": parse_time,
    "ramp": parse_ramp,
    "weights": parse_path,
    "tile": parse_whole,
    "crf": parse_decimal,
    "bitrate": parse_bitrate,
    "encoder_option": parse_assignments,
    "start_number": parse_whole,
}


@dataclass(frozen=True)
class Settings:
    """One field for each option of `framerate up` and `framerate slowmo`."""

    slowmo: bool = False
    fps: Fraction | None = None
    factor: Fraction | None = None
    ramp: Ramp = ()
    audio: str = "stretch"
    start: Fraction | None = None
    end: Fraction | None = None
    loop: bool = False
    shutter: Fraction | None = None
    cuts: str = "auto"
    scan: str = "auto"
    keep_repeats: bool = False
    input_fps: Fraction | None = None
    salvage: bool = False
    model: str = DEFAULT_MODEL
    quality: str = DEFAULT_QUALITY
    weights: Path | None = None
    device: str = "auto"
    tile: int | None = None
    cluster: str | None = None
    format: str | None = None
    codec: str | None = None
    crf: float | None = None
    preset: str | None = None
    bitrate: int | None = None  # bits a second
    pix_fmt: str | None = None
    profile: str | None = None
    encoder_option: tuple[tuple[str, str], ...] = ()
    lossless: bool = False
    start_number: int = 1
    recursive: bool = False
    overwrite: bool = False
    skip_existing: bool = False

    @classmethod
    def parse(cls, **options: Any) -> Settings:
        """From values as users give them, such as `fps="59.94"`. None leaves a default."""
        defaults, given = {field.name: field.default for field in fields(cls)}, {}
        for name, value in options.items():
            if name not in defaults:
                close = get_close_matches(name, defaults, 1)
                raise UsageError(f"there is no option {name!r}" + "".join(f"; did you mean {one!r}?" for one in close))
            if value is not None:
                try:
                    given[name] = PARSERS.get(name, parse_switch if defaults[name] is False else parse_text)(value)
                except UsageError as error:
                    raise UsageError(f"--{name.replace('_', '-')}: {error}") from None
        return cls(**given)

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise UsageError(f"--model is one of {', '.join(MODELS)}")
        entry = MODELS[self.model]
        factors = [factor for _, factor in self.ramp] + [self.factor or 1]
        faults = {
            "give --fps or --factor, not both": not self.slowmo and self.fps and self.factor,
            "give --factor or --ramp, as in --factor 8": self.slowmo and bool(self.factor) == bool(self.ramp),
            "--ramp belongs to slowmo": self.ramp and not self.slowmo,
            f"a factor must lie between 1/{MAX_FACTOR} and {MAX_FACTOR}": any(
                not Fraction(1, MAX_FACTOR) <= factor <= MAX_FACTOR for factor in factors
            ),
            f"a rate must lie between 1/1000 and {MAX_RATE}": any(
                not Fraction(1, 1000) <= rate <= MAX_RATE for rate in (self.fps, self.input_fps) if rate
            ),
            "--end must come after --start": self.end is not None and self.end <= (self.start or 0),
            "--shutter is at most 360 degrees": (self.shutter or 0) > 360,
            "--audio is stretch, tape or drop": self.audio not in AUDIO,
            "--cuts is auto or off": self.cuts not in CUTS,
            "--scan is auto, progressive, interlaced or telecined": self.scan not in SCANS,
            f"--quality is {' or '.join(entry.qualities)} for {self.model}": self.quality not in entry.qualities,
            f"--model {self.model} takes no --weights": entry.weights == "none" and self.weights,
            f"--model {self.model} needs its file as --weights": entry.weights == "brought" and not self.weights,
            "--device is auto, cpu, mps, cuda or cuda:N, or several with commas": not re.fullmatch(
                f"{DEVICE}(,{DEVICE})*", self.device
            ),
            f"--tile is at least {MIN_TILE}": self.tile is not None and self.tile < MIN_TILE,
            "--cluster is tcp://HOST:PORT": self.cluster and not re.fullmatch(r"tcp://\S+:\d+", self.cluster),
            "give --cluster or several devices, not both": self.cluster and "," in self.device,
            "give --lossless or --crf, not both": self.lossless and self.crf is not None,
            "give --bitrate, or else --crf or --lossless": self.bitrate and (self.lossless or self.crf is not None),
            "--crf lies between 0 and 63": self.crf is not None and not 0 <= self.crf <= 63,
            "give --overwrite or --skip-existing, not both": self.overwrite and self.skip_existing,
        }
        for message, is_fault in faults.items():
            if is_fault:
                raise UsageError(message)

    @property
    def devices(self) -> list[str]:
        return self.device.split(",")

    @property
    def skips_existing(self) -> bool:
        """A tree can always be run again."""
        return self.skip_existing or (self.recursive and not self.overwrite)
