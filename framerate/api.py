"""The Python API. Options are the command's, with underscores: `fps="59.94"`, `keep_repeats=True`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from framerate.core.errors import UsageError
from framerate.core.reports import Listener, Result
from framerate.core.settings import Settings

if TYPE_CHECKING:
    import numpy as np

PathLike = str | os.PathLike[str]


def convert(
    inputs: Sequence[PathLike],
    output: PathLike | None,
    settings: Settings,
    progress: Listener | None = None,
    *,
    dry_run: bool = False,
) -> Iterator[Result]:
    """Convert files and folders in turn. A bad input gives a failed result and the rest go on."""
    # Imported here, so that `import framerate` and `--help` are instant.
    from framerate.job.convert import convert_all
    from framerate.job.naming import jobs_for

    return convert_all(jobs_for(inputs, output, settings), settings, progress, dry_run=dry_run)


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
    from framerate.job.naming import jobs_for

    jobs = jobs_for([input], output, settings)
    if len(jobs) > 1:
        raise UsageError(f"{input} holds several videos; use `convert` for a batch")
    (result,) = convert_all(jobs, settings, progress)
    if result.error:
        raise type(result.error)(f"{input}: {result.error}") from result.error
    return result


def interpolate(
    first: np.ndarray,
    second: np.ndarray,
    times: Sequence[float | Fraction] = (0.5,),
    *,
    model: str = "cure",
    weights: Path | str | None = None,
    device: str = "auto",
    tile: int | None = None,
) -> list[np.ndarray]:
    """A frame for each of `times` (0 to 1) between two grey, RGB or RGBA arrays of uint8 or uint16."""
    from framerate.job.arrays import between

    return between(first, second, times, Settings.parse(model=model, weights=weights, device=device, tile=tile))
