"""Pictures of an evaluation: the worst frames beside the truth, and score over time."""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageChops, ImageDraw, ImageFont

from framerate.core.files import atomic
from framerate.core.frames import Planes
from framerate.media.info import VideoInfo
from framerate.media.stills import side_by_side, to_image

WORST = 3  # frames kept for each model
ERROR_GAIN = 4
PLOT, MARGIN = (1200, 520), 60
COLOURS = ("#0072b2", "#009e73", "#999999", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


class Score(NamedTuple):
    clip: str
    frame: int
    psnr: float
    ssim: float


class Report:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.worst: dict[str, list[tuple[Score, Planes, Planes, VideoInfo]]] = defaultdict(list)

    def consider(self, model: str, score: Score, made: Planes, truth: Planes, info: VideoInfo) -> None:
        self.worst[model] = sorted([*self.worst[model], (score, made, truth, info)], key=lambda entry: entry[0].psnr)[
            :WORST
        ]

    def write(self, scores: dict[str, list[Score]]) -> None:
        for model, entries in self.worst.items():
            for rank, (score, made, truth, info) in enumerate(entries, 1):
                rebuilt, real = to_image(made, info, 1920), to_image(truth, info, 1920)
                error = ImageChops.difference(rebuilt, real).point(lambda level: level * ERROR_GAIN)
                captions = (
                    f"{Path(score.clip).name}, frame {score.frame}",
                    f"{model}, {score.psnr:.1f} dB",
                    f"error x{ERROR_GAIN}",
                )
                self._save(
                    f"{model}_worst_{rank}.png", side_by_side(dict(zip(captions, (real, rebuilt, error), strict=True)))
                )
        self._save("psnr_over_time.png", _plot(scores))

    def _save(self, name: str, image: Image.Image) -> None:
        with atomic(self.folder / name) as partial:
            image.save(partial, "PNG")


def _plot(scores: dict[str, list[Score]]) -> Image.Image:
    image, font = Image.new("RGB", PLOT, "white"), ImageFont.load_default(15)
    draw = ImageDraw.Draw(image)
    values = [score.psnr for found in scores.values() for score in found]
    low, high, count = math.floor(min(values)), math.floor(max(values)) + 1, max(map(len, scores.values()))

    def point(place: float, decibels: float) -> tuple[float, float]:
        across, up = place / max(count - 1, 1), (decibels - low) / (high - low)
        return MARGIN + across * (PLOT[0] - 2 * MARGIN), PLOT[1] - MARGIN - up * (PLOT[1] - 2 * MARGIN)

    for level in range(low, high + 1, -((low - high) // 8)):
        draw.line([point(0, level), point(max(count - 1, 1), level)], "#e0e0e0")
        draw.text(point(0, level), f"{level} dB ", "black", font, anchor="rm")
    for place in range(0, count, -(-count // 12)):
        draw.text(point(place, low), f"\n{place + 1}", "black", font, anchor="ma")
    draw.text((PLOT[0] / 2, PLOT[1] - 5), "rebuilt frames, in order", "black", font, anchor="mb")
    for order, ((model, found), colour) in enumerate(zip(scores.items(), cycle(COLOURS))):
        points = [point(place, score.psnr) for place, score in enumerate(found)]
        draw.line(points, colour, 2)
        for centre in points[:: -(-count // 200)]:
            draw.circle(centre, 3, colour)
        draw.text((MARGIN + 110 * order, 20), model, colour, font)
    return image
