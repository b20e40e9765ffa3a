"""The authors' checkpoint, with stand-in weights made by a recipe."""

import argparse
import json
import math
import os
import zlib
from pathlib import Path

import clips
import numpy as np
import pytest
import torch

import framerate
from framerate.models.published import raft, synthesis
from framerate.models.published.loading import load_published

# The checkpoint's layout and the outputs of the authors' code, where they are at hand.
REFERENCE = Path(os.environ.get("FRAMERATE_CURE_REFERENCE", Path(__file__).parents[3] / "shared/cure_published"))
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="the golden outputs are not at hand")


def stand_in(key, shape):
    name = key.replace(".downsample.1.", ".norm3.")
    if name.endswith("num_batches_tracked"):
        return torch.tensor(0)
    values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    gains = {"FE.body.": 0.35, "OF.update_block.flow_head.conv2.": 0.02, "INR.layers.10.": 0.15}
    gain = next((gain for prefix, gain in gains.items() if name.startswith(prefix)), 1)
    if len(shape) > 1:
        values *= gain * math.sqrt(6 / math.prod(shape[1:]))
    else:
        values = 1 + values / 4 if name.endswith(("weight", "running_var")) else 0.1 * gain * values
    if name == "INR.layers.0.weight":
        values[:, :3] *= 20
    return torch.from_numpy(values).float()


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    layout = json.loads((REFERENCE / "layout.json").read_text())
    state = {key: stand_in(key, entry["shape"]) for key, entry in layout.items()}
    path = tmp_path_factory.mktemp("published") / "CURE.pth.tar"
    torch.save({"state_dict": state, "hyper_parameters": argparse.Namespace(rate=1), "best": np.float64(1)}, path)
    yield path
    path.unlink()


@needs_reference
@torch.inference_mode()
def test_golden_outputs(checkpoint):
    golden, weights = np.load(REFERENCE / "golden.npz"), load_published(checkpoint, torch.device("cpu"))
    images = [torch.from_numpy(golden[f"frame{n}"]).permute(2, 0, 1)[None] / 127.5 - 1 for n in (0, 1)]
    first, second = (raft.encode(weights, image) for image in images)
    flows = raft.flow(weights, first, second, (131, 160)), raft.flow(weights, second, first, (131, 160))
    for flow, name in zip(flows, ("flow01", "flow10"), strict=True):
        assert np.abs(flow[0].numpy() - golden[name]).max() < 2e-3
    features = tuple(synthesis.features(weights, image, 64, torch.float32) for image in images)
    assert np.abs(features[0][0, :, ::16, ::16].numpy() - golden["features0_probe"]).max() < 5e-4
    for t, name, tile in ((0.5, "out_t050", 512), (0.25, "out_t025", 112)):
        assert np.abs(synthesis.synthesise(weights, features, flows, t, tile)[0].numpy() - golden[name]).max() < 5e-5


@needs_reference
def test_golden_output_through_the_command(checkpoint):
    golden = np.load(REFERENCE / "golden.npz")
    clips.ffmpeg(
        "-f rawvideo -pix_fmt rgb24 -s 160x131 -i - -c:v ffv1 in.mkv",
        golden["frame0"].tobytes() + golden["frame1"].tobytes(),
    )
    assert clips.run(f"up in.mkv --weights {checkpoint} --device cpu --lossless -o out.mkv").returncode == 0
    made = clips.frames("out.mkv")[1].to_ndarray(format="rgb24")
    assert np.abs(made - golden["out_t050"].transpose(1, 2, 0) * 255).max() <= 1


def test_a_checkpoint_runs_no_code():
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("made by the file",)

    torch.save({"state_dict": {}, "extra": Payload()}, "other.pth.tar")
    with pytest.raises(framerate.ModelError):
        framerate.up(clips.chart(), "out.mp4", weights="other.pth.tar")
    assert not Path("made by the file").exists()
