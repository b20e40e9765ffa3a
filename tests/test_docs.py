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

from framerate.cli.main import commands

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "weights/README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page, text in TEXTS.items()
    for number, (language, code) in enumerate(re.findall(r"```(sh|python)\n(.*?)```", text, re.S))
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example(language, code):
    clips.chart("clip.mp4", seconds=2, rate=6, inputs=clips.tone(2, 0.5), size="64x48")
    for folder in ("videos", "frames", "bin"):
        os.mkdir(folder)
    clips.ffmpeg("-i clip.mp4 -c copy phone.mov -c copy episode.mkv -c copy videos/one.mp4 frames/%02d.png")
    shutil.copy("clip.mp4", "generated.mp4")
    os.symlink(imageio_ffmpeg.get_ffmpeg_exe(), "bin/ffmpeg")
    path = os.pathsep.join([os.path.abspath("bin"), os.path.dirname(sys.executable), os.environ["PATH"]])
    shell = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
    # Training is cut short; all else runs as written.
    code = re.sub(r"--minutes \d+", "--minutes 0.001", code)
    done = subprocess.run([*shell, "-c", code], env=os.environ | {"PATH": path}, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()


def test_every_option_of_a_conversion_is_documented():
    options = {
        name for command in ("up", "slowmo") for option in commands.commands[command].params for name in option.opts
    }
    text = TEXTS[ROOT / "docs/commands.md"]
    assert {name for name in options if name.startswith("--") and name not in text} == {"--output"}


def test_links_lead_somewhere():
    links = [page.parent / link for page, text in TEXTS.items() for link in re.findall(r"\]\(([^)#:]+)[)#]", text)]
    assert [link for link in links if not link.exists()] == []
