import json
from pathlib import Path

import clips
import pytest
import scenes
import torch
from PIL import Image

from framerate import Settings
from framerate.evaluation import metrics
from framerate.evaluation.compare import compare

SIZE = (160, 96)


def test_metrics():
    picture = torch.from_numpy(scenes.pan(0) / 255)[None]
    assert metrics.psnr(picture + 0.01, picture) == pytest.approx(40, abs=0.01)
    assert metrics.ssim(picture, picture) == pytest.approx(1, abs=1e-4)
    flat = torch.full((1, 20, 20), 0.5)
    assert metrics.ssim(flat, flat / 2) == pytest.approx(0.8, abs=0.002)  # 2ab / (a² + b²)


def test_eval_ranks_the_models_and_reports():
    clips.write("in.mkv", [scenes.pan(3 * n, SIZE) for n in range(11)])
    done = clips.run("eval in.mkv --factor 4 --json --report report")
    rows = {row["model"]: row for row in map(json.loads, done.stdout.splitlines())}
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
    (row,) = compare([Path("set")], 2, ["blend"], 48, Settings(), None)
    assert (row["frames"], row["psnr"]) == (1, pytest.approx(48.13, abs=0.01))  # one level off


def test_bench_names_the_limit():
    row = json.loads(clips.run("bench --model blend --size 480p --factor 2.5 --frames 6 --json").stdout)
    speeds = {stage: row[f"{stage}_fps"] for stage in ("decode", "model", "encode")}
    assert speeds[row["limit"]] == min(speeds.values())
    assert row["memory_mb"] > 0
