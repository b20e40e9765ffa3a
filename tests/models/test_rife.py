"""RIFE's files, with stand-in weights."""

import math
import os
import zlib
from contextlib import closing
from pathlib import Path

import clips
import numpy as np
import pytest
import safetensors.torch
import scenes
import torch

import framerate
from framerate import ModelError
from framerate.core.registry import MODELS
from framerate.evaluation.operators import operators_per_frame
from framerate.media.opening import open_source
from framerate.media.pixels import describe, planes_of
from framerate.models.rife import load_rife, tensor_shapes
from framerate.models.sampling import centres, pixel_size, sample

CPU = torch.device("cpu")
# What vs-rife 5.7.0's network of 4.25 gives for `stand_in` and `pair` at t = 0.3: see `probes`.
GOLDEN = {
    1: [-4.501, -0.053, -0.258, 2.902, 0.448, -0.235, 0.189, 1.566, 0.503, 0.398],
    2: [-0.709, -0.376, -2.159, -0.083, 0.476, 0.538, 3.741, -1.797, 0.479, 0.469],
}


def stand_in(widths=(16, 16, 8, 8, 8), features=4):
    def values(key, shape):
        gain = 1 / math.sqrt(math.prod(shape[1:])) if key.endswith("weight") else 1 if key.endswith("beta") else 0.05
        return torch.from_numpy(np.random.RandomState(zlib.crc32(key.encode())).normal(0, gain, shape)).float()

    return {key: values(key, shape) for key, shape in tensor_shapes(list(widths), features).items()}


def pair():
    coarse = torch.from_numpy(np.random.RandomState(0).rand(2, 3, 9, 12)).float()
    return torch.nn.functional.interpolate(coarse, (70, 100), mode="bilinear").chunk(2)


def probes(flows, share):
    """Both flows and the mask, at two pixels."""
    return torch.cat([flows, share], 1)[0, :, [5, 60], [90, 33]].T.flatten().tolist()


def motion(path, coarser=1):
    network = load_rife(Path(path), CPU, torch.float32).coarser(coarser)
    return network.motion(*map(network.encode, pair()), torch.full((1, 1, 1, 1), 0.3))


@pytest.mark.parametrize("coarser", GOLDEN)
def test_golden_motion(coarser):
    torch.save(stand_in(), "flownet.pkl")
    assert probes(*motion("flownet.pkl", coarser)) == pytest.approx(GOLDEN[coarser], abs=2e-3)


def test_every_form_of_the_file_gives_the_same():
    state = stand_in()
    as_published = {f"module.{key}": value for key, value in state.items()} | {"module.teacher.bias": torch.zeros(1)}
    torch.save(as_published, "flownet.pkl")
    torch.save(state, "old.pkl", _use_new_zipfile_serialization=False)
    safetensors.torch.save_file(state, "rife.safetensors")
    first, *rest = (motion(name)[0] for name in ("flownet.pkl", "old.pkl", "rife.safetensors"))
    assert all(torch.equal(first, other) for other in rest)


def test_lite_and_heavy_files_are_told_by_their_tensors():
    torch.save(stand_in((8, 8, 8, 8, 24)), "lite.pkl")
    torch.save(stand_in(features=16), "heavy.pkl")
    assert load_rife(Path("lite.pkl"), CPU, torch.float32).strides == (32, 16, 8, 4, 1)
    assert motion("heavy.pkl")[0].shape == (1, 4, 128, 128)


class MakesAFolder:
    def __reduce__(self):
        return os.makedirs, ("ran",)


@pytest.mark.parametrize("is_archive", [True, False])
def test_a_file_runs_no_code(is_archive):
    torch.save(stand_in() | {"extra": MakesAFolder()}, "flownet.pkl", _use_new_zipfile_serialization=is_archive)
    with pytest.raises(ModelError, match="not a readable"):
        motion("flownet.pkl")
    assert not Path("ran").exists()


