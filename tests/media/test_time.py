"""Timestamps, sound and subtitles."""

from pathlib import Path

import av
import clips
import numpy as np
import pytest

import framerate

SUBTITLES = "1\n00:00:00,200 --> 00:00:00,700\nHello\n"


def test_variable_rate_stays_in_sync_for_hours():
    timing = "-vf \"settb=1/1000,setpts='(N*60+mod(N,3)*7)/TB'\" -fps_mode passthrough -enc_time_base 1/1000 -c:v ffv1"
    clips.write("in.mkv", [np.full((16, 16), 255.0 * (n >= 178)) for n in range(181)], 1, timing)
    framerate.up("in.mkv", "out.mkv", fps="0.2", model="blend")
    made = clips.frames("out.mkv")
    first_white = next(frame.time for frame in made if frame.to_ndarray().min() == 255)
    assert first_white == pytest.approx(178 * 60 + 7, abs=5)


def test_joined_recordings_run_on_in_sync():
    clips.chart("a.ts", 2, 25, f"{clips.X264} -c:a mp2", clips.tone(2, 1))
    Path("in.ts").write_bytes(Path("a.ts").read_bytes() * 2)
    result = framerate.up("in.ts", "out.mkv", model="blend")
    assert result.output_frames == pytest.approx(200, abs=2)
    with av.open("out.mkv") as container:
        loud = [frame.time for frame in container.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 8000]
    assert (loud[0], loud[-1]) == pytest.approx((1, 3.08), abs=0.06)


@pytest.mark.parametrize("chain", [("mp4", "mkv"), ("webm", "mp4"), ("mov", "webm")])
def test_subtitles_and_sound_change_containers(chain):
    Path("en.srt").write_text(SUBTITLES)
    name = clips.chart("in.mkv", 1, 24, f"{clips.X264} -c:a flac -c:s srt", f"{clips.tone(1, 0.5)} -i en.srt")
    for suffix in chain:
        result = framerate.up(name, f"out.{suffix}", factor=1, model="blend")
        name = result.output
        assert result.not_kept == []
        assert [text for *_, text in clips.cues(name)] == ["Hello"]
        assert clips.cues(name)[0][:2] == pytest.approx((0.2, 0.7), abs=0.03)
        assert clips.beeps(name)[0] == pytest.approx([0.5], abs=0.015)


@pytest.mark.parametrize("codec", ["aac", "libopus", "pcm_s24le", "ac3", "libvorbis", "flac"])
@pytest.mark.parametrize("channels", [1, 6])
def test_slowed_sound_keeps_its_channels(codec, channels):
    clips.chart("in.mkv", 0.5, 24, f"{clips.X264} -c:a {codec} -ac {channels}", clips.tone(0.5, 0.2))
    framerate.slowmo("in.mkv", "out.mkv", factor="2.5", model="blend")
    with av.open("out.mkv") as container:
        assert container.streams.audio[0].channels == channels
        assert container.duration / 1e6 == pytest.approx(1.25, abs=0.1)


def test_sound_can_be_dropped():
    clips.chart(inputs=clips.tone(1, 0.5))
    framerate.slowmo("in.mp4", "out.mp4", factor=2, audio="drop", model="blend")
    with av.open("out.mp4") as container:
        assert [stream.type for stream in container.streams] == ["video"]


def test_timecode_counts_in_the_new_rate():
    clips.chart("in.mov", 1, 25, f"{clips.X264} -timecode 10:00:00:10")
    framerate.up("in.mov", "out.mov", start="0.8", model="blend")
    with av.open("out.mov") as container:
        assert container.streams.video[0].metadata["timecode"] == "10:00:01:10"
