"""What all torch models share: threads, the tile size, and going on when memory runs out."""

from __future__ import annotations

import contextlib
import math
import threading
from abc import abstractmethod
from collections.abc import Sequence
from fractions import Fraction

import torch

from framerate.core.cores import MOST_WORKERS, cores
from framerate.core.errors import ModelError
from framerate.core.frames import Layout, Planes, Span
from framerate.core.settings import MIN_TILE
from framerate.engine.interpolator import Interpolator
from framerate.engine.transfer import Picture, Transfer

WORKER_PIXELS = 2**25  # of source frames that are worked on at once


class DeviceInterpolator(Interpolator):
    cpu_tile: int  # the default on the CPU
    tile_bytes: int  # of working memory for each pixel of a tile

    def __init__(self, layout: Layout, device: torch.device, tile: int | None) -> None:
        super().__init__(layout)
        self.device, self.transfer = device, Transfer(layout, device)
        self.tile = tile or self._fitting_tile()
        self.turn: contextlib.AbstractContextManager = contextlib.nullcontext()
        if device.type == "cpu":
            self.workers = max(1, min(cores(), MOST_WORKERS, WORKER_PIXELS // (layout.width * layout.height)))
        else:  # one queues work on the device while the other waits for its frames
            self.workers, self.turn = 2, threading.Lock()

    def _fitting_tile(self) -> int:
        if self.device.type != "cuda":
            return self.cpu_tile
        free, _ = torch.cuda.mem_get_info(self.device)
        return min(max(math.isqrt(free // 3 // self.tile_bytes), MIN_TILE), 2048)

    def start_worker(self) -> None:
        torch.set_num_threads(max(1, cores() // self.workers))
        torch.set_flush_denormal(True)
        if self.device.type == "cuda" and self.device.index is not None:
            torch.cuda.set_device(self.device)

    @abstractmethod
    def synthesise(self, span: Span, times: Sequence[Fraction]) -> list[Picture]:
        """`between`, with the stored samples still on the device."""

    def economise(self) -> None:
        self.tile = max(self.tile // 2, MIN_TILE)

    def between(self, span: Span, times: Sequence[Fraction]) -> list[Planes]:
        with self.turn, torch.inference_mode():
            while True:
                try:
                    wait = self.transfer.download(self.synthesise(span, times))
                    break
                except torch.OutOfMemoryError as error:
                    if self.tile <= MIN_TILE:
                        raise ModelError(f"{self.device} is out of memory even with the smallest tiles") from error
                self.economise()
        return wait()