def test_other_files_are_refused():
    state = stand_in()
    torch.save({key: value for key, value in state.items() if "block4" not in key}, "older.pkl")
    torch.save(state | {"block0.lastconv.0.bias": torch.zeros(24)}, "other.pkl")
    torch.save(state | {"encode.cnn0.bias": torch.full((16,), math.nan)}, "nan.pkl")
    Path("cut.pkl").write_bytes(Path("nan.pkl").read_bytes()[:5000])
    Path("page.pkl").write_text("<html>Quota exceeded</html>")
    reasons = dict.fromkeys(["older.pkl", "other.pkl", MODELS["cure"].shipped_weights], "RIFE 4.25 or 4.26")
    for name, reason in (reasons | {"nan.pkl": "damaged", "cut.pkl": "readable", "page.pkl": "readable"}).items():
        with pytest.raises(ModelError, match=reason):
            motion(name)


@pytest.fixture
def panning():
    """A file that always finds the scene 4 pixels to either side, and takes three quarters from the first frame."""
    state = {key: torch.zeros_like(value) for key, value in stand_in().items()}
    state["block4.lastconv.0.bias"][:20] = torch.tensor([-4, 0, 4, 0, math.log(3)]).repeat_interleave(4)
    torch.save(state, "flownet.pkl")
    return {"model": "rife", "weights": "flownet.pkl"}


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuva444p10le", "gbrp16le", "gray"])
def test_flows_and_mask_are_followed_on_the_sources_own_planes(panning, pixel_format):
    noisy = "testsrc2=s=72x40:r=24:d=0.08,format=yuva444p,noise=alls=30:allf=t"
    clips.ffmpeg(f"-f lavfi -i {noisy} -pix_fmt {pixel_format} -c:v ffv1 in.mkv")
    framerate.up("in.mkv", "out.mkv", lossless=True, cuts="off", **panning)
    frames = clips.frames("out.mkv")[:3]
    assert frames[1].format.name == pixel_format
    layout = describe(pixel_format, 72, 40)
    for first, made, second in zip(*(planes_of(frame, layout.dtype) for frame in frames), strict=True):
        step = 4 * made.shape[1] // 72
        expected = 0.75 * first[:, : -2 * step] + 0.25 * second[:, 2 * step :]
        assert np.abs(made[:, step:-step] - expected).max() <= 0.5 + layout.peak / 400  # the mask may be in 16 bits


@pytest.mark.parametrize(("quality", "coarser"), [("standard", 1), ("fast", 2)])
def test_frames_in_memory_are_what_the_network_says(quality, coarser):
    torch.save(stand_in(), "flownet.pkl")
    flows, share = (field[..., :70, :100] for field in motion("flownet.pkl", coarser))
    earlier, later = (
        sample(frame, centres(frame) + flow * pixel_size(frame))
        for frame, flow in zip(pair(), flows.chunk(2, 1), strict=True)
    )
    frames = [frame[0].permute(1, 2, 0) for frame in (*pair(), torch.lerp(later, earlier, share))]
    made = framerate.interpolate(*frames[:2], 0.3, model="rife", weights="flownet.pkl", quality=quality, device="cpu")
    assert (made - frames[2]).square().mean() < 1e-5


def test_eval_sets_it_beside_a_shipped_model(panning):
    clips.write("in.mkv", [scenes.pan(8 - 4 * n, (96, 48)) for n in range(3)])
    done = clips.call("eval in.mkv --model rife --weights flownet.pkl --model cure --model blend --json")
    scores = {row["model"]: row["psnr"] for row in clips.rows(done)}
    assert min(scores["rife"], scores["cure"]) > scores["blend"] + 3


def test_bench_counts_its_operators(panning):
    with closing(open_source(Path(clips.chart(size="64x48")))) as source:
        count = operators_per_frame(list(source.frames()), source.info, framerate.Settings.parse(**panning))
    assert 5 * 29 < count < 400  # each stage has 11 convolutions, 10 activations and 8 sums


def test_it_needs_its_file():
    done = clips.call("up in.mkv --model rife")
    assert (done.returncode, "--weights" in done.stderr) == (2, True)
