"""What users stored earlier. `format1.json` holds that format's layers, and what its code made with these weights."""

import json
from pathlib import Path

import clips
import numpy as np
import pytest
import safetensors.torch
import torch
from scenes import disc, over, pan, stored

import framerate
from framerate.models.cure import Cure
from framerate.models.migration import POSITION, grown, migrated
from framerate.models.parts import PARTS
from framerate.training.optimise import Optimiser
from framerate.training.state import restore_state

FORMAT_1 = json.loads(Path(__file__).with_name("format1.json").read_text(encoding="utf-8"))
OUTPUT_LAYERS = ("choose", "correct", "gains", "decode.1", "estimate.1")


def old_tensors():
    random, tensors = np.random.default_rng(0), {}
    for layer, (outputs, inputs) in FORMAT_1["layers"].items():
        spread = (0.1 if layer.startswith("flow") else 0.6) / inputs**0.5
        tensors[f"{layer}.weight"] = random.normal(0, spread, (outputs, inputs))
        tensors[f"{layer}.bias"] = random.normal(0, 0.02, outputs)
    return {name: torch.from_numpy(values).half() for name, values in tensors.items()}


def old_part(part):
    return {name[len(part) + 1 :]: value.float() for name, value in old_tensors().items() if name.startswith(part)}


def made_with_old_weights(model, version):
    tensors = old_tensors()
    if version == 2:
        tensors = {f"{part}.{name}": value for part in PARTS for name, value in grown(part, old_part(part)).items()}
    header = {"framerate": json.dumps({"format": version, "records": {}})}
    safetensors.torch.save_file(tensors, "old.safetensors", header)
    pair = [stored(over(pan(3 * n, (96, 64)), disc(40, 30 + 2 * n, 14, (96, 64)), 230)) for n in (0, 1)]
    return framerate.interpolate(*pair, model=model, weights="old.safetensors", device="cpu")[0][4::8, 4::8].ravel()


@pytest.mark.parametrize("model", ["cure", "msaf"])
@pytest.mark.parametrize("version", [1, 2])
def test_old_weights_give_their_frames(model, version):
    assert np.abs(made_with_old_weights(model, version).astype(int) - FORMAT_1[model]).mean() < 0.5


def test_old_weights_gather_the_same_code_without_positions():
    weights, old, new = grown("cure", old_part("cure")), Cure(), Cure()
    old.load_state_dict(weights)
    new.load_state_dict(migrated("cure", weights, 2))
    evidence = torch.randn(1, 16, 6, 8, generator=torch.Generator().manual_seed(0))
    placed = evidence.clone()
    placed[0, POSITION] = torch.stack(torch.meshgrid(torch.arange(8), torch.arange(6), indexing="xy")) % 2 - 0.5
    assert torch.allclose(new.gather_local(evidence), old.gather_local(placed), atol=1e-5)
    assert torch.allclose(new.read_local(evidence), new.read_local(placed))


def test_a_training_folder_of_format_2_resumes():
    weights, network = grown("cure", old_part("cure")), Cure()
    saved = Optimiser(network).state() | {"progress": {"steps": 7, "seconds": 3.0}}
    torch.save({"format": 2, "part": "cure", "network": weights, "optimiser": saved}, "state.pt")
    optimiser = Optimiser(network)
    restore_state(Path("state.pt"), "cure", network, optimiser)
    assert optimiser.progress.steps == 7
    torch.testing.assert_close(network.state_dict(), migrated("cure", weights, 2))


@pytest.mark.parametrize("part", ["flow", "cure", "msaf"])
def test_an_old_training_folder_resumes(part):
    tensors = old_part(part)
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
    torch.save({"format": 1, "part": part, "network": tensors, "optimiser": saved}, path)

    network = PARTS[part]()
    optimiser = Optimiser(network)
    restore_state(path, part, network, optimiser)
    moments = {**optimiser.parts["muon"].state, **optimiser.parts["adam"].state}
    whole, weights = grown(part, tensors), migrated(part, tensors, 1)
    for name, parameter in network.named_parameters():
        moment = moments[parameter].get("exp_avg", moments[parameter].get("momentum_buffer"))
        assert torch.equal(moment, whole[name] * 2)
        assert torch.equal(parameter, weights[name])
    copies = 2 if part == "flow" else 1
    assert sum(map(torch.count_nonzero, whole.values())) == copies * sum(map(torch.count_nonzero, tensors.values()))

    if part == "flow":
        clip = clips.write("in.mp4", [pan(3 * n, (160, 96)) for n in range(12)], options=clips.X264)
        assert "steps 8," in clips.run(f"train {clip} --model flow --minutes 0.0501 -o mine.safetensors").stderr
