"""What a job tells its caller."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Progress:
    input: Path
    done: int  # output frames
    total: int | None  # an estimate from the input's header
    resumed: int = 0  # those of `done` that an earlier run made


Listener = Callable[[Progress], None]


@dataclass
class Result:
    input: Path
    output: Path | None = None
    status: Literal["converted", "skipped", "planned", "failed"] = "failed"
    input_frames: int | None = None
    output_frames: int | None = None
    seconds: float = 0
    input_fps: str | None = None
    output_fps: str | None = None
    encoder: str | None = None
    device: str | None = None  # where the model ran; several with commas, or a cluster's address
    cuts: int | None = None  # how many were found
    repeats: int | None = None  # repeated source frames that were interpolated across
    not_kept: list[str] = field(default_factory=list)
    damage: str | None = None  # what --salvage passed over
    error: Exception | None = None
