"""The folder beside an output where its parts are made, and from which a stopped job resumes."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import av
from filelock import FileLock, Timeout

from framerate.core.errors import InputError, OutputError, UsageError
from framerate.core.files import atomic, remove
from framerate.engine.loading import weights_file
from framerate.job.plan import Plan

FORMAT = 1
MANIFEST, LOCK = "job.json", "lock"


def job_key(plan: Plan, files: Sequence[Path]) -> str:
    """Changes with anything that changes the video's packets."""
    settings = plan.settings
    digest = hashlib.sha256()
    if weights := weights_file(settings):
        with weights.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    stamps = [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
    relevant = replace(
        settings, weights=None, device="auto", cluster=None, tile=None, overwrite=False, skip_existing=False
    )
    digest.update(
        repr((stamps, relevant, plan.clock, plan.format, av.library_versions["libavcodec"])).encode(errors="replace")
    )
    return digest.hexdigest()


def folder_for(output: Path) -> Path:
    name = output.name if len(output.name.encode(errors="replace")) < 200 else hashlib.sha256(bytes(output)).hexdigest()
    return output.with_name(f".{name}.framerate")


@contextlib.contextmanager
def work_folder(output: Path, key: str) -> Iterator[Path]:
    """Locked for this run. It outlives the run only if it holds finished chunks that a rerun can use."""
    folder = folder_for(output)
    folder.mkdir(exist_ok=True)
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise OutputError(f"another run is already writing {output}") from None
    manifest, is_worth_keeping = {}, False
    with contextlib.suppress(OSError, ValueError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest.get("format", 0) > FORMAT:
        lock.release()
        raise OutputError(f"{folder} belongs to a newer version of framerate")
    try:
        for path in folder.iterdir():
            if path.name != LOCK and (manifest.get("key") != key or path.suffix not in (".json", ".packets")):
                remove(path)
        if manifest.get("key") != key:
            with atomic(folder / MANIFEST) as partial:
                partial.write_text(json.dumps({"format": FORMAT, "key": key}))
        yield folder
    except BaseException as error:
        is_worth_keeping = not isinstance(error, InputError | UsageError) and any(folder.glob("*.packets"))
        raise
    finally:
        if is_worth_keeping:
            remove(folder / "output")
        else:
            remove(folder)
        with contextlib.suppress(OSError):
            lock.release()
