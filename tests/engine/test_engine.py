"""Tiling, devices, precision and the order of work."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import disc, over, pan, psnr, stored

import framerate
from framerate.core import registry
from framerate.core.frames import Colour, Frame, Layout, Neighbour, Span
from framerate.engine import graphs, qualities
from framerate.engine.any_time import CureInterpolator
from framerate.engine.batches import mapped
from framerate.engine.interpolator import Blend
from framerate.engine.loading import load_model
from framerate.engine.midpoints import MsafInterpolator
from framerate.engine.shutter import exposed
from framerate.models.checkpoint import Checkpoint
from framerate.models.focus import Region
from framerate.models.layers import set_precision
from framerate.models.parts import needed_by

HALF = Fraction(1, 2)
SIZE = (160, 96)
MODELS = {"cure": (CureInterpolator, "finish", qualities.CURE), "msaf": (MsafInterpolator, "msaf", qualities.MSAF)}


def spans_of(count=1, size=SIZE):
    """A disc crosses a pan, so that some tiles are refined and others are not."""
    pictures = [stored(over(pan(8 * n, size), disc(10 + 9 * n, 30, 9, size), 240)) for n in range(count + 3)]
    frames = [Frame((picture,), Fraction(n)) for n, picture in enumerate(pictures)]
    return [
        Span(
            Fraction(n),
            Fraction(n + 1),
            *frames[n : n + 2],
            *(Neighbour(frames[m], Fraction(1)) for m in (n - 1, n + 2)),
        )
        for n in range(1, count + 1)
    ]


def made(interpolator, times=(HALF,), spans=None, **options):
    moments = [(0, span, t) for span in spans or spans_of() for t in times]
    return np.array([planes[0] for _, planes in interpolator.pictures(moments, **options)], int)


def shipped(model, size=SIZE):
    return load_model(framerate.Settings(model=model, device="cpu")).for_video(Layout(*size, "grey"), Colour(), None)


def on(device, model, layout, precision):
    kind, top, levels = MODELS[model]
    checkpoint = Checkpoint.load(registry.MODELS[model].shipped_weights)
    networks = {part: checkpoint.network(part, model).to(device).requires_grad_(False) for part in needed_by(top)}
    for network in networks.values():
        set_precision(network, precision, cast_weights=True)
    return kind(layout, Colour(), torch.device(device), None, levels["standard"], **networks)


def test_tiles_are_seamless_on_a_4k_pan():
    first, second, truth = (stored(pan(shift, (3840, 2160))) for shift in (0, 100, 50))
    tiled, whole = (framerate.interpolate(first, second, quality="fast", tile=tile)[0] for tile in (512, 4096))
    assert np.abs(tiled.astype(int) - whole).max() <= 2
    assert psnr(tiled, truth) > 35


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated")])
def test_running_out_of_memory_shrinks_the_tiles_and_batches(error, monkeypatch):
    interpolator = shipped("cure")
    expected, rendered = made(interpolator), interpolator.rendered

    def scarce(*arguments, **options):
        if interpolator.tile > 64:
            raise error
        return rendered(*arguments, **options)

    monkeypatch.setattr(interpolator, "rendered", scarce)
    interpolator.work_as_on_a_gpu()
    assert np.abs(made(interpolator) - expected).max() <= 1
    assert (interpolator.tile, interpolator.batch) == (64, 2)


@pytest.mark.parametrize("model", MODELS)
def test_a_gpus_batches_and_fixed_shapes_give_the_cpus_frames(model):
    times, size = [Fraction(1, 4), HALF], (288, 96) if model == "cure" else (112, 48)
    singly, batched = (on("cpu", model, Layout(*size, "grey"), torch.float32) for _ in range(2))
    batched.work_as_on_a_gpu()
    one, other = (made(each, times, spans_of(3, size)) for each in (singly, batched))
    assert psnr(one.astype(np.uint8), other) > 60


def test_the_finest_level_in_a_region_equals_that_over_the_whole(monkeypatch):
    size, regions, around = (640, 192), [], Region.around
    monkeypatch.setattr(Region, "around", lambda *given: regions.append(around(*given)) or regions[-1])
    frames = [Frame((stored(over(pan(0, size), disc(90 + 20 * n, 90, 14, size), 240)),), Fraction(n)) for n in (0, 1)]
    sparse, dense = (shipped("cure", size) for _ in range(2))
    dense.work_as_on_a_gpu()
    one, other = (made(each, spans=[Span(0, 1, *map(replace, frames))]) for each in (sparse, dense))
    assert all(len(region.columns) < region.cells[1] / 2 for region in regions)
    assert psnr(one.astype(np.uint8), other) > 55


def test_a_replay_reads_new_inputs_and_keeps_earlier_results(monkeypatch):
    def captured(call):
        outputs = call()
        return SimpleNamespace(replay=lambda: mapped(torch.Tensor.copy_, outputs, call())), outputs

    monkeypatch.setattr(graphs, "captured", captured)
    replayed = graphs.Replayed(lambda pair: {"sum": pair[0] + pair[1]}, torch.device("cuda"))
    results = [replayed([torch.full((2,), n), torch.ones(2)]) for n in range(6)]
    assert replayed.recordings
    assert [result["sum"].tolist() for result in results] == [[n + 1] * 2 for n in range(6)]


def test_sub_frames_that_stay_on_the_device_expose_alike():
    interpolator = shipped("cure")
    moments = [(0, span, Fraction(n, 3)) for span in spans_of() for n in range(3)]
    (there,), (here,) = (
        exposed(interpolator.pictures(moments, on_device=on_device), interpolator.layout, Colour(), "cpu")
        for on_device in (True, False)
    )
    assert np.array_equal(there, here)


def test_the_hosts_threads_are_left_alone():
    before = torch.get_num_threads()
    made(shipped("cure"))
    with ThreadPoolExecutor(1) as new:
        assert torch.get_num_threads() == new.submit(torch.get_num_threads).result() == before


def test_each_midpoint_is_made_once_from_unrounded_frames(monkeypatch):
    interpolator, sources = shipped("msaf"), []
    midpoint = interpolator.midpoint
    monkeypatch.setattr(interpolator, "midpoint", lambda batch: sources.append(batch.sources[0]) or midpoint(batch))
    pictures = made(interpolator, [Fraction(n, 8) for n in range(1, 8)]).astype(np.uint8)
    assert len(sources) == 7
    assert all(((pair * 255).round() - pair * 255).abs().max() > 0.1 for pair in sources[1:])
    assert min(psnr(picture, pan(9 + n, SIZE), np.s_[50:]) for n, picture in enumerate(pictures)) > 35

    sources.clear()
    assert np.array_equal(made(interpolator, [Fraction(27, 100)])[0], pictures[1])
    assert len(sources) == 2  # the half, and the quarter


@given(st.fractions(1, 1000), st.fractions(0, 1))
def test_no_two_frames_fall_on_one_midpoint(ratio, start):
    interpolator = MsafInterpolator.__new__(MsafInterpolator)
    first, second = (interpolator.makeable(start + n / ratio, ratio) for n in (0, 1))
    assert first < second or ratio.denominator == 1 == ratio.numerator.bit_count()
    assert abs(first - start) <= min(Fraction(1, 32), 1 / (2 * ratio))


@given(st.lists(st.integers(1, 40), max_size=12), st.integers(1, 32), st.integers(1, 16))
def test_tasks_keep_every_moment_in_order_and_within_bounds(counts, frames, spans):
    interpolator, picture = Blend(Layout(1, 1, "grey")), Frame((np.zeros((1, 1)),))
    interpolator.frames_per_task, interpolator.spans_per_task = frames, spans
    moments = [(n, span, HALF) for count in counts for span in [Span(0, 1, picture)] for n in range(count)]
    tasks = list(interpolator.tasks(moments))
    assert [moment for task in tasks for moment in task] == moments
    assert all(0 < len(task) <= frames and len({span for _, span, _ in task}) <= spans for task in tasks)


@pytest.mark.parametrize(
    ("model", "layout"), [("cure", Layout(64, 48, "yuv", 10, True, (2, 2))), ("msaf", Layout(64, 48, "rgb", 32))]
)
def test_nothing_leaves_the_device_or_waits_for_it(model, layout):
    """The meta device refuses CPU tensors among its own, and has no values to wait for."""
    frames = [Frame(tuple(np.zeros(shape, layout.dtype) for shape in layout.shapes), Fraction(n)) for n in range(3)]
    span = Span(Fraction(0), Fraction(1), *frames[:2], None, Neighbour(frames[2], Fraction(1)))
    pictures = on("meta", model, layout, torch.float16).left_on_device([(span, HALF)])
    assert {group.device.type for group in pictures[0]} == {"meta"}


def test_half_precision_holds_across_a_4k_wide_strip():
    size = (3840, 16)
    pictures = [stored(over(pan(9 * n, size), disc(3700 + 6 * n, 8, 20, size), 240)) for n in (0, 1)]
    results = []
    for precision in (torch.float32, torch.float16):
        span = Span(Fraction(0), Fraction(1), *(Frame((picture,), Fraction(n)) for n, picture in enumerate(pictures)))
        results.append(made(on("cpu", "cure", Layout(*size, "grey"), precision), spans=[span]))
    assert psnr(results[0].astype(np.uint8), results[1]) > 50


def test_highlights_far_over_white_move_and_do_not_ring():
    def lit(t):
        return over((pan(8 * t, SIZE) / 255) ** 2.2, disc(70 - 8 * t, 48, 12, SIZE), 900).astype(np.float32)

    interpolator = load_model(framerate.Settings(device="cpu")).for_video(
        Layout(*SIZE, "grey", 32), Colour(transfer=8), None
    )
    span = Span(Fraction(0), Fraction(1), *(Frame((lit(n),), Fraction(n)) for n in (0, 1)))
    ((picture,),) = interpolator.between([(span, HALF)])
    assert np.median(picture[disc(66, 48, 9, SIZE) > 0]) == pytest.approx(900, rel=0.02)
    assert picture.min() > -0.01
    assert np.abs(picture - lit(0.5))[:, 100:].mean() < 0.005


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", MODELS)
def test_cuda_agrees_with_the_cpu(model):
    from framerate.evaluation.bench import check

    assert check(framerate.Settings(model=model, device="cuda"), (854, 480))["agrees"]
