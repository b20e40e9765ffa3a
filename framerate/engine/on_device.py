"""What all torch models share: threads, the tile size, and going on when memory runs out."""

from __future__ import annotations

import math
import threading
from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import torch

from framerate.core.cores import MOST_WORKERS, cores
from framerate.core.errors import ModelError
from framerate.core.frames import Layout, Planes
from framerate.core.settings import MIN_TILE
from framerate.engine.interpolator import Interpolator, Moment
from framerate.engine.transfer import Picture, Transfer

GPU_TILE = 3072
WORKER_PIXELS = 2**25  # of source frames that are worked on at once
_setting_threads = threading.Lock()


class DeviceInterpolator(Interpolator):
    cpu_tile: int  # the default on the CPU
    tile_bytes: int  # of working memory for each pixel of a tile

    def __init__(self, layout: Layout, device: torch.device, tile: int | None) -> None:
        super().__init__(layout)
        self.device, self.transfer = device, Transfer(layout, device)
        self.tile = tile or self._fitting_tile()
        self.host_threads = torch.get_num_threads()
        if device.type == "cpu":
            self.workers = max(1, min(cores(), MOST_WORKERS, WORKER_PIXELS // (layout.width * layout.height)))
        else:  # one queues work on the device while the other waits for its frames
            self.workers, self.turn = 2, threading.Lock()

    def _fitting_tile(self) -> int:
        if self.device.type != "cuda":
            return self.cpu_tile if self.device.type == "cpu" else GPU_TILE // 3
        free, _ = torch.cuda.mem_get_info(self.device)
        return min(max(math.isqrt(free // 3 // self.tile_bytes), MIN_TILE), GPU_TILE)

    def start_worker(self) -> None:
        # The count is each thread's own, but torch also keeps the latest for threads to come: give the host's back.
        with _setting_threads, ThreadPoolExecutor(1) as other:
            torch.get_num_threads()  # or the first operator would take up that latest count
            torch.set_num_threads(max(1, cores() // self.workers))
            other.submit(torch.set_num_threads, self.host_threads)
        torch.set_flush_denormal(True)
        if self.device.type == "cuda" and self.device.index is not None:
            torch.cuda.set_device(self.device)

    @abstractmethod
    def synthesise(self, moments: Sequence[Moment]) -> list[Picture]:
        """`between`, with the stored samples still on the device."""

    def economise(self) -> None:
        self.tile = max(self.tile // 2, MIN_TILE)

    def left_on_device(self, moments: Sequence[Moment]) -> list[Picture]:
        with self.turn:
            return self._within_memory(moments)

    def between(self, moments: Sequence[Moment]) -> list[Planes]:
        with self.turn:
            wait = self.transfer.download(self._within_memory(moments))
        return wait()

    @torch.inference_mode()
    def _within_memory(self, moments: Sequence[Moment]) -> list[Picture]:
        while True:
            try:
                return self.synthesise(moments)
            except RuntimeError as error:
                # Metal has no type of error for it.
                if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
                    raise
                if self.tile <= MIN_TILE:
                    raise ModelError(f"{self.device} is out of memory even with the smallest tiles") from error
            self.economise()
