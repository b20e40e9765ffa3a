"""Telling progressive, interlaced and telecined pictures apart, by how their fields fit together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from framerate.core.frames import block_means
from framerate.media.pixels import planes_of
from framerate.media.rates import Pace

Scan = Literal["progressive", "interlaced", "telecined"]
Order = Literal["tff", "bff", "auto"]  # top or bottom field first, or as the frames' flags say
PICTURES_PER_FRAME: dict[Scan, Fraction] = {
    "progressive": Fraction(1),
    "interlaced": Fraction(2),
    "telecined": Fraction(4, 5),
}

BROADCAST_HEIGHTS = (480, 486, 576, 1080, 1088)
REACH = 9  # frames on either side that have a say in a frame's scan
RUN = 6  # frames in a row that can prove a scan
CADENCE = 5  # telecine repeats each field once in so many frames
COLUMNS, BLOCK = 192, 8
STILL = 4  # a block whose mean squared change is less, in 8-bit levels, shows only noise


class Fit(NamedTuple):
    """How a frame's fields fit each other and those of the frame before. All None where too little moves."""

    is_combed: bool | None = None
    order: Order | None = None
    repeated: Literal["top", "bottom"] | None = None


@dataclass
class Sample:
    """A run of frames that the survey measured."""

    fits: list[Fit]
    is_flagged: bool = False
    step: float | None = None  # seconds from frame to frame


def may_have_fields(frame: av.VideoFrame, rates: Iterable[Fraction | None], container: str) -> bool:
    """Flags are only a hint: film is often flagged as interlaced, and captures often are not."""
    is_broadcast = frame.height in BROADCAST_HEIGHTS and any(rate and round(rate) in (25, 30) for rate in rates)
    is_capture = frame.width in (352, 640, 704, 720) or container in ("mpegts", "mpeg", "avi")
    return frame.interlaced_frame or (is_broadcast and is_capture)


