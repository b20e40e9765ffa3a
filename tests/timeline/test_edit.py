"""Cuts, repeats and pauses, through real lossy files."""

from contextlib import closing
from fractions import Fraction
from pathlib import Path

import clips
import numpy as np
import pytest
import scenes

import framerate
from framerate.media.opening import open_source
from framerate.timeline.cuts import with_cuts

LOSSY = "-c:v libx264 -preset veryfast -crf 23 -pix_fmt yuv420p"


def cuts_in(pictures):
    with closing(open_source(Path(clips.write("in.mp4", pictures, options=LOSSY)))) as source:
        return [number + 1 for number, (_, is_cut) in enumerate(with_cuts(source.frames())) if is_cut]


def converted(pictures, rate=24, **options):
    framerate.up(clips.write("in.mp4", pictures, rate, LOSSY), "out.mkv", model="blend", lossless=True, **options)
    return "out.mkv"


def test_cuts_are_found_also_around_a_single_frame():
    seeds = [0] * 4 + [1] * 4 + [2] + [3] * 4
    assert cuts_in([scenes.pan(3 * n, seed=seed) for n, seed in enumerate(seeds)]) == [4, 8, 9]


@pytest.mark.parametrize(
    "picture",
    [
        lambda n: scenes.pan(70 * max(0, n - 4)),
        lambda n: scenes.pan(3 * n) * (4 if n == 5 else 1),
        lambda n: scenes.pan(3 * n) + (250 if n in (4, 5) else 0),
        lambda n: scenes.pan(3 * n) * min(1, max(0, (7 - n) / 4)),
        lambda n: scenes.over(scenes.pan(3 * n), n / 9, scenes.pan(0, seed=1)),
    ],
    ids=["whip pan", "flash", "white-out", "fade", "dissolve"],
)
def test_what_is_no_cut(picture):
    assert cuts_in([picture(n) for n in range(10)]) == []


@pytest.mark.parametrize(("cuts", "mixes"), [("auto", False), ("off", True)])
@pytest.mark.parametrize("shutter", [None, 360])
def test_shots_do_not_mix(cuts, mixes, shutter):
    shots = [scenes.pan(0, seed=seed)[::4, ::4] for seed in (0, 1)]
    made = clips.greys(converted([shots[n >= 4] for n in range(8)], factor=3, cuts=cuts, shutter=shutter))
    assert (max(min(np.abs(picture - shot).mean() for shot in shots) for picture in made) > 6) == mixes


