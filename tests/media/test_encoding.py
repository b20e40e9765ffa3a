"""The encoder's settings, editors' formats, and NVENC by a stand-in."""

import os
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import clips
import numpy as np
import pytest
from clips import call, up

import framerate
from framerate.core.clock import Clock
from framerate.media.containers import CONTAINERS, named_container
from framerate.media.encoder import VideoFormat
from framerate.media.opening import open_source
from framerate.media.trials import video_format
from framerate.media.writer import Writer

DNX = "256x120"  # its smallest frame


def described(name):
    with av.open(name) as container:
        context = container.streams.video[0].codec_context
        return context.codec.canonical_name, context.profile, context.pix_fmt


@pytest.mark.parametrize(
    ("codec", "profile", "found"),
    [
        ("prores", "Proxy", ("prores", "Proxy", "yuv422p10le")),
        ("prores", "4444", ("prores", "4444", "yuv444p12le")),
        ("dnxhr", "LB", ("dnxhd", "DNXHR LB", "yuv422p")),
        ("dnxhr", "dnxhr_hqx", ("dnxhd", "DNXHR HQX", "yuv422p10le")),
        ("dnxhr", "444", ("dnxhd", "DNXHR 444", "yuv444p10le")),
        ("h264", "baseline", ("h264", "Constrained Baseline", "yuv420p")),
        ("hevc", "main10", ("hevc", "Main 10", "yuv420p10le")),
    ],
)
def test_a_profile_is_written_and_then_kept_by_default(codec, profile, found):
    up(clips.chart(seconds=0.1, size=DNX), "out.mov", codec=codec, profile=profile)
    assert described("out.mov") == found
    if codec in ("prores", "dnxhr"):
        assert described(str(up("out.mov").output)) == found


@pytest.mark.parametrize(("sound", "frames"), [(0.2, 24), (1.5, 24), (0.2, 130)])
def test_mxf_has_every_frame_however_long_the_sound(sound, frames):
    options = f"{clips.X264} -ar 44100 -timecode 01:00:00:00"
    clips.chart("in.mov", frames / 2 / 25, 25, options, clips.tone(sound, 0.1), DNX)
    assert up("in.mov", "out.mxf", profile="lb").not_kept == []
    assert len(clips.frames("out.mxf")) == frames
    assert clips.beeps("out.mxf")[0] == pytest.approx([0.1], abs=0.005)
    with av.open("out.mxf") as container:
        assert (container.metadata["timecode"], container.streams.audio[0].rate) == ("01:00:00:00", 48000)
    assert up("in.mov", "out.mxf", skip_existing=True).status == "skipped"


def test_dnxhr_in_mxf_stays_so_and_other_mxf_becomes_matroska():
    assert up(clips.chart(seconds=0.1, size=DNX), "avid.MXF", codec="dnxhr").not_kept == []
    up("in.mp4", "camera.mxf", codec="h264")
    made = [up(name) for name in ("avid.MXF", "camera.mxf")]
    assert [(result.output.suffix, result.encoder) for result in made] == [(".mxf", "dnxhd"), (".mkv", "libx264")]


@pytest.mark.parametrize("name", ["out.mp4", "out.webm"])
def test_bitrate(name):
    clips.chart(seconds=3, options=f"-vf noise=alls=30:allf=t {clips.X264}")
    up("in.mp4", name, bitrate="0.4M")
    assert os.path.getsize(name) * 8 / 3 == pytest.approx(400_000, rel=0.3)


