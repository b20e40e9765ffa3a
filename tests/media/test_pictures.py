"""What a picture is made of comes through."""

from fractions import Fraction
from itertools import product
from pathlib import Path

import av
import clips
import numpy as np
import pytest
import scenes
from clips import up

import framerate
from framerate.media.marks import mark_in
from framerate.media.opening import open_source


def planes(name):
    return [frame.planes for frame in open_source(Path(name)).frames()]


LAYOUTS = ["yuv420p", "yuv411p", "yuva444p16le", "gbrp12le", "bgra", "gray16le", "ya8"]


@pytest.mark.parametrize(("layout", "model"), [*product(LAYOUTS, ["blend", "cure"]), ("yuva444p16le", "msaf")])
def test_every_layout_survives(layout, model):
    clips.chart("in.mkv", 0.125, options=f"-vf scale=67:45,format={layout} -c:v ffv1")
    assert up("in.mkv", "out.mkv", model=model).not_kept == []
    assert clips.frames("out.mkv")[0].format.name == layout
    source, made = planes("in.mkv"), planes("out.mkv")
    for before, after in zip(source, made[::2], strict=True):
        assert all(map(np.array_equal, before, after))
    for first, second, new in zip(source[0], source[1], made[1], strict=True):
        assert new.mean() == pytest.approx((first.mean() + second.mean()) / 2, rel=0.01)


@pytest.mark.parametrize(
    ("codec", "name", "decoded"),
    [
        ("h264", "o.mkv", "h264"),
        ("hevc", "o.ts", "hevc"),
        ("av1", "o.mp4", "av1"),
        ("vp9", "o.webm", "vp9"),
        ("prores", "o.mov", "prores"),
        ("ffv1", "o.avi", "ffv1"),
        ("mpeg4", "o.avi", "mpeg4"),
    ],
)
def test_codecs_in_chunks(codec, name, decoded):
    up(clips.chart(seconds=3), name, codec=codec)
    with av.open(name) as container:
        assert container.streams.video[0].codec_context.codec.canonical_name == decoded
    made = clips.greys(name)
    assert len(made) == 144
    assert max(np.abs(a - b).mean() for a, b in zip(made[::2], clips.greys("in.mp4"), strict=True)) < 4


def test_webm_alpha():
    ramp = "format=yuva420p,geq=lum='lum(X,Y)':a='2*X'"
    clips.chart("in.webm", 3, options=f'-vf "{ramp}" -c:v libvpx-vp9 -deadline realtime -cpu-used 8')
    up("in.webm", "out.webm")
    assert planes("out.webm")[-3][3][30] == pytest.approx(2 * np.arange(128), abs=6)


@pytest.mark.parametrize(("name", "codec"), [("out.mkv", "ffv1"), ("out.webm", "vp9"), ("out.mov", "prores")])
def test_aspect_and_hdr_reach_any_container(name, codec):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    hdr = f"-c:v libx265 -x265-params log-level=none:master-display={display}:max-cll=1000,400"
    clips.chart(seconds=0.2, options=f"-vf setsar=4/3 {hdr}")
    assert up("in.mp4", name, codec=codec, fps=120).not_kept == []
    assert len(clips.frames(name)) == 25
    assert mark_in(Path(name))
    before, after = (open_source(Path(file)).info for file in ("in.mp4", name))
    assert after.aspect == pytest.approx(Fraction(4, 3), rel=0.01)
    assert (after.mastering.text(), after.light_level) == (before.mastering.text(), (1000, 400))


@pytest.mark.parametrize("turn", ["90", "-90", "180", "0 -display_hflip", "90 -display_vflip"])
@pytest.mark.parametrize("name", ["out.ts", "out.mkv"])
def test_rotation_is_stated_or_applied(turn, name):
    clips.ffmpeg(f"-display_rotation {turn} -i {clips.chart('base.mp4', 0.2)} -c copy in.mp4")
    up("in.mp4", name)
    shown = [
        np.frombuffer(clips.ffmpeg(f"-i {f} -frames:v 1 -pix_fmt gray -f rawvideo -"), "u1") for f in ("in.mp4", name)
    ]
    assert np.abs(shown[0].astype(int) - shown[1]).mean() < 3


@pytest.mark.parametrize(
    ("suffix", "layout"), [("png", "rgb24"), ("PNG", "rgba64be"), ("tiff", "rgb48le"), ("png", "gray16be")]
)
def test_picture_sequences(suffix, layout):
    Path("shot").mkdir()
    clips.chart(f"shot/f%d.{suffix}", 0.5, options=f"-pix_fmt {layout} -c:v {suffix.lower()}")
    result = up("shot", None)
    assert result.output == Path(f"shot_2x/%06d.{suffix}").absolute()
    made = sorted(Path("shot_2x").iterdir())
    assert len(made) == 24
    for number in (1, 2, 10, 12):  # in natural order
        (before,), (after,) = clips.frames(f"shot/f{number}.{suffix}"), clips.frames(made[2 * number - 2])
        assert after.format.name == layout
        assert np.array_equal(before.to_ndarray(), after.to_ndarray())


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_video_to_pictures_and_back_keeps_colours(suffix):
    tags = "-colorspace bt709 -color_primaries bt709 -color_trc bt709"
    red = "color=0xc83214:s=64x48:d=0.2,format=rgb24"
    clips.ffmpeg(f"-f lavfi -i {red} -vf scale=out_color_matrix=bt709 {tags} {clips.X264} in.mp4")
    up("in.mp4", f"frames/%03d.{suffix}")
    up(f"frames/%03d.{suffix}", "out.mp4", input_fps=10)
    assert clips.rate_of("out.mp4") == 20
    for name in (f"frames/002.{suffix}", "out.mp4"):
        assert list(clips.ffmpeg(f"-i {name} -frames:v 1 -pix_fmt rgb24 -f rawvideo -")[:3]) == pytest.approx(
            [200, 50, 20], abs=4
        )


@pytest.mark.parametrize("flags", ["-flags +ildct+ilme", ""], ids=["flagged", "unflagged"])
def test_telecined_film_is_restored(flags):
    film = [scenes.pan(5 * n, (720, 480)) for n in range(48)]
    mark = "setfield=tff" if flags else "setfield=prog"
    clips.write("in.ts", film, "24000/1001", f"-vf telecine,{mark} -c:v mpeg2video -q:v 2 -pix_fmt yuv420p {flags}")
    result = up("in.ts", "out.mkv", factor=1, lossless=True)
    assert (result.input_fps, result.output_frames) == ("24000/1001", 48)
    assert max(np.abs(made - true).mean() for made, true in zip(clips.greys("out.mkv"), film, strict=True)) < 3


def test_unflagged_interlacing_is_found():
    fields = [scenes.pan(4 * n, (720, 576)) for n in range(40)]
    clips.write("in.avi", fields, 50, "-vf tinterlace=interleave_bottom,setfield=prog -c:v ffv1")
    assert up("in.avi", "out.mkv", factor=1).input_fps == "50"
    assert (
        max(np.abs(made - true).mean() for made, true in zip(clips.greys("out.mkv")[2:-2], fields[2:], strict=False))
        < 3
    )


def test_what_cannot_be_kept_is_named():
    clips.chart("in.mkv", 0.2, options="-pix_fmt yuva444p10le -c:v ffv1")
    assert up("in.mkv", "out.mp4", codec="h264").not_kept == ["alpha"]
    with pytest.raises(framerate.UsageError, match="alpha"):
        up("in.mkv", "exact.mp4", codec="h264", lossless=True)
