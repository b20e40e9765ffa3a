"""The folder beside an output where its parts are made, and from which a stopped job resumes."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from framerate.core.errors import OutputError
from framerate.core.files import atomic, fingerprint, remove
from framerate.engine.loading import weights_file
from framerate.job.chunks import finished, keep_only
from framerate.job.plan import Plan
from framerate.media.encoder import LIBRARY_VERSION
from framerate.media.source import Source
from framerate.media.trials import works

FORMAT = 2
MANIFEST, LOCK, UNFINISHED = "job.json", "lock", "unfinished"
SAMPLED_BYTES = 2**28  # of the input
# These change no packet of a chunk that was read without damage.
BESIDE_THE_PICTURE = set(
    "weights device cluster tile overwrite skip_existing recursive salvage audio start_number".split()
)


def job_key(plan: Plan, files: list[Path]) -> str:
    """Changes with anything that changes the video's frames. A setting counts only where it is not the default."""
    settings, format, info = plan.settings, plan.format, plan.format.info
    weights = weights_file(settings)
    chosen = {
        field.name: value for field in fields(settings) if (value := getattr(settings, field.name)) != field.default
    }
    facts = {
        "input": [fingerprint(files, SAMPLED_BYTES), [file.stat().st_mtime_ns for file in files]],
        "weights": [settings.model, settings.quality, weights and fingerprint([weights], 2**40)],
        "settings": {name: value for name, value in chosen.items() if name not in BESIDE_THE_PICTURE},
        "time": [info.rate, plan.clock.rate, plan.clock.start, plan.clock.end],
        "picture": [format.geometry, format.turns, format.encoding.pixel_format, vars(format.encoding.colour)],
        "packets": [format.encoding.codec, format.container.muxer, LIBRARY_VERSION],
    }
    return hashlib.sha256(json.dumps(facts, default=str, sort_keys=True).encode()).hexdigest()


def folder_for(output: Path) -> Path:
    name = output.name if len(output.name.encode(errors="replace")) < 200 else hashlib.sha256(bytes(output)).hexdigest()
    return output.with_name(f".{name}.framerate")


@contextlib.contextmanager
def work_folder(output: Path) -> Iterator[Path]:
    """Locked for this run. It outlives the run only if that fails, and it holds something for a rerun."""
    folder = folder_for(output)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise OutputError(f"another run is already writing {output}") from None
    if _manifest(folder).get("format", 0) > FORMAT:
        lock.release()
        raise OutputError(f"{folder} belongs to a newer version of framerate")
    is_worth_keeping = False
    try:
        _tidy(folder)
        yield folder
    except BaseException:
        is_worth_keeping = (folder / UNFINISHED).exists() or any(note.frames for note in finished(folder).values())
        raise
    finally:
        _tidy(folder) if is_worth_keeping else remove(folder)
        with contextlib.suppress(OSError):
            lock.release()
            folder.rmdir()  # on Windows, the lock's open file kept it


def _tidy(folder: Path) -> None:
    """Remove what was begun and not finished."""
    for path in folder.iterdir():
        if path.name not in (LOCK, UNFINISHED) and path.suffix not in (".json", ".packets"):
            remove(path)


def _manifest(folder: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError):
        return json.loads((folder / MANIFEST).read_bytes())
    return {}


def resumed(folder: Path, plan: Plan, source: Source) -> Plan:
    """Keep the chunks that belong to this job, and no others. It goes on with the encoder that made them."""
    key, manifest = job_key(plan, source.files), _manifest(folder)
    if manifest.get("format") == 1:
        from framerate.job.format1 import migrated

        manifest = migrated(folder, manifest, plan, source) | {"key": key} if finished(folder) else {}
    is_same_job = manifest.get("key") == key and "encoder" in manifest
    keep_only(folder, lambda _, note: is_same_job and (plan.settings.salvage or not note.damage))
    encoding = plan.format.encoding
    if finished(folder) and (manifest["encoder"], manifest["options"]) != (encoding.encoder, encoding.options):
        encoding = replace(encoding, encoder=manifest["encoder"], options=manifest["options"])
        plan = replace(plan, format=replace(plan.format, encoding=encoding))
        if not works(plan.format):
            raise OutputError(
                f"this job was begun with {encoding.encoder}, which does not work here; delete {folder} to start afresh"
            )
    with atomic(folder / MANIFEST) as partial:
        record = {"format": FORMAT, "key": key, "encoder": encoding.encoder, "options": encoding.options}
        partial.write_text(json.dumps(record))
    return plan
