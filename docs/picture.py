"""Draws the README's picture from a generated scene of small, fast things."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import framerate
from framerate.evaluation.sample import RATE, scene
from framerate.media.stills import side_by_side


def frame(number: int) -> np.ndarray:
    """The sample, in driving snow."""
    (image,) = scene((1280, 720), [0.8 + number / RATE])
    draw, random = ImageDraw.Draw(image), np.random.default_rng(0)
    for x, y, drift in random.uniform((0, 0, -8), (1280, 640, 8), (70, 3)):
        draw.circle((x + drift * number, y + 20 * number), 6, "white")
    return np.asarray(image.reduce(2))


captions = {"blend": "before: a cross-fade", "cure": "after: framerate"}
panels = {
    text: Image.fromarray(framerate.interpolate(frame(0), frame(1), model=model)[0]) for model, text in captions.items()
}
side_by_side(panels).save(Path(__file__).with_name("before-after.jpg"), quality=88)
