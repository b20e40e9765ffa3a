"""What goes with the picture comes through."""

import re
import struct
from fractions import Fraction
from pathlib import Path

import av
import clips
import pytest
from clips import up

import framerate
from framerate.media.opening import open_source
from framerate.media.playback_intent import KEY


def info(name):
    return open_source(Path(name)).info


def test_chapters_and_attachments():
    Path("tags.txt").write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/10\nSTART=1\nEND=4\ntitle=Été\n", "utf-8")
    Path("font.ttf").write_bytes(b"glyphs")
    options = f"-map 0 -map_chapters 1 -attach font.ttf -metadata:s:t mimetype=font/ttf {clips.X264}"
    clips.chart("in.mkv", 0.5, options=options, inputs="-i tags.txt")
    assert framerate.slowmo("in.mkv", "out.mkv", factor=3, model="blend").not_kept == []
    with av.open("out.mkv") as container:
        (chapter,), (font,) = container.chapters(), container.streams.attachments
        times = [chapter[side] * chapter["time_base"] * 10 for side in ("start", "end")]
        assert (times, chapter["metadata"]["title"]) == ([3, 12], "Été")
        assert (font.name, font.mimetype, font.data) == ("font.ttf", "font/ttf", b"glyphs")
    assert up("in.mkv", "out.ts").not_kept == ["attachment stream 1", "the chapters"]


def box(kind, body):
    return struct.pack(">I", 8 + len(body)) + kind + body


@pytest.mark.parametrize(
    ("name", "codec"),
    [("out.mp4", None), ("out.mkv", "hevc"), ("out.webm", "vp9"), ("out.mp4", "av1"), ("out.ts", None)],
)
def test_projection_and_stereo_layout(name, codec):
    pose, bounds = struct.pack(">4x3i", 90 << 16, -5 << 16, 0), struct.pack(">4x4I", 0, 0, 2**30, 2**29)
    projection = box(b"svhd", bytes(5)) + box(b"proj", box(b"prhd", pose) + box(b"equi", bounds))
    added, data = box(b"st3d", b"\0\0\0\0\2") + box(b"sv3d", projection), Path(clips.chart(seconds=0.1)).read_bytes()
    data, at = bytearray(data), data.rindex(b"moov")
    for kind in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(kind, at) - 4
        size = int.from_bytes(data[at : at + 4])
        data[at : at + 4] = (size + len(added)).to_bytes(4)
    Path("in.mp4").write_bytes(data[: at + size] + added + data[at + size :])
    before, lost = info("in.mp4"), up("in.mp4", name, codec=codec).not_kept
    assert (before.spherical.yaw, before.stereo.packing) == (90 << 16, "side by side")
    if name == "out.ts":
        assert lost == ["the spherical projection", "the stereoscopic layout"]
    else:
        assert (lost, info(name).spherical, info(name).stereo) == ([], before.spherical, before.stereo)
        assert info(name).aspect == 1


def caption_codes(name):
    """Each pair of letters, with the time at which it comes."""
    frames = clips.frames(name)
    found = ((frame.time - frames[0].time, bytes(frame.side_data.get("A53_CC") or b"")) for frame in frames)
    return [(time, data[at + 1 : at + 3]) for time, data in found for at in range(0, len(data), 3)]


@pytest.mark.parametrize(
    ("name", "options", "stretch"),
    [
        ("out.ts", {"fps": 150}, 1),
        ("out.mp4", {"fps": 10, "codec": "hevc"}, 1),
        ("out.mkv", {"slowmo": True, "factor": 2}, 2),
    ],
)
def test_closed_captions_keep_their_order_and_time(name, options, stretch):
    letters = (bytes([65 + number, 0]) for number in range(30))
    data = Path(clips.chart("in.m2v", 1, 30, "-c:v mpeg2video")).read_bytes()
    captioned = re.sub(b"\0\0\1\1", lambda m: b"\0\0\1\xb2GA94\3\x41\xff\xfc" + next(letters) + b"\xff" + m[0], data)
    Path("in.m2v").write_bytes(captioned)
    clips.ffmpeg("-fflags +genpts -i in.m2v -c copy in.ts")
    assert up("in.ts", name, **options).not_kept == []
    (times, codes), (new_times, new_codes) = (zip(*caption_codes(file), strict=True) for file in ("in.ts", name))
    assert (len(codes), new_codes) == (30, codes)
    assert new_times == pytest.approx([time * stretch for time in times], abs=0.1)
    assert up("in.ts", "out.webm").not_kept == ["closed captions in the picture stream"]


@pytest.mark.parametrize(("name", "sound"), [("out.m2ts", "ac3"), ("out.ts", "ac3"), ("out.ts", "aac")])
def test_pgs_subtitles_stay_in_a_transport_stream(name, sound):
    composition = struct.pack(">HHBHBBBB", 128, 72, 0x10, 0, 0x80, 0, 0, 0)
    segments = [b"\x16" + struct.pack(">H", len(composition)) + composition, b"\x80\0\0"]
    Path("in.sup").write_bytes(b"".join(b"PG" + struct.pack(">II", 9000, 0) + segment for segment in segments))
    clips.chart(
        "in.mkv", 0.5, options=f"{clips.X264} -c:s copy -c:a {sound}", inputs=f"{clips.tone(0.5, 0.2)} -i in.sup"
    )
    assert up("in.mkv", name).not_kept == []
    with av.open(name) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264", sound, "pgssub"]
        assert b"".join(map(bytes, container.demux(subtitles=0))) == b"".join(segments)


@pytest.mark.parametrize(("name", "codec"), [("out.mp4", "h264"), ("out.ts", "hevc"), ("out.mkv", "ffv1")])
def test_chroma_location(name, codec):
    up(clips.chart(seconds=0.1, options=f"{clips.X264} -x264-params chromaloc=2"), name, codec=codec)
    assert info(name).chroma_location == "topleft"


def test_aspect_in_avi():
    clips.chart(
        "in.mkv", 0.5, options="-vf setsar=32/27 -pix_fmt yuv411p -c:v ffv1 -c:a pcm_s16le", inputs=clips.tone(0.5, 0.2)
    )
    assert up("in.mkv", "out.avi").not_kept == []
    assert info("out.avi").aspect == pytest.approx(Fraction(32, 27), rel=0.01)
    assert (len(clips.frames("out.avi")), clips.rate_of("out.avi")) == (24, 48)
    assert clips.beeps("out.avi")[0] == pytest.approx([0.2], abs=0.005)


@pytest.mark.parametrize("name", ["out.mp4", "out.mov"])
@pytest.mark.parametrize("tags", ["", f"-movflags use_metadata_tags -metadata {KEY}=0 -metadata com.example.key=1"])
def test_apples_players_are_told_to_play_at_the_full_rate(name, tags):
    clips.chart("in.mov", 0.2, options=f"{clips.X264} -metadata title=Jump {tags}", inputs=clips.tone(0.2, 0.05))
    up("in.mov", name, fps=120)
    with av.open(name) as container:
        assert (container.metadata[KEY], container.metadata["title"]) == ("1", "Jump")
        assert container.metadata.get("com.example.key") == ("1" if tags else None)
        assert container.streams.video[0].metadata["handler_name"] == "VideoHandler"
    assert len(clips.frames(name)) == 25
    data = Path(name).read_bytes()
    assert data.index(b"udta") < data.index(b"data\0\0\0\x16\0\0\0\0\1") < data.index(b"mdat")
