"""Progress: a bar on a terminal, a plain line now and then in a log."""

from __future__ import annotations

import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING

from framerate.cli.messages import printable, say
from framerate.core import reports

if TYPE_CHECKING:
    from rich.progress import Progress

LOG_SECONDS = 10


class Display:
    """Speed and time left leave out frames that an earlier run made."""

    def __init__(self) -> None:
        self.bar: Progress | None = None
        self.began: float | None = None
        self.logged = 0.0

    def __call__(self, progress: reports.Progress) -> None:
        now = time.monotonic()
        if self.began is None:
            self.began = self.logged = now
            if progress.resumed:
                say(f"{progress.input}: resuming after {progress.resumed} frames")
            if sys.stderr.isatty():
                self.bar = _started_bar(progress)
        speed = (progress.done - progress.resumed) / max(now - self.began, 1e-3)
        state = f"{progress.done}{f'/{progress.total}' if progress.total else ''} frames, {speed:.1f} fps"
        if progress.total and speed:
            state += f", {timedelta(seconds=round(max(progress.total - progress.done, 0) / speed))} left"
        if self.bar:
            self.bar.update(self.bar.task_ids[0], completed=progress.done, state=state)
        elif now - self.logged >= LOG_SECONDS:
            self.logged = now
            say(f"{progress.input}: {state}")

    def finish(self) -> None:
        """The current input is over."""
        if self.bar:
            self.bar.stop()
        self.bar = self.began = None


def _started_bar(progress: reports.Progress) -> Progress:
    from rich.console import Console  # only a terminal needs it, and scripts start often
    from rich.progress import BarColumn, Progress, TextColumn

    name, figures = (TextColumn(f"{{task.fields[{key}]}}", markup=False) for key in ("name", "state"))
    bar = Progress(name, BarColumn(), figures, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=progress.total, name=printable(progress.input.name), state="")
    bar.start()
    return bar
