"""One training run: it trains one part, keeps the parts below it fixed, and can be resumed."""

from __future__ import annotations

import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch
from torch import Tensor, nn

from framerate.core.errors import UsageError
from framerate.core.files import atomic, remove
from framerate.models.checkpoint import Checkpoint
from framerate.models.cure import Cure
from framerate.training.cure_task import CureTask
from framerate.models.flow import FlowNet
from framerate.models.hardware import fastest_precision, find_device
from framerate.models.layers import set_precision
from framerate.training.flow_task import FlowTask
from framerate.training.footage import Footage
from framerate.training.optimise import Optimiser

STATE_FORMAT = 1


@dataclass(frozen=True)
class Plan:
    clips: Sequence[Path]
    part: str
    minutes: float
    output: Path
    start_from: Sequence[Path] = ()
    strength: float = 1
    device: str = "auto"
    cache: Path | None = None
    seed: int = 0

    @property
    def work(self) -> Path:
        return self.output.with_name(self.output.name + ".training")

    def command(self) -> str:
        starts = "".join(f" --weights {path.name}" for path in self.start_from) or " --from-scratch"
        return (
            f"framerate train CLIPS --model {self.part} --minutes {self.minutes:g}{starts}"
            f" --strength {self.strength:g} --seed {self.seed} -o {self.output.name}"
        )


def train(plan: Plan) -> Iterator[dict[str, float]]:
    """Run `plan`, saving and reporting each minute."""
    device = find_device(plan.device)
    torch.set_flush_denormal(True)
    torch.manual_seed(plan.seed)
    checkpoint = Checkpoint()
    for path in plan.start_from:
        checkpoint.update(Checkpoint.load(path))
    networks = _networks(plan, checkpoint, device)
    optimiser = Optimiser(networks[plan.part], plan.strength)
    state_file = plan.work / "state.pt"
    if state_file.exists():
        state = torch.load(state_file, device, weights_only=True)
        if (state["format"], state["part"]) != (STATE_FORMAT, plan.part):
            raise UsageError(f"{plan.work}: belongs to another kind of run; remove it or choose another output")
        networks[plan.part].load_state_dict(state["network"])
        optimiser.restore(state["optimiser"])

    footage = Footage(plan.clips, plan.cache or plan.work / "frames")
    plan.work.mkdir(parents=True, exist_ok=True)
    loss = _loss(plan.part, networks, footage, Random(f"{plan.seed} {optimiser.progress.steps}"), device)
    earlier = checkpoint.records.get(plan.part, [])
    for figures in optimiser.run(loss, plan.minutes * 60):
        progress = {"steps": optimiser.progress.steps, "minutes": round(optimiser.progress.seconds / 60, 2)}
        hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{platform.machine()} {device.type}"
        record = {"command": plan.command(), "clips": len(plan.clips), "hardware": hardware, **progress}
        parts = {name: network.state_dict() for name, network in networks.items()}
        records = {name: checkpoint.records.get(name, []) for name in parts} | {plan.part: [*earlier, record]}
        Checkpoint(parts, records).save(plan.output)
        with atomic(state_file) as partial:
            state = {"format": STATE_FORMAT, "part": plan.part, "network": parts[plan.part]}
            torch.save(state | {"optimiser": optimiser.state()}, partial)
        yield progress | figures
    remove(plan.work)


def _networks(plan: Plan, checkpoint: Checkpoint, device: torch.device) -> dict[str, nn.Module]:
    networks: dict[str, nn.Module] = {"flow": FlowNet()}
    if plan.part != "flow":
        networks["cure"] = Cure()
    for name, network in networks.items():
        if name != plan.part or name in checkpoint.parts:
            checkpoint.fill(name, network, "--weights")
        set_precision(network.to(device).requires_grad_(name == plan.part), fastest_precision(device, training=True))
    return networks


def _loss(part, networks, footage, rng, device) -> Callable[[], tuple[Tensor, dict[str, float]]]:
    if part == "cure":
        return CureTask(networks["cure"], networks["flow"], footage, rng, device).loss
    return FlowTask(networks["flow"], footage, rng, device).loss
