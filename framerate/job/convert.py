"""One input to one output, and a batch of those."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from framerate.core.errors import FramerateError, InputError, ModelError, OutputError
from framerate.core.frames import Planes
from framerate.core.reports import Listener, Progress, Result
from framerate.core.settings import Settings
from framerate.engine.loading import load_model
from framerate.job.chunks import CHUNK, Tally, finished, in_order, keep_only
from framerate.job.destination import Destination, file_ids
from framerate.job.naming import Job
from framerate.job.pipeline import pictures
from framerate.job.plan import Plan, clock_for
from framerate.job.spread import make_missing
from framerate.job.work_folder import resumed, work_folder
from framerate.media.demux import STDIO
from framerate.media.opening import open_input
from framerate.media.packet_file import read_packets
from framerate.media.reader import VideoFile
from framerate.media.source import Source
from framerate.media.trials import video_format
from framerate.media.writer import Writer, writing

log = logging.getLogger("framerate")


def convert_all(
    jobs: Sequence[Job], settings: Settings, listener: Listener | None = None, *, dry_run: bool = False
) -> Iterator[Result]:
    """A result for each job. A bad input fails alone; a model that cannot be loaded raises."""
    inputs = file_ids([job.input for job in jobs])
    for job in jobs:
        result, start = Result(job.input, None if job.is_earlier_result else job.output), time.perf_counter()
        try:
            with writing(job.output):
                destination = Destination(job, settings)
                if job.is_earlier_result or _is_done(job, destination, settings):
                    result.status = "skipped"
                else:
                    with contextlib.closing(open_input(job.input, settings)) as source:
                        destination.check(inputs | file_ids(source.files))
                        Conversion(job, source, settings, result, listener).run(destination, dry_run=dry_run)
        except ModelError:
            raise
        except FramerateError as error:
            result.error = error
        result.seconds = time.perf_counter() - start
        yield result


def _is_done(job: Job, destination: Destination, settings: Settings) -> bool:
    if not (settings.skips_existing and destination.existing()) or destination.is_half_published:
        return False
    if job.is_anothers(settings):
        raise OutputError(f"{job.output} exists, but was made from another input (--overwrite replaces it)")
    return True


class Conversion:
    def __init__(self, job: Job, source: Source, settings: Settings, result: Result, listener: Listener | None) -> None:
        # A cluster's devices are its workers' business; loading here still checks the weights.
        models = [load_model(settings, device) for device in (["cpu"] if settings.cluster else settings.devices)]
        self.source, self.model, self.result, self.listener = source, models[0], result, listener
        info, clock = source.info, clock_for(settings, source.info, job.container)
        format = video_format(info, job.container, settings, clock.rate, self.model.cuda_index)
        settings = replace(settings, weights=settings.weights and settings.weights.absolute())
        self.plan = Plan(job.input.absolute(), settings, clock, format)
        self.progress = Progress(job.input, 0, self.plan.expected_frames)
        result.input_fps, result.output_fps, result.encoder = str(info.rate), str(clock.rate), format.encoding.encoder
        result.device = settings.cluster or ",".join(model.device for model in models)
        if job.is_in_batch and clock.keeps_speed and clock.rate < info.rate * 0.99:
            log.warning("%s: its rate is lowered, from %.5g to %.5g fps", job.input, info.rate, clock.rate)

    def run(self, destination: Destination, *, dry_run: bool) -> None:
        result, expected = self.result, self.plan.expected_frames
        if destination.is_pictures:
            destination.check(frames=expected or 1)
        is_long = (expected or CHUNK + 1) > CHUNK
        if dry_run or is_long:  # find out now, not hours later, whether the output can be written
            with self._writer(None) as rehearsal:
                rehearsal.rehearse()
        if dry_run:
            result.status, result.output_frames = "planned", expected
            return
        if destination.output == STDIO:
            self._streamed(STDIO)
        else:
            with work_folder(destination.place) as folder:
                path = destination.staged(folder)
                if is_long and self.source.files and self.plan.format.container.can_join:
                    self._chunked(folder, path)
                else:
                    keep_only(folder, lambda *_: False)
                    self._streamed(path)
                destination.publish(path, self.progress.done)
        result.status = "converted"

    def _writer(self, path: Path | None) -> Writer:
        writer = Writer(path, self.plan.format, self.source, self.plan.clock, self.plan.settings)
        self.result.not_kept = writer.losses
        return writer

    def _advance(self, frames: int) -> None:
        self.progress = replace(self.progress, done=self.progress.done + frames)
        if self.listener:
            self.listener(self.progress)

    def _count(self, frames: int) -> None:
        self.progress, self.result.output_frames = replace(self.progress, done=frames), frames
        if not frames:
            raise InputError("it has no frames from --start on" if self.plan.clock.start else "it has no frames")

    def _streamed(self, path: Path) -> None:
        plan, result, tally = self.plan, self.result, Tally(self.plan)
        if isinstance(self.source, VideoFile):
            self.source.gpu = self.model.cuda_index

        def reported(made: Iterator[Planes]) -> Iterator[Planes]:
            for planes in made:
                yield planes
                self._advance(1)

        self._advance(0)
        with self._writer(path) as writer:
            made = pictures(self.source, self.model, plan.clock, plan.settings, 0, None, tally.on_read, tally.on_edit)
            with contextlib.closing(made):
                writer.write(reported(made))
        result.input_frames, result.damage = tally.source_frames.total(), self.source.damage
        result.cuts, result.repeats = tally.cuts.total(), tally.repeats.total()
        self._count(self.progress.done)

    def _chunked(self, folder: Path, path: Path) -> None:
        result, self.plan = self.result, resumed(folder, self.plan, self.source)
        result.encoder = self.plan.format.encoding.encoder
        self.progress = replace(self.progress, resumed=sum(note.frames for note in finished(folder).values()))
        self._advance(self.progress.resumed)
        make_missing(self.plan, folder, self._advance)
        notes = finished(folder).values()
        self._count(sum(note.frames for note in notes))
        with self._writer(path) as writer:
            writer.join(read_packets(in_order(folder)))
        result.input_frames = sum(note.source_frames for note in notes)
        result.damage = next((note.damage for note in notes if note.damage), None)
        if all(note.cuts is not None for note in notes):
            result.cuts, result.repeats = (
                sum(note.cuts or 0 for note in notes),
                sum(note.repeats or 0 for note in notes),
            )
