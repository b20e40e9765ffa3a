"""format1.json is from version 1.2.0, stopped after one chunk: its key with each model, and the chunk of `blend`."""

import base64
import json
import lzma
import os
from dataclasses import replace
from pathlib import Path

import clips
import pytest
from clips import resumed, stop_after

from framerate.job import convert

STORED = json.loads(Path(__file__).with_name("format1.json").read_bytes())
OPTIONS = {"crf": 30, "cuts": "off"}


@pytest.fixture
def stopped(monkeypatch):
    monkeypatch.setattr("framerate.job.format1.LIBRARY_VERSION", (62, 28, 103))
    frames = b"".join(b"FRAME\n" + bytes([16 + 3 * number]) * 256 + b"\x80" * 128 for number in range(62))
    Path("in.y4m").write_bytes(b"YUV4MPEG2 W16 H16 F25:1 Ip C420jpeg\n" + frames)
    os.utime("in.y4m", (10**9, 10**9))

    def restore(model):
        (folder := Path(".out.mp4.framerate")).mkdir()
        (folder / "job.json").write_text(json.dumps({"format": 1, "key": STORED["keys"][model]}))
        (folder / "000000.json").write_text(json.dumps(STORED["note"]))
        (folder / "000000.packets").write_bytes(lzma.decompress(base64.b64decode(STORED["packets_xz"])))

    return restore


@pytest.mark.parametrize("model", STORED["keys"])
def test_its_chunks_are_kept_whatever_weights_ship_now(model, stopped):
    stopped(model)
    stop_after(120, "in.y4m", "out.mp4", model=model, **OPTIONS)
    assert json.loads(Path(".out.mp4.framerate/job.json").read_bytes())["format"] == 2
    assert resumed("in.y4m", "out.mp4", model=model, **OPTIONS) == 120
    levels = [frame.to_ndarray()[8, 8].item() for frame in clips.frames("out.mp4")]
    assert levels == pytest.approx([16 + 1.5 * number for number in range(124)], abs=5)


def test_other_settings_start_afresh(stopped):
    stopped("blend")
    assert resumed("in.y4m", "out.mp4", loop=True, **OPTIONS) == 0


def test_a_job_whose_rate_is_now_judged_otherwise_starts_afresh(stopped, monkeypatch):
    def surveyed_anew(*arguments, open_input=convert.open_input):
        source = open_input(*arguments)
        source.info = replace(source.info, rate=source.info.rate * 2)
        return source

    stopped("blend")
    monkeypatch.setattr(convert, "open_input", surveyed_anew)
    assert resumed("in.y4m", "out.mp4", **OPTIONS) == 0
