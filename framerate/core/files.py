"""Writing files so that nothing incomplete stands under a final name."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            path.unlink()


def publish(partial: Path, path: Path, *, overwrite: bool = True) -> None:
    """Give a finished file its final name, in one step that survives a power cut."""
    if partial.is_file():
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
    if not overwrite:
        try:
            os.link(partial, path)  # unlike a rename, fails if another process took the name
            return
        except OSError:  # also raised for folders, and on file systems without links
            if os.path.lexists(path):
                raise FileExistsError(17, "it already exists (--overwrite replaces it)") from None
    partial.replace(path)


@contextlib.contextmanager
def atomic(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """A hidden name to write to, which becomes `path` if the block succeeds."""
    partial = path.with_name(f".framerate-{secrets.token_hex(6)}.partial")
    try:
        yield partial
        publish(partial, path, overwrite=overwrite)
    finally:
        remove(partial)
