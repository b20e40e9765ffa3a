"""Rows of figures as a table or as JSON, on standard output."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence

import click


def print_rows(rows: Iterable[Mapping[str, object]], as_json: bool) -> None:
    if as_json:
        for row in rows:
            click.echo(json.dumps(row))
    elif table := list(rows):
        _print_table(table)


def _print_table(rows: Sequence[Mapping[str, object]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Table

    table = Table(box=SIMPLE_HEAD, show_edge=False)
    for name, value in rows[0].items():
        table.add_column(name.replace("_", " "), justify="right" if isinstance(value, int | float) else "left")
    for row in rows:
        table.add_row(*(_cell(value) for value in row.values()))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 160
    console.print(table)


def _cell(value: object) -> str:
    return "-" if value is None else ", ".join(value) if isinstance(value, tuple) else str(value)