def test_pixel_format_and_encoder_options():
    clips.chart(seconds=0.5)
    options = "--pix-fmt yuv422p10 --encoder-option g=6 --encoder-option x264-params=bframes=0:scenecut=0"
    done = call(f"up in.mp4 -o out.mp4 --model blend -q {options}")
    assert (done.returncode, done.stderr, described("out.mp4")[2]) == (0, "", "yuv422p10le")
    assert [frame.pict_type for frame in clips.frames("out.mp4")] == [1, 2, 2, 2, 2, 2] * 4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--encoder-option tunes=film", "no option 'tunes'; did you mean 'tune'"),
        ("--encoder-option g=9 --encoder-option aq-mode=much", "refuses aq-mode=much"),
        ("--encoder-option x264-params=bfarmes=0", "refuses x264-params=bfarmes=0"),
        ("--codec hevc --encoder-option x265-params=bfarmes=0", "refuses x265-params=bfarmes=0"),
        ("--encoder-option tune=nope", "refuses tune=nope"),
        ("--encoder-option film", "not KEY=VALUE"),
        ("--pix-fmt yuv123", "--pix-fmt: libx264 has no 'yuv123'"),
        ("--codec prores --profile lt --pix-fmt yuv444p10le", "the profile lt has no"),
        ("--codec prores --profile lb", "choose from hq, proxy"),
        ("--codec prores --bitrate 8M", "use --profile"),
        ("--bitrate fast", "not a bit rate"),
        ("--bitrate 8M --crf 20", "--bitrate, or else"),
    ],
)
def test_a_wrong_option_is_refused_by_name(options, words, capfd):
    done = call(f"up {clips.plain('in.mp4', 50)} --model blend {options}")
    assert (done.returncode, done.stderr.count("\n"), os.listdir()) == (2, 1, ["in.mp4"])
    assert words in done.stderr
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("name", "options", "fps"),
    [("in.mp4", "-c:v libx264", 480), ("in.mkv", "-c:v libsvtav1", 480), ("in.avi", "-c:v mpeg4", "119.88")],
)
def test_a_rate_past_the_limit_of_the_sources_codec_or_timecode(name, options, fps):
    clips.chart(name, 0.1, 30, f"{options} -timecode 01:00:00:00", size="64x64")
    result = up(name, fps=fps)
    assert len(clips.frames(result.output)) == result.output_frames == round(float(fps) / 10)
    assert ["timecode" in loss for loss in result.not_kept] == [True] * (name == "in.mp4")


def test_a_dry_run_meets_what_the_encoder_refuses():
    done = call(f"up {clips.plain('in.mp4', 50)} --codec mpeg4 --fps 119.88 --model blend --dry-run")
    assert done.returncode == 1
    assert "mpeg4 refuses 32x32 yuv420p at 119.88 fps" in done.stderr


def test_ten_bits_stay_in_webm():
    clips.chart("in.mkv", 0.1, options="-pix_fmt yuv420p10le -c:v ffv1")
    assert up("in.mkv", "out.webm").not_kept == []
    assert described("out.webm")[2] == "yuv420p10le"


@pytest.mark.parametrize(("widest", "encoder"), [(4096, "h264_nvenc"), (100, "libx264")])
def test_nvenc_is_tried_as_it_would_be_used(widest, encoder, monkeypatch):
    """The stand-in notes how NVENC is set up, and lets x264 encode what is not too wide."""
    trials, real_open = [], VideoFormat.open

    def stand_in(format):
        asked = av.CodecContext.create(format.encoding.encoder, "w")
        format._configure(asked)
        known = asked.supported_options
        trials.append((asked.width, asked.framerate, asked.options["gpu"], asked.options["rc"]))
        assert asked.options.keys() <= {option.name for option in known.generic + known.private}
        if asked.width > widest:
            raise framerate.OutputError("too wide")
        return real_open(replace(format, encoding=replace(format.encoding, encoder="libx264", options={})))

    monkeypatch.setattr(VideoFormat, "open", stand_in)
    info = open_source(Path(clips.chart(seconds=0.1))).info
    format = video_format(info, named_container("mp4"), framerate.Settings(), Fraction(240), gpu="1")
    assert (format.encoding.encoder, trials) == (encoder, [(128, 240, "1", "constqp")])


@pytest.mark.parametrize(
    ("layout", "size"), [("yuv420p", "66:46"), ("yuv422p10le", "66:45"), ("yuv444p", "67:45"), ("gray", "67:45")]
)
def test_planes_that_are_lent_to_the_encoder_arrive_exactly(layout, size):
    clips.chart("in.mkv", 0.2, options=f"-vf scale={size},format={layout} -c:v ffv1")
    up("in.mkv", "copied.mkv", lossless=True)
    up("in.mkv", "lent.mkv", lossless=True, codec="h264")
    for copied, lent in zip(*(open_source(Path(name)).frames() for name in ("copied.mkv", "lent.mkv")), strict=True):
        assert all(map(np.array_equal, copied.planes, lent.planes))


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_holds_every_encoder_that_it_lists(name):
    source, container = open_source(Path(clips.chart(seconds=0.05, size=DNX))), CONTAINERS[name]
    for encoder in (*container.video, *container.other_video):
        settings = framerate.Settings(codec=encoder)
        format = video_format(source.info, container, settings, Fraction(50))
        with Writer(None, format, source, Clock(format.rate), settings) as writer:
            writer.rehearse()
        assert format.encoding.encoder == encoder
