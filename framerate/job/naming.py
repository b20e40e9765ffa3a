"""Which inputs a command line means, and where each one's output goes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from framerate.core.errors import OutputError, UsageError
from framerate.core.settings import Settings
from framerate.media.containers import (
    NUMBER,
    PICTURES,
    Container,
    find_container,
    is_pattern,
    named_container,
)
from framerate.media.demux import STDIO
from framerate.media.opening import is_sequence, videos_in
from framerate.media.sequence import matching, pictures_in

NUMBERED = "%06d"


@dataclass(frozen=True)
class Job:
    input: Path
    output: Path  # for pictures, a pattern
    container: Container

    @property
    def existing(self) -> list[Path]:
        """What the output would replace."""
        if self.container.muxer == PICTURES:
            return matching(self.output)
        return [self.output] if self.output != STDIO and os.path.lexists(self.output) else []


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
    found = [video for path in paths for video in _inputs_in(path, label(settings)) or [path]]
    is_batch = found != paths or len(found) > 1
    if is_batch and STDIO in found:
        raise UsageError("standard input (-) cannot be one of several inputs")
    if output is None and found == [STDIO]:
        raise UsageError("name an output for standard input: -o FILE, or -o - for standard output")
    target = None if output is None else Path(output)
    if target is not None and not (
        os.fspath(output or "").endswith(("/", os.sep)) or (target != STDIO and target.is_dir())
    ):
        names_a_file = target == STDIO or find_container(target.suffix) is not None
        if is_batch and names_a_file:
            raise UsageError(f"-o {target}: several inputs need a folder, not one file")
        if not is_batch and (names_a_file or target.suffix or not is_sequence(found[0])):
            return [_job(found[0], target, settings)]

    taken = {_identity(path) for path in found}
    return [_default_job(path, target, settings, taken, is_alone=not is_batch) for path in found]


def _inputs_in(path: Path, made: str) -> list[Path]:
    """A folder's videos, without the results of an earlier run with the same settings."""
    videos = [] if path == STDIO else videos_in(path)
    results = {f"{file.stem}_{made}" for file in videos}
    return [file for file in videos if file.stem not in results and file.stem.rpartition("_")[0] not in results]


def _job(path: Path, output: Path, settings: Settings) -> Job:
    if not settings.format and output != STDIO and not output.suffix:
        raise UsageError(f"-o {output}: add a suffix such as .mp4, or a / if it is a folder")
    container = named_container(settings.format or ("mkv" if output == STDIO else output.suffix))
    if container.muxer == PICTURES and not is_pattern(output):
        raise UsageError(f"-o {output}: pictures need a numbered name, such as frames/%04d{container.suffix}")
    return Job(path, output, container)


def _default_job(path: Path, folder: Path | None, settings: Settings, taken: set[str], *, is_alone: bool) -> Job:
    origin = Path(os.path.abspath(path.parent if is_pattern(path) else path)) if is_sequence(path) else path
    stem, suffix = ("stdin", "") if path == STDIO else (origin.stem, origin.suffix)
    if is_sequence(path):
        stem, suffix = origin.name, next((file.suffix for file in pictures_in(path)), ".png")
    container = find_container(suffix)
    if settings.format or container is None or (container.muxer == PICTURES and not is_sequence(path)):
        container = named_container(settings.format or "mkv")
        suffix = container.suffix
    elif settings.codec in ("prores", "ffv1") or (settings.lossless and container.muxer == "gif"):
        container = named_container("mov" if settings.codec == "prores" else "mkv")
        suffix = container.suffix
    if container.muxer == PICTURES and folder and is_alone:
        return Job(path, folder / f"{NUMBERED}{suffix}", container)

    base, copy = f"{NUMBER.sub('', stem) if container.muxer == PICTURES else stem}_{label(settings)}", 1
    while True:
        name = base if copy == 1 else f"{base}_{copy}"
        output = (folder or origin.parent) / (
            f"{name}/{NUMBERED}{suffix}" if container.muxer == PICTURES else name + suffix
        )
        if _identity(output) not in taken:
            taken.add(_identity(output))
            return Job(path, output, container)
        copy += 1


def _identity(path: Path) -> str:
    """Equal for names that are one file on any file system."""
    return os.path.realpath(path).casefold()


def check_output(job: Job, inputs: Sequence[Path], *, overwrite: bool) -> None:
    if not (existing := job.existing):
        return
    identities = {(status.st_dev, status.st_ino) for status in (path.stat() for path in inputs if path.exists())}
    if any(path.exists() and ((status := path.stat()).st_dev, status.st_ino) in identities for path in existing):
        raise OutputError(f"the output {job.output} is an input, which is never overwritten")
    if any(path.exists() and not path.is_file() for path in existing):
        raise OutputError(f"{job.output} is not a regular file; to write to a pipe or device, use -o - and redirect it")
    if not overwrite:
        raise OutputError(f"{job.output} already exists (--overwrite replaces it)")
