import os
import socket
from pathlib import Path

import clips
import pytest

import framerate

NOISY = "-vf noise=alls=20:allf=t"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.mp4", f"{clips.X264} -movflags faststart"),
        ("in.mkv", clips.X264),
        ("in.mkv", "-c:v ffv1"),
        ("in.ts", clips.X264),
        ("in.avi", "-c:v mjpeg"),
        ("in.gif", ""),
        ("in.y4m", ""),
    ],
)
def test_truncation_fails_unless_salvaged(name, options):
    clips.chart(name, 4, 10, f"{NOISY} {options}")
    os.truncate(name, Path(name).stat().st_size * 6 // 10 | 1)
    with pytest.raises(framerate.DamageError, match=r"at [12]\.\d+ s"):
        framerate.up(name, "out.mkv", model="blend")
    assert os.listdir() == [name]
    result = framerate.up(name, "out.mkv", model="blend", salvage=True)
    assert result.damage
    assert 30 < len(clips.frames("out.mkv")) < 60


@pytest.mark.parametrize("name", ["in.mkv", "in.mp4", "in.ts"])
def test_a_hole_in_the_middle_is_damage(name):
    clips.chart(name, 8, 24, f"{NOISY} {clips.X264} -g 12")
    data = bytearray(Path(name).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 60_000] = bytes(60_000)
    Path(name).write_bytes(data)
    with pytest.raises(framerate.DamageError):
        framerate.up(name, "out.mkv", model="blend")
    assert not Path("out.mkv").exists()
    assert framerate.up(name, "out.mkv", model="blend", salvage=True).output_frames == 384


def test_a_broadcast_may_start_between_keyframes():
    whole = Path(clips.chart("whole.ts", 2, 25, f"{NOISY} {clips.X264} -g 10")).read_bytes()
    Path("in.ts").write_bytes(whole[len(whole) // 188 // 4 * 188 :])
    assert framerate.up("in.ts", "out.ts", model="blend").output_frames == 60


def test_a_damaged_picture_is_named():
    Path("shot").mkdir()
    clips.chart("shot/%d.png", 0.25, options="")
    os.truncate("shot/4.png", 300)
    with pytest.raises(framerate.DamageError, match=r"4\.png"):
        framerate.up("shot", "out.mp4", model="blend")


def test_neither_a_name_nor_a_playlist_opens_a_url():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        Path("list.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n")
        Path("list.mp4").write_text(f"ffconcat version 1.0\nfile '{url}'\n")
        for name in (url, "list.m3u8", "list.mp4"):
            with pytest.raises(framerate.InputError):
                framerate.up(name, "out.mp4", model="blend")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_limits():
    Path("wide.y4m").write_bytes(b"YUV4MPEG2 W20000 H2 F25:1 Cmono\nFRAME\n" + bytes(40_000))
    with pytest.raises(framerate.InputError, match="limit"):
        framerate.up("wide.y4m", "out.mkv", model="blend")
    with pytest.raises(framerate.UsageError, match="limit of 50"):
        framerate.up(clips.chart(), "out.gif", fps=60, model="blend")


def test_damage_past_the_end_does_not_matter():
    clips.chart("in.mkv", 4, 10, f"{NOISY} -c:v ffv1")
    os.truncate("in.mkv", Path("in.mkv").stat().st_size * 6 // 10)
    assert clips.up("in.mkv", "out.mkv", end="2.2").output_frames == 44
