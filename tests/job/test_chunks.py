"""Resuming, several devices and a cluster all give the frames of one unbroken run."""

import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import av
import clips
import pytest
from clips import resumed, stop_after
from distributed import Client, LocalCluster
from filelock import FileLock

import framerate
from framerate.core.files import remove
from framerate.engine.interpolator import Blend
from framerate.job.work_folder import work_folder
from framerate.media.encoder import Encoder

WORK = Path(".out.mkv.framerate")
OPTIONS = {"model": "blend", "lossless": True}


def streamed(name, monkeypatch, **options):
    """The same conversion in one piece."""
    monkeypatch.setattr("framerate.job.convert.CHUNK", 10**9)
    framerate.up(name, "whole.mkv", **OPTIONS, **options)
    return clips.greys("whole.mkv")


def same(first, second):
    return len(first) == len(second) and all((a == b).all() for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.mp4", "-c:v libx264 -preset veryfast -bf 3 -x264-params open-gop=1:keyint=30"),
        ("in.mkv", f"-vf fps=12,fps=30000/1001 {clips.X264} -g 40"),
        ("in.ts", "-c:v mpeg2video -q:v 3 -bf 2 -g 15"),
        ("in.avi", "-c:v mpeg4 -q:v 3 -bf 2"),
        ("in.avi", "-c:v libx264 -preset veryfast -g 20"),
        ("in.mov", f"-vf tinterlace=interleave_top,setfield=tff {clips.X264} -flags +ildct -g 20"),
        ("in.h264", f"{clips.X264} -g 20"),
    ],
)
def test_a_resumed_run_gives_the_same_frames(name, options, monkeypatch):
    clips.chart(name, 5, 25, options, size="96x64")
    stop_after(250, name, "out.mkv", fps=60, **OPTIONS)
    assert not Path("out.mkv").exists()
    assert resumed(name, "out.mkv", fps=60, **OPTIONS) == 240
    assert not WORK.exists()
    assert same(clips.greys("out.mkv"), streamed(name, monkeypatch, fps=60))


def test_a_killed_run_resumes_without_a_seam():
    clips.chart("in.mp4", 5, 24, f"{clips.X264} -g 24", clips.tone(5, 1, 4), "64x48")
    arguments = "slowmo in.mp4 --factor 4 --lossless --model blend -o"
    with subprocess.Popen([*clips.COMMAND, *arguments.split(), "out.mkv"]) as process:
        while not (WORK / "000001.packets").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert not Path("out.mkv").exists()
    assert "resuming after" in clips.call(f"{arguments} out.mkv").stderr
    clips.call(f"{arguments} whole.mkv")
    assert clips.digests("out.mkv") == clips.digests("whole.mkv")


def test_a_network_resumes_with_the_same_frames():
    clips.chart(seconds=0.5, size="32x32")
    options = {"model": "cure", "device": "cpu", "factor": 11, "lossless": True}
    stop_after(125, "in.mp4", "out.mkv", **options)
    assert resumed("in.mp4", "out.mkv", **options) == 120
    framerate.up("in.mp4", "whole.mkv", **options)
    assert max(abs(a - b).max() for a, b in zip(clips.greys("out.mkv"), clips.greys("whole.mkv"), strict=True)) <= 1


def test_other_settings_start_afresh():
    stop_after(130, clips.chart(seconds=3), "out.mkv", **OPTIONS)
    assert resumed("in.mp4", "out.mkv", keep_repeats=True, **OPTIONS) == 0


