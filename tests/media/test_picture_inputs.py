"""Numbered pictures and animations as inputs."""

import os
from fractions import Fraction
from pathlib import Path

import clips
import inputs
import numpy as np
import pytest
import scenes
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import framerate
from framerate.core.frames import Colour, Layout
from framerate.media.numbering import places_of
from framerate.media.opening import videos_in
from framerate.media.pixels import LINEAR, Unpacker, frame_of


def places(names):
    return places_of([Path(f"{name}.png") for name in names.split()])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("1001 1002 1004 1005", [0, 1, 3, 4]),
        ("f0 f10 f20 f40", [0, 1, 2, 4]),
        ("sh010_v2.8_left sh010_v2.9_left SH010_v2.11_left", [0, 1, 3]),
        ("0001_v2 0002_v2 0004_v2", [0, 1, 3]),
        ("dawn noon night", [0, 1, 2]),
        ("IMG_0007 IMG_0031 IMG_0420", [0, 1, 2]),
        ("1 2 3 20240612", [0, 1, 2, 3]),
        ("20240612_120058 20240612_120059 20240612_120100", [0, 1, 2]),
        ("f1_0.04 f2_0.08 f3_0.12", [0, 1, 2]),
        ("only", [0]),
    ],
)
def test_numbers_are_places_where_they_count_frames(names, expected):
    assert places(names) == expected


@pytest.mark.parametrize("names", ["a.1 a.2 b.1 b.2", "v1_1 v1_2 v2_1 v2_2", "f1 f2 f3 poster", "01 1 2 3"])
def test_two_sequences_are_never_joined(names):
    with pytest.raises(framerate.InputError, match=r"more than one sequence|same number"):
        places(names)


@given(st.integers(0, 10**5), st.sets(st.integers(1, 28), max_size=7))
def test_any_few_missing_pictures_keep_the_length(first, missing):
    present = [number for number in range(30) if number not in missing]
    assert places(" ".join(f"shot.{first + number:04}" for number in present)) == present


def test_motion_runs_across_a_missing_picture_and_sidecars_are_passed_over():
    Path("shot").mkdir()
    for number in (1, 2, 4, 5):
        Image.fromarray(scenes.stored(clips.spot(20 + 4 * number))).save(f"shot/{number}.PNG")
        Path(f"shot/._{number}.PNG").write_bytes(b"\0\5\26\7")
    Path("shot/._clip.mp4").write_bytes(b"\0\5\26\7")
    clips.up("shot", "out.mkv", lossless=True)
    assert clips.spots("out.mkv") == pytest.approx([*range(24, 41, 2), 40], abs=0.1)


@pytest.mark.parametrize(("family", "alpha"), [("rgb", False), ("rgb", True), ("grey", False)])
def test_float_planes_go_both_ways(family, alpha):
    layout, colour = Layout(19, 7, family, 32, alpha), Colour(transfer=LINEAR)
    planes = [np.random.default_rng(n).normal(1, 50, shape).astype("f4") for n, shape in enumerate(layout.shapes)]
    planes[0][0, :2] = np.nan, np.inf
    back = Unpacker(layout, colour).planes(frame_of(planes, layout, colour))
    planes[0][0, :2] = 0, 65504
    assert np.array_equal(back, planes)


@pytest.mark.parametrize("gain", [0.05, 8])
def test_cuts_and_repeats_are_found_in_linear_light(gain):
    pictures = [gain * (scenes.pan(n // 2 * 4, (128, 72), seed=int(n >= 8)) / 128) ** 2.2 for n in range(15)]
    Path("shot").mkdir()
    source = "-f rawvideo -pix_fmt grayf32le -s 128x72 -i -"
    clips.ffmpeg(f"{source} -format half shot/%d.exr", np.array(pictures, "<f4").tobytes())
    assert inputs.read("shot")[0].planes[0] == pytest.approx(pictures[0], rel=1e-3)
    result = clips.up("shot", "out/%d.exr")
    assert (result.cuts, result.repeats) == (1, 7)


def animation(name, durations, mode="RGB", **options):
    first, *rest = (Image.fromarray(scenes.stored(clips.spot(20 + 4 * n))).convert(mode) for n in range(len(durations)))
    first.save(name, save_all=True, append_images=rest, duration=durations, lossless=True, **options)
    return name


def test_an_animated_webp_keeps_its_own_times():
    found = inputs.info(animation("in.WEBP", [50] * 6 + [100, 0, 50], loop=3))
    assert (found.rate, found.duration, found.plays, found.layout.alpha) == (20, Fraction(55, 100), 3, False)
    with inputs.opened("in.WEBP") as source:
        assert [frame.time * 20 for frame in source.frames(Fraction(8, 20), 1)] == [6, 8, 10]
    Image.new("RGB", (8, 8)).save("still.webp")
    assert videos_in(Path()) == [Path("in.WEBP")]


def test_rounded_durations_give_a_whole_rate():
    assert inputs.info(animation("in.webp", [33, 34, 33] * 4)).rate == 30


def test_pictures_have_no_fields():
    with pytest.raises(framerate.UsageError, match="--scan"):
        inputs.info(animation("in.webp", [50] * 2), scan="interlaced")


def test_a_truncated_webp_is_damage():
    os.truncate(animation("in.webp", [50] * 6), Path("in.webp").stat().st_size // 2)
    with pytest.raises(framerate.DamageError):
        inputs.read("in.webp")
