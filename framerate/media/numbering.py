"""What the names of pictures say: whether they are one sequence, and where each belongs in it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from framerate.core.errors import InputError

DIGITS = re.compile(r"([0-9]+)")
DATE = re.compile(r"(?<![0-9])(19|20)[0-9]{2}\D?[01][0-9]\D?[0-3][0-9]\D{0,4}[0-2][0-9]\D?[0-5][0-9]")  # with a time
LONGEST_GAP = 1000  # frames; numbers that jump further do not count frames


def places_of(files: Sequence[Path]) -> list[int]:
    """The frame that each of these files, in natural order, stands for. Missing numbers leave gaps."""
    in_order = list(range(len(files)))
    names = [DIGITS.split(file.stem) for file in files]
    if len({found[0] for file in files if (found := DATE.search(file.stem))}) > 1:
        return in_order
    counter = _counter(names)
    sequences: dict[str, list[int]] = defaultdict(list)
    for file, parts in zip(files, names, strict=True):
        at = counter if -counter < len(parts) else -2
        if len(parts) == 1:
            sequences[file.name].append(0)
        else:
            pattern = f"{''.join(parts[:at])}%d{''.join(parts[at + 1 :])}{file.suffix}"
            sequences[pattern.casefold()].append(int(parts[at]))
    if 2 * sum(len(numbers) for numbers in sequences.values() if len(numbers) > 1) <= len(files):
        return in_order  # they are named freely
    if len(sequences) > 1:
        first, second, *_ = sorted(sequences, key=lambda name: -len(sequences[name]))
        raise InputError(f"it holds more than one sequence, {first} and {second}; give one of them as a pattern")
    (numbers,) = sequences.values()
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    if 0 in steps:
        raise InputError(f"{files[steps.index(0)].name} and {files[steps.index(0) + 1].name} have the same number")
    usual = median_low(steps)
    if any(step % usual or not 0 < step <= LONGEST_GAP * usual for step in steps):
        return in_order
    return [(number - numbers[0]) // usual for number in numbers]


def _counter(names: Sequence[list[str]]) -> int:
    """Which of the parts of these split names counts the frames, from the end: the last number that varies."""
    places = range(-2, -max(map(len, names), default=0), -2)
    return next((at for at in places if len({parts[at] for parts in names if -at < len(parts)}) > 1), -2)
