"""Options that several commands share. `Settings` checks their values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from framerate.core.registry import DEFAULT_MODEL, DEFAULT_QUALITY, MODELS, QUALITIES
from framerate.core.settings import AUDIO, CUTS, SCANS

Decorator = Callable[[Any], Any]
PATH = click.Path(readable=False)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


device = click.option(
    "--device", default="auto", metavar="NAME", help="auto, cpu, cuda[:N] or mps; several with commas."
)
weights = click.option("--weights", type=PATH, metavar="FILE", help="Your own weights or checkpoint for the model.")
quality = click.option(
    "--quality",
    type=click.Choice(QUALITIES),
    default=DEFAULT_QUALITY,
    help=f"How closely the model looks; closer is slower. [default: {DEFAULT_QUALITY}]",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each result.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace an existing output.")
ramp = click.option(
    "--ramp", metavar="TIME:FACTOR,...", help="A factor that changes over source time, as 1:1,2:8,4:8,5:1."
)
audio = click.option(
    "--audio",
    type=click.Choice(AUDIO),
    default="stretch",
    help="Keep sound at its pitch, let the pitch follow the speed, or leave it out.",
)

conversion = together(
    click.option(
        "--model",
        type=click.Choice(list(MODELS)),
        default=DEFAULT_MODEL,
        help=f"See `framerate models`. [default: {DEFAULT_MODEL}]",
    ),
    quality,
    weights,
    device,
    click.option("--tile", type=int, metavar="N", help="Work on N x N pixels at a time. [default: by free memory]"),
    click.option("--start", metavar="TIME", help="Begin here: seconds or [h:]m:s."),
    click.option("--end", metavar="TIME", help="Stop here."),
    click.option("--loop", is_flag=True, help="Lead the last frame back into the first."),
    click.option("--shutter", metavar="DEGREES", help="Add motion blur; 180 looks like film."),
    click.option("--cuts", type=click.Choice(CUTS), default="auto", help="Find cuts, and never mix two shots."),
    click.option(
        "--scan",
        type=click.Choice(SCANS),
        default="auto",
        help="How the input was scanned. [default: as its pictures show]",
    ),
    click.option("--keep-repeats", is_flag=True, help="Do not interpolate across repeated frames."),
    click.option(
        "--input-fps", metavar="RATE", help="The rate of numbered pictures [default: 24], or a video's true rate."
    ),
    click.option("--salvage", is_flag=True, help="Convert what can be read of a damaged input."),
    click.option("--format", metavar="NAME", help="mp4, mov, mkv, webm, mxf, ts, gif, y4m, png, exr or another."),
    click.option(
        "--codec",
        metavar="NAME",
        help="h264, hevc, av1, vp9, prores, dnxhr, ffv1, raw or an encoder. [default: as the source]",
    ),
    click.option("--crf", type=float, metavar="N", help="The encoder's quality; lower is better."),
    click.option("--preset", metavar="NAME", help="The encoder's speed preset."),
    click.option("--bitrate", metavar="RATE", help="Aim at this many bits a second, as 8M, instead of a quality."),
    click.option("--pix-fmt", metavar="NAME", help="The pixel format, as yuv420p. [default: nearest to the source]"),
    click.option(
        "--profile", metavar="NAME", help="The codec's profile, as proxy, hq or 4444. [default: as the source]"
    ),
    click.option(
        "--encoder-option",
        metavar="KEY=VALUE",
        multiple=True,
        help="An option of FFmpeg's encoder; repeat it for more.",
    ),
    click.option("--start-number", metavar="N", help="The number of the first picture written. [default: 1]"),
    click.option("--lossless", is_flag=True, help="Encode without loss."),
    click.option("--cluster", metavar="tcp://HOST:PORT", help="Spread the work over a Dask cluster."),
    overwrite,
    click.option("--quiet", "-q", is_flag=True, help="Print only errors and losses."),
)

batch = together(
    click.option("--recursive", "-r", is_flag=True, help="Convert the videos in subfolders too, into a mirrored tree."),
    click.option("--skip-existing", is_flag=True, help="Pass over inputs whose output exists."),
    click.option("--dry-run", is_flag=True, help="Print the plan and write nothing."),
    as_json,
)
