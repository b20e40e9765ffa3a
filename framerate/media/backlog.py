"""The recent samples of a stream of sound, addressed from its start."""

from __future__ import annotations

import numpy as np


class Backlog:
    def __init__(self, channels: int) -> None:
        self.samples = np.zeros((channels, 0), np.float32)
        self.start = 0

    @property
    def end(self) -> int:
        return self.start + self.samples.shape[1]

    def extend(self, samples: np.ndarray) -> None:
        self.samples = np.concatenate([self.samples, samples], 1)

    def read(self, start: int, count: int) -> np.ndarray:
        """Channels x `count`; silent before the stream's start and after its end."""
        offset, result = start - self.start, np.zeros((len(self.samples), count), np.float32)
        inside = self.samples[:, max(offset, 0) : max(offset + count, 0)]
        result[:, max(-offset, 0) : max(-offset, 0) + inside.shape[1]] = inside
        return result

    def forget_before(self, sample: int) -> None:
        spent = min(max(sample, self.start), self.end) - self.start
        self.samples, self.start = self.samples[:, spent:], self.start + spent
