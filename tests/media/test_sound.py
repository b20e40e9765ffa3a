"""Sound tracks through whole conversions."""

import struct
from pathlib import Path

import av
import clips
import numpy as np
import pytest

import framerate

MPEG4 = "-c:v mpeg4 -bf 0"


def with_sound(name, options, video=MPEG4):
    return clips.chart(name, 1, 25, f"{video} {options}", clips.tone(1, 0.5), "32x32")


def packet_times(name):
    with av.open(name) as container:
        return [float(packet.pts * packet.time_base) for packet in container.demux(audio=0) if packet.size]


@pytest.mark.parametrize("output", ["out.mkv", "out.ts"])
def test_truehd_is_copied_at_its_own_length(output):
    framerate.up(with_sound("in.mkv", "-c:a truehd -strict -2 -ac 2"), output, model="blend")
    was, now = packet_times("in.mkv"), packet_times(output)
    assert (len(now), now[-1] - now[0]) == (len(was), pytest.approx(was[-1] - was[0], abs=0.003))


@pytest.mark.parametrize("wrong", [(), (b"strf",), (b"strf", b"strh")])
@pytest.mark.parametrize(("codec", "rate"), [("adpcm_ima_wav", 44100), ("adpcm_ms", 8000)])
def test_adpcm_in_avi_keeps_time_whatever_byte_rate_is_stated(codec, rate, wrong):
    data = bytearray(Path(with_sound("in.avi", f"-c:a {codec} -ar {rate}")).read_bytes())
    if b"strf" in wrong:
        struct.pack_into("<I", data, data.index(b"strf", data.index(b"auds")) + 16, 16000)
    if b"strh" in wrong:
        struct.pack_into("<2I", data, data.index(b"auds") + 20, 1024, 16000)
    Path("in.avi").write_bytes(data)
    framerate.up("in.avi", "out.avi", model="blend")
    assert clips.beeps("out.avi")[0] == pytest.approx([0.5], abs=0.002)
    assert packet_times("out.avi")[-1] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("start", ["0", "0.04", "0.12", "0.2", "0.32"])
@pytest.mark.parametrize("name", ["in.mkv", "in.mp4"])
def test_mp3_is_copied_into_avi_in_sync(name, start):
    framerate.up(with_sound(name, "-c:a libmp3lame -ar 44100"), "out.avi", model="blend", start=start)
    assert clips.beeps("out.avi")[0] == pytest.approx([0.5 - float(start)], abs=0.014)  # half a packet
    assert np.diff(packet_times("out.avi")) == pytest.approx(1152 / 44100)


def test_mp3_that_avi_times_by_bytes_is_copied():
    """As VirtualDub and most tools of its day stored a constant bit rate."""
    data = bytearray(Path(with_sound("in.avi", "-c:a libmp3lame -ar 44100 -b:a 128k")).read_bytes())
    header = data.index(b"auds")
    struct.pack_into("<2I", data, header + 20, 1, 16000)
    struct.pack_into("<I", data, header + 44, 1)
    struct.pack_into("<H", data, data.index(b"strf", header) + 20, 1)
    Path("in.avi").write_bytes(data)
    framerate.up("in.avi", "out.avi", model="blend")
    assert clips.beeps("out.avi")[0] == pytest.approx(clips.beeps("in.avi")[0], abs=0.002)
    assert packet_times("out.avi") == pytest.approx(packet_times("in.avi"), abs=0.002)


@pytest.mark.parametrize("rate", [8000, 44100])
def test_sound_that_is_encoded_for_avi_is_not_late(rate):
    framerate.up(with_sound("in.mkv", f"-c:a flac -ar {rate}"), "out.avi", model="blend")
    assert clips.beeps("out.avi")[0] == pytest.approx([0.5], abs=0.003)


@pytest.mark.parametrize(
    ("broken", "said"),
    [
        (slice(None), "audio stream 1, which cannot be decoded"),
        (slice(10, 25), "0.5 s of audio stream 1 that cannot be decoded"),
        (slice(10, 11), None),
    ],
)
def test_sound_that_cannot_be_decoded_is_named(broken, said):
    data = bytearray(Path(with_sound("in.mkv", "-c:a ac3")).read_bytes())
    with av.open("in.mkv") as container:
        for packet in [packet for packet in container.demux(audio=0) if packet.size][broken]:
            start = data.index(bytes(packet), packet.pos)
            data[start : start + packet.size] = bytes(packet.size)
    Path("in.mkv").write_bytes(data)
    assert framerate.slowmo("in.mkv", "out.mkv", factor=2, model="blend").not_kept == [said] * bool(said)


def test_sound_with_no_decoder_is_named():
    path = Path(with_sound("in.mkv", "-c:a ac3 -write_crc32 0"))
    path.write_bytes(path.read_bytes().replace(b"A_AC3", b"A_XYZ"))
    assert framerate.up(path, "out.mp4", model="blend").not_kept == ["audio stream 1"]


@pytest.mark.parametrize(("audio", "pitch"), [("stretch", 880), ("tape", 220)])
def test_pitch_in_slow_motion(audio, pitch):
    framerate.slowmo(with_sound("in.mkv", "-c:a flac"), "out.mkv", factor=4, audio=audio, model="blend")
    starts, length = clips.beeps("out.mkv")
    assert (*starts, length) == pytest.approx((2, 4), abs=0.015)
    wave = np.frombuffer(clips.ffmpeg("-i out.mkv -f f32le -"), np.float32)
    assert np.abs(np.fft.rfft(wave)).argmax() / length == pytest.approx(pitch, rel=0.01)
