"""Counting the operators that torch launches. On a GPU each is a kernel, and small ones leave it idle."""

from __future__ import annotations

from itertools import islice
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode  # the documented name has no public path

from framerate.core.frames import Frame
from framerate.core.registry import MODELS
from framerate.core.settings import Settings
from framerate.engine.loading import load_model
from framerate.engine.on_device import GPU_TILE
from framerate.evaluation.swinging import swinging_moments
from framerate.job.plan import clock_for
from framerate.media.info import VideoInfo

aten = torch.ops.aten
# These only describe or reserve memory.
LAUNCH_NOTHING = {aten._unsafe_view, aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty}


class OperatorCount(TorchDispatchMode):
    """Counts in a `with` block, and only in its own thread."""

    def __init__(self) -> None:
        super().__init__()
        self.launched = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # In inference mode, operators that only call others arrive whole. Resizing is one kernel, but would
        # come apart as it does for the compiler.
        if "upsample" not in func.name():
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        self.launched += not (func.is_view or func.overloadpacket in LAUNCH_NOTHING)
        if func is aten.grid_sampler_2d.default and args[0].is_meta:  # torch takes 30 ms to work out this shape
            return args[0].new_empty(*args[0].shape[:2], *args[1].shape[1:3])
        return func(*args, **kwargs)


def operators_per_frame(held: list[Frame], info: VideoInfo, settings: Settings) -> int | None:
    """For each new frame on a GPU. The meta device takes a GPU's branches and computes nothing."""
    if MODELS[settings.model].weights == "none":
        return None
    interpolator = load_model(settings, "meta").for_video(info.layout, info.colour, GPU_TILE)
    clock = clock_for(settings, info)
    placed = (
        (number, span, interpolator.makeable(t, clock.rate / info.rate))
        for number, span, t in swinging_moments(held, None, info, clock)
    )
    tasks = (new for task in interpolator.tasks(placed) if (new := [(span, t) for _, span, t in task if t]))
    for task in islice(tasks, 2):  # the first also fills the caches, so the second is the usual one
        with OperatorCount() as count:
            made = interpolator.left_on_device(task)
    return round(count.launched / len(made))
