"""EXR, DPX, TGA, WebP and GIF as outputs."""

from pathlib import Path

import av
import clips
import numpy as np
import pytest
from clips import up
from PIL import Image, ImageSequence

from framerate.media.opening import open_source


def write_exr(kind, values):
    """A folder of 16x16 pictures, each of one value, and half opaque."""
    Path("shot").mkdir()
    for number, value in enumerate(values, 1):
        encoder = av.CodecContext.create("exr", "w")
        encoder.width, encoder.height, encoder.pix_fmt, encoder.options = 16, 16, "gbrapf32le", {"format": kind}
        frame = av.VideoFrame(16, 16, "gbrapf32le")
        for plane, fill in zip(frame.planes, [value] * 3 + [0.5], strict=True):
            np.frombuffer(plane, "<f4")[:] = fill
        Path(f"shot/{number}.exr").write_bytes((encoder.encode(frame) + encoder.encode(None))[0])
    return "shot"


@pytest.mark.parametrize(("kind", "profile"), [("half", None), ("float", None), ("float", "half")])
def test_exr_keeps_its_precision_and_values_over_one(kind, profile):
    assert up(write_exr(kind, [8, 9, 10]), "out/%04d.exr", profile=profile, cuts="off").not_kept == []
    made = open_source(Path("out"))
    assert made.info.is_half == ("half" in (kind, profile))
    assert [(frame.planes[0][3, 3], frame.planes[3][3, 3]) for frame in made.frames()][:3] == [
        (8, 0.5),
        (8.5, 0.5),
        (9, 0.5),
    ]


@pytest.mark.parametrize("name", ["out.mkv", "out.mov", "out.avi"])
def test_exr_goes_into_any_container(name):
    assert up(write_exr("half", [0.18] * 2), name).not_kept == ["floating point, and values over 1"]
    assert clips.greys(name)[0].mean() == pytest.approx(118, abs=1.5)


def test_light_is_converted_on_the_way_to_and_from_exr():
    assert "floating point, and values over 1" in up(write_exr("float", [0.18] * 2), "out.mp4").not_kept
    assert clips.greys("out.mp4")[0].mean() == pytest.approx(118, abs=1.5)
    up("out.mp4", "back/%04d.exr")
    assert [plane.mean() for plane in next(open_source(Path("back")).frames()).planes] == pytest.approx(
        [0.18] * 3, rel=0.03
    )


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("dpx", "-pix_fmt gbrp10le"),
        ("DPX", "-pix_fmt rgb48le"),
        ("tga", "-pix_fmt bgra"),
        ("tga", "-pix_fmt bgr24"),
        ("webp", "-pix_fmt bgra -c:v libwebp -lossless 1"),
    ],
)
def test_sequences_lose_nothing(suffix, options):
    Path("shot").mkdir()
    clips.chart(f"shot/%d.{suffix}", 0.125, options=f"{options} -f image2")
    assert up("shot").not_kept == []
    assert [path.suffix for path in Path("shot_2x").iterdir()] == [f".{suffix}"] * 6
    before, after = (open_source(Path(name)) for name in ("shot", "shot_2x"))
    assert after.info.stored == before.info.stored
    for old, new in zip(before.frames(), list(after.frames())[::2], strict=True):
        assert all(map(np.array_equal, old.planes, new.planes))


def animation(name):
    with Image.open(name) as image:
        frames = [(np.array(frame.convert("RGBA")), frame.info["duration"]) for frame in ImageSequence.Iterator(image)]
        return [pixels for pixels, _ in frames], [delay for _, delay in frames], image.info.get("loop")


def test_animated_webp_leaves_no_trail_where_it_is_clear():
    Path("shot").mkdir()
    for number in range(4):
        pixels = np.zeros((32, 64, 4), np.uint8)
        pixels[:, 16 * number : 16 * number + 16] = (200, 50, 20, 255)
        Image.fromarray(pixels).save(f"shot/{number}.png")
    assert up("shot", "out.webp", input_fps=10, cuts="off").output_frames == 8
    pictures, delays, loop = animation("out.webp")
    assert (delays[:6], sum(delays), loop) == ([50] * 6, pytest.approx(400, abs=10), 0)
    assert pictures[6][9, :48, 3].max() == 0
    assert pictures[6][9, 56].tolist() == pytest.approx([200, 50, 20, 255], abs=4)


@pytest.mark.parametrize(("loop", "in_webp"), [(None, 1), (0, 0), (2, 3)])
def test_a_gif_plays_as_often_as_it_did(loop, in_webp):
    clips.chart("in.gif", 0.3, 10, f"-loop {-1 if loop is None else loop}")
    assert animation(up("in.gif").output)[2] == loop
    assert animation(up("in.gif", format="webp").output)[2] == in_webp
    assert animation(up("in.gif", "ever.gif", loop=True).output)[2] == 0


def test_a_bare_up_gives_a_gif_the_most_it_plays():
    assert animation(up(clips.chart("in.gif", 0.4, 30, "")).output)[1] == [20] * 20
