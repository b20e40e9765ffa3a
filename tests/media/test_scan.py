"""Interlaced and telecined stretches, against a pan whose place in every field is known."""

import re
from fractions import Fraction
from pathlib import Path

import clips
import inputs
import numpy as np
import pytest
import scenes

NTSC = Fraction(30000, 1001)
SIZE, CAPTURE = (128, 96), (352, 480)
MPEG2 = "-c:v mpeg2video -q:v 2 -g 12 -bf 2 -pix_fmt yuv420p"
FLAGGED = f"-vf setfield=tff -flags +ildct+ilme {MPEG2}"
FIELDS = {"still": [0], "progressive": [2], "video": [1], "film": [2, 3]}  # for which each picture is shown


def shifts(*stretches):
    """The pan's place in each field, for stretches of a kind and a number of frames. It moves 2 pixels a field."""
    places = []
    for kind, frames in stretches:
        start, lasting, shown = 2 * len(places), FIELDS[kind], []
        for number in range(2 * frames):
            shown += [start + round(2 * number * np.mean(lasting))] * max(lasting[number % len(lasting)], 1)
        places += shown[: 2 * frames]
    return places


def picture(place, size=SIZE):
    return scenes.texture(size[0] + 1200, size[1])[:, place : place + size[0]]


def woven(name, places, options=FLAGGED, rate=NTSC, size=SIZE, first_row=0):
    is_first = (np.arange(size[1]) % 2 == first_row)[:, None]
    pairs = zip(places[::2], places[1::2], strict=True)
    return clips.write(name, [np.where(is_first, picture(a, size), picture(b, size)) for a, b in pairs], rate, options)


def place_of(rows, guess, parity, size):
    tried = range(max(guess - 12, 0), guess + 13)
    return min(tried, key=lambda place: np.var(rows - picture(place, size)[parity::2] * 219 / 255))


def found(name, rate=NTSC, size=SIZE, **options):
    """For each frame read: its time in fields, and the places of its even and its odd rows."""
    rows = []
    for frame in inputs.read(name, **options):
        time = float(frame.time * 2 * rate)
        rows.append([time, *(place_of(frame.planes[0][p::2], round(2 * time), p, size) for p in (0, 1))])
    return np.array(rows).T


@pytest.mark.parametrize(
    "kinds", [("progressive", "video"), ("video", "progressive"), ("film", "video"), ("video", "film", "video")]
)
def test_each_stretch_gets_its_own_scan(kinds):
    woven("in.ts", shifts(*((kind, 30) for kind in kinds)))
    assert inputs.info("in.ts").rate == 2 * NTSC
    times, even, odd = found("in.ts")
    assert (even != odd).sum() <= 1
    for number, kind in enumerate(kinds):
        inside = (times > 60 * number + 8) & (times < 60 * number + 52)
        assert np.diff(times[inside]) == pytest.approx(np.mean(FIELDS[kind]))
        assert np.diff(even[inside]) == pytest.approx(2 * np.mean(FIELDS[kind]))


def test_video_is_found_behind_a_long_still_logo_without_another_keyframe():
    options = "-vf setfield=tff -flags +ildct -c:v libx264 -preset ultrafast -crf 12 -g 999 -pix_fmt yuv420p"
    woven("in.mp4", shifts(("progressive", 60), ("video", 30)), options, 25)
    assert inputs.info("in.mp4").rate == 50


def test_progressive_footage_flagged_as_interlaced_is_left_alone():
    woven("in.ts", shifts(("progressive", 20), ("still", 30)))
    assert inputs.info("in.ts").rate == NTSC
    for frame, decoded in zip(inputs.read("in.ts"), clips.frames("in.ts"), strict=True):
        assert np.array_equal(frame.planes[0], decoded.to_ndarray()[: SIZE[1]])


def test_a_wrong_field_order_is_overruled():
    times, even, _ = found(woven("in.ts", shifts(("video", 30)), first_row=1))
    assert even == pytest.approx(2 * times)


def test_an_unflagged_capture_is_judged_by_stretch():
    woven("in.avi", shifts(("progressive", 14), ("video", 14)), "-c:v utvideo -pix_fmt yuv422p", 25, CAPTURE, 1)
    times, even, odd = found("in.avi", 25, CAPTURE)
    assert even.tolist() == odd.tolist() == (2 * times).tolist()
    assert len(times) == pytest.approx(14 + 28, abs=1)


@pytest.mark.parametrize("phase", range(5))
def test_film_keeps_its_rate_through_a_still_scene(phase):
    places = shifts(("film", 40))[2 * phase :]
    woven("in.ts", places + places[-1:] * 60)
    assert inputs.info("in.ts").rate == NTSC * 4 / 5
    assert set(np.diff([frame.time for frame in inputs.read("in.ts")])) == {5 / (4 * NTSC)}


def test_pulldown_in_flags_and_then_in_the_picture():
    soft = bytearray(Path(woven("soft.m2v", [5 * (n // 2) for n in range(192)], f"{MPEG2} -bf 0")).read_bytes())
    for found_at in re.finditer(rb"\0\0\x01\xb5[\x10-\x1f]", soft):
        soft[found_at.end()] &= 0xF7  # progressive_sequence
    for number, found_at in enumerate(list(re.finditer(rb"\0\0\x01\xb5[\x80-\x8f]..", soft, re.S))):
        is_top_first, is_repeated = number % 4 < 2, number % 2
        soft[found_at.end()] = soft[found_at.end()] & 0x7D | is_top_first << 7 | is_repeated << 1
    Path("soft.m2v").write_bytes(soft)
    woven("hard.m2v", [480 + place for place in shifts(("film", 90))], f"{FLAGGED} -bf 0")
    clips.ffmpeg(f"-fflags +genpts -i {inputs.joined('both.m2v', 'soft.m2v', 'hard.m2v')} -c copy -f dvd in.vob")
    assert inputs.info("in.vob").rate == NTSC * 4 / 5
    times, even, odd = found("in.vob")
    assert even.tolist() == odd.tolist()
    assert (np.abs(np.diff(times) - 2.5) > 0.01).sum() <= 1
    assert (np.diff(even) != 5).sum() <= 1


@pytest.mark.parametrize(("scan", "count"), [("progressive", 20), ("interlaced", 40), ("telecined", 16)])
@pytest.mark.parametrize("kind", ["progressive", "video"])
def test_scan_overrules(scan, count, kind):
    woven("in.ts", shifts((kind, 20)), FLAGGED if kind == "video" else MPEG2)
    result = clips.up("in.ts", "out.mkv", factor=1, scan=scan)
    assert (Fraction(result.input_fps), result.output_frames) == (NTSC * count / 20, count)


@pytest.mark.parametrize("name", ["in.ts", "in.mkv"])
def test_it_does_not_matter_where_reading_begins(name):
    woven(name, shifts(("film", 37), ("still", 25), ("video", 21), ("progressive", 19), ("film", 33)))
    with inputs.opened(name) as source:
        whole = {frame.time: frame.planes[0].tobytes() for frame in source.frames()}
        for start in (Fraction(frame) / NTSC for frame in (31, 44, 63, 85, 104, 121)):
            part = {frame.time: frame.planes[0].tobytes() for frame in source.frames(start) if frame.time >= start}
            assert part == {time: data for time, data in whole.items() if time >= start}
