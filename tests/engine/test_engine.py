"""Tiling, devices, precision and the order of work."""

from fractions import Fraction

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scenes import disc, over, pan, psnr, stored

import framerate
from framerate.core import registry
from framerate.core.frames import Colour, Frame, Layout, Neighbour, Span
from framerate.engine.flow_based import CureInterpolator
from framerate.engine.loading import load_model
from framerate.engine.midpoints import MsafInterpolator
from framerate.models.checkpoint import Checkpoint
from framerate.models.layers import set_precision
from framerate.models.parts import build
from framerate.models.recipe import Recipe, enlarge, render

HALF = [Fraction(1, 2)]
MODELS = {"cure": CureInterpolator, "msaf": MsafInterpolator}
sides = st.integers(1, 40)


def span_of(size=(160, 96), speed=8):
    frames = [Frame((stored(pan(speed * n, size)),), Fraction(n)) for n in range(4)]
    return Span(Fraction(1), Fraction(2), frames[1], frames[2], *(Neighbour(frames[n], Fraction(1)) for n in (0, 3)))


def shipped(model, size=(160, 96)):
    return load_model(framerate.Settings(model=model, device="cpu")).for_video(Layout(*size, "grey"), Colour(), None)


def on(device, model, layout, precision):
    networks, checkpoint = build(model), Checkpoint.load(registry.MODELS[model].shipped_weights)
    for name, network in networks.items():
        checkpoint.fill(name, network, model)
        set_precision(network.to(device), precision, cast_weights=True)
    return MODELS[model](layout, torch.device(device), None, **networks)


@given(sides, sides, sides, sides, sides)
def test_bands_make_the_whole(height, width, field_height, field_width, step):
    torch.manual_seed(0)
    field = (field_height, field_width)
    recipe = Recipe(
        torch.randn(2, 2, 3, *field),
        torch.rand(2, 3, *field),
        torch.rand(1, 1, *field),
        torch.rand(1, 1, *field) / 10,
        torch.rand(1, 3, *field),
        torch.rand(1, 1, 1, 1),
    )
    planes, still = torch.rand(2, 3, height, width), torch.rand(1, 1, height, width)
    bands = [range(top, min(top + step, height)) for top in range(0, height, step)]
    tiled = torch.cat([render(recipe, planes, still, recipe.tint, rows) for rows in bands], 2)
    torch.testing.assert_close(tiled, render(recipe, planes, still, recipe.tint, range(height)), atol=1e-4, rtol=0)
    resized = F.interpolate(recipe.tint, (height, width), mode="bilinear")
    torch.testing.assert_close(enlarge(recipe.tint, planes.shape[-2:], range(height)), resized, atol=1e-4, rtol=0)


@pytest.mark.parametrize("model", MODELS)
def test_tiles_are_seamless_on_a_4k_pan(model):
    first, second, truth = (stored(pan(shift, (3840, 2160))) for shift in (0, 100, 50))
    tiled, whole = (framerate.interpolate(first, second, model=model, tile=tile)[0] for tile in (512, 4096))
    assert np.abs(tiled.astype(int) - whole).max() <= 2
    assert psnr(tiled, truth) > 35


@pytest.mark.parametrize("model", MODELS)
def test_running_out_of_memory_shrinks_the_tiles(model, monkeypatch):
    interpolator = shipped(model)
    (expected,) = interpolator.between(span_of(), HALF)
    rendered = interpolator.rendered

    def scarce(*arguments):
        if interpolator.tile > 64:
            raise torch.OutOfMemoryError
        return rendered(*arguments)

    monkeypatch.setattr(interpolator, "rendered", scarce)
    (made,) = interpolator.between(span_of(), HALF)
    assert interpolator.tile == 64
    assert np.abs(made[0].astype(int) - expected[0]).max() <= 1


@pytest.mark.parametrize("model", MODELS)
def test_a_replay_gives_the_very_same_frames(model):
    eager, replayed = shipped(model), shipped(model)
    replayed.workers = 2
    replayed.expect(1000)
    for speed in range(1, 6):
        assert np.array_equal(*(each.between(span_of(speed=speed), HALF) for each in (eager, replayed)))
    assert replayed.find_flow.recordings
    assert replayed.prepare.recordings


def test_each_midpoint_is_made_once_from_unrounded_frames(monkeypatch):
    interpolator, sources = shipped("msaf"), []
    midpoint = interpolator.midpoint
    monkeypatch.setattr(interpolator, "midpoint", lambda pair: sources.append(pair.sources[0]) or midpoint(pair))
    made = interpolator.between(span_of(), [Fraction(n, 8) for n in range(1, 8)])
    assert len(sources) == 7
    assert all(((pair * 255).round() - pair * 255).abs().max() > 0.1 for pair in sources[1:])
    assert min(psnr(planes[0], pan(9 + n, (160, 96))) for n, planes in enumerate(made)) > 35


def test_uneven_times_take_the_nearest_sixteenth():
    uneven, even = (shipped("msaf").between(span_of(), [t])[0][0] for t in (Fraction(27, 100), Fraction(1, 4)))
    assert np.array_equal(uneven, even)


def test_a_batch_of_times_equals_one_at_a_time():
    interpolator, times = on("cpu", "cure", Layout(160, 96, "grey"), torch.float32), [Fraction(n, 4) for n in (1, 2, 3)]
    singly = interpolator.between(span_of(), times)
    interpolator.batch = 3
    assert np.abs(np.array(interpolator.between(span_of(), times), int) - singly).max() <= 1


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("layout", [Layout(64, 48, "yuv", 10, True, (2, 2)), Layout(64, 48, "rgb")])
def test_nothing_leaves_the_device_or_waits_for_it(model, layout):
    """The meta device refuses CPU tensors among its own, and has no values to wait for."""
    frames = [Frame(tuple(np.zeros(shape, layout.dtype) for shape in layout.shapes), Fraction(n)) for n in range(3)]
    span = Span(Fraction(0), Fraction(1), *frames[:2], None, Neighbour(frames[2], Fraction(1)))
    with torch.inference_mode():
        made = on("meta", model, layout, torch.float16).synthesise(span, [Fraction(1, 4), *HALF])
    assert [group.device.type for picture in made for group in picture] == ["meta"] * 2 * len(made[0])


@pytest.mark.parametrize("model", MODELS)
def test_half_precision_holds_across_a_4k_wide_strip(model):
    size = (3840, 64)
    pictures = [stored(over(pan(9 * n, size), disc(3700 + 6 * n, 30, 20, size), 240)) for n in (0, 1)]
    made = []
    for precision in (torch.float32, torch.float16):
        span = Span(Fraction(0), Fraction(1), *(Frame((picture,), Fraction(n)) for n, picture in enumerate(pictures)))
        made.append(on("cpu", model, Layout(*size, "grey"), precision).between(span, HALF)[0][0])
    assert psnr(*made) > 50


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", MODELS)
def test_cuda_agrees_with_the_cpu(model):
    from framerate.evaluation.bench import check

    assert check(framerate.Settings(model=model, device="cuda"), (854, 480))["agrees"]
