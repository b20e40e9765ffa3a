"""The entry point: the group of commands, signals and exit codes."""

from __future__ import annotations

import contextlib
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence

import click

import framerate
from framerate.cli.convert import preview, slowmo, up
from framerate.cli.measure import bench, evaluate
from framerate.cli.messages import Notices, complain
from framerate.cli.models import models, train
from framerate.core.allocator import keep_freed_memory
from framerate.core.errors import FramerateError, UsageError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(framerate.__version__, prog_name="framerate")
def commands() -> None:
    """Raise a video's frame rate, or slow it down, with neural frame interpolation.

    \b
      framerate up clip.mp4 --fps 60
      framerate slowmo clip.mp4 --factor 8
    """


for command in (up, slowmo, preview, evaluate, bench, models, train):
    commands.add_command(command)


class Stopped(BaseException):
    """A signal asked us to stop."""


def _stop(number: int, _frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
    raise Stopped(number)


def execute(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own. Gives the exit status."""
    log, notices = logging.getLogger("framerate"), Notices()
    log.addHandler(notices)
    try:
        commands(arguments, prog_name="framerate")
    except SystemExit as exit:
        return int(exit.code or 0)
    except (FramerateError, OSError) as error:
        complain(str(error))
        return 2 if isinstance(error, UsageError) else 1
    finally:
        log.removeHandler(notices)
    return 0


def main() -> None:
    keep_freed_memory()
    gc.set_threshold(20_000)  # importing torch sets off hundreds of collections that find nothing
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads would spin beside ours
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows code page lacks most letters that a name can have
            stream.reconfigure(errors="backslashreplace")
    try:
        code = execute()
    except Stopped as stopped:
        complain("stopped")
        code = 128 + stopped.args[0]
        if os.name == "posix":  # dying of the signal is what makes a shell's loop stop too
            signal.raise_signal(stopped.args[0])
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(code)  # everything is closed; unloading torch would only take time