@pytest.mark.parametrize(
    "shown",
    [
        [n // 2 * 2 for n in range(24)],
        [n // 3 * 3 for n in range(24)],
        [n * 4 // 5 * 5 / 4 for n in range(1, 25)],
        [n - (n in (7, 15)) for n in range(24)],
    ],
    ids=["twos", "threes", "padded", "dropped"],
)
def test_motion_runs_evenly_across_repeats(shown):
    places = clips.spots(converted([clips.spot(20 + 3.5 * time) for time in shown]))
    assert len(places) == 48
    assert np.diff(places)[10:38] == pytest.approx(1.75, abs=0.35)


def test_repeats_can_be_kept():
    places = clips.spots(converted([clips.spot(20 + 6 * (n // 2)) for n in range(12)], keep_repeats=True))
    assert np.diff(places)[::4] == pytest.approx(0, abs=0.1)


def test_a_real_pause_stays_still():
    places = clips.spots(converted([clips.spot(20 + 4 * (min(n, 5) + max(n - 15, 0))) for n in range(22)]))
    assert places[10:31] == pytest.approx(40, abs=0.2)


def test_a_small_detail_is_no_repeat():
    """The ground moves on twos, but a cursor on ones."""
    pictures = [scenes.over(scenes.pan(n // 2 * 6), scenes.disc(100 + 9 * n, 100, 3), 255) for n in range(10)]
    made = clips.greys(converted(pictures))[::2]
    assert all(np.array_equal(*pair) for pair in zip(made, clips.greys("in.mp4"), strict=True))


def test_a_gap_in_a_screen_recording_is_held():
    timing = "-vf \"setpts='PTS+gte(N,6)*2/TB'\" -fps_mode passthrough -c:v ffv1"
    clips.write("in.mkv", [clips.spot(20 + 5 * n) for n in range(12)], 25, timing)
    framerate.up("in.mkv", "out.mkv", model="blend")
    places = clips.spots("out.mkv")
    assert len(places) == 124
    assert places[10:111] == pytest.approx(45, abs=0.01)


@pytest.mark.parametrize(("lit", "period"), [(1, 2), (1, 4), (3, 4), (2, 7)])
@pytest.mark.parametrize("dark", [0.06, 0.5])
def test_a_strobe_makes_neither_repeats_nor_cuts(lit, period, dark):
    pictures = [scenes.pan(n, (192, 108)) * (1 if n % period < lit else dark) for n in range(16)]
    result = clips.up(clips.write("in.mp4", pictures, options=LOSSY), "out.mkv")
    assert (result.cuts, result.repeats) == (0, 0)


def test_a_cut_into_the_dark_is_one_and_a_fade_may_be_on_twos():
    def edit(pictures):
        result = clips.up(clips.write("in.mkv", pictures), "out.mkv", overwrite=True)
        return result.cuts, result.repeats

    assert edit([scenes.pan(n, (192, 108), seed=int(n > 4)) * (0.3 if n > 4 else 1) for n in range(10)]) == (1, 0)
    assert edit([scenes.pan(n // 2, (192, 108)) * (1 - n // 2 / 10) for n in range(11)])[1] >= 4


@pytest.mark.parametrize(("film", "padded"), [(24, 30), (25, 30), (24, 60)])
@pytest.mark.parametrize("phase", range(5))
def test_padded_film_gets_its_own_frames_back(film, padded, phase):
    shown = [(n + phase) * film // padded for n in range(padded)]
    clips.write("in.mkv", [clips.spot(16 + 3 * number) for number in shown], padded)
    clips.up("in.mkv", "out.mkv", fps=film)
    numbers = (clips.spots("out.mkv")[2:-2] - 16) / 3
    assert numbers == pytest.approx(numbers.round(), abs=0.01)
    assert np.diff(numbers) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("faint", "count"), [(17, 4), (18, 3)])
def test_a_noisy_repeat_is_found_only_on_the_beat(faint, count):
    shown = np.cumsum([n not in (2, 7, 12, faint) for n in range(22)])
    pictures = [scenes.pan(number, (128, 72)) for number in shown]
    pictures[faint] = pictures[faint] + np.random.default_rng(0).normal(0, 5.5, (72, 128))
    assert clips.up(clips.write("in.mkv", pictures, 30), "out.mkv").repeats == count


@pytest.mark.parametrize(("keep_repeats", "count"), [(False, 24), (True, 26)])
def test_a_loop_that_is_closed_already_does_not_stall(keep_repeats, count):
    pictures = [clips.spot(30 + 6 * min(n, 12 - n)) for n in range(13)]
    places = clips.spots(converted(pictures, loop=True, keep_repeats=keep_repeats))
    assert len(places) == count
    assert (np.abs(places - np.roll(places, 1)).min() > 2) != keep_repeats


def test_counts_of_cuts_and_repeats_add_up_over_chunks():
    pictures = [scenes.pan(n % 30 // 2 * 4, (64, 36), seed=n // 30) for n in range(149)]
    whole = clips.up(clips.write("in.mkv", pictures), "whole.mkv", factor=Fraction(1, 2))
    chunked = clips.up("in.mkv", "chunked.mkv", device="cpu,cpu")
    assert (whole.cuts, whole.repeats) == (chunked.cuts, chunked.repeats) == (4, 74)
