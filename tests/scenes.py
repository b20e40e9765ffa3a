"""Grey scenes whose picture is exact at any time, for testing against the truth."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SIZE = (480, 272)


@cache
def texture(width, height, seed=0):
    """Detail at every scale, as a landscape has."""
    random = np.random.default_rng(seed)
    total = np.zeros((height, width), np.float32)
    for cell, depth in ((64, 30), (24, 22), (8, 14), (3, 8)):
        noise = random.standard_normal((height // cell + 2, width // cell + 2)).astype(np.float32)
        total += depth * np.asarray(Image.fromarray(noise).resize((width, height), Image.Resampling.BICUBIC))
    return np.clip(total + 120, 16, 235)


def pan(shift, size=SIZE, seed=0, reach=400):
    """The texture moved left by `shift` pixels, which may be fractional."""
    width, height = size
    ground = Image.fromarray(texture(width + reach, height, seed))
    return np.asarray(ground.resize(size, Image.Resampling.BICUBIC, (shift, 0, shift + width, height)))


def mask(paint, size=SIZE):
    image = Image.new("L", size)
    paint(ImageDraw.Draw(image))
    return np.asarray(image) / 255


def over(ground, cover, colour):
    return ground * (1 - cover) + colour * cover


def text(size=SIZE, height=18):
    def paint(draw):
        for line, words in enumerate(("Thin still text over a fast pan", "AMMO 120/360  HEALTH 87%")):
            draw.text((40, size[1] * 0.6 + 2 * height * line), words, 255, ImageFont.load_default(height))

    return mask(paint, size)


def disc(x, y, radius, size=SIZE):
    return mask(lambda draw: draw.circle((x, y), radius, 255), size)


def grown(cover, pixels):
    image = Image.fromarray((cover > 0).astype(np.uint8))
    return np.asarray(image.filter(ImageFilter.MaxFilter(2 * pixels + 1))) > 0


def stored(picture, dtype=np.uint8):
    peak = np.iinfo(dtype).max
    return np.clip(np.rint(picture * (peak / 255)), 0, peak).astype(dtype)


def psnr(made, truth, where=...):
    error = (np.asarray(made, float) - truth)[where] / np.iinfo(made.dtype).max
    return -10 * np.log10(np.mean(error**2) + 1e-10)
