"""One training run: it trains one part, keeps the parts below it fixed, and can be resumed."""

from __future__ import annotations

import math
import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import torch

from framerate.core.errors import OutputError
from framerate.core.files import remove
from framerate.core.registry import DEFAULT_MODEL, MODELS
from framerate.core.settings import Settings
from framerate.media.opening import videos_in
from framerate.models.checkpoint import Checkpoint
from framerate.models.hardware import fastest_precision, find_device
from framerate.models.layers import set_precision
from framerate.models.parts import needed_by, untrained
from framerate.training.cure_task import CureTask
from framerate.training.finish_task import FinishTask
from framerate.training.flow_task import FlowTask
from framerate.training.footage import split_footage
from framerate.training.msaf_task import MsafTask
from framerate.training.optimise import Optimiser, Task
from framerate.training.perception import Perception, downloaded
from framerate.training.pool import Sample, supply_for
from framerate.training.state import restore_state, save_state

TASKS: dict[str, Any] = {"flow": FlowTask, "cure": CureTask, "finish": FinishTask, "msaf": MsafTask}
VALIDATION_BATCHES = 12  # one for each minute of a shorter run


@dataclass(frozen=True)
class Plan:
    clips: Sequence[Path]
    part: str
    minutes: float
    output: Path
    start_from: Sequence[Path] = ()
    strength: float = 1
    from_scratch: bool = False
    device: str = "auto"
    cache: Path | None = None
    perceptual: Path | None = None
    seed: int = 0
    overwrite: bool = False

    @property
    def work(self) -> Path:
        return self.output.with_name(self.output.name + ".training")

    def command(self) -> str:
        """For the record. It names no folder, since weights get shared."""
        starts = "".join(f" --weights {path.name}" for path in self.start_from) + " --from-scratch" * self.from_scratch
        return (
            f"framerate train CLIPS --model {self.part} --minutes {self.minutes:g}{starts}"
            f" --strength {self.strength:g} --seed {self.seed} -o {self.output.name}"
        )


def train(plan: Plan) -> Iterator[dict[str, float]]:
    """Run `plan`, saving and reporting each minute."""
    device = find_device(Settings(device=plan.device).devices[0])
    state_file = plan.work / "state.pt"
    if plan.output.exists() and not state_file.exists() and not plan.overwrite:
        raise OutputError(f"{plan.output} already exists (--overwrite replaces it)")
    torch.set_flush_denormal(True)
    torch.manual_seed(plan.seed)
    checkpoint = _starting_point(plan)
    # On a CPU, bfloat16 convolutions with dilation give gradients that are not finite.
    precision = torch.float32 if device.type == "cpu" else fastest_precision(device, training=True)
    networks = {}
    for name in needed_by(plan.part):
        network = untrained(name) if name == plan.part and plan.from_scratch else checkpoint.network(name, "--weights")
        networks[name] = network.to(device).requires_grad_(name == plan.part)
        set_precision(network, precision)
    trained = networks[plan.part]
    perception = None if plan.part == "flow" else Perception(plan.perceptual or downloaded(), device, precision)
    optimiser = Optimiser(trained, plan.strength)
    if state_file.exists():
        restore_state(state_file, plan.part, trained, optimiser)

    clips = [clip for path in plan.clips for clip in videos_in(path) or [path]]
    try:
        footage, held_out = split_footage(clips, plan.cache or plan.work / "frames")
    except BaseException:
        if not state_file.exists():
            remove(plan.work)
        raise
    plan.work.mkdir(parents=True, exist_ok=True)
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{platform.machine()} {device.type}"
    earlier = [] if plan.from_scratch else checkpoint.records.get(plan.part, [])
    with supply_for(device, Random(f"{plan.seed} {optimiser.progress.steps}")) as supply:
        validation: list[Sample] = []
        if held_out:  # the same batches after every resumption
            source = TASKS[plan.part](
                held_out, replace(supply, rng=Random(0), is_held_out=True), perception, **networks
            )
            validation = [source.draw() for _ in range(min(VALIDATION_BATCHES, math.ceil(plan.minutes)))]
        task = TASKS[plan.part](footage, supply, perception, **networks)
        for figures in optimiser.run(task, plan.minutes * 60):
            progress = {"steps": optimiser.progress.steps, "minutes": round(optimiser.progress.seconds / 60, 2)}
            record = {"command": plan.command(), "clips": len(clips), "hardware": hardware, **progress}
            save_state(state_file, plan.part, trained, optimiser)
            checkpoint.put(plan.part, trained, [*earlier, record])
            checkpoint.save(plan.output)
            yield progress | figures | _validated(task, validation)
    remove(plan.work)


@torch.no_grad()
def _validated(task: Task, batches: Sequence[Sample]) -> dict[str, float]:
    rows = [{"loss": loss} | figures for loss, figures in map(task.loss, batches)]
    return {f"held-out {name}": sum(float(row[name]) for row in rows) / len(rows) for row in rows[:1] for name in row}


def _starting_point(plan: Plan) -> Checkpoint:
    checkpoint = Checkpoint()
    shipped = MODELS.get(plan.part, MODELS[DEFAULT_MODEL]).shipped_weights
    assert shipped is not None
    for path in plan.start_from or ([] if plan.from_scratch and plan.part == "flow" else [shipped]):
        checkpoint.update(Checkpoint.load(path))
    return checkpoint.with_a_finish()
