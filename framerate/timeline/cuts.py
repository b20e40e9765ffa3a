"""Telling a cut from a pan, a flash or a fade, by how well motion explains a pair of thumbnails."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framerate.core.frames import Frame
from framerate.core.streams import in_context

BLOCK = (9, 8)
REACH = (8, 14)
CHROMA_GAIN = 2
UNEXPLAINED = (0.64, 1.0)  # an error that is a cut anywhere, in grey and in colour
DOUBTFUL = 0.5  # one that is a cut if it stands out from its neighbours
RELIT = 0.55  # one that noise in the dark may cause
FLASH = 20  # levels of brightness
DIMMEST = 0.7  # levels of contrast in which a scene can still be made out
FAINT = 4  # levels of contrast that count as none


class Pair:
    """Two thumbnails. Its errors are shares of their contrast: 0 is a perfect match."""

    def __init__(self, first: Frame, second: Frame) -> None:
        self.pictures = first.thumbnail, second.thumbnail

    @cached_property
    def _levelled(self) -> tuple[np.ndarray, np.ndarray]:
        """Both pictures at one brightness and contrast, since flashes and fades change only those."""
        first, second = (picture - 128 for picture in self.pictures)
        spreads = [float(picture[0].std()) + FAINT for picture in (first, second)]
        for picture, spread in zip((first, second), spreads, strict=True):
            picture[0] -= picture[0].mean()
            picture[1:] *= CHROMA_GAIN
            picture *= max(spreads) / spread
        return first, second

    @cached_property
    def _contrast(self) -> float:
        return _contrast(np.stack(self._levelled)) + FAINT / 3

    @cached_property
    def still_error(self) -> float:
        return float(np.abs(np.subtract(*self._levelled)).mean()) / self._contrast

    @property
    def is_unexplained(self) -> bool:
        """Without colour, chance matches are better, so less error is needed."""
        colour = max(float(picture[1:].std((1, 2)).sum()) for picture in self.pictures)
        return self.moved_error > float(np.interp(colour, (0.5, 3), UNEXPLAINED))

    @property
    def is_relit(self) -> bool:
        """Whether one picture is the other in far less light, as between the flashes of a strobe."""
        dim, lit = sorted((picture[:1] for picture in self.pictures), key=np.std)
        if not DIMMEST < dim.std() < lit.std() / 2:
            return False
        dim, lit = (dim - dim.mean()) * (lit.std() / dim.std()), lit - lit.mean()
        return _best_matches(dim, lit) + _best_matches(lit, dim) < RELIT * (_contrast(dim) + _contrast(lit))

    @cached_property
    def moved_error(self) -> float:
        """What is left after each block of either picture has found its best match in the other."""
        first, second = self._levelled
        return (_best_matches(first, second) + _best_matches(second, first)) / 2 / self._contrast


def _blocks(pictures: np.ndarray) -> np.ndarray:
    return pictures.reshape(*pictures.shape[:-2], -1, BLOCK[0], pictures.shape[-1] // BLOCK[1], BLOCK[1])


def _contrast(pictures: np.ndarray) -> float:
    blocks = _blocks(pictures)
    return float(np.abs(blocks - blocks.mean((-3, -1), keepdims=True)).mean())


def _best_matches(first: np.ndarray, second: np.ndarray) -> float:
    padded = np.pad(second, ((0, 0), (REACH[0],) * 2, (REACH[1],) * 2), mode="edge").astype(np.int16)
    moved = sliding_window_view(padded, first.shape[1:], (1, 2))  # plane, down, across, rows, columns
    error = np.abs(moved - first.astype(np.int16)[:, None, None]).sum(0, dtype=np.int16)
    sums = _blocks(error).sum(3, dtype=np.float32) @ np.ones(BLOCK[1], np.float32)
    return float(sums.min((0, 1)).mean()) / (len(first) * BLOCK[0] * BLOCK[1])


def _is_flash(frames: Sequence[Frame | None]) -> bool:
    """Whether the middle pair of six frames enters or leaves a brief brightening or darkening of one scene."""
    for begin, end in ((2, 4), (2, 5), (1, 3), (0, 3)):
        first, last, lit = frames[begin], frames[end], frames[3 if begin == 2 else 2]
        if first and last and lit:
            gains = [lit.thumbnail[0].mean() - side.thumbnail[0].mean() for side in (first, last)]
            if (min(gains) > FLASH or max(gains) < -FLASH) and not Pair(first, last).is_unexplained:
                return True
    return False


def _is_fade(frames: Sequence[Frame | None]) -> bool:
    """Whether the middle pair of four loses or gains most of its contrast, in step with a neighbour."""
    spreads = np.array([frame.thumbnail[0].std() if frame else np.nan for frame in frames])
    into, step, onward = np.diff(spreads)
    return bool(spreads[1:3].min() < 0.6 * spreads[1:3].max() and max(np.nan_to_num([into, onward]) / step) > 0.35)


def _is_cut(frames: Sequence[Frame | None]) -> bool:
    """Between the middle two of six frames."""
    before, pair, after = (Pair(first, second) if first and second else None for first, second in pairwise(frames[1:5]))
    if pair is None or pair.still_error < DOUBTFUL or pair.moved_error < DOUBTFUL:
        return False
    if not pair.is_unexplained:
        beside = [neighbour.moved_error for neighbour in (before, after) if neighbour]
        if not beside or pair.moved_error < 3 * max(beside):
            return False
    return not pair.is_relit and not _is_flash(frames) and not _is_fade(frames[1:5])


def with_cuts(frames: Iterable[Frame]) -> Iterator[tuple[Frame, bool]]:
    """Each frame, and whether a new shot begins right after it."""
    for window in in_context(frames, 2, 3):
        assert window[2] is not None
        yield window[2], _is_cut(window)
