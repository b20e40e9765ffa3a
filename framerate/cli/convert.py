"""`up`, `slowmo` and `preview`."""

from __future__ import annotations

import json
import sys
from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

import framerate
from framerate.cli import options
from framerate.cli.messages import complain, printable, say, shown
from framerate.cli.progress import Display
from framerate.core.errors import InputError, OutputError, UsageError
from framerate.core.parsing import parse_time
from framerate.core.reports import Result
from framerate.core.settings import Settings

INPUTS = options.together(
    click.argument("inputs", metavar="INPUT...", nargs=-1, type=options.PATH),
    click.option(
        "-o", "--output", type=options.PATH, metavar="OUT", help="A file, a folder or -. [default: beside the input]"
    ),
)


@click.command()
@INPUTS
@click.option("--fps", metavar="RATE", help="The new rate: 60, 59.94 or 60000/1001.")
@click.option("--factor", metavar="N", help="Multiply the rate by N. [default: 2]")
@options.audio
@options.conversion
@options.batch
def up(**given: Any) -> None:
    """Change the frame rate and keep the duration.

    INPUT is a video, a folder of videos or of pictures, a pattern such as shot/%04d.png, or - for
    standard input.

    \b
      framerate up clip.mp4 --fps 240
      framerate up *.mkv --factor 2 -o smooth/
      ffmpeg -i in.mp4 -f yuv4mpegpipe - | framerate up - --fps 60 -o - | ffplay -
    """
    _run("framerate up clip.mp4 --fps 60", **given)


@click.command()
@INPUTS
@click.option("--factor", metavar="N", help="Make it N times as long; N may be fractional.")
@options.ramp
@click.option("--fps", metavar="RATE", help="The output's rate. [default: the source's]")
@options.audio
@options.conversion
@options.batch
def slowmo(**given: Any) -> None:
    """Slow a video down and keep its frame rate.

    INPUT is as for `framerate up`.

    \b
      framerate slowmo clip.mp4 --factor 8
      framerate slowmo jump.mov --ramp 1:1,2:8,4:8,5:1 --start 0.5 --end 6
    """
    _run("framerate slowmo clip.mp4 --factor 8", slowmo=True, **given)


@click.command()
@click.argument("input", type=click.Path(readable=False, path_type=Path))
@click.option("--at", metavar="TIME", help="Where to look. [default: --start, or the middle]")
@click.option(
    "-o", "--output", type=click.Path(readable=False, path_type=Path), metavar="OUT", help="[default: NAME_preview.mp4]"
)
@click.option("--fps", metavar="RATE", help="As for up; with --factor too, as for slowmo.")
@click.option("--factor", metavar="N", help="As for up and slowmo. [default: 2]")
@options.ramp
@options.audio
@options.conversion
def preview(input: Path, at: str | None, output: Path | None, quiet: bool, **given: Any) -> None:
    """Write a short, slowed side-by-side of source and result.

    \b
      framerate preview film.mkv --at 12:30 --fps 60
    """
    from framerate.job.preview import preview

    settings = Settings.parse(slowmo=bool(given["ramp"] or (given["fps"] and given["factor"])), **given)
    try:
        written = preview(input, output, settings, None if at is None else parse_time(at))
    except (InputError, OutputError) as error:
        raise type(error)(f"{shown(input)}: {error}") from error
    if not quiet:
        say(f"{shown(input)} -> {written}")


def _run(
    example: str, inputs: tuple[str, ...], output: str | None, quiet: bool, as_json: bool, dry_run: bool, **given: Any
) -> None:
    if not inputs:
        raise click.UsageError(f"name an INPUT, as in: {example}")
    from framerate.job.inputs import exists

    if output is None and len(inputs) == 2 and exists(Path(inputs[0])) and not exists(Path(inputs[1])):
        raise UsageError(f"{inputs[1]} does not exist; to name the output, use: -o {inputs[1]}")
    settings = Settings.parse(**given)
    if output == "-" and not dry_run and sys.stdout.isatty():
        raise UsageError("-o - would write video to the terminal; pipe it to a program or a file")
    display = None if quiet else Display()
    results = []
    try:
        for result in framerate.convert(inputs, output, settings, display, dry_run=dry_run):
            if display:
                display.finish()
            results.append(result)
            _report(result, settings, quiet=quiet, as_json=as_json, stdout_is_taken=output == "-" and not dry_run)
    finally:
        if display:
            display.finish()
    if len(results) > 1 and not quiet:
        say(", ".join(f"{count} {status}" for status, count in Counter(result.status for result in results).items()))
    if errors := [result.error for result in results if result.error]:
        sys.exit(2 if len(errors) == len(results) and all(isinstance(error, UsageError) for error in errors) else 1)


def _report(result: Result, settings: Settings, *, quiet: bool, as_json: bool, stdout_is_taken: bool) -> None:
    name = shown(result.input)
    if as_json:
        click.echo(json.dumps(vars(result) | {"seconds": round(result.seconds, 3)}, default=str), err=stdout_is_taken)
    if result.error:
        complain(f"{name}: {result.error}")
        return
    if result.damage:
        complain(f"{name}: {result.damage}; the output has only what could be read")
    if result.not_kept:
        complain(f"{name}: not kept: {', '.join(result.not_kept)}")
    line = f"{name} -> {result.output}: "
    if result.output is None:
        line = f"{name}: a result of an earlier run, skipped"
    else:
        line += "exists, skipped" if result.status == "skipped" else _summary(result, settings)
    if result.status == "planned" and not as_json:
        click.echo(printable(line))
    elif result.status != "planned" and not quiet:
        say(line + f", {result.seconds:.1f} s" * (result.status == "converted"))


def _summary(result: Result, settings: Settings) -> str:
    before, after = (Fraction(rate or 0) for rate in (result.input_fps, result.output_fps))
    parts = [f"{float(before):.5g} to {float(after):.5g} fps", f"{result.output_frames or 'unknown'} frames"]
    if not settings.slowmo:
        parts.append(f"{float(after / before):.4g}x the rate")
    elif result.output_frames:
        minutes, seconds = divmod(round(float(result.output_frames / after), 1), 60)
        parts.append(f"{minutes:.0f}:{seconds:04.1f} long")
    found = {"cut": result.cuts, "repeat": result.repeats}
    parts += [f"{count} {name}{'s' * (count != 1)}" for name, count in found.items() if count is not None]
    return ", ".join([*parts, f"{settings.model} on {result.device}", f"{result.encoder}"])
