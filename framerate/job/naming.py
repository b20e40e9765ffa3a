"""Where each input's output goes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from framerate.core.errors import UsageError
from framerate.core.settings import Settings
from framerate.job.inputs import Input, inputs_in
from framerate.media.containers import (
    NUMBER,
    PICTURES,
    Container,
    find_container,
    is_pattern,
    named_container,
    numbered,
)
from framerate.media.demux import STDIO
from framerate.media.glance import codec_of
from framerate.media.marks import mark_in, was_made_from
from framerate.media.opening import is_sequence
from framerate.media.sequence import pictures_in

NUMBERED = "%06d"
ONLY_IF_ASKED = ("mxf", "nut")  # they hold too little of what their sources may


@dataclass(frozen=True)
class Job:
    input: Path
    output: Path  # for pictures, a pattern
    container: Container
    is_in_batch: bool = False
    is_earlier_result: bool = False  # then it is not converted again

    def first_file(self, settings: Settings) -> Path:
        return numbered(self.output, settings.start_number) if self.container.muxer == PICTURES else self.output

    def is_anothers(self, settings: Settings) -> bool:
        """Whether the output exists, and was made from a different input."""
        files = pictures_in(self.input) if is_sequence(self.input) else [self.input]
        first = self.first_file(settings)
        are_files = (
            STDIO not in (self.input, first)
            and files
            and files[0].is_file()
            and os.access(files[0], os.R_OK)
            and first.is_file()
        )
        return bool(are_files) and not was_made_from(first, files, is_from_the_top=not settings.start)


def label(settings: Settings) -> str:
    """What a default name says was done."""
    parts = []
    if settings.slowmo:
        parts.append(f"slowmo{float(settings.factor):g}x" if settings.factor else "ramp")
    if settings.fps:
        parts.append(f"{round(float(settings.fps), 3):g}fps")
    return "_".join(parts) or f"{float(settings.factor or 2):g}x"


def jobs_for(inputs: Sequence[str | os.PathLike], output: str | os.PathLike | None, settings: Settings) -> list[Job]:
    paths = [Path(os.path.abspath(name)) if os.fspath(name) == "./-" else Path(name) for name in inputs]
    target = None if output is None else Path(output)
    found = [one for path in paths for one in inputs_in(path, label(settings), target, recursive=settings.recursive)]
    is_batch = [one.path for one in found] != paths or len(found) > 1
    if is_batch and STDIO in paths:
        raise UsageError("standard input (-) cannot be one of several inputs")
    if output is None and paths == [STDIO]:
        raise UsageError("name an output for standard input: -o FILE, or -o - for standard output")
    if target is not None and not (
        os.fspath(output or "").endswith(("/", os.sep)) or (target != STDIO and target.is_dir())
    ):
        names_a_file = target == STDIO or find_container(target.suffix) is not None
        if is_batch and names_a_file:
            raise UsageError(f"-o {target}: several inputs need a folder, not one file")
        if paths and not is_batch and (names_a_file or target.suffix or not is_sequence(paths[0])):
            return [_named_job(paths[0], target, settings)]
    return _default_jobs(found, target, settings, is_batch=is_batch)


def _named_job(path: Path, output: Path, settings: Settings) -> Job:
    if not settings.format and output != STDIO and not output.suffix:
        raise UsageError(f"-o {output}: add a suffix such as .mp4, or a / if it is a folder")
    is_numbered = bool(NUMBER.search(output.name))
    container = named_container(
        settings.format or ("mkv" if output == STDIO else output.suffix), is_numbered=is_numbered
    )
    if container.muxer == PICTURES and not is_pattern(output):
        raise UsageError(f"-o {output}: pictures need a numbered name, such as frames/%04d{container.suffix}")
    return Job(path, output, container)


def _default_jobs(found: list[Input], folder: Path | None, settings: Settings, *, is_batch: bool) -> list[Job]:
    """No two share a name, and none takes an input's, unless that input is its own earlier result."""
    taken = {_identity(one.path) for one in found if not one.looks_made}
    suspects = {_identity(one.path) for one in found if one.looks_made}
    results: set[str] = set()
    jobs: dict[int, Job] = {}
    for place, one in sorted(enumerate(found), key=lambda entry: len(entry[1].path.stem)):  # sources before results
        if one.looks_made and _identity(one.path) in results:
            continue
        for job in _choices(one, folder, settings, is_batch=is_batch):
            if one.looks_made and mark_in(one.path):
                job = Job(job.input, job.output, job.container, is_earlier_result=True)
                break
            name = _identity(job.output)
            must_be_ours = settings.skips_existing or (name in suspects and not mark_in(job.output))
            if name not in taken and not (must_be_ours and job.is_anothers(settings)):
                taken.add(name)
                results.add(name)
                break
        jobs[place] = job
    return [jobs[place] for place in sorted(jobs)]


def _choices(one: Input, folder: Path | None, settings: Settings, *, is_batch: bool) -> Iterator[Job]:
    """Default names, the best first."""
    path, is_pictures = one.path, is_sequence(one.path)
    origin = Path(os.path.abspath(path.parent if is_pattern(path) else path)) if is_pictures else path
    stem, suffix = ("stdin", "") if path == STDIO else (origin.stem, origin.suffix)
    if is_pictures:
        stem, suffix = origin.name, next((file.suffix for file in pictures_in(path)), ".png")
    container, suffix = _default_container(path, suffix, settings)
    if container.muxer == PICTURES and folder and not is_batch:
        yield Job(path, folder / f"{NUMBERED}{suffix}", container)
        return
    base = f"{NUMBER.sub('', stem) if container.muxer == PICTURES else stem}_{label(settings)}"
    for copy in count(1):
        name = base if copy == 1 else f"{base}_{copy}"
        name = f"{name}/{NUMBERED}{suffix}" if container.muxer == PICTURES else name + suffix
        yield Job(path, (folder / one.branch if folder else origin.parent) / name, container, is_batch)


def _default_container(path: Path, suffix: str, settings: Settings) -> tuple[Container, str]:
    """The input's own, with its suffix as it is spelled, if that can hold what was asked for."""
    is_pictures = is_sequence(path)
    own, codec = find_container(suffix, is_numbered=is_pictures), (settings.codec or "").lower()
    is_tuned = settings.crf is not None or any((codec, settings.preset, settings.bitrate, settings.lossless))
    if own and own.muxer == "mxf" and not is_tuned and codec_of(path) == "dnxhd":
        codec = "dnxhr"  # which Matroska cannot hold
    if settings.format:
        container = named_container(settings.format, is_numbered=is_pictures)
    elif codec == "dnxhr":
        container = named_container("mxf" if own and own.muxer == "mxf" else "mov")
    elif own is None or own.muxer in ONLY_IF_ASKED or (own.muxer == PICTURES and not is_pictures):
        container = named_container("mkv")
    elif codec in ("prores", "ffv1", "raw") or (settings.lossless and own.muxer == "gif"):
        container = named_container("mov" if codec == "prores" else "mkv")
    else:
        return own, suffix
    return container, container.suffix


def _identity(path: Path) -> str:
    """Equal for names that are one file on any file system."""
    return os.path.realpath(path).casefold()
