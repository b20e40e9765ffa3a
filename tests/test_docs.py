"""The examples in the manual work. `console` blocks need a GPU, a cluster or an installation, and are left out."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import clips
import imageio_ffmpeg
import pytest
from distributed.cli import dask_worker
from distributed.worker_memory import parse_memory_limit

from framerate.cli.main import commands

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "weights/README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
EXAMPLES = [
    pytest.param(page, language, code, id=f"{page.stem}-{number}")
    for page, text in TEXTS.items()
    for number, (language, code) in enumerate(re.findall(r"```(sh|python)\n(.*?)```", text, re.S))
]
# A conversion whose line says nothing of the model.
ANY_MODEL = re.compile(r"framerate (up|slowmo|preview)(?!.*--(model|quality|weights))")


@pytest.mark.parametrize(("page", "language", "code"), EXAMPLES)
def test_example(page, language, code):
    clips.chart("clip.mp4", seconds=2, rate=6, inputs=clips.tone(2, 0.5), size="64x48")
    for folder in ("videos", "frames", "bin"):
        os.mkdir(folder)
    copies = " ".join(f"-c copy {name}" for name in ("phone.mov", "episode.mkv", "generated.mp4", "videos/one.mp4"))
    clips.ffmpeg(f"-i clip.mp4 {copies} frames/%02d.png -t 0.5 -s 256x144 {clips.X264} master.mov")
    os.symlink(imageio_ffmpeg.get_ffmpeg_exe(), "bin/ffmpeg")
    path = os.pathsep.join([os.path.abspath("bin"), os.path.dirname(sys.executable), os.environ["PATH"]])
    shell = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
    if "| mpv" in code and not shutil.which("mpv"):
        pytest.skip("mpv is not installed")
    # Training is cut short, nothing is shown, and beyond the README a cross-fade saves loading torch.
    code = re.sub(r"--minutes \d+", "--minutes 0.001", code).replace("| mpv", "| mpv --vo=null --ao=null --speed=9")
    code = code if page == ROOT / "README.md" else ANY_MODEL.sub(r"\g<0> --model blend", code)
    done = subprocess.run([*shell, "-c", code], env=os.environ | {"PATH": path}, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()


def test_every_option_of_a_conversion_is_documented():
    options = {
        name for command in ("up", "slowmo") for option in commands.commands[command].params for name in option.opts
    }
    text = TEXTS[ROOT / "docs/commands.md"]
    assert {name for name in options if name.startswith("--") and name not in text} == {"--output"}


def test_the_dask_worker_line_does_not_limit_memory():
    (line,) = re.findall(r"dask worker (.*?)#", TEXTS[ROOT / "docs/commands.md"])
    given = dask_worker.main.make_context("worker", line.split()).params
    assert parse_memory_limit(given["memory_limit"], given["nthreads"], 16, logger=None) is None


def test_links_lead_somewhere():
    links = [page.parent / link for page, text in TEXTS.items() for link in re.findall(r"\]\(([^)#:]+)[)#]", text)]
    assert [link for link in links if not link.exists()] == []
