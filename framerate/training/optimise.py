"""The optimisation loop: bounded by time, the same on every device, and resumable."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor, nn

from framerate.models.layers import Conv
from framerate.training.muon import Muon

MUON_RATE, ADAM_RATE = 0.006, 0.002
WARM_UP_STEPS = 60
REPORT_SECONDS = 60


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0


class Optimiser:
    """Muon on the hidden convolutions and Adam on the rest, decaying linearly to zero."""

    def __init__(self, network: nn.Module, strength: float = 1) -> None:
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        hidden = {m.weight for m in network.modules() if isinstance(m, Conv) and not m.is_output}
        self.parts: dict[str, torch.optim.Optimizer] = {
            "muon": Muon([p for p in self.parameters if p in hidden]),
            "adam": torch.optim.Adam([p for p in self.parameters if p not in hidden], betas=(0.9, 0.98)),
        }
        self.rates = {"muon": MUON_RATE * strength, "adam": ADAM_RATE * strength}
        self.progress = Progress()

    def run(self, loss: Callable[[], tuple[Tensor, dict[str, float]]], seconds: float) -> Iterator[dict[str, float]]:
        """Train until `seconds` are spent in all, pausing each minute with the mean figures."""
        progress = self.progress
        while progress.seconds < seconds:
            figures = defaultdict(list)
            pause = min(seconds, progress.seconds + REPORT_SECONDS)
            while progress.seconds < pause:
                start = time.monotonic()
                value, measured = loss()
                self._step(value, min((progress.steps + 1) / WARM_UP_STEPS, 1, 1.25 * (1 - progress.seconds / seconds)))
                for name, figure in {"loss": float(value.detach()), **measured}.items():
                    figures[name].append(figure)
                progress.steps += 1
                progress.seconds += time.monotonic() - start
            yield {name: fmean(values) for name, values in figures.items()}

    def _step(self, loss: Tensor, scale: float) -> None:
        loss.backward()
        is_sound = nn.utils.clip_grad_norm_(self.parameters, 1.0).isfinite()
        for name, part in self.parts.items():
            part.param_groups[0]["lr"] = self.rates[name] * scale
            if is_sound:
                part.step()
            part.zero_grad()

    def state(self) -> dict:
        return {"progress": vars(self.progress)} | {name: part.state_dict() for name, part in self.parts.items()}

    def restore(self, state: dict) -> None:
        self.progress = Progress(**state["progress"])
        for name, part in self.parts.items():
            part.load_state_dict(state[name])
