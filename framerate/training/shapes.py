"""Random masks and flat artwork for generated scenes. Each is 1 x size x size in 0..1."""

from __future__ import annotations

import math
import string
from collections.abc import Callable
from random import Random

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

Painter = Callable[[ImageDraw.ImageDraw, Random, int], None]
INK = torch.tensor([0.08, 0.5, 0.5]).view(3, 1, 1)  # of outlines


def mask(painter: Painter, rng: Random, size: int) -> Tensor:
    """Paint at double size, for smooth edges."""
    image = Image.new("L", (2 * size, 2 * size))
    painter(ImageDraw.Draw(image), rng, 2 * size)
    return torch.from_numpy(np.array(image.reduce(2)))[None] / 255


def _outline(rng: Random, x: float, y: float, radius: float) -> list[tuple[float, float]]:
    corners = rng.choice((3, 4, 5, 7, 24, 24, 24))
    waves = [(rng.uniform(0, 0.5 / order), order, rng.uniform(0, 7)) for order in (2, 3, 5)]
    points = []
    for corner in range(corners):
        angle = math.tau * (corner + rng.uniform(-0.2, 0.2)) / corners
        reach = radius * (1 + sum(depth * math.sin(order * angle + phase) for depth, order, phase in waves))
        points.append((x + reach * math.cos(angle), y + reach * math.sin(angle)))
    return points


