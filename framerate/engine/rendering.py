"""Following recipes on a video's own planes, a tile at a time."""

from __future__ import annotations

import torch
from torch import Tensor

from framerate.core.frames import Colour, Layout
from framerate.engine.colour import LINEAR
from framerate.engine.on_device import DeviceInterpolator
from framerate.engine.tone import tone_mapped, unmapped
from framerate.engine.transfer import Picture
from framerate.models.recipe import Recipe, render


class RecipeInterpolator(DeviceInterpolator):
    cpu_tile = 320  # its working set stays in the processor's cache
    tile_bytes = 150

    def __init__(self, layout: Layout, colour: Colour, device: torch.device, tile: int | None) -> None:
        super().__init__(layout, device, tile)
        self.is_linear = colour.transfer == LINEAR

    def levels(self, *pictures: Picture) -> Picture:
        """Stored samples as one batch of floats, in about 0..1."""
        floats = self.transfer.floats(*pictures)
        if self.layout.is_float:
            floats[0] = tone_mapped(floats[0], self.is_linear)
        return floats

    def stored(self, levels: Tensor, group: int) -> Tensor:
        """The inverse of `levels`, for one group of planes."""
        if not self.layout.is_float:
            return self.transfer.rounded(levels)
        is_alpha = self.layout.alpha and group == len(self.transfer.groups) - 1
        return levels.clamp(0, 1) if is_alpha else levels if group else unmapped(levels, self.is_linear)

    def rendered(self, recipe: Recipe, sources: Picture, taps: str = "bicubic", as_stored: bool = True) -> Picture:
        """N frames from the `levels` of 2N. A tile is a band of whole rows with the area of a `tile` square."""
        picture = []
        for group, planes in enumerate(sources):
            height, width = planes.shape[-2:]
            step = max(1, self.tile**2 // (width * len(recipe.mask)))
            # The eye finds no grain or sharpness in thinned chroma.
            mode = taps if planes.shape[-2:] == sources[0].shape[-2:] else "bilinear"
            own = recipe._replace(sharpen=None, light=None) if group else recipe
            bands = (render(own, planes, range(top, min(top + step, height)), mode) for top in range(0, height, step))
            picture.append(torch.cat([self.stored(band, group) if as_stored else band for band in bands], 2))
        return picture
