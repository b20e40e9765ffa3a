import subprocess
import sys
import threading
from fractions import Fraction
from itertools import count, islice

import clips
import numpy as np
import pytest
import scenes
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import framerate

SIZE = (96, 64)
NUMPY_TYPES = [np.uint8, np.uint16, np.float16, np.float32, np.float64]
TORCH_TYPES = [torch.uint8, torch.uint16, torch.float16, torch.bfloat16, torch.float32, torch.float64]
CLIP = np.zeros((3, 8, 8, 3), np.uint8)


def frame(place, channels=3):
    """Floats in 0..1."""
    return np.stack([scenes.pan(place, SIZE) / 255 * (1 - c / 5) for c in range(channels)], 2)


def clip(places, dtype=np.uint8, channels=3):
    frames = np.array([frame(place, channels) for place in places])
    peak = 255 if "uint8" in str(dtype) else 65535 if "uint16" in str(dtype) else 1
    frames = (frames * peak).round() if peak > 1 else frames
    return torch.from_numpy(frames).to(dtype) if isinstance(dtype, torch.dtype) else frames.astype(dtype)


def psnr(made, truth):
    made, truth = (torch.as_tensor(frames).double() for frames in (made, truth))
    return float(20 * torch.log10(truth.max() / (made - truth).square().mean().sqrt()))


def are_equal(first, second):
    return torch.equal(torch.as_tensor(first), torch.as_tensor(second))


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, torch.float32])
def test_two_frames_in_memory(channels, dtype):
    first, truth, second = clip([0, 2, 8], dtype, channels)
    made = framerate.interpolate(first, second, [1, Fraction(1, 4), 0])
    assert are_equal(made[0], second)
    assert are_equal(made[2], first)
    assert psnr(made[1], truth) > 33


@pytest.mark.parametrize("time", [0.5, Fraction(1, 2), np.float32(0.5), torch.tensor(0.5)])
def test_a_single_time_gives_a_single_frame(time):
    first, second = torch.zeros(4, 6, requires_grad=True), torch.ones(4, 6)
    made = framerate.interpolate(first, second, time, model="blend", device=torch.device("cpu", 0))
    assert torch.equal(made, torch.full((4, 6), 0.5))


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (33, 7)])
@pytest.mark.parametrize("model", ["cure", "msaf"])
def test_tiny_frames(shape, model):
    (made,) = framerate.interpolate(np.full(shape, 100, np.uint8), np.full(shape, 104, np.uint8), model=model)
    assert made.shape == shape
    assert np.abs(made - 102.0).max() <= 2


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", [*NUMPY_TYPES, *TORCH_TYPES], ids=str)
def test_a_clip_comes_back_in_kind_with_its_own_frames(dtype, channels):
    frames = clip([0, 2, 4], dtype, channels)
    made = framerate.retime(frames, factor=2, model="blend")
    assert (type(made), made.dtype, made.shape) == (type(frames), frames.dtype, (6, *frames.shape[1:]))
    assert are_equal(made[::2], frames)
    assert psnr(made[1], torch.as_tensor(frames[:2]).double().mean(0)) > 45


@pytest.mark.parametrize("dtype", [np.uint8, torch.float32])
def test_paths_curve(dtype):
    def places(times):
        return [1.5 * time**2 for time in times]

    frames, truth = clip(places(range(5)), dtype), clip(places([1.5, 2.5]), dtype)
    made = framerate.retime(frames, 2)[[3, 5]]
    straight = clip([np.mean(places([1, 2])), np.mean(places([2, 3]))], dtype)
    assert psnr(made, truth) > psnr(made, straight) + 1
    assert 0 <= made.min() <= made.max() <= (255 if dtype is np.uint8 else 1)


@pytest.mark.parametrize("options", [{"factor": 3, "loop": True}, {"fps": 60}, {"fps": "23.976"}])
def test_a_clip_gives_what_the_command_gives(options):
    frames = np.concatenate([clip([0, 3, 6, 6, 9, 12], channels=1), 255 - clip([40, 43, 46], channels=1)[:, ::-1]])
    clips.write("in.mkv", frames[..., 0].astype(float), 16)
    framerate.up("in.mkv", "out.mkv", lossless=True, model="blend", **options)
    made = framerate.retime(frames, input_fps=16, model="blend", **options)
    assert np.array_equal(made[..., 0], clips.greys("out.mkv"))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_cuts_and_repeats_are_followed(dtype):
    frames = np.concatenate([clip([0, 4, 8, 8, 12, 16], dtype), clip([40, 44, 48], dtype)[:, ::-1, ::-1, ::-1]])
    made = framerate.retime(frames, 2, model="blend")
    naive = framerate.retime(frames, 2, model="blend", cuts="off", keep_repeats=True)
    assert [are_equal(result[11], frames[5]) for result in (made, naive)] == [True, False]
    assert [are_equal(result[5], result[6]) for result in (made, naive)] == [False, True]


