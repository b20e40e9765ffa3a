"""Making small videos, running the command, and reading what came out."""

import io
import json
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from fractions import Fraction
from pathlib import Path

import av
import imageio_ffmpeg
import numpy as np
import pytest
import scenes

import framerate
from framerate.cli.main import execute

COMMAND = [sys.executable, "-m", "framerate"]
X264 = "-c:v libx264 -preset ultrafast -crf 16 -pix_fmt yuv420p"
SMALL = (128, 72)


def ffmpeg(arguments, data=b""):
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", *shlex.split(arguments)]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def run(arguments, data=b""):
    done = subprocess.run([*COMMAND, *shlex.split(arguments)], input=data, capture_output=True, check=False)
    done.stderr = done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


def call(arguments):
    """Like `run`, but in this process, and with text on both streams."""
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        code = execute(shlex.split(arguments))
    return subprocess.CompletedProcess(arguments, code, stdout.getvalue(), stderr.getvalue())


def rows(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def up(source, output=None, **options):
    return framerate.up(source, output, **{"model": "blend"} | options)


def stop_after(frames, *arguments, **options):
    """Interrupt `up` once it has made this many frames."""

    def listener(progress):
        if progress.done >= frames:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        up(*arguments, progress=listener, **options)


def resumed(*arguments, **options):
    """How many frames `up` takes from an earlier run."""
    seen = []
    up(*arguments, progress=seen.append, **options)
    return seen[0].resumed


def plain(name, level, frames=3, rate=30):
    """A clip of one grey level, in the container's usual codec."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    ffmpeg(f"-f lavfi -i color=0x{f'{level:02x}' * 3}:s=32x32:r={rate} -frames:v {frames} 'file:{name}'")
    return name


def write(name, pictures, rate=24, options="-c:v ffv1", inputs=""):
    """Grey pictures in 0..255."""
    height, width = pictures[0].shape
    data = b"".join(scenes.stored(picture).tobytes() for picture in pictures)
    ffmpeg(f"-f rawvideo -pix_fmt gray -s {width}x{height} -r {rate} -i - {inputs} {options} 'file:{name}'", data)
    return name


def chart(name="in.mp4", seconds=1, rate=24, options=X264, inputs="", size="128x72"):
    ffmpeg(f"-f lavfi -i testsrc2=s={size}:r={rate}:d={seconds} {inputs} {options} 'file:{name}'")
    return name


def tone(seconds, *beeps):
    """An ffmpeg input: 880 Hz for a tenth of a second at each of `beeps`."""
    gate = "+".join(f"between(t,{start},{start + 0.1})" for start in beeps)
    return f"-f lavfi -i \"aevalsrc='0.5*sin(2*PI*880*t)*({gate})':s=48000:d={seconds}\""


def spot(x, size=SMALL):
    """A soft spot, whose centre moves linearly under a cross-fade too."""
    columns, rows = np.meshgrid(np.arange(size[0]), np.arange(size[1]))
    return 220 * np.exp(-((columns - x) ** 2 + (rows - size[1] / 2) ** 2) / 60)


def spots(name):
    profiles = (np.clip(picture.sum(0) - np.median(picture.sum(0)), 0, None) for picture in greys(name))
    return np.array([np.average(np.arange(len(profile)), weights=profile) for profile in profiles])


def frames(name):
    with av.open(f"file:{name}") as container:
        return list(container.decode(video=0))


def greys(name):
    return [frame.to_ndarray(format="gray").astype(int) for frame in frames(name)]


def digests(name):
    return ffmpeg(f"-i 'file:{name}' -map 0 -f framemd5 -").decode()


def beeps(name):
    """When each beep starts, in seconds after the first picture; and how long the sound lasts."""
    with av.open(f"file:{name}") as container:
        sound = list(container.decode(audio=0))
    wave = np.concatenate([frame.to_ndarray()[0] for frame in sound]).astype(float)
    rate, start = sound[0].sample_rate, sound[0].time - frames(name)[0].time
    loud = np.flatnonzero(np.abs(wave) > 0.5 * np.abs(wave).max())
    return loud[np.diff(loud, prepend=-rate) > rate / 20] / rate + start, len(wave) / rate


def cues(name):
    with av.open(f"file:{name}") as container:
        packets = [packet for packet in container.demux(subtitles=0) if packet.size]
        return [
            (
                round(float(p.pts * p.time_base), 2),
                round(float((p.pts + p.duration) * p.time_base), 2),
                cue.dialogue.decode(),
            )
            for p in packets
            for cue in p.decode()
        ]


def rate_of(name):
    with av.open(f"file:{name}") as container:
        return Fraction(container.streams.video[0].average_rate)
