import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import clips
import psutil
import pytest
import scenes
from clips import call, rows, run


def test_help_loads_nothing_heavy():
    code = "import sys, framerate.cli.main; print({'torch', 'av', 'numpy', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_no_input_shows_an_example():
    done = call("up")
    assert done.returncode == 2
    assert "framerate up clip.mp4" in done.stderr


def test_with_no_option_it_doubles():
    (row,) = rows(call(f"up {clips.chart('Clip.MP4')} --model blend --json"))
    assert (row["output"], row["status"], row["input_frames"], row["output_frames"]) == (
        "Clip_2x.MP4",
        "converted",
        24,
        48,
    )
    assert clips.rate_of("Clip_2x.MP4") == 48


def test_the_summary_says_what_was_done_and_found():
    drawings = [scenes.pan(6 * (number // 2), clips.SMALL) for number in range(12)]
    clips.write("in.mkv", drawings + [clips.spot(30 + 4 * number) for number in range(8)])
    done = call("up in.mkv --fps 60 --model blend --json")
    (row,) = rows(done)
    assert (row["device"], row["cuts"]) == ("cpu", 1)
    assert row["repeats"] in (5, 6)
    assert f"24 to 60 fps, 50 frames, 2.5x the rate, 1 cut, {row['repeats']} repeats, blend on cpu, " in done.stderr


@pytest.mark.parametrize("output", ["out.mp4", "out/", "frames/%04d.png"])
def test_a_second_name_that_does_not_exist_points_to_o(output):
    done = call(f"up {clips.plain('in.mp4', 50)} {output} --model blend")
    assert (done.returncode, os.listdir()) == (2, ["in.mp4"])
    assert f"-o {output}" in done.stderr


def test_a_name_outside_the_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = run(f"up {clips.plain('夏.mp4', 50)} --model blend --dry-run")
    assert done.returncode == 0
    assert done.stdout.startswith(rb"\u590f.mp4 -> \u590f_2x.mp4")


def test_sigterm_keeps_the_earlier_output_and_the_finished_chunks():
    Path("out.mkv").write_text("earlier")
    arguments = f"slowmo {clips.chart()} --factor 1000 --model blend -o out.mkv --overwrite -q"
    with subprocess.Popen([*clips.COMMAND, *arguments.split()], stderr=subprocess.PIPE, text=True) as process:
        while not Path(".out.mkv.framerate/000000.packets").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.terminate()
        assert (process.stderr.read(), process.wait()) == ("framerate: stopped\n", -signal.SIGTERM)
    assert Path("out.mkv").read_text() == "earlier"
    assert {path.suffix for path in Path(".out.mkv.framerate").iterdir() if path.name != "lock"} == {
        ".json",
        ".packets",
    }


@pytest.mark.skipif(not shutil.which("mpv"), reason="mpv is not installed")
@pytest.mark.parametrize("how", ["--codec raw", "--format nut"])
def test_mpv_plays_the_pipe_with_sound(how):
    clips.chart(seconds=0.5, inputs=clips.tone(0.5, 0.2))
    player = "mpv --no-config --really-quiet --framedrop=no --untimed --vo=image --vo-image-format=png --ao=pcm -"
    subprocess.run(player.split(), input=run(f"up in.mp4 --model blend {how} -o -").stdout, check=True)
    shown = sorted(Path().glob("*.png"))
    assert len(shown) == 24
    assert abs(clips.greys(shown[10])[0] - clips.greys("in.mp4")[5]).mean() < 6
    with av.open("audiodump.wav") as sound:
        loud = [frame.time for frame in sound.decode(audio=0) if abs(frame.to_ndarray().astype(float)).max() > 0.1]
    assert loud and loud[0] < 0.21


@pytest.mark.parametrize("how", [{"codec": "raw"}, {"format": "nut"}])
def test_a_pipe_gets_each_frame_as_it_is_made(how, capfdbinary):
    Path("en.srt").write_text("1\n00:00:00,000 --> 00:00:00,100\nOnce\n")
    clips.chart("in.mkv", inputs=f"{clips.tone(1, 0.2)} -i en.srt", size="256x144")
    sizes = []
    clips.up("in.mkv", "-", progress=lambda _: sizes.append(os.fstat(1).st_size), **how)
    frame = 256 * 144 * 3 // 2
    assert len(sizes) == 49
    assert max(made - size // frame for made, size in enumerate(sizes)) <= 4  # it waits for its sound
    assert len(capfdbinary.readouterr().out) > 48 * frame


def test_a_dry_run_writes_nothing():
    done = call(f"slowmo {clips.chart()} --factor 8 --model blend --dry-run -o new/")
    assert "new/in_slowmo8x.mp4: 24 to 24 fps, 192 frames, 0:08.0 long" in done.stdout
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
        ("--device cuda:99", "CUDA"),
        ("--model blend --codec vp9 --preset brisk", "preset brisk"),
    ],
)
def test_one_line_for_what_cannot_work(options, words):
    done = call(f"up {clips.chart(seconds=0.1)} {options}")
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
    for seconds in (3, 30):
        clips.chart(f"{seconds}.mp4", seconds, inputs=clips.tone(seconds, 1), size="256x144")
        arguments = f"up {seconds}.mp4 --model blend --preset ultrafast -q --json".split()
        with psutil.Popen([*clips.COMMAND, *arguments], stdout=subprocess.PIPE) as process:
            peaks.append(0)
            while process.poll() is None:
                peaks[-1] = max(peaks[-1], process.memory_info().rss)
                psutil.cpu_percent(0.02)
            assert json.load(process.stdout)["output_frames"] == 48 * seconds
    assert peaks[1] < 1.15 * peaks[0]
