"""Motion blur: the sub-frames of each output frame, averaged in linear light on the model's device."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby

import torch
from torch import Tensor

from framerate.core.frames import Colour, Layout, Planes
from framerate.engine.colour import ColourSpace
from framerate.engine.transfer import Picture, Transfer


def exposed(
    sub_frames: Iterable[tuple[int, Planes | Picture]],
    layout: Layout,
    colour: Colour,
    device: str,
    turn: AbstractContextManager = nullcontext(),  # noqa: B008
) -> Iterator[Planes]:
    """`turn` is the model's: Metal allows one thread at a time."""
    transfer, space = Transfer(layout, torch.device(device)), ColourSpace(layout, colour)

    def light_of(sub_frame: Planes | Picture) -> Tensor:
        """RGB weighted by alpha, then alpha."""
        picture = transfer.floats(transfer.upload(sub_frame) if isinstance(sub_frame, tuple) else sub_frame)
        light = space.to_light(space.to_rgb(picture))
        if not layout.alpha:
            return light
        alpha = picture[-1] + 1e-6
        return torch.cat([light * alpha, alpha], 1)

    for _, group in groupby(sub_frames, lambda sub_frame: sub_frame[0]):
        total, count = torch.zeros((), dtype=torch.float32), 0
        for _, sub_frame in group:
            with turn:
                total, count = light_of(sub_frame).add(total), count + 1
        with turn:
            rgb = space.from_light(total[:, :3] / (total[:, 3:] if layout.alpha else count))
            picture = space.from_rgb(rgb) + [total[:, 3:] / count] * layout.alpha
            wait = transfer.download([[transfer.rounded(values) for values in picture]])
        yield from wait()
