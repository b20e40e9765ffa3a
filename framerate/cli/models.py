"""`models` and `train`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from framerate.cli import options
from framerate.cli.messages import say
from framerate.cli.tables import print_rows
from framerate.core.registry import DEFAULT_MODEL, MODELS, TRAINED_PARTS, Entry

PATH = click.Path(readable=False, path_type=Path)


@click.command()
@options.as_json
def models(as_json: bool) -> None:
    """List the models with their ratios, qualities, sizes and origins."""
    print_rows(map(_row, MODELS.values()), as_json)


def _row(entry: Entry) -> dict[str, object]:
    size = entry.shipped_weights.stat().st_size if entry.shipped_weights else 0
    return {
        "model": entry.name,
        "ratios": entry.ratios,
        "qualities": entry.qualities,
        "megabytes": None if entry.weights == "brought" else round(size / 1e6, 1),
        "origin": entry.summary + "; the default" * (entry.name == DEFAULT_MODEL),
    }


@click.command()
@click.argument("clips", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="[default: MODEL.safetensors]")
@click.option(
    "--model",
    "part",
    type=click.Choice(TRAINED_PARTS),
    default=DEFAULT_MODEL,
    help="The part to train; flow and finish serve both models.",
)
@click.option(
    "--minutes", type=click.FloatRange(0, 10**6, min_open=True), default=30, help="Training time in all. [default: 30]"
)
@click.option(
    "--weights",
    "start_from",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Start from these; a later file's parts win. [default: the shipped ones]",
)
@click.option("--from-scratch", is_flag=True, help="Start the trained part from random weights.")
@click.option(
    "--strength",
    type=click.FloatRange(0, 10, min_open=True),
    help="Scales the learning rate. [default: 0.06; from scratch, 1]",
)
@click.option("--perceptual", type=PATH, metavar="FILE", help="The loss's ResNet-18. [default: downloaded once]")
@click.option("--seed", type=int, default=0, help="[default: 0]")
@click.option("--cache", type=PATH, metavar="DIR", help="Keep the decoded clips here for further runs.")
@options.device
@options.overwrite
def train(output: Path | None, strength: float | None, **given: Any) -> None:
    """Fine-tune a model on your own footage, or train one from scratch.

    CLIPS are videos or folders of them. After a stop, the same command resumes.

    \b
      framerate train footage/ --minutes 20 -o mine.safetensors
      framerate up clip.mp4 --weights mine.safetensors
    """
    from framerate.training.trainer import Plan, train

    output = output or Path(f"{given['part']}.safetensors")
    for figures in train(Plan(output=output, strength=strength or (1 if given["from_scratch"] else 0.06), **given)):
        say(", ".join(f"{name} {round(value, 3):g}" for name, value in figures.items()))
    say(f"wrote {output}")
