"""What is decided from the whole file, and what from its header."""

import os
import pickle
import struct
import sys
import threading
from fractions import Fraction
from pathlib import Path

import av
import clips
import inputs
import numpy as np
import psutil
import pytest

import framerate
from framerate.core import streams
from framerate.job import pipeline
from framerate.media import decoding, demux, survey

X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none"
IDLE = f"-vf \"select='gte(t,50)+not(mod(n,15))'\" -fps_mode vfr {clips.X264} -g 30"


def white(name, size, options, aspect=1):
    clips.ffmpeg(f"-f lavfi -i color=white:s={size}:r=25:d=0.4 -vf setsar={aspect} {options} {name}")
    return name


def lit(frame):
    """The width and height of what is not black."""
    is_lit = frame.planes[0] > 128
    return int(is_lit.any(0).sum()), int(is_lit.any(1).sum())


def test_a_recording_that_starts_idle_is_named_after_its_busy_part():
    found = inputs.info(clips.chart("in.mkv", 53, 30, IDLE, size="32x32"))
    assert (found.rate, float(found.duration)) == (30, pytest.approx(53, abs=0.01))


def test_a_large_file_is_surveyed_in_parts(monkeypatch):
    clips.chart("in.mp4", 80, 30, IDLE, size="32x32")
    monkeypatch.setattr(demux, "WHOLE_UP_TO", 0)
    monkeypatch.setattr(demux, "PART_BYTES", Path("in.mp4").stat().st_size // 50)
    found = inputs.info("in.mp4")
    assert (found.rate, found.duration) == (30, found.header.duration)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("ts", clips.X264), ("ts", X265), ("ts", "-c:v mpeg2video"), ("h264", clips.X264), ("m4v", "-c:v mpeg4 -f m4v")],
)
def test_the_largest_size_is_kept_however_brief(suffix, options):
    small, large = (white(f"{size}.{suffix}", size, options) for size in ("64x48", "128x96"))
    frames = inputs.read(inputs.joined(f"in.{suffix}", *[small] * 9, large, *[small] * 30))
    assert {lit(frame) for frame in frames} == {(128, 96)}


@pytest.mark.parametrize("codec", ["libvpx", "libvpx-vp9", "libsvtav1"])
def test_a_call_recorded_in_webm_may_grow(codec):
    small, large = (white(f"{size}.webm", size, f"-c:v {codec}") for size in ("64x64", "128x128"))
    Path("list.txt").write_text("".join(f"file {name}\n" for name in [*[small] * 3, large, *[small] * 30]))
    clips.ffmpeg("-f concat -i list.txt -c copy in.webm")
    assert inputs.info("in.webm").layout.width == 128


@pytest.mark.parametrize(
    ("size", "aspect", "shown"), [("72x128", 1, (40, 72)), ("128x72", "3/4", (96, 72)), ("128x36", 1, (128, 36))]
)
def test_another_shape_gets_black_bars(size, aspect, shown):
    usual, other = white("a.ts", "128x72", clips.X264), white("b.ts", size, clips.X264, aspect)
    frames = inputs.read(inputs.joined("in.ts", other, usual, usual, other, usual))
    assert [lit(frame) for frame in frames] == [shown] * 10 + [(128, 72)] * 20 + [shown] * 10 + [(128, 72)] * 10


def test_standard_definition_takes_the_colours_of_the_high():
    for name, size, tags in (("sd.ts", "64x36", "smpte170m:out_range=pc"), ("hd.ts", "128x72", "bt709:out_range=tv")):
        red = f"color=0xc83214:s={size}:d=0.2,format=rgb24,scale=out_color_matrix={tags},format=yuv420p"
        clips.ffmpeg(f"-f lavfi -i {red} -c:v libx264 {name}")
    first, *_, last = inputs.read(inputs.joined("in.ts", "sd.ts", "hd.ts"))
    assert [plane.mean() for plane in first.planes] == pytest.approx([plane.mean() for plane in last.planes], abs=2)


def test_dv_states_its_aspect_in_its_frames():
    clips.chart("in.avi", 0.1, 25, "-vf setdar=16/9 -c:v dvvideo -pix_fmt yuv420p", size="720x576")
    assert inputs.info("in.avi").aspect == Fraction(64, 45)


def test_chunks_do_not_survey_again(monkeypatch):
    surveys, info = [], survey.Surveyor.info
    monkeypatch.setattr(survey.Surveyor, "info", lambda *given: surveys.append(info(*given)) or surveys[-1])
    assert clips.up(clips.chart(seconds=8, size="32x32"), "out.mkv", device="cpu,cpu").output_frames == 384
    assert pickle.loads(pickle.dumps(surveys)) == surveys[:1]


