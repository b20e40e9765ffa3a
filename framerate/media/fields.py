"""Interlaced and telecined video: recognising it, and turning it into whole frames."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import groupby
from typing import Literal

import av
import numpy as np

from framerate.core.frames import Frame
from framerate.media.filters import Chain, Filter

Scan = Literal["progressive", "interlaced", "telecined"]
BROADCAST_HEIGHTS = (480, 486, 576, 1080, 1088)


def classify(runs: Iterable[Iterable[av.VideoFrame]], is_flagged: bool, rate: Fraction) -> tuple[Scan, str]:
    """The kind of scan and its field order, from runs of consecutive frames.

    Flags are only the default: film is often flagged as interlaced, and captures often are not.
    """
    votes: Counter[str] = Counter()
    for run in runs:
        for frame in list(map(_verdicts, Chain[av.VideoFrame]([("idet", None)]).run(run)))[1:-1]:
            votes.update(frame)
    combed, clean, repeated = votes["tff"] + votes["bff"], votes["progressive"], votes["top"] + votes["bottom"]
    order = "auto" if is_flagged else "tff" if votes["tff"] >= votes["bff"] else "bff"
    is_one_sided = max(votes["tff"], votes["bff"]) > 0.9 * combed
    if (
        round(rate) == 30
        and min(votes["top"], votes["bottom"]) >= 2
        and combed >= 3
        and repeated > 0.25 * (combed + clean)
    ):
        return "telecined", order
    if is_flagged:
        return ("progressive" if clean >= 12 and not combed else "interlaced"), order
    return ("interlaced" if combed >= 8 and combed > 5 * clean and is_one_sided else "progressive"), order


def _verdicts(frame: av.VideoFrame) -> Sequence[str]:
    return [frame.metadata.get(f"lavfi.idet.{key}.current_frame", "") for key in ("single", "repeated")]


def filters(scan: Scan, order: str) -> list[Filter]:
    if scan == "interlaced":
        return [("bwdif", f"mode=send_field:parity={order}")]
    return [
        ("fieldmatch", f"order={order}:combmatch=full"),
        ("bwdif", f"mode=send_frame:parity={order}:deint=interlaced"),
    ]


def decimated(frames: Iterable[Frame], video_rate: Fraction) -> Iterator[Frame]:
    """Drop the duplicate among each five field-matched frames, and space the other four evenly.

    Groups are counted from the video's start, so the result is the same wherever reading began.
    """
    step, previous = 5 / (4 * video_rate), None
    for group, members in groupby(frames, lambda frame: round(frame.time * video_rate) // 5):
        kept, changes = list(members), []
        for frame in kept:
            changes.append(
                np.inf if previous is None else np.abs(frame.reduced.astype(np.int16) - previous.reduced).mean()
            )
            previous = frame
        if len(kept) > 4:
            del kept[int(np.argmin(changes))]
        yield from (
            replace(frame, time=(4 * group + place) * step, duration=step) for place, frame in enumerate(kept[:4])
        )
