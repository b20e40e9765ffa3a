"""Stretching sound at its own pitch, along any map of time.

FFmpeg's stretchers take one tempo at a time and drift when it changes. Here every grain is placed
by the picture's own clock, so sound stays in sync through a ramp, and at any factor. The method is
a phase vocoder with identity phase locking (Laroche and Dolson, 1999).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

GRAIN_SECONDS = 0.04
OVERLAP = 4


class Vocoder:
    def __init__(self, channels: int, sample_rate: int, source_sample: Callable[[int], int]) -> None:
        """`source_sample` says which input sample is heard at an output sample."""
        self.size = 2 ** round(np.log2(GRAIN_SECONDS * sample_rate))
        self.hop = self.size // OVERLAP
        self.window = np.hanning(self.size + 1)[:-1].astype(np.float32)
        self.source_sample = source_sample
        self.heard = np.zeros((channels, 0), np.float32)  # input from sample `heard_from` on
        self.heard_from = 0
        self.centre = -self.size // 2 + self.hop  # of the next grain, in output samples
        self.mix = np.zeros((channels, self.size), np.float32)
        self.previous: np.ndarray | None = None

    def push(self, samples: np.ndarray | None) -> Iterator[np.ndarray]:
        """Output for more input (channels x samples). None marks the end."""
        if samples is not None:
            self.heard = np.concatenate([self.heard, samples], 1)
        known, half = self.heard_from + self.heard.shape[1], self.size // 2
        while True:
            start, place = self.centre - half, self.source_sample(self.centre)
            if self.source_sample(start) >= known if samples is None else place + half > known:
                break
            self.mix += self._grain(place)
            done, self.mix = self.mix[:, : self.hop], np.pad(self.mix[:, self.hop :], ((0, 0), (0, self.hop)))
            self.centre += self.hop
            if start >= 0:
                yield done / (3 * OVERLAP / 8)
        spent = min(max(0, place - half - self.hop - self.heard_from), self.heard.shape[1])
        self.heard, self.heard_from = self.heard[:, spent:], self.heard_from + spent

    def _spectrum(self, centre: int) -> np.ndarray:
        start = centre - self.size // 2 - self.heard_from
        inside = self.heard[:, max(start, 0) : max(start + self.size, 0)]
        grain = np.zeros_like(self.mix)
        grain[:, max(-start, 0) : max(-start, 0) + inside.shape[1]] = inside
        return np.fft.rfft(grain * self.window)

    def _grain(self, place: int) -> np.ndarray:
        """The input around `place`, its phases turned to continue the previous grain."""
        spectrum = self._spectrum(place)
        if self.previous is not None:
            # One turn for all channels keeps the stereo image; one for all bins of a peak keeps it crisp.
            turn = np.angle((self.previous * self._spectrum(place - self.hop).conj()).sum(0))
            level = np.abs(spectrum).sum(0)
            padded = np.pad(level, 1)
            peaks = np.flatnonzero((level >= padded[:-2]) & (level >= padded[2:]))
            if len(peaks):
                nearest = peaks[np.searchsorted((peaks[:-1] + peaks[1:]) / 2, np.arange(len(level)))]
                spectrum = spectrum * np.exp(1j * turn[nearest])
        self.previous = spectrum
        return np.fft.irfft(spectrum) * self.window
