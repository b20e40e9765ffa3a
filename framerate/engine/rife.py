"""Running RIFE: it sees each frame as RGB, and its flows and mask are a recipe for the source's own planes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from framerate.core.frames import Colour, Frame, Layout, Span
from framerate.engine.colour import ColourSpace
from framerate.engine.interpolator import Moment, once
from framerate.engine.loading import Model
from framerate.engine.rendering import RecipeInterpolator
from framerate.engine.transfer import Picture
from framerate.models.hardware import fastest_precision, find_device
from framerate.models.recipe import Recipe
from framerate.models.rife import Rife, load_rife
from framerate.models.sampling import pixel_size

COARSER = {"fast": 2, "standard": 1}  # its authors' scales of 0.5 and 1


class Seen(NamedTuple):
    levels: Picture
    encoded: Tensor


class RifeInterpolator(RecipeInterpolator):
    def __init__(self, layout: Layout, colour: Colour, device: torch.device, tile: int | None, network: Rife) -> None:
        super().__init__(layout, colour, device, tile)
        self.network, self.space = network, ColourSpace(layout, colour)
        if device.type == "cpu":  # the network works on whole frames, so each worker would need its memory again
            self.workers = 1

    def synthesise(self, moments: Sequence[Moment]) -> list[Picture]:
        return [self._frame(span, float(t)) for span, t in moments]

    def _see(self, frames: Sequence[Frame]) -> list[Seen]:
        pictures = [self.levels(self.transfer.upload(frame.planes)) for frame in frames]
        # Planes are in the order G, B, R.
        return [Seen(own, self.network.encode(self.space.to_rgb(own).roll(1, 1).clamp_(0, 1))) for own in pictures]

    def _frame(self, span: Span, t: float) -> Picture:
        assert span.second is not None
        seen = once({frame: (frame.cache, "rife") for frame in (span.first, span.second)}, self._see)
        first, second = seen[span.first], seen[span.second]
        found = self.network.motion(first.encoded, second.encoded, first.encoded.new_full((1, 1, 1, 1), t))
        flows, share = (field[..., : self.layout.height, : self.layout.width] for field in found)
        offsets = torch.cat(flows.chunk(2, 1)) * pixel_size(flows)
        sources = [torch.cat(groups) for groups in zip(first.levels, second.levels, strict=True)]
        return self.rendered(Recipe(offsets[:, :, None], 1 - share), sources, "bilinear")


def load(path: Path, device_name: str, quality: str) -> Model:
    device = find_device(device_name)
    network = load_rife(path, device, fastest_precision(device)).coarser(COARSER[quality])
    return Model(str(device), lambda layout, colour, tile: RifeInterpolator(layout, colour, device, tile, network))
