"""What an output would replace, and giving a finished one its name."""

from __future__ import annotations

import os
from collections.abc import Sequence, Set
from itertools import count, takewhile
from pathlib import Path

from framerate.core.errors import OutputError
from framerate.core.files import atomic, publish
from framerate.core.settings import Settings
from framerate.job.naming import Job
from framerate.job.work_folder import UNFINISHED, folder_for
from framerate.media.containers import PICTURES, numbered
from framerate.media.demux import STDIO
from framerate.media.sequence import matching

STAGE = "output"
FileId = tuple[int, int]


class Destination:
    def __init__(self, job: Job, settings: Settings) -> None:
        self.output, self.start, self.overwrite = job.output, settings.start_number, settings.overwrite
        self.is_pictures = job.container.muxer == PICTURES
        self.is_new_folder = self.is_pictures and not job.output.parent.exists()
        self.place = job.output.parent if self.is_new_folder else job.output  # the work folder lies beside it
        # Stands while pictures are moved in one by one, and holds how many of them may be there.
        self.unfinished = folder_for(job.output) / UNFINISHED if self.is_pictures else None

    @property
    def is_half_published(self) -> bool:
        return self.unfinished is not None and self.unfinished.exists()

    def existing(self, frames: int = 1) -> list[Path]:
        """What this many frames would replace: of pictures, those numbers and an unbroken run from the first."""
        if not self.is_pictures:
            return [self.output] if self.output != STDIO and os.path.lexists(self.output) else []
        if self.is_new_folder:
            return []
        if self.unfinished and self.is_half_published:
            frames = max(frames, int(self.unfinished.read_text()))
        run = list(takewhile(os.path.lexists, (self._picture(index) for index in count())))
        return run + [path for index in range(len(run), frames) if os.path.lexists(path := self._picture(index))]

    def _picture(self, index: int) -> Path:
        return numbered(self.output, self.start + index)

    def check(self, inputs: Set[FileId] = frozenset(), frames: int = 1) -> None:
        """Refuse now what could not be published later."""
        if self.output == STDIO:
            return
        existing = self.existing(frames)
        alike = [*existing, *matching(self.output)] if self.is_pictures and inputs else existing
        if inputs and not inputs.isdisjoint(file_ids(alike)):
            raise OutputError(f"the output {self.output} is an input, which is never overwritten")
        if any(path.exists() and not path.is_file() for path in existing):
            raise OutputError(
                f"{self.output} is not a regular file; to write to a pipe or device, use -o - and redirect it"
            )
        if existing and not (self.overwrite or self.is_half_published):
            raise OutputError(f"{self.output} already exists (--overwrite replaces it)")
        folder = next(parent for parent in self.output.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            reason = "is read-only" if folder.is_dir() else "is not a folder"
            raise OutputError(f"cannot write {self.output}: {folder} {reason}")

    def staged(self, work: Path) -> Path:
        """Where to write. Its name is short, since Windows limits the length of a path."""
        (work / STAGE).mkdir()
        name = self.output.name if self.is_new_folder else ("%d" if self.is_pictures else "video") + self.output.suffix
        return work / STAGE / name

    def publish(self, staged: Path, frames: int) -> None:
        if not self.is_pictures:
            publish(staged, self.output, overwrite=self.overwrite)
        elif self.is_new_folder:
            publish(staged.parent, self.place, overwrite=False)
        else:
            self.check(frames=frames)
            self._publish_pictures(staged, frames)

    def _publish_pictures(self, staged: Path, frames: int) -> None:
        """A stop lets it finish. After a kill, `unfinished` tells the next run that the set is not whole."""
        assert self.unfinished is not None
        moves = {numbered(staged, self.start + index): self._picture(index) for index in range(frames)}
        targets = set(moves.values())
        stale = [path for path in self.existing(frames) if path not in targets]  # of a longer, earlier result
        earlier = int(self.unfinished.read_text()) if self.is_half_published else 0
        with atomic(self.unfinished) as partial:
            partial.write_text(str(max(frames + len(stale), earlier)))

        def finish() -> None:
            for source, target in moves.items():
                if source.exists():
                    publish(source, target)
            for path in stale:
                path.unlink(missing_ok=True)
            assert self.unfinished is not None
            self.unfinished.unlink(missing_ok=True)

        try:
            finish()
        except BaseException:
            finish()
            raise


def file_ids(paths: Sequence[Path]) -> set[FileId]:
    """Equal for a file and every link to it."""
    return {(status.st_dev, status.st_ino) for status in (path.stat() for path in paths if path.exists())}
