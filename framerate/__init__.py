"""Raise a video's frame rate, or slow it down, with neural frame interpolation."""

from framerate.api import convert, interpolate, retime, retime_stream, slowmo, up
from framerate.core.errors import DamageError, FramerateError, InputError, ModelError, OutputError, UsageError
from framerate.core.reports import Progress, Result
from framerate.core.settings import Settings

__version__ = "1.3.0"
__all__ = [
    "DamageError",
    "FramerateError",
    "InputError",
    "ModelError",
    "OutputError",
    "Progress",
    "Result",
    "Settings",
    "UsageError",
    "convert",
    "interpolate",
    "retime",
    "retime_stream",
    "slowmo",
    "up",
]
