"""Every input is converted or named, and no output is taken for another's."""

import os
import shutil
from pathlib import Path

import clips
import pytest
from clips import call, plain, rows

import framerate

BLEND = "--model blend --json"


def levels(folder):
    """The grey level of each video, to the nearest ten, by its name."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): round(clips.greys(path)[0].mean(), -1) for path in files}


def statuses(arguments):
    return [row["status"] for row in rows(call(f"{arguments} {BLEND}"))]


def test_a_batch_goes_on_and_never_shares_a_name():
    plain("a/clip.mp4", 50), plain("b/clip.mp4", 150)
    Path("a/bad [red].mp4").write_text("not a video")
    done = call(f"up a b -o out {BLEND}")
    assert done.returncode == 1
    assert [row["status"] for row in rows(done)] == ["failed", "converted", "converted"]
    assert "bad [red].mp4: not a video" in done.stderr
    assert done.stderr.endswith("1 failed, 2 converted\n")
    assert levels("out") == {"clip_2x.mp4": 50, "clip_2x_2.mp4": 150}


@pytest.mark.parametrize("suffix", ["mp4", "gif", "y4m"])
def test_a_folder_can_be_run_again(suffix):
    plain(f"in.{suffix}", 50)
    assert statuses("up .") == ["converted"]
    assert statuses("up . --skip-existing") == ["skipped"]
    assert statuses("up . --overwrite") == ["converted"]
    assert len(os.listdir()) == 2


def test_videos_that_are_only_named_like_results_are_converted():
    plain("clips/race.mp4", 50), plain("clips/race_2x.mp4", 100), plain("clips/race_2x_finish.mp4", 150)
    assert statuses("up clips --overwrite") == ["converted"] * 3
    assert sorted(levels("clips").values()) == [50, 50, 100, 100, 150, 150]
    assert statuses("up clips --skip-existing") == ["skipped"] * 3


def test_an_earlier_result_is_named_and_not_converted_again():
    clips.up(plain("clips/race.mp4", 50))
    done = call(f"up clips -o out/ {BLEND}")
    assert [row["status"] for row in rows(done)] == ["converted", "skipped"]
    assert "race_2x.mp4: a result of an earlier run" in done.stderr


@pytest.mark.parametrize("format", ["mp4", "mov", "mkv", "webm", "avi", "ts", "nut", "gif"])
def test_skip_existing_goes_by_the_input_even_if_both_look_alike(format):
    plain("2023/IMG.mp4", 50, 3), plain("2024/IMG.mp4", 50, 4)
    assert statuses(f"up 2024/IMG.mp4 -o done/ --format {format}") == ["converted"]
    both = f"up 2023/IMG.mp4 2024/IMG.mp4 -o done/ --skip-existing --format {format}"
    assert statuses(both) == ["converted", "skipped"]
    assert statuses(both) == ["skipped", "skipped"]


def test_an_output_with_no_mark_is_told_by_its_picture():
    plain("2023/IMG.mp4", 50), plain("2024/IMG.mp4", 150), plain("done/IMG_2x.mp4", 150)
    assert statuses("up 2023 2024 -o done/ --skip-existing") == ["converted", "skipped"]
    assert levels("done") == {"IMG_2x.mp4": 150, "IMG_2x_2.mp4": 50}


def test_a_named_output_of_another_input_is_reported():
    clips.up(plain("a.mp4", 50), "out.mp4")
    with pytest.raises(framerate.OutputError, match="another input"):
        clips.up(plain("b.mp4", 50, 4), "out.mp4", skip_existing=True)
    assert clips.up(shutil.move("a.mp4", "renamed.mp4"), "out.mp4", skip_existing=True).status == "skipped"


def test_a_tree_is_mirrored_and_can_be_run_again():
    plain("tree/top.mp4", 50), plain("tree/a/clip.MOV", 100), plain("tree/b/c/clip.mp4", 150)
    plain("tree/.hidden/clip.mp4", 200)
    os.symlink("..", "tree/a/loop")
    assert statuses("up tree --recursive -o tree/smooth") == ["converted"] * 3
    assert levels("tree/smooth") == {"top_2x.mp4": 50, "a/clip_2x.MOV": 100, "b/c/clip_2x.mp4": 150}
    plain("tree/b/new.mp4", 200)
    assert statuses("up tree --recursive -o tree/smooth") == ["skipped", "skipped", "converted", "skipped"]


def test_subfolders_with_videos_are_mentioned():
    plain("tree/top.mp4", 50), plain("tree/trip/day 1/clip.mp4", 100), Path("tree/empty").mkdir()
    done = call("up tree -o out/ --model blend -q")
    assert (
        done.stderr == "framerate: tree: the videos in its subfolders (trip) are left out; --recursive converts them\n"
    )


def test_a_batch_says_when_it_lowers_a_rate():
    plain("slow.mp4", 50), plain("fast.mp4", 50, 8, rate=120)
    done = call("up slow.mp4 fast.mp4 --fps 60 --model blend -q")
    assert done.stderr == "framerate: fast.mp4: its rate is lowered, from 120 to 60 fps\n"


@pytest.mark.parametrize("output", ["in.mp4", "here/in.mp4", "soft.mp4", "hard.mp4"])
def test_an_input_is_never_overwritten(output):
    before = Path(plain("in.mp4", 50)).read_bytes()
    os.symlink("in.mp4", "soft.mp4"), os.symlink(".", "here"), os.link("in.mp4", "hard.mp4")
    with pytest.raises(framerate.OutputError, match="is an input"):
        clips.up("in.mp4", output, overwrite=True)
    assert Path("in.mp4").read_bytes() == before


def test_a_dry_run_finds_a_folder_that_cannot_be_made():
    done = call(f"up {plain('in.mp4', 50)} -o in.mp4/out.mp4 --model blend --dry-run")
    assert done.returncode == 1
    assert "in.mp4 is not a folder" in done.stderr
