"""Each editing option against exact truth: a spot that moves one pixel a frame."""

from pathlib import Path

import clips
import numpy as np
import pytest

import framerate

OPTIONS = {"model": "blend", "lossless": True}
SUBTITLES = "1\n00:00:00,200 --> 00:00:00,700\nEarly\n\n2\n00:00:01,800 --> 00:00:02,400\nAcross\n"


@pytest.fixture
def clip():
    Path("en.srt").write_text(SUBTITLES)
    pictures = [clips.spot(20 + number) for number in range(80)]
    return clips.write("in.mkv", pictures, 20, "-c:v ffv1 -c:a flac", f"{clips.tone(4, 0.5, 1.5, 2.5, 3.5)} -i en.srt")


def test_start_and_end(clip):
    framerate.up(clip, "out.mkv", start="0:02", end=3, **OPTIONS)
    assert clips.spots("out.mkv") == pytest.approx(60 + np.arange(40) / 2, abs=0.05)
    assert clips.cues("out.mkv") == [(0, 0.4, "Across")]
    starts, length = clips.beeps("out.mkv")
    assert starts == pytest.approx([0.5], abs=0.005)
    assert length == pytest.approx(1, abs=0.1)


def test_a_start_past_the_end_is_refused(clip):
    with pytest.raises(framerate.InputError, match="past its end"):
        framerate.up(clip, "out.mkv", start=9, **OPTIONS)


@pytest.mark.parametrize("start", [0, 1])
def test_ramp(clip, start):
    framerate.slowmo(clip, "out.mkv", ramp="1:1,2:5,3:1", start=start, **OPTIONS)
    source = np.linspace(0, 4, 4001)
    output = np.concatenate([[0], np.cumsum(np.interp(source[1:] - 0.0005, [1, 2, 3], [1, 5, 1])) / 1000]) - start
    times = np.interp(np.arange((8 - start) * 20) / 20, output, source)
    assert clips.spots("out.mkv") == pytest.approx(np.minimum(20 + 20 * times, 99), abs=0.05)
    assert clips.beeps("out.mkv")[0] == pytest.approx(np.interp([0.5, 1.5, 2.5, 3.5][start:], source, output), abs=0.03)
    assert clips.cues("out.mkv")[-1][:2] == pytest.approx(np.interp([1.8, 2.4], source, output), abs=0.02)


def test_loop(clip):
    framerate.up(clip, "out.mkv", factor=4, loop=True, start=1, end=3, **OPTIONS)
    assert clips.spots("out.mkv")[-5:] == pytest.approx([78.75, 79, 69.25, 59.5, 49.75], abs=0.4)


@pytest.mark.parametrize("degrees", [90, 360])
def test_shutter_blurs_along_the_motion_in_linear_light(degrees):
    def bar(time):
        return np.tile(np.clip(12 - np.abs(np.arange(192) - 30 - 16 * time), 0, 1) * 200 + 30, (64, 1))

    clips.write("in.mkv", [bar(number / 16) for number in range(7 * 16)], 16)  # so close that a cross-fade is exact
    clips.up("in.mkv", "out.mkv", fps=1, shutter=degrees)
    exposure = [bar(3 + moment) for moment in np.linspace(-0.5, 0.5, 201) * degrees / 360]
    in_light = np.mean(np.power(exposure, 2.4), 0) ** (1 / 2.4)
    made = clips.greys("out.mkv")
    assert len(made) == 7
    assert np.abs(made[3] - in_light).mean() < 0.5 * np.abs(np.mean(exposure, 0) - in_light).mean()


@pytest.mark.parametrize("tags", ["", "-color_trc smpte2084 -colorspace bt2020nc", "-color_trc arib-std-b67"])
def test_shutter_leaves_a_still_picture_alone(tags):
    clips.chart(
        "in.mkv", 0.2, options=f"-vf trim=end_frame=1,loop=3:1,scale=65:37 -pix_fmt yuv420p10le {tags} -c:v ffv1"
    )
    framerate.up("in.mkv", "out.mkv", factor=1, shutter=180, model="blend")
    assert np.abs(np.subtract(clips.greys("in.mkv")[0], clips.greys("out.mkv")[0])).max() <= 1


def test_preview(clip):
    assert clips.call(f"preview {clip} --at 1 --factor 4 --model blend").returncode == 0
    made = clips.greys("in_preview.mp4")
    assert (len(made), made[0].shape) == (48, (72, 256))
    places = [[picture[36, side : side + 128].argmax() for side in (0, 128)] for picture in made]
    assert places[0] == pytest.approx([40, 40], abs=1)
    assert places[47] == pytest.approx([51, 52], abs=1)
