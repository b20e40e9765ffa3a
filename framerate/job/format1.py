"""Migrating a work folder of format 1.

Its manifest has only a key: the SHA-256 of the weights file followed by the `repr` of that version's plan. So the
plan is described here as that version would have, from what is now known of the input. If the rate, size or pixel
format has come out differently, no description matches, and the chunks are not used.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise, permutations, product
from pathlib import Path
from typing import Any

from framerate.core.registry import DEFAULT_QUALITY
from framerate.core.settings import Settings
from framerate.core.sha256 import Sha256
from framerate.engine.loading import weights_file
from framerate.job.chunks import CHUNK, keep_only
from framerate.job.plan import Plan
from framerate.media.codecs import choose_encoding
from framerate.media.encoder import LIBRARY_VERSION
from framerate.media.info import VideoInfo
from framerate.media.reader import VideoFile
from framerate.media.source import Source
from framerate.media.trials import NVENC

# SHA-256's state after each weights file that was shipped with format 1.
SHIPPED = [
    Sha256(
        (0xBFE22277, 0xE7B5AC6A, 0x497D9EEB, 0x46FBA69F, 0xFE8CD3B1, 0x84CD3641, 0xBCAADEFE, 0xF39F8B8B),
        3_032_828,
        bytes.fromhex(
            "da0dcb0eec94059ac81bf31cb782e111559b9e1c1b97bf196696001a5f9d"
            "5796a718b2998e1d56152b99f0185b1e7a19261fc396021c581d81906309"
        ),
    ),
    Sha256(
        (0x56524199, 0xF25428BF, 0xA1DF2787, 0xA6250A3C, 0x01494F6F, 0x68D5AC7A, 0x836B8F78, 0x6285E52C),
        8_193_624,
        bytes.fromhex("07b1942ab7a93f2caeaa0036cd19a42b099dbc2648ad5524"),
    ),
]
SETTINGS = (
    "slowmo fps factor ramp audio start end loop shutter cuts keep_repeats input_fps salvage model weights device tile"
    " cluster format codec crf preset lossless overwrite skip_existing"
)
UNKEYED = {"weights": None, "device": "auto", "tile": None, "cluster": None, "overwrite": False, "skip_existing": False}
INFO = "layout stored colour rate duration codec profile aspect matrix mastering light_level per_frame_data"
ENCODING = "encoder pixel_format colour options losses"
CONTAINER = "muxer suffix video other_video audio subtitles keeps_rotation"
# Those of a container's fields that have changed since.
CONTAINERS: dict[str, dict[str, Any]] = {
    "mov": {
        "video": ("libx264", "libx265", "prores_ks", "png", "ffv1"),
        "other_video": ("libx264rgb", "mpeg4", "qtrle"),
    },
    "matroska": {"other_video": ("libsvtav1", "libvpx-vp9", "libx264rgb", "prores_ks", "utvideo")},
    "webm": {"video": ("libvpx-vp9",), "other_video": ("libsvtav1", "libvpx")},
}
NVENC_OPTIONS = {"rc": "vbr", "cq": "19", "b": "0", "preset": "p4"}
LONGEST_GAP = 10  # seconds; format 1 closed up a longer one in a transport stream


def migrated(folder: Path, manifest: dict[str, Any], plan: Plan, source: Source) -> dict[str, Any]:
    """The encoder and its options, as format 2 records them; empty if the folder is another job's."""
    settings = plan.settings
    if (settings.quality, settings.scan) != (DEFAULT_QUALITY, "auto"):
        return {}
    stamps = [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in source.files]
    opening = f"({stamps!r}, ".encode(errors="replace")
    digests: list[Any] = [hashlib.sha256(opening)]
    if settings.weights:
        digests = [hashlib.sha256(settings.weights.read_bytes() + opening)]
    elif weights_file(settings):
        digests = [state.after(opening) for state in SHIPPED]
    tried = product(_descriptions(plan, source), digests)
    key = manifest.get("key")
    record: dict[str, Any] = next((record for (text, record), digest in tried if _finished(digest, text) == key), {})
    kept = _frames_before_a_gap(plan, source) if record else 0
    keep_only(folder, lambda number, _: (number + 1) * CHUNK <= kept)
    return record


