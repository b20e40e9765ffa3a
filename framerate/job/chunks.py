"""The output's video in chunks: each is encoded on its own, finished atomically, and joined as it is.

Every chunk has `CHUNK` frames except the last, which is shorter and may be empty.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import count, islice
from pathlib import Path

import av

from framerate.core.files import atomic
from framerate.core.frames import Frame, Planes
from framerate.engine.loading import Model
from framerate.job.pipeline import pictures
from framerate.job.plan import Plan
from framerate.media.opening import open_source
from framerate.media.packet_file import read_packets, write_packets

CHUNK = 120
Run = tuple[int, int | None]  # chunks from the first up to the second; None for all that follow


@dataclass(frozen=True)
class Note:
    frames: int
    source_frames: int
    damage: str | None


def _packets_path(folder: Path, number: int) -> Path:
    return folder / f"{number:06}.packets"


def finished(folder: Path) -> dict[int, Note]:
    paths = sorted(folder.glob("*.packets"))
    return {int(path.stem): Note(**json.loads(path.with_suffix(".json").read_bytes())) for path in paths}


def missing_runs(notes: dict[int, Note], longest: int | None = None, expected: int = 0) -> list[Run]:
    """What is left to do; if asked, in runs of at most `longest` over the `expected` chunks."""
    last = min((number for number, note in notes.items() if note.frames < CHUNK), default=None)
    known = max([0, expected - 1, *(number + 1 for number in notes)]) if last is None else last
    runs: list[Run] = []
    for number in (*range(known), *[known] * (last is None)):
        if number not in notes:
            extends = runs and runs[-1][1] == number and (longest is None or number - runs[-1][0] < longest)
            runs.append((runs.pop()[0] if extends else number, None if number == known else number + 1))
    return runs


def make_chunks(plan: Plan, model: Model, folder: Path, run: Run, on_frame: Callable[[], None] = lambda: None) -> None:
    """One pipeline runs through; only the encoder is new for each chunk."""
    settings, clock, (first, last) = plan.settings, plan.clock, run
    source_frames: Counter[int] = Counter()

    def tally(frame: Frame) -> None:
        source_frames[clock.output_time(frame.time) * clock.rate // CHUNK] += 1

    def reported(made: Iterator[Planes]) -> Iterator[Planes]:
        for planes in islice(made, CHUNK):
            yield planes
            on_frame()

    source = open_source(plan.input, settings.input_fps, salvage=settings.salvage, gpu=model.cuda_index)
    with (
        closing(source),
        closing(pictures(source, model, clock, settings, first * CHUNK, last and last * CHUNK, tally)) as made,
    ):
        for number in count(first) if last is None else range(first, last):
            path = _packets_path(folder, number)
            with atomic(path) as partial:
                frames = write_packets(partial, plan.format.encode(reported(made), number * CHUNK))
                with atomic(path.with_suffix(".json")) as note:
                    note.write_text(json.dumps(asdict(Note(frames, source_frames[number], source.damage))))
            if frames < CHUNK:
                return


def joined(folder: Path) -> Iterator[av.Packet]:
    notes = finished(folder)
    for number in count():
        yield from read_packets(_packets_path(folder, number))
        if notes[number].frames < CHUNK:
            return
