"""Motion blur: the sub-frames of each output frame, averaged in linear light."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby

import torch
from torch import Tensor

from framerate.core.frames import Colour, Layout, Planes
from framerate.engine.colour import ColourSpace
from framerate.engine.transfer import Transfer


def exposed(sub_frames: Iterable[tuple[int, Planes]], layout: Layout, colour: Colour, device: str) -> Iterator[Planes]:
    transfer, space = Transfer(layout, torch.device(device)), ColourSpace(layout, colour)

    def light_of(planes: Planes) -> Tensor:
        """RGB weighted by alpha, then alpha."""
        picture = transfer.floats(transfer.upload(planes))
        light = space.to_light(space.to_rgb(picture))
        if not layout.alpha:
            return light
        alpha = picture[-1] + 1e-6
        return torch.cat([light * alpha, alpha], 1)

    for _, group in groupby(sub_frames, lambda sub_frame: sub_frame[0]):
        total, count = light_of(next(group)[1]), 1
        for _, planes in group:  # noqa: B031 (it goes on where `next` left it)
            total, count = total.add_(light_of(planes)), count + 1
        rgb = space.from_light(total[:, :3] / (total[:, 3:] if layout.alpha else count))
        picture = space.from_rgb(rgb) + [total[:, 3:] / count] * layout.alpha
        yield from transfer.download([[transfer.rounded(values) for values in picture]])()
