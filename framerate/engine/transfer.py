"""Moving planes to and from a device.

There, a *picture* is a list of 1xCxHxW tensors, one for each group of planes that share a size and
a meaning: Y and UV, or GBR, or grey; then alpha.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from framerate.core.frames import Layout, Planes

Picture = list[Tensor]


def uploaded(values: Tensor, device: torch.device) -> Tensor:
    """Host values on the device, without waiting for it."""
    is_cuda = device.type == "cuda"
    return (values.pin_memory() if is_cuda else values).to(device, non_blocking=is_cuda)


class Transfer:
    def __init__(self, layout: Layout, device: torch.device) -> None:
        self.layout, self.device = layout, device
        self.dtype = torch.float32 if layout.is_float else torch.uint8 if layout.bits == 8 else torch.uint16
        self.groups = {"yuv": [1, 2], "rgb": [3], "grey": [1]}[layout.family] + [1] * layout.alpha
        self.side_stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def upload(self, planes: Planes) -> Picture:
        """Samples as they are stored."""
        picture, remaining = [], list(planes)
        for count in self.groups:
            host = torch.empty(1, count, *remaining[0].shape, dtype=self.dtype, pin_memory=self.side_stream is not None)
            for target in host.numpy()[0]:
                target[...] = remaining.pop(0)
            picture.append(host.to(self.device, non_blocking=self.side_stream is not None))
        return picture

    def floats(self, *pictures: Picture) -> Picture:
        """These pictures as one batch in 0..1. Those that are floats already stay as they are."""
        batch = []
        for groups in zip(*pictures, strict=True):
            joined = torch.empty(len(groups), *groups[0].shape[1:], dtype=torch.float32, device=self.device)
            for target, group in zip(joined.split(1), groups, strict=True):
                target.copy_(group)
                if not group.is_floating_point():
                    target.mul_(1 / self.layout.peak)
            batch.append(joined)
        return batch

    def rounded(self, values: Tensor) -> Tensor:
        """Stored samples for values in 0..1."""
        if self.layout.is_float:
            return values
        peak = self.layout.peak
        return (values * peak).add_(0.5).clamp_(0, peak).to(torch.int32).to(self.dtype)

    def download(self, pictures: Sequence[Picture]) -> Callable[[], list[Planes]]:
        """Start copying stored samples to the host, beside further work. The result waits for them."""
        arrived = None
        if self.side_stream is None:
            hosts = [[group.cpu() for group in picture] for picture in pictures]
        else:
            self.side_stream.wait_stream(torch.cuda.current_stream(self.device))
            with torch.cuda.stream(self.side_stream):
                hosts = [[group.to("cpu", non_blocking=True) for group in picture] for picture in pictures]
            for picture in pictures:
                for group in picture:
                    group.record_stream(self.side_stream)
            arrived = self.side_stream.record_event()

        def wait() -> list[Planes]:
            if arrived is not None:
                arrived.synchronize()
            return [tuple(plane for group in picture for plane in group.numpy()[0]) for picture in hosts]

        return wait
