"""What users stored earlier. `format1.json` holds that format's layers."""

import json
from pathlib import Path

import clips
import numpy as np
import pytest
import safetensors.torch
import torch
from scenes import pan, psnr, stored

import framerate
from framerate.models.checkpoint import Checkpoint
from framerate.models.migration import CURE_CUES, grown, migrated
from framerate.models.parts import unfilled
from framerate.training.optimise import Optimiser
from framerate.training.state import restore_state

FORMAT_1 = json.loads(Path(__file__).with_name("format1.json").read_text(encoding="utf-8"))
OUTPUT_LAYERS = ("choose", "correct", "gains", "decode.1", "estimate.1", "answer")


def old_tensors():
    random, tensors = np.random.default_rng(0), {}
    for layer, (outputs, inputs) in FORMAT_1["layers"].items():
        spread = (0.1 if layer.startswith("flow") else 0.6) / inputs**0.5
        tensors[f"{layer}.weight"] = random.normal(0, spread, (outputs, inputs))
        tensors[f"{layer}.bias"] = random.normal(0, 0.02, outputs)
    return {name: torch.from_numpy(values).half() for name, values in tensors.items()}


def old_part(part):
    return {name[len(part) + 1 :]: value.float() for name, value in old_tensors().items() if name.startswith(part)}


def stored_as(version, part):
    """The stand-in weights under that format's names and shapes."""
    tensors = old_part(part) if version == 1 else grown(part, old_part(part))
    return {name.replace("read_matches", "read_chances"): value for name, value in tensors.items()}


@pytest.mark.parametrize(("model", "version"), [("cure", 1), ("msaf", 1), ("cure", 2), ("cure", 3), ("msaf", 3)])
def test_old_weights_open_with_their_record_and_follow_motion(model, version):
    parts, records = ("flow", "cure", "msaf"), {"cure": [{"steps": 7}]}
    tensors = {f"{part}.{name}": value for part in parts for name, value in stored_as(version, part).items()}
    header = {"framerate": json.dumps({"format": version, "records": records})}
    safetensors.torch.save_file(tensors, "old.safetensors", header)
    assert Checkpoint.load(Path("old.safetensors")).records == records
    first, second, truth = (stored(pan(shift, (96, 64))) for shift in (0, 6, 3))
    (made,) = framerate.interpolate(first, second, model=model, weights="old.safetensors", device="cpu")
    assert psnr(made, truth) > psnr(first // 2 + second // 2, truth) + 3


def test_format_3_computes_what_it_did_where_there_was_no_overlay():
    torch.manual_seed(0)
    old, network = stored_as(3, "cure"), unfilled("cure")
    old["read_local.weight"].normal_()
    network.load_state_dict(migrated("cure", old, 3))
    evidence = torch.randn(16)
    evidence[list(CURE_CUES)] = torch.tensor(list(CURE_CUES.values()))
    remaining = evidence[[n for n in range(16) if n not in CURE_CUES]].view(1, -1, 1, 1)
    expected = old["read_local.weight"] @ evidence + old["read_local.bias"]
    torch.testing.assert_close(network.read_local(remaining).flatten(), expected)
    assert torch.equal(network.decode[1].weight, old["decode.1.weight"][:9])


def test_format_2_gathers_the_same_code_without_positions():
    old, network = stored_as(2, "cure"), unfilled("cure")
    network.load_state_dict(migrated("cure", old, 2))
    corners = torch.zeros(4, 16)
    corners[:, list(CURE_CUES)] = torch.tensor(list(CURE_CUES.values()))
    corners[:, 13:15] = torch.tensor([(x, y) for y in (-0.5, 0.5) for x in (-0.5, 0.5)])
    expected = old["gather_local.weight"] @ corners.flatten() + old["gather_local.bias"]
    torch.testing.assert_close(network.gather_local(torch.zeros(1, 11, 2, 2)).flatten(), expected)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("part", ["flow", "cure", "msaf"])
def test_an_old_training_folder_resumes(part, version):
    tensors = stored_as(version, part)
    hidden = [name for name in tensors if name.endswith("weight") and not name[:-7].endswith(OUTPUT_LAYERS)]
    rest = [name for name in tensors if name not in hidden]
    muon = [{"momentum_buffer": tensors[name] * 2} for name in hidden]
    adam = [
        {"step": torch.tensor(7.0), "exp_avg": tensors[name] * 2, "exp_avg_sq": tensors[name] ** 2} for name in rest
    ]
    saved = {kind: {"state": dict(enumerate(moments))} for kind, moments in (("muon", muon), ("adam", adam))}
    saved["progress"] = {"steps": 7, "seconds": 3.0}
    Path("mine.safetensors.training").mkdir()
    path = Path("mine.safetensors.training/state.pt")
    torch.save({"format": version, "part": part, "network": tensors, "optimiser": saved}, path)

    network = unfilled(part)
    optimiser = Optimiser(network)
    restore_state(path, part, network, optimiser)
    moments = {**optimiser.parts["muon"].state, **optimiser.parts["adam"].state}
    whole, weights = (migrated(part, tensors, version, are_weights) for are_weights in (False, True))
    for name, parameter in network.named_parameters():
        moment = moments[parameter].get("exp_avg", moments[parameter].get("momentum_buffer"))
        assert torch.equal(moment, whole[name] * 2)
        assert torch.equal(parameter, weights[name])
    assert optimiser.progress.steps == 7

    if (part, version) == ("flow", 3):
        clip = clips.write("in.mp4", [pan(3 * n, (160, 96)) for n in range(12)], options=clips.X264)
        assert "steps 8," in clips.run(f"train {clip} --model flow --minutes 0.0501 -o mine.safetensors").stderr