def test_another_input_of_the_same_name_size_and_date_starts_afresh():
    before = os.stat(clips.chart("in.y4m", 3, options=""))
    stop_after(130, "in.y4m", "out.mkv", **OPTIONS)
    with open("in.y4m", "r+b") as file:
        file.seek(before.st_size // 2 + 1000)
        file.write(b"\x01")
    os.utime("in.y4m", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert resumed("in.y4m", "out.mkv", **OPTIONS) == 0


def test_the_twins_that_macos_leaves_are_passed_over():
    stop_after(130, clips.chart(seconds=3), "out.mkv", **OPTIONS)
    for path in list(WORK.iterdir()):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    assert resumed("in.mp4", "out.mkv", **OPTIONS) == 120


def numbered_pictures(damaged):
    Path("shot").mkdir()
    clips.chart("shot/%03d.png", 6, options="", size="32x32")
    Path(f"shot/{damaged:03}.png").write_bytes(b"")
    return "shot"


def test_salvage_uses_the_chunks_made_before_late_damage():
    with pytest.raises(framerate.DamageError):
        framerate.up(numbered_pictures(144), "out.mkv", **OPTIONS)
    assert resumed("shot", "out.mkv", salvage=True, **OPTIONS) == 240


def test_salvaged_chunks_do_not_hide_damage_from_a_run_without_salvage():
    stop_after(250, numbered_pictures(90), "out.mkv", salvage=True, **OPTIONS)
    with pytest.raises(framerate.DamageError):
        framerate.up("shot", "out.mkv", **OPTIONS)


def test_a_passing_read_error_keeps_the_chunks():
    def vanish(progress):
        if progress.done == 130:
            os.rename("shot/144.png", "away.png")

    Path("shot").mkdir()
    clips.chart("shot/%03d.png", 6, options="", size="32x32")
    with pytest.raises(framerate.InputError):
        framerate.up("shot", "out.mkv", progress=vanish, **OPTIONS)
    os.rename("away.png", "shot/144.png")
    assert resumed("shot", "out.mkv", **OPTIONS) == 240


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("frames", [1, 2, 120, 121, 122])
def test_decoding_times_are_even_however_short_the_last_chunk(codec, frames):
    clips.chart(options=f"-frames:v {frames} {clips.X264}", seconds=6, size="64x64")
    assert clips.up("in.mp4", "out.mp4", factor=1, codec=codec).output_frames == frames
    with av.open("out.mp4") as container:
        times = [packet.dts * packet.time_base * 24 for packet in container.demux() if packet.size]
    assert [time - times[0] for time in times] == list(range(frames))
    assert [round(frame.time * 24) for frame in clips.frames("out.mp4")] == list(range(frames))


def test_frames_flow_while_the_last_chunks_encoder_drains(monkeypatch):
    push, has_gone_on = Encoder.push, threading.Event()

    def slow_to_drain(encoder, planes):
        if planes is None and encoder.count == 120:
            assert has_gone_on.wait(60)
        return push(encoder, planes)

    monkeypatch.setattr(Encoder, "push", slow_to_drain)
    monkeypatch.setattr("framerate.job.chunks.cores", lambda: 16)
    result = clips.up(clips.chart(seconds=4), "out.mp4", progress=lambda p: p.done == 180 and has_gone_on.set())
    assert result.output_frames == 192
    monkeypatch.setattr("framerate.job.chunks.cores", lambda: 1)
    clips.up("in.mp4", "in_turn.mp4")
    assert clips.digests("out.mp4") == clips.digests("in_turn.mp4")


def test_the_folder_goes_even_where_an_open_lock_cannot_be_deleted(monkeypatch):
    """As on Windows, where the lock's file goes when it is released."""
    release = FileLock.release

    def released(lock, force=False):
        release(lock, force)
        Path(lock.lock_file).unlink(missing_ok=True)

    monkeypatch.setattr(FileLock, "release", released)
    monkeypatch.setattr(
        "framerate.job.work_folder.remove", lambda top: [remove(path) for path in top.iterdir() if path.name != "lock"]
    )
    clips.up(clips.plain("in.mp4", 50), "out.mkv")
    assert sorted(os.listdir()) == ["in.mp4", "out.mkv"]


def test_a_long_name_is_not_doubled_in_the_work_folder():
    name, paths = "n" * 150 + ".mp4", []
    clips.up(clips.plain("in.mp4", 50), name, progress=lambda _: paths.extend(Path().rglob("*")))
    assert len(name) < max(len(str(path)) for path in paths) < len(name) + 30


def test_a_second_run_is_locked_out():
    clips.chart()
    with work_folder(Path("out.mkv")):
        done = clips.call("up in.mp4 --model blend -o out.mkv")
    assert done.returncode == 1
    assert "another run" in done.stderr


def test_a_newer_work_folder_is_left_alone():
    WORK.mkdir()
    (WORK / "job.json").write_text('{"format": 99}')
    with pytest.raises(framerate.OutputError, match="newer"):
        framerate.up(clips.chart(), "out.mkv", **OPTIONS)
    assert (WORK / "job.json").exists()


def test_several_devices_each_set_the_model_up_once(monkeypatch):
    set_up, initialise = [], Blend.__init__
    monkeypatch.setattr(Blend, "__init__", lambda *arguments: set_up.append(initialise(*arguments)))
    result = framerate.up(clips.chart(seconds=10, size="32x32"), "out.mkv", device="cpu,cpu", **OPTIONS)
    assert (result.input_frames, result.output_frames, result.device, len(set_up)) == (240, 480, "cpu,cpu", 2)
    assert same(clips.greys("out.mkv"), streamed("in.mp4", monkeypatch))


def test_a_cluster_that_loses_a_worker():
    clips.chart(seconds=12, inputs=clips.tone(12, 3), options=f"{clips.X264} -g 48", size="32x32")
    framerate.up("in.mp4", "local.mkv", **OPTIONS)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        victims = list(client.run(os.getpid).values())[:1]

        def listener(progress):
            if progress.done and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        framerate.up("in.mp4", "out.mkv", cluster=cluster.scheduler_address, progress=listener, **OPTIONS)
    assert not victims
    assert clips.digests("out.mkv") == clips.digests("local.mkv")
