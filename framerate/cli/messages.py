"""Lines for people, on standard error. They are plain text, so no name is ever read as markup."""

from __future__ import annotations

import logging
import re
from pathlib import Path

import click

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: object) -> str:
    """One line that cannot steer a terminal."""
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def shown(path: Path) -> str:
    return "standard input" if str(path) == "-" else printable(path)


def say(text: str) -> None:
    click.echo(printable(text), err=True)


def complain(text: str) -> None:
    say(f"framerate: {text}")


class Notices(logging.Handler):
    """What the library logs for its user."""

    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())