def test_the_length_is_found_where_the_header_is_wrong():
    part = clips.chart("a.ts", 1, 25)
    found = inputs.info(inputs.joined("in.ts", part, part, part))
    assert (found.duration, found.header.duration) == (3, 1)


@pytest.mark.parametrize("resting", ["-vf select", "-af aselect"])
def test_a_gap_in_one_stream_is_no_splice(resting):
    rest = f"{resting}=\"'not(between(t,1,14))'\" -fps_mode vfr {clips.X264} -c:a mp2"
    with av.open(clips.chart("in.ts", 15, 10, rest, clips.tone(15, 0), "32x32")) as container:
        ends = {packet.stream.type: demux.seconds(packet) for packet in demux.packets(container)}
    assert float(ends["video"] - ends["audio"]) == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize("flags", ["dash", "dash+delay_moov+global_sidx+frag_discont -output_ts_offset 10", "isml"])
def test_a_fragmented_mp4_is_whole_until_it_is_cut(flags):
    clips.chart("in.mp4", 2, options=f"-c:v libx264 -preset veryfast -g 12 -movflags frag_keyframe+{flags}")
    assert len(inputs.read("in.mp4")) == 48
    data = Path("in.mp4").read_bytes()
    Path("in.mp4").write_bytes(data[: data.rindex(b"moof") - 100])
    with pytest.raises(framerate.DamageError):
        inputs.read("in.mp4")


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv"])
def test_the_containers_crop_is_applied(name):
    aperture = struct.pack(">8i", 100, 1, 60, 1, -4, 1, 2, 1)  # its size, and its centre's offset
    inputs.with_boxes(clips.chart("base.mp4", 0.2), inputs.box(b"clap", aperture))
    clips.ffmpeg(f"-i base.mp4 -c copy {name}")
    assert np.array_equal(inputs.read(name)[2].planes[0], clips.frames(name)[2].to_ndarray()[8:68, 10:110])


@pytest.mark.parametrize(("profile", "compatibility"), [(5, 0), (8, 1)])
def test_dolby_vision_is_refused_only_without_a_plain_base(profile, compatibility):
    record = bytes([1, 0, profile << 1, 3 << 3 | 5, compatibility << 4]) + bytes(19)
    done = clips.call(f"up {inputs.with_boxes(clips.chart(seconds=0.2), inputs.box(b'dvcC', record))} --model blend")
    assert (done.returncode, "profile 5" in done.stderr) == ((1, True) if profile == 5 else (0, False))


def test_a_tag_is_not_taken_for_side_data():
    tags = "-metadata:s:v 'Frame Cropping=8/8/8/8' -metadata:s:v 'title=x\nSide data:\nFrame Cropping: 8/8/8/8'"
    assert inputs.info(clips.chart("in.mkv", 0.2, options=f"{clips.X264} {tags}")).header.crop is None
    assert av.logging.get_level() is None


def test_the_containers_aspect_overrules_the_streams():
    clips.ffmpeg(f"-i {clips.chart(seconds=0.2)} -c copy -aspect 8:3 in.mkv")
    assert inputs.info("in.mkv").aspect == Fraction(3, 2)


def test_a_fresh_decoder_knows_the_reorder_depth():
    """As NVDEC's is, with a stand-in for the card."""
    with av.open(clips.chart(options="-c:v libx264 -bf 3")) as container:
        video = container.streams.video[0]
        assert decoding.fresh_context(video, "h264").reorder_depth == video.codec_context.reorder_depth == 2


def test_mp4_on_stdin_is_spooled_to_a_closed_file_and_removed(monkeypatch):
    with Path(clips.chart(seconds=0.2)).open("rb") as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        origin = demux.Origin(demux.STDIO)
    assert origin.path.read_bytes() == Path("in.mp4").read_bytes()
    assert str(origin.path) not in [file.path for file in psutil.Process().open_files()]  # or Windows would refuse
    origin.close()
    assert not origin.path.parent.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="a read from a pipe cannot be stopped there")
def test_no_thread_is_left_waiting_on_a_silent_pipe(monkeypatch):
    data, threads = Path(clips.plain("in.mkv", 90, 180)).read_bytes(), threading.enumerate()
    reading, writing = os.pipe()
    with open(reading, "rb") as stdin, open(writing, "wb", buffering=0) as producer:
        monkeypatch.setattr(sys, "stdin", stdin)
        producer.write(data)
        monkeypatch.setattr(pipeline, "ahead", lambda items, _: streams.ahead(items, 1000))  # it reads all there is
        result = clips.up("-", "out.mkv", end=4, salvage=True)
    assert (result.output_frames, result.damage) == (240, None)
    assert threading.enumerate() == threads
