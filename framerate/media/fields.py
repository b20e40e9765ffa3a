"""Turning interlaced and telecined stretches of a video into whole frames."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import groupby

import av
import numpy as np

from framerate.core.streams import in_context
from framerate.media.decoding import Timed
from framerate.media.filters import Chain, Filter
from framerate.media.info import Survey
from framerate.media.rates import FIELD, FILM, is_pulldown
from framerate.media.scan import CADENCE, REACH, Comber, Fit, Order, Scan, field_order, local_scan, may_have_fields

CONTEXT = 2 * REACH + CADENCE  # after so many frames, it no longer matters where reading began


def whole_frames(frames: Iterable[Timed], survey: Survey, container: str) -> Iterator[Timed]:
    """Progressive frames as they are, a frame for each interlaced field, and film as it was before telecine."""
    if survey.pace.has_pulldown:
        frames = _without_pulldown(frames)
    latest = Fraction(-1)
    for (scan, order), stretch in groupby(_scanned(frames, survey, container), lambda entry: entry[1]):
        for frame in _restored((frame for frame, _ in stretch), scan, order, survey.pace.rate):
            if frame.time > latest:
                latest = frame.time
                yield frame


def _without_pulldown(frames: Iterable[Timed]) -> Iterator[Timed]:
    """Film frames that are timed for two and three fields in turn, put back on the film's own grid."""
    for window in in_context(frames, 2, 2):
        frame = window[2]
        assert frame is not None
        gaps = np.diff([float(entry.time / FIELD) if entry else np.nan for entry in window])
        if is_pulldown(gaps[:-1], gaps[1:]).any():
            is_late = abs(gaps[1] - 3) < 0.1 and not abs(gaps[2] - 3) < 0.1
            frame = Timed(frame.picture, round((frame.time - is_late * FIELD / 2) * FILM) / FILM, 1 / FILM)
        yield frame


def _scanned(frames: Iterable[Timed], survey: Survey, container: str) -> Iterator[tuple[Timed, tuple[Scan, Order]]]:
    """Each frame with its scan, which only the frames within `REACH` and the survey decide."""
    rate = survey.pace.rate

    def is_suspect(frame: Timed) -> bool:
        return survey.scan != "progressive" or (
            not survey.is_scan_forced and may_have_fields(frame.picture, [rate], container)
        )

    for is_measured, run in groupby(frames, is_suspect):
        if not is_measured:
            yield from ((frame, ("progressive", "auto")) for frame in run)
            continue
        comber = Comber()
        for window in in_context(((frame, comber.fit(frame.picture)) for frame in run), REACH, REACH):
            frame, _ = window[REACH]  # type: ignore[misc]
            fits = [entry[1] if entry else Fit() for entry in window]
            scan = survey.scan if survey.is_scan_forced else local_scan(fits, rate, survey.scan)
            if scan == "telecined" and frame.duration == 1 / FILM:  # it is film already
                scan = "progressive"
            yield frame, (scan, "auto" if scan == "progressive" else field_order(fits, survey.order))


def _restored(frames: Iterator[Timed], scan: Scan, order: Order, rate: Fraction) -> Iterator[Timed]:
    if scan == "progressive":
        return frames
    if scan == "interlaced":
        return _filtered(frames, [("bwdif", f"mode=send_field:parity={order}")], 2, rate)
    matching: list[Filter] = [
        ("fieldmatch", f"order={order}:combmatch=full"),
        ("bwdif", f"mode=send_frame:parity={order}:deint=interlaced"),
    ]
    return _decimated(_filtered(frames, matching, 1, rate), rate)


def _filtered(frames: Iterable[Timed], filters: Sequence[Filter], parts: int, rate: Fraction) -> Iterator[Timed]:
    """Through filters that make `parts` pictures of each. They keep the order, but not our times."""
    slots: deque[tuple[Fraction, Fraction]] = deque()

    def noted() -> Iterator[av.VideoFrame]:
        for picture, time, duration in frames:
            step = max(duration, 1 / rate) / parts
            slots.extend((time + part * step, step) for part in range(parts))
            picture.pts, picture.time_base = round(time * 90000), Fraction(1, 90000)
            yield picture

    return (Timed(picture, *slots.popleft()) for picture in Chain[av.VideoFrame](filters).run(noted()))


def _decimated(frames: Iterable[Timed], video_rate: Fraction) -> Iterator[Timed]:
    """Drop the duplicate among each five field-matched frames, and space the other four evenly.

    Groups are counted from the video's start, so the result is the same wherever reading began.
    """
    step, comber = CADENCE / (4 * video_rate), Comber()

    def number(frame: Timed) -> int:
        return math.floor(frame.time * video_rate + Fraction(1, 4))

    for group, members in groupby(frames, lambda frame: number(frame) // CADENCE):
        kept = list(members)
        changes = [comber.change(frame.picture) for frame in kept]
        if len(kept) > 4:
            del kept[int(np.argmin(changes))]
        first = min(number(kept[0]) % CADENCE, max(4 - len(kept), 0))  # film may begin within a group
        for place, frame in enumerate(kept[:4], first):
            yield Timed(frame.picture, (4 * group + place) * step, step)