def _finished(digest: Any, text: str) -> str:
    message = text.encode(errors="replace")
    if isinstance(digest, Sha256):
        return digest.after(message).hexdigest()
    digest = digest.copy()
    digest.update(message)
    return digest.hexdigest()


def _record(item: object, names: str, **changed: Any) -> str:
    """A dataclass's `repr`, with these fields only."""
    values = (changed[name] if name in changed else getattr(item, name) for name in names.split())
    return f"{type(item).__name__}({', '.join(f'{n}={v!r}' for n, v in zip(names.split(), values, strict=True))})"


def _descriptions(plan: Plan, source: Source) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each way in which this job may have been begun."""
    settings, format, clock = plan.settings, plan.format, _record(plan.clock, "rate ramp start end")
    usual = choose_encoding(format.info, format.container, settings, format.rate)
    encoders = [(usual.encoder, usual.options)] + [(NVENC.get(usual.encoder), NVENC_OPTIONS)] * (usual.encoder in NVENC)
    container = _record(format.container, CONTAINER, **CONTAINERS.get(format.container.muxer, {}))
    losses = (usual.losses, (*usual.losses, "the chroma format"))  # it also named a finer one as lost
    ways = product(_settings(settings), _infos(format.info, source), encoders, losses)
    for asked, info, (encoder, options), lost in ways:
        encoding = _record(usual, ENCODING, encoder=encoder, options=options, losses=lost)
        video = f"VideoFormat(info={info}, container={container}, encoding={encoding}, rate={format.rate!r})"
        yield f"{asked}, {clock}, {video}, {LIBRARY_VERSION!r})", {"encoder": encoder, "options": options}


def _settings(settings: Settings) -> Iterator[str]:
    """From Python, a whole `crf` could be an integer."""
    crfs = [settings.crf] + ([int(settings.crf)] if settings.crf is not None and settings.crf % 1 == 0 else [])
    for salvage, crf in product((False, True), crfs):
        yield _record(settings, SETTINGS, **UNKEYED, salvage=salvage, crf=crf)


def _infos(info: VideoInfo, source: Source) -> Iterator[str]:
    """Format 1 took the header's word for the duration, and named side data in the order of the first frame."""
    duration = info.duration
    if isinstance(source, VideoFile):
        video, container = source.video, source.container
        is_own = video.duration and container.format.name != "avi"
        stated = (video.duration or 0) * (video.time_base or 0) if is_own else Fraction(container.duration or 0, 10**6)
        duration = stated / source.speed or None
    now_kept = {
        "closed captions in the picture stream": info.has_captions,
        "the spherical projection": info.spherical,
        "the stereoscopic layout": info.stereo,
    }
    names = [*info.per_frame_data, *(name for name, is_there in now_kept.items() if is_there)]
    for size in range(len(names), -1, -1):
        for order in permutations(names, size):
            yield _record(info, INFO, duration=duration, per_frame_data=order)


def _frames_before_a_gap(plan: Plan, source: Source) -> float:
    """Output frames that are sure to show the same moments as they did."""
    if not isinstance(source, VideoFile) or not source.container.format.name.startswith("mpeg"):
        return math.inf
    with source.origin.open() as container:
        packets = (
            packet for packet in container.demux(container.streams[source.video.index]) if packet.dts is not None
        )
        passed = Fraction(0)
        for earlier, later in pairwise((packet.dts or 0) * packet.time_base for packet in packets):
            if later - earlier >= LONGEST_GAP:
                return plan.clock.frame_count(passed / source.speed)
            passed += max(later - earlier, Fraction(0))
    return math.inf
