"""Windows of four frames with their flow, which is found once and serves many steps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from framerate.engine.graphs import Replayed
from framerate.models.flow import FlowNet
from framerate.models.matching import CELL
from framerate.models.paths import Window
from framerate.models.sampling import low_passed, shrink
from framerate.training.examples import generated_window, real_window
from framerate.training.footage import Footage
from framerate.training.pool import Pool, Sample, Supply
from framerate.training.variation import by_frame, by_sample, graded, overlaid, turned

SIDES = (384, 384, 384, 288, 288, 192)  # of the frames: from four times the guide's to twice, as in use
GENERATED_SHARE, STENCILLED_SHARE = 0.45, 0.55
NEIGHBOURS_KEPT = (0.7, 0.9)  # the chance of any neighbour, and then of each


class Batch(NamedTuple):
    luma: Tensor  # 2N source frames
    chroma: Tensor
    cover: Tensor  # 1 on pixels that are mostly a painted overlay
    windows: list[Window]  # one for each guide, from coarse to fine
    t: Tensor
    true_luma: Tensor
    true_chroma: Tensor
    teacher: Tensor  # 2Nx5: the flow from the true frame to either source, on the finest guide
    luck: Tensor  # random numbers, since a replayed loss cannot draw its own


def guides_of(luma: Tensor, chroma: Tensor, side: int) -> Tensor:
    return torch.cat([low_passed(luma, (side, side)), low_passed(chroma, (side, side))], 1)


class Windows:
    def __init__(
        self,
        flow: FlowNet,
        footage: Footage,
        supply: Supply,
        guides: Sequence[int],
        overlay_chance: float,
        midpoints: bool = False,
    ) -> None:
        self.flow, self.supply, self.guides = flow, supply, guides
        analyse = Replayed(self._analysed, supply.device)
        self.real, self.generated = (
            Pool(supply, partial(make, footage, midpoints, overlay_chance), analyse, share, showings=11)
            for make, share in ((real_window, 0.35), (generated_window, 0.65))
        )

    def _analysed(self, windows: Sample) -> Sample:
        count, luma, chroma = len(windows["t"]), by_frame(windows["luma"]) / 255, by_frame(windows["chroma"]) / 255
        found = {name: windows[name] for name in ("cover", "stencil", "t", "spacing")}
        for side in self.guides:
            first, second, truth, before, after = guides_of(luma, chroma, side).split(count)
            pairs = [(first, second), (first, before), (second, after)]
            pairs += [(truth, first), (truth, second)] * (side == self.guides[-1])
            starts, ends = zip(*pairs, strict=True)
            flows = self.flow(torch.cat(starts + ends), side**2 / 2)
            forward, backward = (by_sample(part, count) for part in flows.chunk(2))
            found[f"inner {side}"] = inner = torch.stack([forward[:, 0], backward[:, 0]], 1)
            found[f"outer {side}"] = forward[:, 1:3]
        found["teacher"] = forward[:, 3:]
        found["difficulty"] = inner[:, :, 2].exp().clamp(max=3).mean((1, 2, 3)) + 0.1
        for name in ("luma", "chroma"):
            found[name], found[f"true {name}"] = windows[name][:, :2], windows[name][:, 2:3]
        return found

    def draw(self, count: int, *, shows_text: bool) -> Sample:
        """Text is stencilled on some. Unless the frames show it, only the guides do: the motion is to ignore it."""
        rng, count = self.supply.rng, count * self.supply.scale
        generated, side = int(count * GENERATED_SHARE + rng.random()), rng.choice(SIDES)
        parts = [pool.draw(n) for pool, n in ((self.real, count - generated), (self.generated, generated)) if n]
        flows = ["teacher", *(f"{kind} {guide}" for guide in self.guides for kind in ("inner", "outer"))]
        drawn = turned(rng, {name: torch.cat([part[name] for part in parts]) for name in parts[0]}, flows)
        frames = graded(*(torch.cat([drawn.pop(name), drawn.pop(f"true {name}")], 1) for name in ("luma", "chroma")))
        cover = drawn.pop("stencil").roll(1, 0) / 255
        cover *= torch.rand_like(cover[..., :1, :1]) < STENCILLED_SHARE
        painted = overlaid(*frames, cover)
        # The refiner must manage both where the motion has ignored the text, and where it has not.
        luma, chroma = frames if shows_text and rng.random() < 0.4 else painted
        for guide in self.guides:
            drawn[f"guides {guide}"] = guides_of(by_frame(luma[:, :2]), by_frame(chroma[:, :2]), guide)
        planes = (*(painted if shows_text else frames), torch.maximum(drawn["cover"] / 255, cover * shows_text))
        for name, values, extent in zip(("luma", "chroma", "cover"), planes, (side, side // 2, side), strict=True):
            drawn[name] = shrink(by_frame(values), (extent, extent))
        for shape, chance in zip(((count, 1), (count, 2)), NEIGHBOURS_KEPT, strict=True):
            drawn["spacing"] = drawn["spacing"] * (torch.rand(shape, device=cover.device) < chance)
        return drawn | {"luck": torch.rand(count, 9, device=cover.device) + 0.5}


def unpacked(drawn: Sample) -> Batch:
    count = len(drawn["t"])
    (luma, true_luma), (chroma, true_chroma) = (drawn[name].split([2 * count, count]) for name in ("luma", "chroma"))
    spacing = by_frame(drawn["spacing"]).view(-1, 1, 1, 1)
    sides = sorted(part.shape[-1] * CELL for name, part in drawn.items() if name.startswith("inner"))
    windows = [
        Window(drawn[f"guides {side}"], by_frame(drawn[f"inner {side}"]), by_frame(drawn[f"outer {side}"]), spacing)
        for side in sides
    ]
    cover, t, teacher = drawn["cover"].round(), drawn["t"].view(-1, 1, 1, 1), by_frame(drawn["teacher"])
    return Batch(luma, chroma, cover, windows, t, true_luma, true_chroma, teacher, drawn["luck"])
