"""The optimisation loop: bounded by time, the same on every device, and resumable."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from framerate.core.errors import ModelError
from framerate.engine.graphs import Replayed
from framerate.models.layers import Conv
from framerate.training.muon import Muon
from framerate.training.pool import Sample

MUON_RATE, ADAM_RATE = 0.006, 0.002
WARM_UP_STEPS = 60
REPORT_SECONDS = 60
MOST_SKIPPED = 0.2  # of the steps between two reports


class Task(Protocol):
    def draw(self) -> Sample:
        """The next batch."""

    def loss(self, drawn: Sample) -> tuple[Tensor, dict[str, Tensor]]:
        """With figures to report. A GPU replays it, so it may depend on the batch's shapes but not on its values."""


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0


class Optimiser:
    """Muon on the hidden convolutions and Adam on the rest, decaying linearly to zero."""

    def __init__(self, network: nn.Module, strength: float = 1) -> None:
        self.parameters = dict(network.named_parameters())
        hidden = {f"{name}.weight" for name, m in network.named_modules() if isinstance(m, Conv) and not m.is_output}
        self.names = {
            "muon": [name for name in self.parameters if name in hidden],
            "adam": [name for name in self.parameters if name not in hidden],
        }
        matrices, rest = ([self.parameters[name] for name in names] for names in self.names.values())
        is_cuda = rest[0].is_cuda
        self.parts: dict[str, torch.optim.Optimizer] = {
            "muon": Muon(matrices),
            "adam": torch.optim.Adam(rest, betas=(0.9, 0.98), fused=is_cuda, capturable=is_cuda),
        }
        self.rates = {"muon": MUON_RATE * strength, "adam": ADAM_RATE * strength}
        self.progress = Progress()

    def run(self, task: Task, seconds: float) -> Iterator[dict[str, float]]:
        """Train until `seconds` are spent in all, pausing each minute with the mean figures."""
        progress, parameters = self.progress, list(self.parameters.values())

        def slope_of(drawn: Sample) -> tuple[Tensor, dict[str, Tensor]]:
            loss, figures = task.loss(drawn)
            gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
            flat = torch.cat([gradient.flatten() for gradient in gradients])
            norm = flat.norm()
            clipped = (flat / norm.clamp(min=1)).nan_to_num_(0, 0, 0)  # all zero, if any was not finite
            figures = {"loss": loss} | figures | {"skipped": 1 - norm.isfinite().float()}
            return clipped, {name: value.detach() for name, value in figures.items()}

        slope, step = Replayed(slope_of, parameters[0].device), Replayed(self._step, parameters[0].device)
        while progress.seconds < seconds:
            history = []
            pause = min(seconds, progress.seconds + REPORT_SECONDS)
            while progress.seconds < pause:
                start = time.monotonic()
                flat, figures = slope(task.draw())
                scale = min((progress.steps + 1) / WARM_UP_STEPS, 1, 1.25 * (1 - progress.seconds / seconds))
                step(flat, flat.new_full((), scale))
                history.append(torch.stack(list(figures.values())))
                progress.steps += 1
                progress.seconds += time.monotonic() - start
            means = dict(zip(figures, torch.stack(history).nanmean(0).tolist(), strict=True))
            if not means["skipped"]:
                del means["skipped"]
            elif means["skipped"] > MOST_SKIPPED:
                raise ModelError(
                    f"training stopped: the gradient was not finite in {means['skipped']:.0%} of the latest steps;"
                    " try a lower --strength"
                )
            yield means

    def _step(self, flat: Tensor, scale: Tensor) -> tuple[()]:
        parameters = self.parameters.values()
        for parameter, gradient in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
            parameter.grad = gradient.view_as(parameter)
        for name, part in self.parts.items():
            part.param_groups[0]["lr"] = self.rates[name] * scale
            part.step()
        return ()

    def state(self) -> dict:
        return {"progress": vars(self.progress)} | {name: part.state_dict() for name, part in self.parts.items()}

    def restore(self, state: dict) -> None:
        self.progress = Progress(**state["progress"])
        for name, part in self.parts.items():
            # The settings stay this device's.
            part.load_state_dict(part.state_dict() | {"state": state[name]["state"]})
