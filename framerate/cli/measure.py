"""`eval` and `bench`."""

from __future__ import annotations

import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import click

from framerate.cli import options
from framerate.cli.tables import print_rows
from framerate.core.registry import DEFAULT_QUALITY, MINTERPOLATE, MODELS, QUALITIES
from framerate.core.settings import Settings

SIZES = {"480p": (854, 480), "1080p": (1920, 1080), "4k": (3840, 2160)}

qualities = click.option(
    "--quality",
    "qualities",
    type=click.Choice(QUALITIES),
    multiple=True,
    help=f"Run each model at these, as far as it has them. [default: {DEFAULT_QUALITY}]",
)


@click.command("eval")
@click.argument("clips", metavar="CLIP...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
@click.option(
    "--factor", type=click.IntRange(2, 16), default=2, help="Keep one frame in N and rebuild the rest. [default: 2]"
)
@click.option(
    "--model",
    "models",
    type=click.Choice([*MODELS, MINTERPOLATE]),
    multiple=True,
    help="Score only these. [default: all that need no file]",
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
@qualities
@options.weights
@options.device
@options.as_json
def evaluate(
    clips: tuple[Path, ...],
    factor: int,
    models: tuple[str, ...],
    frames: int,
    report: Path | None,
    start: str | None,
    qualities: tuple[str, ...],
    weights: str | None,
    device: str,
    as_json: bool,
) -> None:
    """Drop frames from clips, rebuild them with each model, and score the result.

    CLIP is a video, a folder of videos, or a folder of triplets laid out like Vimeo90K, UCF101 or
    Middlebury.

    \b
      framerate eval clip.mp4 --factor 4 --report worst/
    """
    from framerate.evaluation.compare import compare
    from framerate.evaluation.lineup import lineup, usual_models

    names = models or [*usual_models(has_weights=bool(weights)), MINTERPOLATE]
    settings = lineup([name for name in names if name != MINTERPOLATE], qualities, weights, device=device)
    begin = Settings.parse(start=start).start or Fraction(0)
    print_rows(
        compare(clips, settings, factor, frames, begin, report, with_minterpolate=MINTERPOLATE in names), as_json
    )


@click.command()
@click.option(
    "--model", "models", type=click.Choice(list(MODELS)), multiple=True, help="[default: all that need no file]"
)
@click.option(
    "--size", "sizes", type=click.Choice(list(SIZES), case_sensitive=False), multiple=True, help="[default: all]"
)
@click.option("--factor", "factors", multiple=True, metavar="N", help="[default: 2, 2.5 and 8]")
@click.option(
    "--frames", type=click.IntRange(min=1), help="New frames to time in each row. [default: by size and device]"
)
@click.option("--check", is_flag=True, help="Instead, compare the device's frames with the CPU's, and time both.")
@qualities
@options.weights
@options.device
@options.as_json
def bench(
    models: tuple[str, ...],
    sizes: tuple[str, ...],
    factors: tuple[str, ...],
    frames: int | None,
    check: bool,
    qualities: tuple[str, ...],
    weights: str | None,
    device: str,
    as_json: bool,
) -> None:
    """Time decoding, the model and encoding, alone and together, on a generated clip.

    \b
      framerate bench --size 1080p --factor 2 --quality fast --quality best
      framerate bench --check --device cuda
    """
    from framerate.evaluation import bench
    from framerate.evaluation.lineup import lineup, usual_models

    names = models or usual_models(has_weights=bool(weights))
    if check:
        networks = models or [name for name in names if MODELS[name].weights != "none"]
        rows = [
            bench.check(settings, SIZES[size])
            for settings in lineup(networks, qualities, weights, device=device)
            for size in sizes or ["1080p"]
        ]
        print_rows(rows, as_json)
        sys.exit(not all(row["agrees"] for row in rows))
    timed = [
        replace(settings, factor=Settings.parse(factor=factor).factor)
        for settings in lineup(names, qualities, weights, device=device)
        for factor in factors or ("2", "2.5", "8")
    ]
    print_rows(bench.timings(timed, [SIZES[size] for size in sizes or SIZES], frames), as_json)
