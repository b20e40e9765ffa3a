"""Playing sound slower or faster as a tape would, so that its pitch follows the speed.

FFmpeg's resamplers take one ratio; a ramp needs another at every sample.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from framerate.media.backlog import Backlog

BLOCK = 256  # output samples over which the clock is taken for a parabola
LOBES = 8  # of the Lanczos kernel, on either side


class Tape:
    def __init__(self, channels: int, source_sample: Callable[[int], float]) -> None:
        """`source_sample` says where in the input an output sample lies."""
        self.heard, self.source_sample = Backlog(channels), source_sample
        self.played = 0

    def push(self, samples: np.ndarray | None) -> Iterator[np.ndarray]:
        """Output for more input (channels x samples). None marks the end."""
        if samples is not None:
            self.heard.extend(samples)
        while True:
            begin, middle, end = (self.source_sample(self.played + step) for step in (0, BLOCK // 2, BLOCK))
            width = max((end - begin) / BLOCK, 1)  # at a higher speed, the kernel also removes what would alias
            reach = math.ceil(LOBES * width)
            if begin >= self.heard.end if samples is None else end + reach >= self.heard.end:
                break
            share = np.arange(BLOCK) / BLOCK
            places = begin + share * (end - begin + (1 - share) * (4 * middle - 2 * begin - 2 * end))
            yield self._read(places[places < self.heard.end], width, reach)
            self.played += BLOCK
        self.heard.forget_before(math.floor(begin) - 2 * reach)

    def _read(self, places: np.ndarray, width: float, reach: int) -> np.ndarray:
        taps = np.floor(places).astype(int)[:, None] + np.arange(1 - reach, reach + 1)
        distances = ((taps - places[:, None]) / width).astype(np.float32)
        kernel = np.sinc(distances) * np.sinc(distances / LOBES)
        first, last = int(taps[0, 0]), int(taps[-1, -1])
        near = self.heard.read(first, last + 1 - first)
        return np.einsum("cnk,nk->cn", near[:, taps - first], kernel / kernel.sum(1, keepdims=True))