class Comber:
    """Measures consecutive frames."""

    def __init__(self) -> None:
        self.scaler = VideoReformatter()
        self.previous: tuple[np.ndarray, np.ndarray] | None = None

    def _fields(self, frame: av.VideoFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each field's share of the filter 1, -4, 6, -4, 1 down the rows, which passes little but combing."""
        width = max(min(frame.width, COLUMNS) // BLOCK, 1) * BLOCK
        height = max(frame.height, 2 * BLOCK + 4)
        grey = self.scaler.reformat(frame, width, height, "gray", Colorspace.ITU601, interpolation="AREA", threads=1)
        rows = planes_of(grey, np.dtype("u1"))[0][: (height - 4) // (2 * BLOCK) * 2 * BLOCK + 4]
        top, bottom = rows[::2].astype(np.float32), rows[1::2].astype(np.float32)
        return (top[:-2] + 6 * top[1:-1] + top[2:]) / 8, (bottom[:-2] + bottom[1:-1]) / 2

    def _advance(self, frame: av.VideoFrame) -> tuple[np.ndarray, ...] | None:
        """The fields of this frame and of the one before, if there is one of its size."""
        earlier, self.previous = self.previous, self._fields(frame)
        return (*self.previous, *earlier) if earlier and earlier[0].shape == self.previous[0].shape else None

    def change(self, frame: av.VideoFrame) -> float:
        """How much the frame differs from the one before."""
        fields = self._advance(frame)
        return float(np.square(np.subtract(fields[:2], fields[2:])).mean()) if fields else np.inf

    def fit(self, frame: av.VideoFrame) -> Fit:
        if not (fields := self._advance(frame)):
            return Fit()
        top, bottom, old_top, old_bottom = fields
        pairs = ((top, old_top), (bottom, old_bottom), (top, bottom), (top, old_bottom), (old_top, bottom))
        energies = np.array([block_means(np.square(first - second), BLOCK).ravel() for first, second in pairs])
        change = energies[:2].max(0)
        moving = change > max(STILL, change.max(initial=0) / 30)
        return _judged(*energies[:, moving].mean(1).tolist()) if moving.any() else Fit()


def _judged(top: float, bottom: float, own: float, if_tff: float, if_bff: float) -> Fit:
    """From each field's change, and the combing of the frame and of its two weavings with the frame before.

    Detail and noise comb all three alike. Motion adds the more, the further apart in time the fields are.
    """
    repeated: Literal["top", "bottom"] | None = "top" if 5 * top < bottom else "bottom" if 5 * bottom < top else None
    near, far = sorted((if_tff, if_bff))
    motion, spread = (top + bottom) / 2, max(far, own) - min(near, own)
    if spread < 0.15 * motion:
        return Fit(repeated=repeated)
    if near - own > 0.5 * spread:
        return Fit(False, None, repeated)
    order: Order = "tff" if if_tff < if_bff else "bff"
    return Fit(True, order, repeated) if far - near > 0.5 * spread else Fit(repeated=repeated)


def _proven_scan(fits: Sequence[Fit], place: int, rate: Fraction) -> Scan | None:
    """The scan of frame `place`, if the frames around it leave no doubt."""
    margin = 0 if fits[place].is_combed else 2  # a cycle has two whole frames outside its repeats
    starts = range(place - CADENCE - margin, place + margin + 1)
    if round(rate) == 30 and any(_is_cadence(fits, start) for start in starts):
        return "telecined"
    sides = fits[max(place - RUN, 0) : place + 1], fits[place : place + RUN + 1]
    for side in sides:
        orders = [fit.order for fit in side if fit.is_combed and not fit.repeated]
        if len(orders) >= RUN - 1 and len(set(orders)) == 1 and not any(fit.is_combed is False for fit in side):
            return "interlaced"
    for side in sides:
        if sum(fit.is_combed is False for fit in side) >= RUN - 1 and not any(fit.is_combed for fit in side):
            return "progressive"
    return None


def _is_cadence(fits: Sequence[Fit], start: int) -> bool:
    """Whether one field repeats at `start` and five frames later, and the other once, halfway between."""
    repeats = [fit.repeated for fit in fits[start : start + CADENCE + 1]] if start >= 0 else []
    return (
        len(repeats) > CADENCE
        and repeats[0] == repeats[-1] is not None
        and not (repeats[1] or repeats[4])
        and {repeats[0], *repeats[2:4]} == {"top", "bottom", None}
    )


def _tally(fits: Iterable[Fit]) -> tuple[int, int, int]:
    """How many frames are whole, how many are combed, and how many of those agree on the order."""
    votes = Counter(fit.order for fit in fits if fit.is_combed is not None)
    return votes[None], votes["tff"] + votes["bff"], max(votes["tff"], votes["bff"])


def local_scan(fits: Sequence[Fit], rate: Fraction, usual: Scan) -> Scan:
    """That of the middle frame. Where little moves, it is the `usual` one."""
    whole, combed, agreeing = _tally(fits)
    proven = _proven_scan(fits, len(fits) // 2, rate)
    if proven == "progressive" and usual == "telecined" and combed:  # slow film shows few of its combs
        return usual
    is_likely_combed = usual == "progressive" and agreeing >= RUN and agreeing > 2 * whole
    return proven or ("interlaced" if is_likely_combed else usual)


def field_order(fits: Sequence[Fit], usual: Order) -> Order:
    """Fast motion gives stray votes, so only a large majority overrules."""
    _, combed, agreeing = _tally(fits)
    if agreeing < max(RUN - 1, 0.85 * combed):
        return usual
    return "tff" if sum(fit.order == "tff" for fit in fits) == agreeing else "bff"


def usual_scan(samples: Sequence[Sample], pace: Pace) -> tuple[Scan, Order, Scan]:
    """The scan and order to assume where the pictures do not tell; and the scan that the video's rate follows."""
    found: Counter[Scan | None] = Counter()
    fits: list[Fit] = []
    for sample in samples:
        if pace.has_pulldown and sample.step and sample.step * pace.rate > 1.15:
            found["telecined"] += 1
            continue
        scans = {_proven_scan(sample.fits, place, pace.rate) for place in range(len(sample.fits))} - {None}
        found.update(scans - {"progressive"} or scans)
        fits += sample.fits
    is_flagged = any(sample.is_flagged for sample in samples)
    whole, combed, agreeing = _tally(fits)
    order = field_order(fits, "auto")
    if order == "auto" and not is_flagged:
        order = "bff" if 2 * sum(fit.order == "bff" for fit in fits) > combed else "tff"
    if found["interlaced"] >= max(min(found.total() / 10, 2), 1):
        return "interlaced", order, "interlaced"
    if found["telecined"]:
        return "telecined", order, "progressive" if 3 * found["progressive"] > found["telecined"] + 3 else "telecined"
    is_combed = 2 * combed >= whole if is_flagged else agreeing >= max(2 * RUN, 2 * whole, 0.85 * combed)
    scan: Scan = "interlaced" if is_combed else "progressive"
    return scan, order, scan
