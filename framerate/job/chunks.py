"""The output's video in chunks: each is encoded on its own, finished atomically, and joined as it is.

Every chunk has `CHUNK` frames except the last, which is shorter and may be empty.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from itertools import count, islice
from pathlib import Path

from framerate.core.cores import cores
from framerate.core.files import atomic, remove
from framerate.core.frames import Frame
from framerate.engine.loading import Model
from framerate.job.pipeline import pictures
from framerate.job.plan import Plan
from framerate.media.encoder import Encoder
from framerate.media.opening import open_input
from framerate.media.packet_file import PacketWriter

CHUNK = 120
FEW_CORES = 4
Run = tuple[int, int | None]  # chunks from the first up to the second; None for all that follow


@dataclass(frozen=True)
class Note:
    frames: int
    source_frames: int
    damage: str | None
    cuts: int | None  # None where they were not counted
    repeats: int | None


class Tally:
    """What a pipeline reads and finds, by the chunk in which it is shown."""

    def __init__(self, plan: Plan) -> None:
        self.clock = plan.clock
        self.source_frames: Counter[int] = Counter()
        self.cuts: Counter[int] = Counter()
        self.repeats: Counter[int] = Counter()

    def on_read(self, frame: Frame) -> None:
        if frame.time >= self.clock.start:
            self.source_frames[self.clock.output_time(frame.time) * self.clock.rate // CHUNK] += 1

    def on_edit(self, number: int, cuts: int, repeats: int) -> None:
        self.cuts[number // CHUNK] += cuts
        self.repeats[number // CHUNK] += repeats

    def note(self, number: int, frames: int, damage: str | None) -> Note:
        return Note(frames, self.source_frames[number], damage, self.cuts[number], self.repeats[number])


def _packets_path(folder: Path, number: int) -> Path:
    return folder / f"{number:06}.packets"


def _numbers(folder: Path) -> list[int]:
    """By name, since macOS puts a `._` twin beside each file on some disks."""
    return sorted(int(path.stem) for path in folder.glob("*.packets") if path.stem.isdecimal())


def finished(folder: Path) -> dict[int, Note]:
    paths = {number: _packets_path(folder, number).with_suffix(".json") for number in _numbers(folder)}
    uncounted = {"cuts": None, "repeats": None}
    return {
        number: Note(**uncounted | json.loads(path.read_bytes())) for number, path in paths.items() if path.exists()
    }


def keep_only(folder: Path, is_wanted: Callable[[int, Note], bool]) -> None:
    notes = finished(folder)
    for number in _numbers(folder):
        if number not in notes or not is_wanted(number, notes[number]):
            remove(_packets_path(folder, number))
            remove(_packets_path(folder, number).with_suffix(".json"))


def in_order(folder: Path) -> Iterator[Path]:
    """The files of packets, up to the last chunk's."""
    notes = finished(folder)
    for number in count():
        yield _packets_path(folder, number)
        if notes[number].frames < CHUNK:
            return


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
    """One pipeline runs through. A second thread opens each chunk's encoder early, and drains it."""
    (first, last), tally = run, Tally(plan)
    # Where one encoder fills the cores that the model would use, a second would only take memory.
    overlaps = model.device != "cpu" or cores() > FEW_CORES
    source = open_input(plan.input, plan.settings, gpu=model.cuda_index, known=plan.format.info)
    made = pictures(
        source, model, plan.clock, plan.settings, first * CHUNK, last and last * CHUNK, tally.on_read, tally.on_edit
    )
    opening: Future[Encoder] | None = None
    draining: Future[None] | None = None
    with closing(source), closing(made), ThreadPoolExecutor(1) as beside:
        for number in count(first) if last is None else range(first, last):
            encoder = (opening or beside.submit(Encoder, plan.format, number * CHUNK)).result()
            opening, path = None, _packets_path(folder, number)
            with ExitStack() as stack:
                file = stack.enter_context(closing(PacketWriter(stack.enter_context(atomic(path)))))
                for planes in islice(made, CHUNK):
                    file.write(encoder.push(planes))
                    on_frame()
                    if overlaps and encoder.count == CHUNK * 3 // 4 and number + 1 != last:
                        opening = beside.submit(Encoder, plan.format, (number + 1) * CHUNK)
                if draining:
                    draining.result()
                note = tally.note(number, encoder.count, source.damage)
                draining = beside.submit(_drain, encoder, file, path, note, stack.pop_all())
            del encoder  # so that its memory goes when it is drained
            if note.frames < CHUNK:
                break
        if draining:
            draining.result()


def _drain(encoder: Encoder, file: PacketWriter, path: Path, note: Note, publishing: ExitStack) -> None:
    with publishing:
        file.write(encoder.push(None))
        with atomic(path.with_suffix(".json")) as partial:
            partial.write_text(json.dumps(asdict(note)))
