"""The Python API. Options are the command's, with underscores: `fps="59.94"`, `keep_repeats=True`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeVar, overload

from framerate.core.errors import UsageError
from framerate.core.parsing import Number, parse_path
from framerate.core.reports import Listener, Result
from framerate.core.settings import Settings

if TYPE_CHECKING:
    from framerate.job.naming import Job

PathLike = str | os.PathLike[str]
Array = TypeVar("Array")  # a numpy array or a torch tensor

MODEL_OPTIONS = ("model", "quality", "weights", "device", "tile")
CLIP_OPTIONS = ("factor", "fps", "input_fps", "loop", "cuts", "keep_repeats", "shutter", *MODEL_OPTIONS)


def convert(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None,
    settings: Settings,
    progress: Listener | None = None,
    *,
    dry_run: bool = False,
) -> Iterator[Result]:
    """Convert a file or folder, or several in turn. A bad input gives a failed result and the rest go on."""
    # Imported here, so that `import framerate` and `--help` are instant.
    from framerate.job.convert import convert_all

    if not isinstance(settings, Settings):
        raise UsageError("the third argument is a `Settings`, as from Settings.parse(fps=60)")
    is_one = isinstance(inputs, str | bytes) or not isinstance(inputs, Iterable)
    return convert_all(_jobs([inputs] if is_one else inputs, output, settings), settings, progress, dry_run=dry_run)


def up(input: PathLike, output: PathLike | None = None, *, progress: Listener | None = None, **options: Any) -> Result:
    """Change one video's frame rate: `up("in.mp4", "out.mp4", fps=60)`. Raises `FramerateError`."""
    return _convert_one(input, output, Settings.parse(**options), progress)


def slowmo(
    input: PathLike, output: PathLike | None = None, *, progress: Listener | None = None, **options: Any
) -> Result:
    """Slow one video down: `slowmo("in.mp4", "out.mp4", factor=8)`. Raises `FramerateError`."""
    return _convert_one(input, output, Settings.parse(slowmo=True, **options), progress)


def _convert_one(input: PathLike, output: PathLike | None, settings: Settings, progress: Listener | None) -> Result:
    from framerate.job.convert import convert_all

    jobs = _jobs([input], output, settings)
    if len(jobs) > 1:
        raise UsageError(f"{input} holds several videos; use `convert` for a batch")
    (result,) = convert_all(jobs, settings, progress)
    if result.error:
        raise type(result.error)(f"{input}: {result.error}") from result.error
    return result


def _jobs(inputs: Any, output: PathLike | None, settings: Settings) -> list[Job]:
    from framerate.job.naming import jobs_for

    for path in (*(inputs := list(inputs)), "" if output is None else output):
        parse_path(path)  # only a check: a Path would lose the closing slash that names a folder
    return jobs_for(inputs, output, settings)


def retime(frames: Array, factor: Number | None = None, **options: Any) -> Array:
    """A clip of time x height x width x channels at another rate, in the same kind, type and device.

    `retime(frames, factor=4)`, or `retime(frames, fps=60, input_fps=16)`.
    """
    from framerate.job.arrays import retimed_clip

    return retimed_clip(frames, _settings(options | {"factor": factor}, CLIP_OPTIONS))


def retime_stream(frames: Iterable[Array], factor: Number | None = None, **options: Any) -> Iterator[Array]:
    """`retime` for a clip that is too long for memory: frames are taken and yielded one by one."""
    from framerate.job.arrays import retimed_stream

    if not isinstance(frames, Iterable):
        raise UsageError(f"frames come from an iterable, not {type(frames).__name__}")
    return retimed_stream(frames, _settings(options | {"factor": factor}, CLIP_OPTIONS))


@overload
def interpolate(first: Array, second: Array, times: float | Fraction, **options: Any) -> Array: ...
@overload
def interpolate(
    first: Array, second: Array, times: Iterable[float | Fraction] = ..., **options: Any
) -> list[Array]: ...
def interpolate(first: Any, second: Any, times: Any = (0.5,), **options: Any) -> Any:
    """The frame at a time between 0 (`first`) and 1 (`second`), or a list of them for several times."""
    from framerate.job.arrays import between

    return between(first, second, times, _settings(options, MODEL_OPTIONS))


def _settings(options: dict[str, Any], known: tuple[str, ...]) -> Settings:
    """For frames in memory."""
    if unknown := sorted(options.keys() - known):
        raise UsageError(f"there is no option {unknown[0]!r} here; choose from {', '.join(known)}")
    if options.get("device") is not None:  # a torch.device may number the CPU and Metal too
        options = options | {"device": re.sub(r"^(cpu|mps):0$", r"\1", str(options["device"]))}
    settings = Settings.parse(**options)
    if settings.fps and not settings.input_fps:
        raise UsageError("frames in memory have no rate, so `fps` needs `input_fps`")
    return settings