def test_a_shutter_averages_light():
    frames = np.array([0, 0, 1, 1], np.float32).reshape(4, 1, 1, 1)
    made = framerate.retime(frames, 1, shutter=360, cuts="off", keep_repeats=True, model="blend")
    assert made[1].item() == pytest.approx((0.5**3.2 / 3.2) ** (1 / 2.2), abs=0.005)  # half a fade, at gamma 2.2


@settings(max_examples=10)
@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from(["1/2", 1, 2, "2.5", 7]), st.booleans())
def test_a_stream_gives_what_the_clip_gives(length, side, factor, loop):
    frames = np.random.default_rng(length).integers(0, 256, (length, side, 5, 3), np.uint8)
    options = {"factor": factor, "loop": loop, "model": "blend"}
    whole = framerate.retime(frames, **options)
    assert len(whole) == max(1, int(length * Fraction(factor) + Fraction(1, 2)))
    assert np.array_equal(list(framerate.retime_stream(iter(frames), **options)), whole)
    assert np.array_equal(framerate.retime(list(frames), **options), whole)


def test_an_endless_stream_is_read_in_the_callers_thread_from_a_reused_buffer():
    buffer, readers = np.empty((8, 8), np.uint16), []

    def frames():
        for number in count():
            readers.append(threading.get_ident())
            buffer[:] = 100 * number
            yield buffer

    made = list(islice(framerate.retime_stream(frames(), 2, model="blend"), 200))
    assert [int(picture[0, 0]) for picture in made] == list(range(0, 10_000, 50))
    assert len(readers) < 150
    assert set(readers) == {threading.get_ident()}


def test_close_times_differ_with_a_model_of_midpoints():
    early, late = framerate.interpolate(*clip([0, 16], np.float32), [0.5, 0.52], model="msaf", quality="fast")
    assert not np.array_equal(early, late)


HOST = """
import threading, numpy as np, torch, framerate
torch.set_num_threads(3)
torch.set_default_dtype(torch.float64)
frames = np.load("frames.npy")
made = [framerate.retime(frames, model=model, shutter=shutter) for model, shutter in (("cure", 30), ("msaf", None))]
np.save("made.npy", made)
later = threading.Thread(target=lambda: print(torch.get_num_threads()))
later.start()
later.join()
print(torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled(), torch.tensor(1e-40).float() > 0)
"""


def test_the_hosts_threads_and_default_type_are_left_alone():
    """In a process of its own, so that no model or table is cached from another default."""
    np.save("frames.npy", frames := clip([0, 3, 6]))
    done = subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["3", "3", "torch.float64", "True", "tensor(True)"], done.stderr
    usual = [framerate.retime(frames, shutter=30), framerate.retime(frames, model="msaf")]
    assert psnr(np.load("made.npy"), np.array(usual)) > 55


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: framerate.retime("clip.mp4"), "not str"),
        (lambda: framerate.retime(CLIP[0]), "time x height"),
        (lambda: framerate.retime(CLIP[:0]), "no frames"),
        (lambda: framerate.retime(torch.zeros(3, 3, 8, 8)), "channels last"),
        (lambda: framerate.retime(CLIP.astype(int)), "not int64"),
        (lambda: framerate.retime(CLIP + 255.0), "between 0 and 1"),
        (lambda: framerate.retime(CLIP - 1.0), "between 0 and 1"),
        (lambda: framerate.retime(CLIP * np.nan), "nan"),
        (lambda: framerate.retime(CLIP, fps=60), "input_fps"),
        (lambda: framerate.retime(CLIP, 0), "positive"),
        (lambda: framerate.retime(CLIP, crf=18), "no option 'crf'"),
        (lambda: framerate.retime(CLIP, quality="superb"), "quality"),
        (lambda: framerate.retime([CLIP[0], CLIP[0, :4]], model="blend"), "differ"),
        (lambda: framerate.retime_stream(7), "iterable"),
        (lambda: framerate.interpolate(CLIP[0], torch.from_numpy(CLIP[0])), "differ"),
        (lambda: framerate.interpolate(CLIP[0], None), "not NoneType"),
        (lambda: framerate.interpolate(*CLIP[:2], 1.5), "between 0 and 1"),
        (lambda: framerate.interpolate(*CLIP[:2], "half"), "numbers"),
        (lambda: framerate.convert([None], None, framerate.Settings()), "not a path"),
        (lambda: framerate.convert("a.mp4", None, {"fps": 60}), "Settings"),
    ],
)
def test_wrong_input_is_a_usage_error(call, said):
    with pytest.raises(framerate.UsageError, match=said):
        call()


def test_a_missing_file_is_an_input_error():
    with pytest.raises(framerate.InputError, match=r"gone\.mp4: no such file"):
        framerate.up("gone.mp4")


def test_convert_takes_a_single_path(tmp_path):
    name = clips.chart(seconds=0.2, size="32x32")
    for path in (name, tmp_path / name):
        (result,) = framerate.convert(path, "out/", framerate.Settings(model="blend", overwrite=True))
        assert (result.status, result.output.parent.name) == ("converted", "out")
