"""Stretching sound at its own pitch, along any map of time.

FFmpeg's stretchers take one tempo at a time and drift when it changes. Here every grain is placed
by the picture's own clock, so sound stays in sync through a ramp, and at any factor. The method is
a phase vocoder with identity phase locking (Laroche and Dolson, 1999).

A stretched onset would be heard in every grain that touches it, as a swell. So the grains around
one play at the original speed with their original phases, and those on either side wait for the clock.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from framerate.media.backlog import Backlog
from framerate.media.onsets import CONTEXT, onsets

GRAIN_SECONDS = 0.04
OVERLAP = 4
SEARCH = 8  # grains' lengths that are searched for onsets at a time
ALL_SAMPLES = range(2**48)


class Onset(NamedTuple):
    source: int
    output: int
    bins: np.ndarray  # true where it is louder than what was sounding before


class Vocoder:
    def __init__(self, channels: int, sample_rate: int, source_sample: Callable[[int], float]) -> None:
        """`source_sample` says which input sample is heard at an output sample."""
        self.size = max(2 ** round(np.log2(GRAIN_SECONDS * sample_rate)), 64)
        self.hop = self.size // OVERLAP
        self.window = np.hanning(self.size + 1)[:-1].astype(np.float32)
        self.source_sample = source_sample
        self.heard = Backlog(channels)
        self.onsets: deque[Onset] = deque()
        self.searched = -self.size
        self.centre = -self.size // 2 + self.hop  # of the next grain, in output samples
        self.mix = np.zeros((channels, self.size), np.float32)
        self.previous: np.ndarray | None = None

    def push(self, samples: np.ndarray | None) -> Iterator[np.ndarray]:
        """Output for more input (channels x samples). None marks the end."""
        if samples is not None:
            self.heard.extend(samples)
        self._search(self.heard.end - (0 if samples is None else (SEARCH + CONTEXT) * self.size))
        while True:
            start, place = self.centre - self.size // 2, round(self.source_sample(self.centre))
            if self.source_sample(start) >= self.heard.end if samples is None else place + self.size > self.searched:
                break
            self.mix += self._grain(*self._around_onset(place))
            done, self.mix = self.mix[:, : self.hop], np.pad(self.mix[:, self.hop :], ((0, 0), (0, self.hop)))
            self.centre += self.hop
            if start >= 0:
                yield done / (3 * OVERLAP / 8)
        self.heard.forget_before(min(place, self.searched) - (CONTEXT + 1) * self.size)

    def _search(self, limit: int) -> None:
        while self.searched < limit:
            for source in onsets(self.heard, self.searched, SEARCH * self.size, self.size):
                before, at = (np.abs(self._spectrum(source - back)).sum(0) for back in (self.size // 2, 0))
                self.onsets.append(
                    Onset(source, bisect_left(ALL_SAMPLES, float(source), key=self.source_sample), at > 1.5 * before)
                )
            self.searched += SEARCH * self.size

    def _around_onset(self, place: int) -> tuple[int, np.ndarray | None]:
        """Where to read the next grain instead of at `place`, and the bins that must keep their phase."""
        half = self.size // 2
        while self.onsets and self.onsets[0].source <= place - half:
            self.onsets.popleft()
        if not self.onsets or self.onsets[0].source >= place + half:
            return place, None
        onset = self.onsets[0]
        past = self.centre - onset.output
        return onset.source + min(max(past, -half), half), onset.bins if abs(past) < half else None

    def _spectrum(self, centre: int) -> np.ndarray:
        return np.fft.rfft(self.heard.read(centre - self.size // 2, self.size) * self.window)

    def _grain(self, place: int, unturned: np.ndarray | None) -> np.ndarray:
        """The input around `place`, its phases turned to continue the previous grain."""
        spectrum = self._spectrum(place)
        if self.previous is not None:
            # One turn for all channels keeps the stereo image; one for all bins of a peak keeps it crisp.
            turn = np.angle((self.previous * self._spectrum(place - self.hop).conj()).sum(0))
            level = np.abs(spectrum).sum(0)
            padded = np.pad(level, 1)
            peaks = np.flatnonzero((level >= padded[:-2]) & (level >= padded[2:]))
            if len(peaks):
                turn = turn[peaks[np.searchsorted((peaks[:-1] + peaks[1:]) / 2, np.arange(len(level)))]]
            if unturned is not None:
                turn[unturned] = 0
            spectrum = spectrum * np.exp(1j * turn)
        self.previous = spectrum
        return np.fft.irfft(spectrum) * self.window
