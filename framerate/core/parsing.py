"""Values as users give them, as text or as Python's own. Rates and times become exact fractions."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path

from framerate.core.errors import UsageError

Number = str | int | float | Fraction
Ramp = tuple[tuple[Fraction, Fraction], ...]
DECIMAL = r"(?:\d{1,12}(?:\.\d{0,20})?|\.\d{1,20})"
NTSC = Fraction(1000, 1001)
SWITCH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def parse_text(value: object) -> str:
    """Whole numbers count as text, since some encoders' presets are numbered."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise UsageError(f"{value!r} is not text")
    return str(value)


def parse_switch(value: object) -> bool:
    if (switch := SWITCH.get(str(value).strip().lower())) is None:
        raise UsageError(f"{value!r} is neither true nor false")
    return switch


def parse_path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{value!r} is not a path")
    return Path(value)


def parse_whole(value: Number) -> int:
    if not re.fullmatch(r"\d{1,12}(\.0*)?", text := str(value).strip(), re.ASCII):
        raise UsageError(f"{text!r} is not a whole number")
    return int(float(text))


def parse_decimal(value: Number) -> float:
    if not re.fullmatch(DECIMAL, text := str(value).strip(), re.ASCII):
        raise UsageError(f"{text!r} is not a number, such as 18 or 20.5")
    return float(text)


def parse_bitrate(value: Number) -> int:
    """Bits a second: `8M`, `2500k` or `8000000`."""
    found = re.fullmatch(rf"({DECIMAL})([kmg]?)", text := str(value).strip(), re.ASCII | re.IGNORECASE)
    bits = round(Fraction(found[1]) * 1000 ** ("", "k", "m", "g").index(found[2].lower())) if found else 0
    if not 1000 <= bits <= 10**11:
        raise UsageError(f"{text!r} is not a bit rate, such as 8M or 2500k")
    return bits


def parse_assignments(value: object) -> tuple[tuple[str, str], ...]:
    """`KEY=VALUE`, several of those, or a mapping."""
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in value.items()]
    pairs = []
    for item in value if isinstance(value, list | tuple) else [value]:
        key, _, text = parse_text(item).partition("=")
        if not (key and text):
            raise UsageError(f"{item!r} is not KEY=VALUE, as in tune=film")
        pairs.append((key.removeprefix("-"), text))
    return tuple(pairs)


def parse_positive(value: Number) -> Fraction:
    """`2`, `2.5` or `5/2`."""
    text = str(value).strip()
    if not re.fullmatch(rf"{DECIMAL}|\d{{1,12}}/0*[1-9]\d{{0,11}}", text, re.ASCII) or not Fraction(text):
        raise UsageError(f"{text!r} is not a positive number, such as 2, 2.5 or 5/2")
    return Fraction(text)


def parse_rate(value: Number) -> Fraction:
    """Like `parse_positive`, but 23.976, 29.97, 59.94 and their kin mean the exact NTSC rates."""
    rate, text = parse_positive(value), str(value).strip()
    places, whole = len(text.partition(".")[2].rstrip("0")), round(rate / NTSC)
    if places >= 2 and whole % 6 == 0 and abs(whole * NTSC - rate) < Fraction(1, 10 ** min(places, 6)):
        return whole * NTSC or rate
    return rate


def parse_time(value: Number) -> Fraction:
    """Seconds, or `[h:]m:s`."""
    if isinstance(value, Fraction) and value >= 0:
        return value
    text = str(value).strip()
    if re.fullmatch(rf"(\d{{1,6}}:){{0,2}}{DECIMAL}", text, re.ASCII):
        parts = [Fraction(part) for part in text.split(":")]
        if all(part < 60 for part in parts[1:]):
            return sum((part * 60**place for place, part in enumerate(reversed(parts))), Fraction(0))
    raise UsageError(f"{text!r} is not a time, such as 90, 1:30 or 0:01:30.5")


def parse_ramp(text: str) -> Ramp:
    """`TIME:FACTOR,...` with rising times."""
    points = []
    for point in parse_text(text).split(","):
        time, colon, factor = point.rpartition(":")
        if not colon:
            raise UsageError(f"{point!r} is not TIME:FACTOR, as in 1:1,2:8,4:8,5:1")
        points.append((parse_time(time), parse_positive(factor)))
        if len(points) > 1 and points[-1][0] <= points[-2][0]:
            raise UsageError(f"the times of a ramp must rise, but {point!r} does not")
    return tuple(points)
