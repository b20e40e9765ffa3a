"""One input to one output, and a batch of those."""

from __future__ import annotations

import contextlib
import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import av

from framerate.core.errors import FramerateError, InputError, ModelError, OutputError
from framerate.core.files import publish
from framerate.core.frames import Frame, Planes
from framerate.core.reports import Listener, Progress, Result
from framerate.core.settings import Settings
from framerate.engine.loading import Model, load_model
from framerate.job.chunks import CHUNK, finished, joined
from framerate.job.naming import Job, check_output
from framerate.job.pipeline import pictures
from framerate.job.plan import Plan, clock_for
from framerate.job.spread import make_missing
from framerate.job.work_folder import job_key, work_folder
from framerate.media.codecs import choose_encoding
from framerate.media.containers import PICTURES
from framerate.media.demux import STDIO
from framerate.media.encoder import VideoFormat
from framerate.media.opening import open_source
from framerate.media.reader import VideoFile
from framerate.media.sequence import listed
from framerate.media.source import Source
from framerate.media.writer import Writer


def convert_all(
    jobs: Sequence[Job], settings: Settings, listener: Listener | None = None, *, dry_run: bool = False
) -> Iterator[Result]:
    """A result for each job. A bad input fails alone; a model that cannot be loaded raises."""
    inputs = [job.input for job in jobs]
    for job in jobs:
        result, start = Result(job.input, job.output), time.perf_counter()
        try:
            if settings.skip_existing and job.existing:
                result.status = "skipped"
            else:
                with contextlib.closing(open_source(job.input, settings.input_fps, salvage=settings.salvage)) as source:
                    check_output(job, [*source.files, *inputs], overwrite=settings.overwrite)
                    Conversion(job, source, settings, result, listener).run(dry_run=dry_run)
        except ModelError:
            raise
        except FramerateError as error:
            result.error = error
        except (av.FFmpegError, OSError, MemoryError) as error:
            reason = "out of memory" if isinstance(error, MemoryError) else str(error.strerror or error).lower()
            result.error = OutputError(f"cannot write {job.output}: {reason}")
        result.seconds = time.perf_counter() - start
        yield result


class Conversion:
    def __init__(self, job: Job, source: Source, settings: Settings, result: Result, listener: Listener | None) -> None:
        self.job, self.source, self.result, self.listener = job, source, result, listener
        clock = clock_for(settings, source.info, job.container)
        # A cluster's devices are its workers' business; loading here still checks the weights.
        models = [load_model(settings, device) for device in (["cpu"] if settings.cluster else settings.devices)]
        self.model: Model = models[0]
        encoding = choose_encoding(source.info, job.container, settings, has_cuda=self.model.cuda_index is not None)
        settings = replace(settings, weights=settings.weights and settings.weights.absolute())
        self.plan = Plan(
            job.input.absolute(), settings, clock, VideoFormat(source.info, job.container, encoding, clock.rate)
        )
        self.progress = Progress(job.input, 0, self.plan.expected_frames)
        result.input_fps, result.output_fps, result.encoder = str(source.info.rate), str(clock.rate), encoding.encoder
        result.device = settings.cluster or ",".join(model.device for model in models)

    def run(self, *, dry_run: bool) -> None:
        job, result = self.job, self.result
        is_chunked = bool(self.source.files) and job.output != STDIO and job.container.can_join
        is_chunked = is_chunked and (self.plan.expected_frames or CHUNK + 1) > CHUNK
        if dry_run or is_chunked:  # find out now, not hours later, whether the output can be written
            with self._writer(None) as rehearsal:
                rehearsal.start()
        if dry_run:
            result.status, result.output_frames = "planned", self.plan.expected_frames
            return
        if job.output == STDIO:
            self._streamed(STDIO)
        else:
            with self._staged(is_chunked) as (folder, path):
                self._chunked(folder, path) if is_chunked else self._streamed(path)
                if not result.output_frames:
                    raise InputError(
                        "it has no frames from --start on" if self.plan.clock.start else "it has no frames"
                    )
        result.status = "converted"

    def _writer(self, path: Path | None) -> Writer:
        writer = Writer(path, self.plan.format, self.source, self.plan.clock, audio=self.plan.settings.audio)
        self.result.not_kept = writer.losses
        return writer

    def _advance(self, frames: int) -> None:
        self.progress = replace(self.progress, done=self.progress.done + frames)
        if self.listener:
            self.listener(self.progress)

    def _streamed(self, path: Path) -> None:
        plan, result = self.plan, self.result
        result.input_frames = 0
        if isinstance(self.source, VideoFile):
            self.source.gpu = self.model.cuda_index

        def tally(frame: Frame) -> None:
            result.input_frames = (result.input_frames or 0) + (frame.time >= plan.clock.start)

        def reported(made: Iterator[Planes]) -> Iterator[Planes]:
            for planes in made:
                yield planes
                self._advance(1)

        self._advance(0)
        with (
            self._writer(path) as writer,
            contextlib.closing(pictures(self.source, self.model, plan.clock, plan.settings, on_read=tally)) as made,
        ):
            result.output_frames = writer.write(reported(made))
        result.damage = self.source.damage

    def _chunked(self, folder: Path, path: Path) -> None:
        resumed = sum(note.frames for note in finished(folder).values())
        self.progress = replace(self.progress, resumed=resumed)
        self._advance(resumed)
        make_missing(self.plan, folder, self._advance)
        with self._writer(path) as writer:
            self.result.output_frames = writer.join(joined(folder))
        notes = finished(folder).values()
        self.result.input_frames = sum(note.source_frames for note in notes)
        self.result.damage = next((note.damage for note in notes if note.damage), None)

    @contextlib.contextmanager
    def _staged(self, is_chunked: bool) -> Iterator[tuple[Path, Path]]:
        """The work folder, and a path in it that gets the output's name if the block succeeds."""
        job, settings = self.job, self.plan.settings
        is_new_folder = job.container.muxer == PICTURES and not job.output.parent.exists()
        place = job.output.parent if is_new_folder else job.output
        if not place.parent.is_dir():
            if place.parent.exists():
                raise OutputError(f"cannot write {job.output}: {place.parent} is not a folder")
            place.parent.mkdir(parents=True, exist_ok=True)
        key = job_key(self.plan, self.source.files) if is_chunked else secrets.token_hex()
        with work_folder(place, key) as folder:
            stage = folder / "output"
            stage.mkdir()
            yield folder, stage / job.output.name
            if is_new_folder:
                publish(stage, place, overwrite=False)
                return
            stale = set(job.existing) if settings.overwrite else set()
            for path in listed(stage) or [stage / job.output.name]:
                publish(path, job.output.with_name(path.name), overwrite=settings.overwrite)
                stale.discard(job.output.with_name(path.name))
            for path in stale:  # pictures of a longer, earlier result
                path.unlink()
