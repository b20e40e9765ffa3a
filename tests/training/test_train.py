from pathlib import Path
from random import Random

import clips
import pytest
import scenes
import torch
from hypothesis import given
from hypothesis import strategies as st

import framerate
from framerate.core.registry import MODELS
from framerate.models.checkpoint import Checkpoint
from framerate.models.sampling import centres, pixel_size, sample, swap
from framerate.training import optimise
from framerate.training.footage import Footage
from framerate.training.scenes import Scene
from framerate.training.trainer import Plan, train
from framerate.training.variation import faintly_overlaid, turned


@pytest.fixture
def clip():
    return Path(clips.write("in.mp4", [scenes.pan(3 * n, (160, 96)) for n in range(12)], options=clips.X264))


def test_generated_flow_is_exact(clip):
    footage, gains = Footage([clip], Path("cache")), []
    for seed in range(9):
        frames, flow = Scene(Random(seed), footage, 96, 0).render((0.0, 1.0), with_flow=True)
        exact, *nudged = (
            (sample(swap(frames), centres(flow) + (flow + nudge) * pixel_size(flow)) - frames)[:, 0].abs().median()
            for nudge in (0, -1, 1)
        )
        gains.append(exact <= min(nudged))
    assert sum(gains) >= 8


@pytest.mark.parametrize(("part", "model"), [("flow", "cure"), ("cure", "cure"), ("msaf", "msaf")])
def test_fine_tuning_changes_one_part_and_gives_usable_weights(clip, part, model):
    assert clips.run(f"train {clip} --model {part} --minutes 0.005 -o mine.safetensors").returncode == 0
    before, after = Checkpoint.load(MODELS[model].shipped_weights), Checkpoint.load(Path("mine.safetensors"))
    changed = [
        name for name, state in before.parts.items() if any((after.parts[name][k] != v).any() for k, v in state.items())
    ]
    assert changed == [part]
    assert after.records[part][:-1] == before.records[part]
    assert framerate.up(clip, "out.mp4", model=model, weights="mine.safetensors", end=0.1).status == "converted"


def test_training_resumes(clip, monkeypatch):
    monkeypatch.setattr(optimise, "REPORT_SECONDS", 1e-6)
    plan = Plan([clip], "flow", 60, Path("flow.safetensors"), from_scratch=True)
    assert [next(train(plan))["steps"] for _ in range(2)] == [1, 2]


def test_shipped_weights_say_how_they_were_made():
    for model in ("cure", "msaf"):
        checkpoint = Checkpoint.load(MODELS[model].shipped_weights)
        assert MODELS[model].shipped_weights.stat().st_size < 10e6
        assert all(checkpoint.records[part][-1]["steps"] > 1000 for part in checkpoint.parts)


@given(st.integers(0, 1000))
def test_a_turned_pair_keeps_its_flow(seed):
    first = torch.rand(1, 9, 9, generator=torch.Generator().manual_seed(seed))
    flow = torch.tensor([[2.0, -1.0], [-2.0, 1.0]]).view(1, 2, 2, 1, 1).expand(-1, -1, -1, 9, 9)
    batch = {"luma": torch.stack([first, first.roll((-1, 2), (1, 2))])[None], "flow": flow}
    result = turned(Random(seed), batch, ["flow"])
    x, y = result["flow"][0, 0, :, 0, 0].int().tolist()
    assert torch.equal(result["luma"][0, 0].roll((y, x), (1, 2)), result["luma"][0, 1])


@given(st.integers(0, 1000))
def test_faint_overlays_stay_put_and_are_marked(seed):
    torch.manual_seed(seed)
    luma, chroma, cover = torch.rand(2, 3, 1, 8, 8), torch.rand(2, 3, 2, 4, 4), torch.zeros(2, 1, 1, 8, 8)
    cover[0, ..., 2:4, :5] = 1
    painted, _, marked = faintly_overlaid(luma, chroma, cover)
    assert torch.equal(painted[0], luma[0])
    assert torch.equal((painted[1] != luma[1]).any(0), marked[1, 0] > 0)
    assert painted[1, :, 0, marked[1, 0, 0] > 0].unique().numel() == 1
