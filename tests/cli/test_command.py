import json
import os
import subprocess
import sys
from pathlib import Path

import clips
import psutil
import pytest
import torch
from clips import run


def rows(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_help_loads_nothing_heavy():
    code = "import sys, framerate.cli.main; print({'torch', 'av', 'numpy', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_no_input_shows_an_example():
    done = run("up")
    assert done.returncode == 2
    assert "framerate up clip.mp4" in done.stderr


def test_with_no_option_it_doubles():
    (row,) = rows(run(f"up {clips.chart('Clip.MP4')} --model blend --json"))
    assert (row["output"], row["status"], row["input_frames"], row["output_frames"]) == (
        "Clip_2x.MP4",
        "converted",
        24,
        48,
    )
    assert clips.rate_of("Clip_2x.MP4") == 48


def test_a_batch_goes_on_and_never_shares_a_name():
    for folder in ("a", "b"):
        Path(folder).mkdir()
        clips.chart(f"{folder}/clip.mp4", 0.2)
    Path("a/bad [red].mp4").write_text("not a video")
    done = run("up a b --model blend -o out --json")
    assert done.returncode == 1
    assert [row["status"] for row in rows(done)] == ["failed", "converted", "converted"]
    assert "bad [red].mp4: not a video" in done.stderr
    assert done.stderr.endswith("1 failed, 2 converted\n")
    assert sorted(os.listdir("out")) == ["clip_2x.mp4", "clip_2x_2.mp4"]


def test_a_folder_can_be_run_again():
    clips.chart(seconds=0.2)
    assert run("up . --model blend").returncode == 0
    assert [row["status"] for row in rows(run("up . --model blend --skip-existing --json"))] == ["skipped"]


def test_a_dry_run_writes_nothing():
    done = run(f"slowmo {clips.chart()} --factor 8 --model blend --dry-run -o new/")
    assert b"new/in_slowmo8x.mp4: 24 to 24 fps, 192 frames" in done.stdout
    assert os.listdir() == ["in.mp4"]


def test_standard_input_is_left_for_the_shell_loop():
    names = "".join(f"{clips.chart(name, 0.2, inputs=clips.tone(0.2, 0))}\n" for name in ("a.mp4", "b.mp4"))
    loop = 'while read -r name; do "$@" slowmo "$name" --factor 2 --model blend -q; done'
    subprocess.run(["sh", "-c", loop, "sh", *clips.COMMAND], input=names, text=True, check=True)
    assert len(list(Path().glob("*_slowmo2x.mp4"))) == 2


@pytest.mark.parametrize(
    ("into", "out"), [("yuv4mpegpipe", "y4m"), ("matroska", "mp4"), ("mpegts", "ts"), ("nut", "webm")]
)
def test_between_two_ffmpegs(into, out):
    piped = clips.ffmpeg(f"-i {clips.chart(seconds=2)} -frames:v 24 -f {into} -")
    done = run(f"up - --model blend -o - --format {out} --json -q", piped)
    assert json.loads(done.stderr)["output_frames"] == 48
    assert len(clips.ffmpeg("-i - -pix_fmt gray -f rawvideo -", done.stdout)) == 48 * 128 * 72


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--weights missing.safetensors", "missing.safetensors: no such"),
        ("--weights in.mp4", "in.mp4: not a framerate weights"),
        (f"--device cuda:{torch.cuda.device_count()}", "CUDA"),
        ("--model blend --codec vp9 --preset brisk", "preset brisk"),
    ],
)
def test_one_line_for_what_cannot_work(options, words):
    done = run(f"up {clips.chart()} {options}")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert words in done.stderr
    assert os.listdir() == ["in.mp4"]


def test_a_terminal_gets_a_bar():
    clips.chart("[bold]in.mp4")
    controller, terminal = os.openpty()
    arguments = [*clips.COMMAND, "up", "[bold]in.mp4", "--model", "blend"]
    subprocess.run(arguments, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = os.read(controller, 2**16).decode()
    assert "[bold]in.mp4 \x1b" in shown or "[bold]in.mp4 ━" in shown
    assert "48/48 frames" in shown


def test_completion():
    variables = {"_FRAMERATE_COMPLETE": "bash_complete", "COMP_WORDS": "framerate up --mod", "COMP_CWORD": "2"}
    assert subprocess.check_output(clips.COMMAND, env=os.environ | variables, text=True) == "plain,--model\n"


def test_ten_times_the_length_takes_no_more_memory():
    peaks = []
    for seconds in (8, 80):
        clips.chart(f"{seconds}.mp4", seconds, inputs=clips.tone(seconds, 1), size="320x180")
        arguments = f"up {seconds}.mp4 --model blend --preset ultrafast -q --json".split()
        with psutil.Popen([*clips.COMMAND, *arguments], stdout=subprocess.PIPE) as process:
            peaks.append(0)
            while process.poll() is None:
                peaks[-1] = max(peaks[-1], process.memory_info().rss)
                psutil.cpu_percent(0.02)
            assert json.load(process.stdout)["output_frames"] == 48 * seconds
    assert peaks[1] < 1.15 * peaks[0]
