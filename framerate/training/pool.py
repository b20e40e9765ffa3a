"""Samples that workers make in the background, kept on the device and each shown several times."""

from __future__ import annotations

import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random

import safetensors.torch
import torch
from torch import Tensor

from framerate.core.cores import cores
from framerate.engine.transfer import uploaded

Sample = dict[str, Tensor]
Maker = Callable[[Random], Sample]
STARVED = 40  # showings of each sample, beyond which training waits for the workers
CAPACITY = 400  # samples, at a scale of 1
BYTES_PER_SCALE, LARGEST_SCALE = 6e9, 12  # of a GPU's memory


@dataclass(frozen=True)
class Supply:
    """What a run has to work with."""

    device: torch.device
    rng: Random
    executor: Executor
    workers: int
    folder: Path  # where they leave their samples: pipes are too slow
    scale: int  # batches and pools are this many times as large as on the CPU
    is_held_out: bool = False  # every sample is then new, and shown once


@contextmanager
def supply_for(device: torch.device, rng: Random) -> Iterator[Supply]:
    executor: Executor
    if device.type == "cuda":
        workers = max(1, cores() * 3 // 4)
        torch.set_num_threads(1)
        memory = torch.cuda.get_device_properties(device).total_memory
        scale = min(max(int(memory / BYTES_PER_SCALE), 1), LARGEST_SCALE)
        executor = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), torch.set_num_threads, (1,))
    else:
        workers, scale, executor = 1, 1, ThreadPoolExecutor(1)
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield Supply(device, rng, executor, workers, Path(folder), scale)
        finally:
            executor.shutdown(cancel_futures=True)


def _made(make: Maker, seed: int, count: int, folder: Path) -> Path:
    torch.set_flush_denormal(True)
    rng, path = Random(seed), folder / str(seed)
    samples = [make(rng) for _ in range(count)]
    safetensors.torch.save_file({name: torch.stack([sample[name] for sample in samples]) for name in samples[0]}, path)
    return path


class Pool:
    """`make` runs in a `share` of the workers; `analyse` completes a batch of its samples on the device.

    It adds their "difficulty", in pixels of motion that are hard to find. If the workers keep up, each
    sample gets about `showings`.
    """

    def __init__(
        self, supply: Supply, make: Maker, analyse: Callable[[Sample], Sample], share: float, showings: int = 10
    ) -> None:
        self.supply, self.make, self.analyse, self.showings = supply, make, analyse, showings
        self.intake, self.capacity = 2 * supply.scale, CAPACITY * supply.scale
        self.stored: Sample = {}
        self.taken = self.shown = 0
        self.jobs = {self._order() for _ in range(max(1, round(share * supply.workers)))}

    def _order(self) -> Future:
        return self.supply.executor.submit(
            _made, self.make, self.supply.rng.getrandbits(64), self.intake, self.supply.folder
        )

    def _take(self, job: Future) -> None:
        self.jobs ^= {job, self._order()}
        arrived = {
            name: uploaded(part, self.supply.device).clone()
            for name, part in safetensors.torch.load_file(job.result()).items()
        }
        job.result().unlink()
        with torch.no_grad():
            fresh = self.analyse(arrived)
        if not self.stored:
            self.stored = {name: part.new_empty(self.capacity, *part.shape[1:]) for name, part in fresh.items()}
        for name, part in fresh.items():
            self.stored[name].narrow(0, self.taken % self.capacity, self.intake).copy_(part)
        self.taken += self.intake

    def draw(self, count: int) -> Sample:
        self.shown += count
        if self.supply.is_held_out:
            while self.taken < self.shown:
                self._take(wait(self.jobs, None, FIRST_COMPLETED).done.pop())
            return self._rows(torch.arange(self.shown - count, self.shown))
        # A young pool takes more, or its few samples would be learned by heart.
        if self.taken < max(self.shown / self.showings, min(self.shown / 2, self.capacity / 8)):
            is_starved = self.taken * STARVED < self.shown
            if done := wait(self.jobs, None if is_starved else 0, FIRST_COMPLETED).done:
                self._take(done.pop())
        # Hard samples teach more, up to a point.
        odds = (self.stored["difficulty"][: self.taken].nan_to_num().clamp(0, 1) + 0.05).pow(0.75).cumsum(0)
        chosen = torch.searchsorted(odds, torch.rand(count, device=odds.device) * odds[-1]).clamp(max=len(odds) - 1)
        return self._rows(chosen)

    def _rows(self, chosen: Tensor) -> Sample:
        return {name: part[chosen] for name, part in self.stored.items() if name != "difficulty"}
