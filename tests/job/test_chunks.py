"""Resuming, several devices and a cluster all give the frames of one unbroken run."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import clips
import pytest
from distributed import Client, LocalCluster

import framerate
from framerate.job.work_folder import work_folder

WORK = Path(".out.mkv.framerate")
OPTIONS = {"model": "blend", "lossless": True}


def stop_after(frames, *arguments, **options):
    def listener(progress):
        if progress.done >= frames:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        framerate.up(*arguments, progress=listener, **options)


def streamed(name, options):
    """The same conversion in one piece, through a pipe."""
    Path("whole.mkv").write_bytes(clips.run(f"up {name} -q -o - --lossless {options}").stdout)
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
def test_a_resumed_run_gives_the_same_frames(name, options):
    clips.chart(name, 12, 25, options)
    stop_after(490, name, "out.mkv", fps=60, **OPTIONS)
    assert not Path("out.mkv").exists()
    seen = []
    framerate.up(name, "out.mkv", fps=60, progress=seen.append, **OPTIONS)
    assert seen[0].resumed == 480
    assert same(clips.greys("out.mkv"), streamed(name, "--fps 60 --model blend"))
    assert not WORK.exists()


def test_a_killed_run_resumes_without_a_seam():
    clips.chart("in.mp4", 5, 24, f"{clips.X264} -g 24", clips.tone(5, 1, 4), "96x64")
    arguments = "slowmo in.mp4 --factor 3 --lossless -q --device cpu -o"
    with subprocess.Popen([*clips.COMMAND, *arguments.split(), "out.mkv"]) as process:
        while not (WORK / "000001.packets").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert not Path("out.mkv").exists()
    assert "resuming after 240" in clips.run(f"{arguments.replace('-q', '')} out.mkv").stderr
    clips.run(f"{arguments} whole.mkv")
    assert clips.digests("out.mkv") == clips.digests("whole.mkv")


@pytest.mark.parametrize("change", ["settings", "input"])
def test_other_work_is_not_reused(change):
    stop_after(130, clips.chart(seconds=4), "out.mkv", **OPTIONS)
    if change == "input":
        clips.chart(seconds=4, options=f"-vf negate {clips.X264}")
    seen = []
    framerate.up("in.mp4", "out.mkv", keep_repeats=change == "settings", progress=seen.append, **OPTIONS)
    assert seen[0].resumed == 0


def test_a_second_run_is_locked_out():
    clips.chart()
    with work_folder(Path("out.mkv"), "key"):
        done = clips.run("up in.mp4 --model blend -o out.mkv")
    assert done.returncode == 1
    assert "another run" in done.stderr


def test_a_newer_work_folder_is_left_alone():
    WORK.mkdir()
    (WORK / "job.json").write_text('{"format": 99}')
    with pytest.raises(framerate.OutputError, match="newer"):
        framerate.up(clips.chart(), "out.mkv", **OPTIONS)
    assert (WORK / "job.json").exists()


def test_several_devices():
    result = framerate.up(clips.chart(seconds=10), "out.mkv", device="cpu,cpu", **OPTIONS)
    assert (result.input_frames, result.output_frames) == (240, 480)
    assert same(clips.greys("out.mkv"), streamed("in.mp4", "--model blend"))


@pytest.mark.parametrize("kill", [False, True], ids=["steady", "a worker is killed"])
def test_cluster(kill):
    clips.chart(seconds=30, inputs=clips.tone(30, 3), options=f"{clips.X264} -g 48")
    framerate.up("in.mp4", "local.mkv", **OPTIONS)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        victims = list(client.run(os.getpid).values())[: int(kill)]

        def listener(progress):
            if progress.done and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        framerate.up("in.mp4", "out.mkv", cluster=cluster.scheduler_address, progress=listener, **OPTIONS)
    assert not victims
    assert clips.digests("out.mkv") == clips.digests("local.mkv")


def test_shorter_pictures_replace_a_longer_set():
    framerate.up(clips.chart(), "frames/%03d.png", model="blend")
    shutil.copy("in.mp4", "frames/notes.mp4")
    framerate.up("in.mp4", "frames/%03d.png", model="blend", factor=1, overwrite=True)
    assert len(os.listdir("frames")) == 24 + 1
