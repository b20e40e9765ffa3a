"""Painters of thin and repeating things, which a loss that counts area would overlook."""

from __future__ import annotations

import math
import string
from random import Random

from PIL import ImageDraw, ImageFont


def between(rng: Random, low: float, high: float) -> float:
    """Evenly spread in the logarithm."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _width(rng: Random, size: int, most: float) -> int:
    return max(1, round(size * between(rng, 0.003, most)))


def wire(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    reach, sag = size * rng.uniform(0.08, 0.48), size * rng.choice((0, 0, rng.gauss(0, 0.05)))
    points = [(size / 2 + reach * step / 8, size / 2 + sag * (step / 8) ** 2) for step in range(-8, 9)]
    draw.line(points, 255, _width(rng, size, 0.014), "curve")


def railing(draw: ImageDraw.ImageDraw, rng: Random, size: int, spacing: float) -> None:
    """Bars about `spacing` of the side apart, which may bow, recede, cross, and have posts and rails."""
    width, bow = _width(rng, size, min(0.022, spacing / 4)), size * rng.choice((0, rng.gauss(0, 0.025)))
    top, bottom = (size * (0.5 + side * rng.uniform(0.15, 0.5)) for side in (-1, 1))
    recession, posts, is_mesh = rng.choice((0, 0, rng.gauss(0, 0.3))), rng.choice((5, 8, 99)), rng.random() < 0.15
    x, number = size * rng.choice((0, rng.uniform(0, 0.3))), rng.randrange(8)
    left, right = x, size * rng.choice((1, rng.uniform(0.7, 1)))
    while x < right:
        points = [(x + bow * (step / 4 - 1) ** 2, top + (bottom - top) * step / 8) for step in range(9)]
        draw.line(points, 255, width * (1 if number % posts else 3), "curve")
        if is_mesh and top < x < bottom:
            draw.line([(left, x), (right, x)], 255, width)
        x, number = x + size * spacing * math.exp(recession * (x / size - 0.5)), number + 1
    for y in rng.choice(((), (top,), (top, bottom), (top, bottom))):
        draw.line([(left, y), (right, y)], 255, width * 2)


def flakes(draw: ImageDraw.ImageDraw, rng: Random, size: int, radius: float) -> None:
    for _ in range(rng.randint(4, 30)):
        draw.circle((rng.uniform(0, size), rng.uniform(0, size)), size * radius * rng.uniform(0.7, 1.3), 255)


def pellet(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    draw.circle((size / 2, size / 2), size * between(rng, 0.009, 0.035), 255)


def page(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    """Lines of text, as in credits, a ticker or a page that scrolls."""
    height = size * between(rng, 0.028, 0.1)
    font, pitch = ImageFont.load_default(height), height * rng.uniform(1.2, 2.2)
    for row in range(int(size / pitch)):
        words = "".join(rng.choices(string.ascii_lowercase * 3 + string.ascii_uppercase + " " * 14, k=40))
        draw.text((size / 2, row * pitch), words[: rng.randint(6, 40)], 255, font, "mt")
