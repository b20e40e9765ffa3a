"""Draws the README's picture from a generated scene."""

from pathlib import Path

import numpy as np
from PIL import Image

import framerate
from framerate.evaluation.sample import RATE, scene
from framerate.media.stills import side_by_side

first, second = (np.asarray(image) for image in scene((640, 360), [0.8, 0.8 + 1 / RATE]))
captions = {"blend": "before: a cross-fade", "cure": "after: framerate"}
panels = {
    text: Image.fromarray(framerate.interpolate(first, second, model=model)[0]) for model, text in captions.items()
}
side_by_side(panels).save(Path(__file__).with_name("before-after.jpg"), quality=88)
