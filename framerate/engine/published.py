"""Running the CURE authors' network in bounded memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.core.errors import InputError
from framerate.core.frames import Colour, Frame, Layout, Span
from framerate.engine.colour import ColourSpace
from framerate.engine.interpolator import Moment
from framerate.engine.on_device import DeviceInterpolator
from framerate.engine.transfer import Picture
from framerate.models.published import raft, synthesis
from framerate.models.published.loading import Weights
from framerate.models.sampling import centres, pixel_size, resize, sample

SMALLEST_SIDE = 121
FLOW_PIXELS = 1280 * 720  # RAFT's memory grows with the square of the frame; larger ones are shrunk to this
FULL_PRECISION_PIXELS = 1920 * 1088  # larger frames keep their features in 16 bits
TO_RGB, TO_GBR = [2, 0, 1], [1, 2, 0]


class Encoded(NamedTuple):
    picture: Picture
    features: Tensor
    for_flow: raft.Encoded


class PublishedInterpolator(DeviceInterpolator):
    cpu_tile = 512
    tile_bytes = 16_000

    def __init__(
        self, layout: Layout, colour: Colour, device: torch.device, tile: int | None, weights: Weights
    ) -> None:
        super().__init__(layout, device, tile)
        self.workers, self.weights, self.space = 1, weights, ColourSpace(layout, colour)
        scale = min(1, math.sqrt(FLOW_PIXELS / (layout.width * layout.height)))
        self.flow_size = round(layout.height * scale), round(layout.width * scale)
        if min(self.flow_size) < SMALLEST_SIDE:
            raise InputError(f"the authors' CURE needs frames of at least {SMALLEST_SIDE} pixels a side")
        self.frames: dict[Frame, Encoded] = {}  # only the current pair: features take gigabytes
        self.flows: dict[Span, tuple[Tensor, Tensor]] = {}

    def _encode(self, frame: Frame) -> Encoded:
        picture = self.transfer.floats(self.transfer.upload(frame.planes))
        image = self.space.to_rgb(picture)[:, TO_RGB] * 2 - 1
        dtype = torch.float32 if image[0, 0].numel() <= FULL_PRECISION_PIXELS else torch.float16
        small = F.interpolate(image, self.flow_size, mode="bilinear", antialias=True)
        return Encoded(
            picture, synthesis.features(self.weights, image, self.tile, dtype), raft.encode(self.weights, small)
        )

    def _flow(self, first: Encoded, second: Encoded) -> Tensor:
        small = raft.flow(self.weights, first.for_flow, second.for_flow, self.flow_size)
        return resize(small, first.features.shape[-2:]) * (pixel_size(small) / pixel_size(first.features))

    def synthesise(self, moments: Sequence[Moment]) -> list[Picture]:
        return [self._frame(span, float(t)) for span, t in moments]

    def _frame(self, span: Span, t: float) -> Picture:
        assert span.second is not None
        pair = span.first, span.second
        self.frames = {frame: encoded for frame, encoded in self.frames.items() if frame in pair}
        for frame in pair:
            if frame not in self.frames:
                self.frames[frame] = self._encode(frame)
        first, second = (self.frames[frame] for frame in pair)
        if span not in self.flows:
            self.flows = {span: (self._flow(first, second), self._flow(second, first))}
        flows = self.flows[span]
        rgb = synthesis.synthesise(self.weights, (first.features, second.features), flows, t, self.tile)
        picture = self.space.from_rgb(rgb[:, TO_GBR])
        if self.layout.alpha:  # the network knows no alpha, so it follows the flow
            reads = (first.picture[-1], flows[1] * t), (second.picture[-1], flows[0] * (1 - t))
            earlier, later = (sample(alpha, centres(alpha) + move * pixel_size(alpha)) for alpha, move in reads)
            picture.append(torch.lerp(earlier, later, t))
        return [self.transfer.rounded(values) for values in picture]
