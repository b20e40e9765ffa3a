"""Real footage, decoded once into a folder of arrays and then sampled at random."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from random import Random

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.core.cores import cores
from framerate.core.errors import InputError
from framerate.media.containers import is_pattern
from framerate.media.excerpts import excerpts
from framerate.media.opening import open_source
from framerate.models.sampling import resize, shrink

RUN_LENGTH = 48
SHORT_SIDES = (540, 400, 720, 480)
RUNS_IN_ALL = 380  # about 10 GB at most
MOST_DECODERS = 16
HELD_OUT = 8  # one clip in so many


@lru_cache(maxsize=200)
def _mapped(path: Path) -> np.ndarray:
    """Kept outside its `Run`, which is sent to the workers."""
    return np.load(path, mmap_mode="r")


class Run:
    """Consecutive yuv420p frames of one clip."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.height, self.width = self.frames.shape[1] * 2 // 3, self.frames.shape[2]
        small = self.frames[:, : self.height : 8, ::8].astype(np.float32)
        self.change = np.abs(np.diff(small, axis=0)).mean((1, 2)) + 0.01

    @property
    def frames(self) -> np.ndarray:
        return _mapped(self.path)

    def is_steady(self, first: int, last: int) -> bool:
        """Whether these frames exist, with neither a cut nor a repeat among them."""
        if first < 0 or last >= len(self.frames):
            return False
        change = self.change[first:last]
        return bool(change.min() > 0.3 * change.max())

    def crop(self, indices: Sequence[int], top: int, left: int, height: int, width: int) -> tuple[Tensor, Tensor]:
        """Luma and chroma as bytes. All four numbers are even."""
        flat = self.frames.reshape(len(self.frames), -1)
        luma = self.frames[:, top : top + height, left : left + width]
        chroma = flat[:, self.height * self.width :].reshape(len(flat), 2, self.height // 2, -1)
        chroma = chroma[..., top // 2 : (top + height) // 2, left // 2 : (left + width) // 2]
        chosen = list(indices)
        return torch.from_numpy(luma[chosen])[:, None], torch.from_numpy(chroma[chosen])

    def random_crop(self, rng: Random, indices: Sequence[int], side: int, size: int) -> Tensor:
        """A square of up to `side` pixels from anywhere in these frames, as YUV of `size` pixels."""
        side = min(side, self.height, self.width) // 2 * 2
        top, left = (rng.randint(0, (extent - side) // 2) * 2 for extent in (self.height, self.width))
        luma, chroma = self.crop(indices, top, left, side, side)
        return torch.cat([shrink(luma / 255, (size, size)), resize(chroma / 255, (size, size))], 1)

    def shot(self, rng: Random, indices: Sequence[int], size: int) -> tuple[Tensor, Tensor]:
        """A square that holds much of these frames and some of their action, as `size` pixels. It may pan."""
        short = min(self.height, self.width)
        side = min(max(size, int(short * rng.uniform(0.4, 1))), short) // 2 * 2
        steps = np.array(indices) - min(indices)
        pace, tries = rng.choice((0, 0, 0, 2, 6)) * side / size, []
        for _ in range(2):
            paths = []
            for room in ((self.height - side) // 2, (self.width - side) // 2):  # in pairs of pixels
                fastest = room // steps.max()
                path = steps * min(max(round(rng.gauss(0, pace / 2)), -fastest), fastest)
                paths.append(2 * (path + rng.randint(-path.min(), room - path.max())))
            tries.append(np.stack(paths, 1))

        def action(corners: np.ndarray) -> float:
            (top, left), (one, other) = corners[0], indices[:2]
            square = self.frames[:, top : top + side : 8, left : left + side : 8]
            return np.square(square[one].astype(np.float32) - square[other]).mean()

        corners = max(tries, key=action)
        crops = [self.crop([index], top, left, side, side) for index, (top, left) in zip(indices, corners, strict=True)]
        luma, chroma = (
            F.interpolate(torch.cat(planes), (extent, extent), mode="bicubic", antialias=True)
            for planes, extent in zip(zip(*crops, strict=True), (size, size // 2), strict=True)
        )
        return luma.contiguous(), chroma.contiguous()


def split_footage(clips: Sequence[Path], cache: Path) -> tuple[Footage, Footage | None]:
    """What to train on, and what is held out: every eighth clip, or with fewer clips the last excerpt."""
    most = max(1, RUNS_IN_ALL // len(clips))

    def runs_of(clip: Path) -> list[Run]:
        try:
            return list(map(Run, _decoded(clip, cache, most)))
        except (InputError, FileNotFoundError) as error:
            raise InputError(f"{clip}: {error if isinstance(error, InputError) else 'no such file'}") from error

    with ThreadPoolExecutor(min(cores(), MOST_DECODERS)) as executor:
        distinct = {clip.resolve(): clip for clip in clips}.values()
        by_clip = [runs for runs in executor.map(runs_of, distinct) if runs]
    runs = [run for own in by_clip for run in own]
    if not runs:
        raise InputError("the clips are too short to train on: one needs at least 5 frames")
    held_out = [run for own in by_clip[HELD_OUT - 1 :: HELD_OUT] for run in own] or runs[1:][-1:]
    return Footage([run for run in runs if run not in held_out]), Footage(held_out) if held_out else None


class Footage:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        # Lively footage teaches more.
        self.weights = [float(np.median(run.change)) ** 0.5 * len(run.frames) ** 0.5 for run in runs]

    def pick(self, rng: Random) -> Run:
        return rng.choices(self.runs, self.weights)[0]

    def pick_span(self, rng: Random, gaps: Sequence[int]) -> tuple[Run, int, int]:
        """A run, a frame and one of `gaps`, with steady motion from that frame over that gap."""
        for _ in range(200):
            run, gap = self.pick(rng), rng.choice(gaps)
            first = rng.randrange(len(run.frames))
            if run.is_steady(first, first + gap):
                return run, first, gap
        return run, 0, min(gaps)

    def texture(self, rng: Random, size: int) -> Tensor:
        """3 x size x size YUV from some frame, at a random scale; of two tries, mostly the busier."""
        tries = []
        for _ in range(rng.choice((1, 2, 2))):
            run = self.pick(rng)
            side = int(size * rng.uniform(1, 2.3))
            tries.append(run.random_crop(rng, [rng.randrange(len(run.frames))], side, size)[0])
        return max(tries, key=lambda picture: float(picture[0, ::4].diff().abs().mean()))


def _decoded(clip: Path, cache: Path, most: int) -> list[Path]:
    status = (clip.parent if is_pattern(clip) else clip).stat()
    key = hashlib.sha256(repr((clip.resolve(), status.st_size, status.st_mtime_ns, most)).encode()).hexdigest()
    folder = cache / key[:16]
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        with closing(open_source(clip, salvage=True)) as source:
            for number, frames in enumerate(excerpts(source, RUN_LENGTH, most, SHORT_SIDES)):
                np.save(partial / f"{number:04}.npy", frames)
        partial.rename(folder)
    return sorted(folder.glob("*.npy"))
