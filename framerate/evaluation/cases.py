"""What `eval` scores on: thinned clips, and triplets in the layouts of the public benchmarks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

from natsort import natsorted

from framerate.core.errors import InputError
from framerate.core.frames import Frame
from framerate.media.info import VideoInfo
from framerate.media.opening import open_source, videos_in
from framerate.media.sequence import PictureSequence
from framerate.media.source import Source

# The first frame, the true middle and the last.
TRIPLETS = (
    ("im1.png", "im2.png", "im3.png"),  # Vimeo90K
    ("frame_00.png", "frame_01_gt.png", "frame_02.png"),  # UCF101
    ("frame10.png", "frame10i11.png", "frame11.png"),  # Middlebury
    ("0.png", "t.png", "1.png"),
)
MIDDLEBURY_TRUTH = "other-gt-interp"
VIMEO_LIST = "tri_testlist.txt"


@dataclass(frozen=True)
class Case:
    """Every `factor`-th frame is kept, and those between are rebuilt."""

    name: str
    info: VideoInfo
    factor: int
    frames: Callable[[], Iterator[Frame]]  # reads them afresh, so that none need be held


def cases(paths: Sequence[Path], factor: int, rebuilt: int, start: Fraction) -> Iterator[Case]:
    for path in paths:
        if triplets := _triplets(path):
            for files in triplets:
                name = str(files[0].parent.relative_to(path.parent))
                yield _case(name, lambda files=files: PictureSequence(files, None, salvage=False), 2, 3, Fraction(0))  # type: ignore[misc]
        else:
            count = -(-rebuilt // (factor - 1)) * factor + 1
            for clip in videos_in(path) or [path]:
                yield _case(str(clip), lambda clip=clip: open_source(clip), factor, count, start)  # type: ignore[misc]


def _case(name: str, opened: Callable[[], Source], factor: int, count: int, start: Fraction) -> Case:
    def frames() -> Iterator[Frame]:
        with closing(opened()) as source:
            yield from islice((frame for frame in source.frames(start, 1) if frame.time >= start), count)

    try:
        with closing(opened()) as source:
            if not source.files:
                raise InputError("eval needs a file, not a pipe")
            return Case(name, source.info, factor, frames)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _triplets(root: Path) -> list[list[Path]]:
    if not root.is_dir():
        return []
    folders = natsorted([root, *(path for path in root.rglob("*") if path.is_dir())])
    if (root / VIMEO_LIST).is_file():
        listed = set((root / VIMEO_LIST).read_text().split())
        folders = [folder for folder in folders if f"{folder.parent.name}/{folder.name}" in listed]
    found = []
    for folder in folders:
        for names in TRIPLETS:
            files = [folder / name for name in names]
            if not files[1].exists():  # Middlebury keeps its truth in a tree of its own
                files[1] = folder.parent.parent / MIDDLEBURY_TRUTH / folder.name / names[1]
            if all(file.is_file() for file in files):
                found.append(files)
    return found
