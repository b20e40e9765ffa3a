"""Numbered pictures replace an earlier result whole, and nothing else."""

import os
from pathlib import Path

import clips
import pytest
from clips import plain, up

import framerate
from framerate.core.files import publish

PATTERN = "frames/%04d.png"


def numbers():
    return sorted(int(path.stem) for path in Path("frames").iterdir())


def levels():
    return {round(clips.greys(path)[0].mean(), -1) for path in Path("frames").glob("*.png")}


def test_overwrite_replaces_a_longer_result_and_spares_other_numbers():
    up(plain("in.mp4", 50), PATTERN)
    for name in ("20240612.png", "0100.png", "7.png"):
        Path("frames", name).write_text("a photo")
    up("in.mp4", PATTERN, factor=1, overwrite=True)
    assert numbers() == [1, 2, 3, 7, 100, 20240612]


def test_a_picture_in_the_way_is_found_before_the_work():
    plain("frames/0004.png", 50, 1)
    with pytest.raises(framerate.OutputError, match="already exists"):
        up(plain("in.mp4", 50), PATTERN, progress=pytest.fail)


@pytest.mark.parametrize("folder_exists", [False, True])
@pytest.mark.parametrize("start", [0, 1001])
def test_start_number(start, folder_exists):
    if folder_exists:
        os.mkdir("frames")
    up(plain("in.mp4", 50), PATTERN, start_number=start)
    assert numbers() == list(range(start, start + 6))
    assert up("in.mp4", PATTERN, start_number=start, skip_existing=True).status == "skipped"


def test_pictures_are_not_written_among_their_own_sources():
    up(plain("in.mp4", 50), PATTERN, start_number=1001)
    with pytest.raises(framerate.OutputError, match="is an input"):
        up(PATTERN, PATTERN, overwrite=True)


def failing(monkeypatch, calls):
    """Make these calls of `publish`, counted from 0, raise."""
    counter = iter(range(100))

    def interrupted(*arguments):
        if next(counter) in calls:
            raise KeyboardInterrupt
        publish(*arguments)

    monkeypatch.setattr("framerate.job.destination.publish", interrupted)


def test_a_stop_while_publishing_leaves_the_new_set_whole(monkeypatch):
    up(plain("old.mp4", 50, 5), PATTERN)
    failing(monkeypatch, [3])
    with pytest.raises(KeyboardInterrupt):
        up(plain("in.mp4", 150), PATTERN, overwrite=True)
    assert (numbers(), levels()) == ([1, 2, 3, 4, 5, 6], {150})


def test_a_set_that_was_left_half_published_is_not_skipped(monkeypatch):
    up(plain("old.mp4", 50, 5), PATTERN)
    failing(monkeypatch, [3, 4])
    with pytest.raises(KeyboardInterrupt):
        up(plain("in.mp4", 150), PATTERN, overwrite=True)
    assert levels() == {50, 150}
    assert up("in.mp4", PATTERN, skip_existing=True).status == "converted"
    assert (numbers(), levels()) == ([1, 2, 3, 4, 5, 6], {150})
