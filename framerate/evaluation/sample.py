"""A generated clip for trying and timing: `python -m framerate.evaluation.sample OUT`."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from framerate.core.files import atomic
from framerate.core.frames import Colour
from framerate.media.stills import write_images

RATE = 12
PAN = 0.1  # of the width, each second


def scene(size: tuple[int, int], times: list[float]) -> Iterator[Image.Image]:
    """A ball and a turning wheel before a panning landscape, under a still caption."""
    width, height = size
    random = np.random.default_rng(0)
    wide = (2 * width, height)
    ground = Image.fromarray(random.integers(60, 200, (5, 18, 3), np.uint8)).resize(wide, Image.Resampling.BICUBIC)
    for cells, share in ((24, 0.25), (120, 0.15)):
        grain = Image.fromarray(random.integers(0, 256, (cells, cells * 32 // 9), np.uint8)).convert("RGB")
        ground = Image.blend(ground, grain.resize(wide, Image.Resampling.BICUBIC), share)
    for time in times:
        left = width * (1 - abs(time * PAN % 2 - 1))
        image = ground.resize(size, Image.Resampling.BICUBIC, (left, 0, left + width, height))
        draw = ImageDraw.Draw(image)
        hub, radius = (width * (0.7 - 0.12 * math.sin(1.5 * time)), height * 0.55), height * 0.24
        draw.circle(hub, radius, "#f2e8cf", "#22303c", max(1, height // 50))
        for spoke in range(3):
            angle = 1.3 * time + spoke * math.tau / 3
            draw.line(
                [hub, (hub[0] + radius * math.cos(angle), hub[1] + radius * math.sin(angle))],
                "#22303c",
                max(1, height // 30),
            )
        ball = width * (0.25 - 0.15 * math.cos(2.5 * time)), height * (0.45 + 0.25 * math.sin(3.5 * time))
        draw.circle(ball, height * 0.08, "#d62828", "#6a1414", max(1, height // 120))
        draw.text(
            (width / 2, height * 0.93), "framerate", "white", ImageFont.load_default(max(8, height // 14)), anchor="ms"
        )
        yield image


def write_sample(path: Path, size: tuple[int, int] = (640, 360), frames: int = 2 * RATE, rate: int = RATE) -> None:
    with atomic(path, overwrite=False) as partial:
        write_images(
            partial,
            scene(size, [number / rate for number in range(frames)]),
            Fraction(rate),
            Colour(primaries=1, transfer=1),
            "mp4",
        )


if __name__ == "__main__":
    write_sample(Path(sys.argv[1]))
