"""Telling files apart, and writing them so that nothing incomplete stands under a final name."""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

SAMPLES = 256  # places at which files that are too large to read whole are read
SMALLEST_BLOCK = 4096


def fingerprint(files: Sequence[Path], budget: int) -> str:
    """A digest of the files' sizes and of about `budget` bytes spread over them: all, if they have no more."""
    digest, share = hashlib.sha256(), max(budget // len(files), SMALLEST_BLOCK)
    block = min(max(budget // SAMPLES, 16 * SMALLEST_BLOCK), share)
    for path in files:
        with path.open("rb") as file:
            size, count = os.fstat(file.fileno()).st_size, share // block
            digest.update(size.to_bytes(8))
            for place in range(0, size, block if size <= share else size // count):
                file.seek(place if size <= share else place + (size // count - block) // 2)
                digest.update(file.read(block))
    return digest.hexdigest()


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
