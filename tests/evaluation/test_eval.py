import json
from pathlib import Path

import clips
import pytest
import scenes
import torch
from click.testing import CliRunner
from PIL import Image

from framerate import Settings, UsageError
from framerate.cli.main import commands
from framerate.core.registry import MODELS
from framerate.evaluation import metrics
from framerate.evaluation.compare import compare
from framerate.evaluation.lineup import lineup, usual_models

SIZE = (160, 96)


def printed(arguments):
    done = CliRunner().invoke(commands, f"{arguments} --json", catch_exceptions=False)
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_metrics():
    picture = torch.from_numpy(scenes.pan(0) / 255)[None]
    assert metrics.psnr(picture + 0.01, picture) == pytest.approx(40, abs=0.01)
    assert metrics.ssim(picture, picture) == pytest.approx(1, abs=1e-4)
    flat = torch.full((1, 20, 20), 0.5)
    assert metrics.ssim(flat, flat / 2) == pytest.approx(0.8, abs=0.002)  # 2ab / (a² + b²)


def test_eval_ranks_the_models_and_reports():
    clips.write("in.mkv", [scenes.pan(3 * n, SIZE) for n in range(11)])
    rows = {row["model"]: row for row in printed("eval in.mkv --factor 4 --report report")}
    assert {model: row["frames"] for model, row in rows.items()} == dict.fromkeys(
        ("cure", "msaf", "blend", "minterpolate"), 6
    )
    assert min(rows[model]["psnr"] for model in ("cure", "msaf", "minterpolate")) > rows["blend"]["psnr"] + 3
    assert Image.open("report/cure_worst_1.png").size == (480, 96)
    assert Path("report/psnr_over_time.png").exists()


@pytest.mark.parametrize(
    "names",
    [
        [f"sequences/00001/0389/im{n}.png" for n in (1, 2, 3)],
        [f"1/frame_0{n}.png" for n in ("0", "1_gt", "2")],
        ["other-data/Urban/frame10.png", "other-gt-interp/Urban/frame10i11.png", "other-data/Urban/frame11.png"],
    ],
    ids=["Vimeo90K", "UCF101", "Middlebury"],
)
def test_triplet_layouts(names):
    for name, level in zip(names, (100, 111, 120), strict=True):
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", SIZE, (level,) * 3).save(Path("set", name))
    (row,) = compare([Path("set")], [Settings(model="blend")], 2, 48)
    assert (row["frames"], row["psnr"]) == (1, pytest.approx(48.13, abs=0.01))  # one level off


def test_each_model_runs_at_the_qualities_that_it_has():
    clips.write("in.mkv", [scenes.pan(3 * n, (64, 48)) for n in range(3)])
    rows = printed("eval in.mkv --model cure --model blend --quality best --quality fast --report report")
    assert [(row["model"], row["quality"]) for row in rows] == [
        ("cure", "fast"),
        ("cure", "best"),
        ("blend", "standard"),
    ]
    assert Path("report/cure-fast_worst_1.png").exists()


def test_weights_go_to_the_default_model():
    chosen = lineup(usual_models(has_weights=True), [], "mine")
    assert {settings.model: settings.weights for settings in chosen} == {"cure": Path("mine"), "blend": None}
    with pytest.raises(UsageError, match="none of these"):
        lineup(["blend"], [], "mine")


def test_models_lists_the_registry():
    rows = {row["model"]: row for row in printed("models")}
    assert list(rows) == list(MODELS)
    assert rows["cure"]["megabytes"] > rows["blend"]["megabytes"] == 0
    assert "fast, standard, best" in CliRunner().invoke(commands, "models").stdout


def test_bench_names_the_limit():
    row = json.loads(clips.run("bench --model blend --size 480p --factor 2.5 --frames 6 --json").stdout)
    speeds = {stage: row[f"{stage}_fps"] for stage in ("decode", "model", "encode")}
    assert speeds[row["limit"]] == min(speeds.values())
    assert row["memory_mb"] > 0
    assert row["operators"] is None
