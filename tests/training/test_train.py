from pathlib import Path
from random import Random
from types import SimpleNamespace

import clips
import pytest
import safetensors.torch
import scenes
import torch
from hypothesis import given
from hypothesis import strategies as st

import framerate
from framerate.core.registry import MODELS
from framerate.models.checkpoint import Checkpoint
from framerate.models.layers import Conv
from framerate.models.parts import unfilled, untrained
from framerate.models.sampling import centres, pixel_size, sample, swap
from framerate.training import optimise
from framerate.training.flow_task import FlowTask
from framerate.training.footage import split_footage
from framerate.training.perception import STAGES
from framerate.training.pool import supply_for
from framerate.training.scenes import Scene
from framerate.training.trainer import Plan, train
from framerate.training.variation import overlaid, turned


@pytest.fixture
def clip():
    return Path(clips.write("in.mp4", [scenes.pan(3 * n, (160, 96)) for n in range(12)], options=clips.X264))


def test_generated_flow_is_exact(clip):
    footage, gains = split_footage([clip], Path("cache"))[0], []
    for seed in range(9):
        frames, flow = Scene(Random(seed), footage, 96, 0).render((0.0, 1.0), with_flow=True)
        exact, *nudged = (
            (sample(swap(frames), centres(flow) + (flow + nudge) * pixel_size(flow)) - frames)[:, 0].abs().median()
            for nudge in (0, -1, 1)
        )
        gains.append(exact <= min(nudged))
    assert sum(gains) >= 8


@pytest.fixture
def perceptual():
    """A ResNet's layers, narrow and random."""
    torch.manual_seed(0)
    shapes = {("conv1", "bn1"): (3, 7)}
    for stage in STAGES:
        shapes |= {(f"{stage}.conv{n}", f"{stage}.bn{n}"): (8, 3) for n in (1, 2)}
        shapes[f"{stage}.downsample.0", f"{stage}.downsample.1"] = (8, 1)
    tensors = {}
    for (conv, norm), (inputs, side) in shapes.items():
        tensors[f"{conv}.weight"] = torch.randn(8, inputs, side, side) / side / 2
        tensors |= {f"{norm}.{name}": torch.ones(8) for name in ("weight", "bias", "running_mean", "running_var")}
    safetensors.torch.save_file(tensors, "resnet.safetensors")
    return Path("resnet.safetensors")


@pytest.mark.parametrize(("part", "model"), [("cure", "cure"), ("finish", "cure"), ("msaf", "msaf")])
def test_fine_tuning_changes_one_part_and_gives_usable_weights(clip, perceptual, part, model):
    (figures,) = train(Plan([clip], part, 1e-6, Path("mine.safetensors"), perceptual=perceptual, strength=10))
    assert figures["perceptual"] > 0
    before, after = Checkpoint.load(MODELS[model].shipped_weights), Checkpoint.load(Path("mine.safetensors"))
    changed = [
        name for name, state in before.parts.items() if any((after.parts[name][k] != v).any() for k, v in state.items())
    ]
    assert changed == [part]
    assert after.records[part][:-1] == before.records[part]
    assert after.dimensions == before.dimensions
    assert framerate.up(clip, "out.mp4", model=model, weights="mine.safetensors", end=0.1).status == "converted"


def test_held_out_footage_is_scored_and_never_trained_on():
    videos = [Path(clips.write(f"{n}.mkv", [scenes.pan(n + 3 * k, (32, 32)) for k in range(5)])) for n in range(8)]
    footage, held_out = split_footage(videos, Path("cache"))
    assert (len(footage.runs), len(held_out.runs)) == (7, 1)
    assert held_out.runs[0] not in footage.runs
    (figures,) = train(Plan(videos, "flow", 1e-6, Path("mine.safetensors"), cache=Path("cache")))
    assert figures["held-out flow error"] > 0


def test_training_lowers_the_loss(clip, monkeypatch):
    monkeypatch.setattr(optimise, "REPORT_SECONDS", 1e-6)
    monkeypatch.setattr(optimise, "WARM_UP_STEPS", 4)
    torch.manual_seed(0)
    network = untrained("flow")
    with supply_for(torch.device("cpu"), Random(0)) as supply:
        task = FlowTask(split_footage([clip], Path("cache"))[0], supply, None, network)
        batch = task.draw()
    steps = optimise.Optimiser(network, 0.5).run(SimpleNamespace(draw=lambda: batch, loss=task.loss), 3600)
    losses = [next(steps)["loss"] for _ in range(7)]
    assert losses[-1] < 0.95 * losses[0]


def test_gradients_that_are_not_finite_stop_training():
    layer = torch.nn.Sequential(Conv(2, 2))
    layer[0].randomise()
    task = SimpleNamespace(draw=dict, loss=lambda _: (layer[0].weight.sum() * torch.nan, {}))
    with pytest.raises(framerate.ModelError, match="not finite in 100%"):
        next(optimise.Optimiser(layer).run(task, 0.01))


def test_weights_are_built_to_their_own_dimensions():
    checkpoint = Checkpoint()
    checkpoint.put("finish", unfilled("finish", refiner=(8, 8), gate_bias=-1.0).requires_grad_(False), [])
    for value in checkpoint.parts["finish"].values():
        value.zero_()
    checkpoint.save(Path("small.safetensors"))
    network = Checkpoint.load(Path("small.safetensors")).network("finish", "small")
    assert (len(network.refiner.gather_local.bias), network.dimensions.gate_bias) == (8, -1)


def test_training_resumes(clip, monkeypatch):
    monkeypatch.setattr(optimise, "REPORT_SECONDS", 1e-6)
    plan = Plan([clip], "flow", 60, Path("flow.safetensors"), from_scratch=True)
    assert [next(train(plan))["steps"] for _ in range(2)] == [1, 2]


def test_shipped_weights_say_how_they_were_made():
    for model in ("cure", "msaf"):
        checkpoint = Checkpoint.load(MODELS[model].shipped_weights)
        assert MODELS[model].shipped_weights.stat().st_size < 10e6
        assert all(sum(run["steps"] for run in checkpoint.records[part]) > 1000 for part in checkpoint.parts)


@given(st.integers(0, 1000))
def test_a_turned_pair_keeps_its_flow(seed):
    first = torch.rand(1, 9, 9, generator=torch.Generator().manual_seed(seed))
    flow = torch.tensor([[2.0, -1.0], [-2.0, 1.0]]).view(1, 2, 2, 1, 1).expand(-1, -1, -1, 9, 9)
    batch = {"luma": torch.stack([first, first.roll((-1, 2), (1, 2))])[None], "flow": flow}
    result = turned(Random(seed), batch, ["flow"])
    x, y = result["flow"][0, 0, :, 0, 0].int().tolist()
    assert torch.equal(result["luma"][0, 0].roll((y, x), (1, 2)), result["luma"][0, 1])


@given(st.integers(0, 1000))
def test_overlays_stay_put_and_show(seed):
    torch.manual_seed(seed)
    luma, chroma, cover = torch.rand(2, 3, 1, 8, 8), torch.rand(2, 3, 2, 4, 4), torch.zeros(2, 1, 1, 8, 8)
    cover[1, ..., 2:4, :5] = 1
    painted, _ = overlaid(luma, chroma, cover)
    assert torch.equal((painted != luma).any(1, keepdim=True), cover > 0)
    assert painted[1, :, 0, cover[1, 0, 0] > 0].unique().numel() == 1
