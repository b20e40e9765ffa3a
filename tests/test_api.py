import numpy as np
import pytest
import scenes

import framerate


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_two_frames_in_memory(channels, dtype):
    def frame(t):
        return scenes.stored(np.stack([scenes.pan(8 * t, (160, 96)) * (1 - c / 5) for c in range(channels)], 2), dtype)

    made = framerate.interpolate(frame(0), frame(1), [1, 0.25, 0])
    assert np.array_equal(made[0], frame(1))
    assert np.array_equal(made[2], frame(0))
    assert scenes.psnr(made[1], frame(0.25)) > 36


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (33, 7)])
@pytest.mark.parametrize("model", ["cure", "msaf"])
def test_tiny_frames(shape, model):
    (made,) = framerate.interpolate(np.full(shape, 100, np.uint8), np.full(shape, 104, np.uint8), model=model)
    assert made.shape == shape
    assert np.abs(made - 102.0).max() <= 2


def test_errors_are_typed():
    with pytest.raises(framerate.UsageError):
        framerate.interpolate(np.zeros((4, 4)), np.zeros((4, 4)))
    with pytest.raises(framerate.InputError, match=r"gone\.mp4: no such file"):
        framerate.up("gone.mp4")