def blob(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    draw.polygon(_outline(rng, size / 2, size / 2, size * rng.uniform(0.08, 0.32)), fill=255)


def ball(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    draw.polygon(_outline(rng, size / 2, size / 2, size * rng.uniform(0.015, 0.07)), fill=255)


def specks(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    """Spray, snow or leaves."""
    for _ in range(rng.randint(5, 50)):
        x, y = (size * rng.uniform(0.15, 0.85) for _ in range(2))
        draw.polygon(_outline(rng, x, y, size * rng.uniform(0.003, 0.02)), fill=255)


def limb(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    """A bent bar that starts at the centre, about which its layer turns."""
    points, angle = [(size / 2, size / 2)], rng.uniform(0, math.tau)
    for _ in range(2):
        length, angle = size * rng.uniform(0.08, 0.22), angle + rng.uniform(-1, 1)
        points.append((points[-1][0] + length * math.cos(angle), points[-1][1] + length * math.sin(angle)))
    draw.line(points, fill=255, width=int(size * rng.uniform(0.015, 0.1)) + 1, joint="curve")


def bone(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    """A tapering, rounded bar from the centre to half way to the right edge."""
    thick, thin = size * rng.uniform(0.025, 0.065), size * rng.uniform(0.015, 0.04)
    x, y, end = size / 2, size / 2, size * 3 / 4
    draw.polygon([(x, y - thick), (end, y - thin), (end, y + thin), (x, y + thick)], fill=255)
    for centre, radius in ((x, thick), (end, thin * rng.choice((1, 1, 1.8)))):
        draw.circle((centre, y), radius, fill=255)


def logo(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    x, y = rng.uniform(0, size), rng.uniform(0, size)
    for place in range(rng.randint(1, 4)):
        draw.polygon(_outline(rng, x + place * size * 0.08, y, size * rng.uniform(0.02, 0.08)), fill=255)


def fence(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    spacing, width = size * rng.uniform(0.08, 0.5), int(size * rng.uniform(0.005, 0.035)) + 1
    crossed, jitter = rng.random() < 0.4, rng.choice((0, 0.3)) * spacing
    for place in np.arange(spacing / 2, size, spacing):
        draw.line([(place + rng.uniform(-jitter, jitter), end) for end in (0, size)], fill=255, width=width)
        if crossed:
            draw.line([(end, place) for end in (0, size)], fill=255, width=width)


def text(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    """Subtitles, and the boxes and crosshair of a game's display."""
    for _ in range(rng.randint(1, 3)):
        x, y = rng.uniform(-0.1, 0.6) * size, rng.uniform(0, 0.9) * size
        words = "".join(rng.choices(string.ascii_letters + string.digits + " " * 10, k=rng.randint(6, 36)))
        draw.fontmode = rng.choice("1LL")
        font = ImageFont.load_default(size * rng.uniform(0.025, rng.choice((0.05, 0.08, 0.12))))
        draw.text((x, y), words, fill=255, font=font, stroke_width=rng.choice((0, 0, 0, size // 384)))
    if rng.random() < 0.5:
        x, y = (rng.randrange(size // 2) * 2 for _ in range(2))
        box = (x, y, x + rng.randint(2, size // 4) * 2 - 1, y + rng.randint(2, size // 8) * 2 - 1)
        draw.rectangle(box, outline=255, width=rng.choice((2, 4, 6)))
    if rng.random() < 0.5:
        x, y, arm, width = rng.uniform(0, size), rng.uniform(0, size), rng.uniform(12, 60), rng.randint(2, 6)
        for across, down in ((arm, 0), (0, arm)):
            draw.line([(x - across, y - down), (x + across, y + down)], 255, width)


def subtitles(rng: Random, size: int) -> list[Tensor]:
    """The masks of two lines that take the same place in turn. One may be empty."""
    font, place = ImageFont.load_default(rng.randint(30, 80)), (size, rng.uniform(0.2, 1.8) * size)

    def line(draw: ImageDraw.ImageDraw, rng: Random, _: int) -> None:
        words = "".join(rng.choices(string.ascii_letters + " " * 10, k=rng.choice((0, 12, 20, 28))))
        draw.text(place, words, 255, font, "mm")

    return [mask(line, rng, size) for _ in range(2)]


def bars(draw: ImageDraw.ImageDraw, rng: Random, size: int) -> None:
    """A letterbox bar or a panel along one side."""
    depth = int(size * rng.uniform(0.03, 0.3))
    boxes = [(0, 0, size, depth), (0, size - depth, size, size), (0, 0, depth, size), (size - depth, 0, size, size)]
    draw.rectangle(rng.choice(boxes), fill=255)


def colour(rng: Random) -> Tensor:
    """3x1x1 YUV."""
    return torch.tensor([rng.uniform(0.06, 0.92), rng.gauss(0.5, 0.08), rng.gauss(0.5, 0.08)]).view(3, 1, 1)


def plain(rng: Random) -> Tensor:
    """Mostly white or black, as text and bars are."""
    grey = torch.tensor([rng.choice((0.063, 0.92, 0.92)), 0.5, 0.5]).view(3, 1, 1)
    return rng.choice((grey, grey, colour(rng)))


def overlays(rng: Random, size: int, chance: float) -> list[tuple[Tensor, Tensor]]:
    """The paint and the mask of text, and half as often of a logo. Some are watermarks."""
    layers = []
    if rng.random() < chance:
        layers.append((plain(rng).expand(3, size, size), mask(text, rng, size)))
    if rng.random() < chance / 2:
        layers.append((cartoon(rng, size), mask(logo, rng, size)))
    return [(paint, alpha * rng.choice((1, 1, 1, 1, rng.uniform(0.4, 0.9)))) for paint, alpha in layers]


def cartoon(rng: Random, size: int) -> Tensor:
    """3 x size x size YUV: flat shapes with dark outlines."""

    def paint() -> tuple[int, ...]:
        return tuple(int(value * 255) for value in colour(rng).flatten().tolist())

    image = Image.new("YCbCr", (2 * size, 2 * size), paint())
    draw = ImageDraw.Draw(image)
    for _ in range(rng.randint(3, 14)):
        points = _outline(rng, rng.uniform(0, 2 * size), rng.uniform(0, 2 * size), size * rng.uniform(0.05, 0.6))
        draw.polygon(points, fill=paint())
        draw.line([*points, points[0]], fill=(20, 128, 128), width=rng.randint(0, 4))
    return torch.from_numpy(np.array(image.reduce(2))).permute(2, 0, 1).contiguous() / 255
