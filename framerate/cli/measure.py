"""`eval` and `bench`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from framerate.cli import options
from framerate.cli.tables import print_table
from framerate.core.registry import MODELS
from framerate.core.settings import Settings

SIZES = {"480p": (854, 480), "1080p": (1920, 1080), "4k": (3840, 2160)}


def _print(rows: Iterable[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        for row in rows:
            click.echo(json.dumps(row))
    elif table := list(rows):
        print_table(table)


@click.command("eval")
@click.argument("clips", metavar="CLIP...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
@click.option(
    "--factor", type=click.IntRange(2, 16), default=2, help="Keep one frame in N and rebuild the rest. [default: 2]"
)
@click.option(
    "--model",
    "models",
    type=click.Choice([*MODELS, "minterpolate"]),
    multiple=True,
    help="Score only these. [default: all]",
)
@click.option(
    "--frames", type=click.IntRange(min=1), default=48, help="Frames to rebuild from each clip. [default: 48]"
)
@click.option("--start", metavar="TIME", help="Where in each clip to begin.")
@click.option(
    "--report",
    type=click.Path(readable=False, path_type=Path),
    metavar="DIR",
    help="Write the worst frames and a plot here.",
)
@options.weights
@options.device
@options.as_json
def evaluate(
    clips: tuple[Path, ...],
    factor: int,
    models: tuple[str, ...],
    frames: int,
    report: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Drop frames from clips, rebuild them with each model, and score the result.

    CLIP is a video, a folder of videos, or a folder of triplets laid out like Vimeo90K, UCF101 or
    Middlebury.

    \b
      framerate eval clip.mp4 --factor 4 --report worst/
    """
    from framerate.evaluation.compare import compare

    _print(compare(clips, factor, models, frames, Settings.parse(**given), report), as_json)


@click.command()
@click.option("--model", "models", type=click.Choice(list(MODELS)), multiple=True, help="[default: all]")
@click.option(
    "--size", "sizes", type=click.Choice(list(SIZES), case_sensitive=False), multiple=True, help="[default: all]"
)
@click.option("--factor", "factors", multiple=True, metavar="N", help="[default: 2, 2.5 and 8]")
@click.option(
    "--frames", type=click.IntRange(min=1), help="New frames to time in each row. [default: by size and device]"
)
@click.option("--check", is_flag=True, help="Instead, compare the device's frames with the CPU's, and time both.")
@options.device
@options.as_json
def bench(
    models: tuple[str, ...],
    sizes: tuple[str, ...],
    factors: tuple[str, ...],
    frames: int | None,
    check: bool,
    device: str,
    as_json: bool,
) -> None:
    """Time decoding, the model and encoding, alone and together, on a generated clip.

    \b
      framerate bench --model cure --size 1080p
      framerate bench --check --device cuda
    """
    from framerate.evaluation import bench

    if check:
        sized = [SIZES[size] for size in sizes or ["1080p"]]
        rows = [
            bench.check(Settings.parse(model=model, device=device), size)
            for model in models or ("cure", "msaf")
            for size in sized
        ]
        _print(rows, as_json)
        sys.exit(not all(row["agrees"] for row in rows))
    settings = [
        Settings.parse(model=model, device=device, factor=factor)
        for model in models or MODELS
        for factor in factors or ("2", "2.5", "8")
    ]
    _print(bench.timings(settings, [SIZES[size] for size in sizes or SIZES], frames), as_json)
