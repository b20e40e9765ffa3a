"""Finding the sample at which a clap, a hit or a note begins."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framerate.media.backlog import Backlog

BLOCKS = 32  # in the least distance between two onsets
ATTACK = 4  # blocks over which energy is summed
RISE = 4  # how far an onset's energy exceeds any just before it; a voice's or an engine's pulses do not
SILENCE = 1e-8  # mean square
RINGING = 3  # samples by which a filtered click runs ahead of itself
CONTEXT = 3  # least distances that are read on either side


def onsets(heard: Backlog, start: int, count: int, apart: int) -> list[int]:
    """Those in `count` samples from `start`. Of two that are nearer than `apart`, only the stronger."""
    first, block = start - CONTEXT * apart, apart // BLOCKS
    wave = heard.read(first - 1, count + 2 * CONTEXT * apart + 1)
    # The slope shows a click over loud low notes.
    powers = np.square([wave[:, 1:], np.diff(wave)]).sum(1)
    energies = sliding_window_view(powers.reshape(2, -1, block).mean(2), ATTACK, 1).mean(2)
    earlier = _running_peak(energies, BLOCKS + ATTACK, -ATTACK)
    rises = np.maximum(energies - RISE * earlier - SILENCE, 0)
    strength = rises.sum(0, keepdims=True)
    is_strongest = (strength > _running_peak(strength, BLOCKS, -1)) & (strength >= _running_peak(strength, 0, BLOCKS))
    found = []
    for index in np.flatnonzero(is_strongest).tolist():
        if 0 <= index * block - CONTEXT * apart < count:
            # Late is safe: a slowed onset that was marked early is heard earlier still.
            row, begin = rises[:, index].argmax(), (index - 1) * block
            attack = powers[row, begin : (index + ATTACK) * block]
            background = powers[row, begin - apart // 2 : begin].max()
            level = min(max(attack.max() / 10, 2 * background), attack.max())
            found.append(first + begin + int(np.argmax(attack >= level)) + RINGING)
    return found


def _running_peak(rows: np.ndarray, back: int, ahead: int) -> np.ndarray:
    """For each column i, the largest value from column i - back to i + ahead."""
    padded = np.pad(rows, ((0, 0), (back, max(ahead, 0))))
    return sliding_window_view(padded, back + ahead + 1, 1).max(2)[:, : rows.shape[1]]
