"""Windows of four frames with their flow, which is found once and serves many steps."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from framerate.engine.graphs import Replayed
from framerate.models.flow import FlowNet
from framerate.models.paths import Window
from framerate.models.recipe import fixed_edges, overlay_cues, stillness
from framerate.models.sampling import shrink
from framerate.training.examples import WINDOW_SIDE, generated_window, real_window
from framerate.training.footage import Footage
from framerate.training.pool import Pool, Sample, Supply
from framerate.training.variation import by_frame, by_sample, faintly_overlaid, graded, turned

GUIDES = {"coarse": WINDOW_SIDE // 4, "fine": WINDOW_SIDE // 2}
GENERATED_SHARE = 0.3
NEIGHBOURS_KEPT = (0.6, 0.85)  # the chance of any neighbour, and then of each


class Batch(NamedTuple):
    luma: Tensor  # 2N source frames
    chroma: Tensor
    still: Tensor
    cover: Tensor  # 1 on pixels that are mostly a painted overlay
    windows: list[Window]  # one for each guide
    t: Tensor
    true_luma: Tensor
    true_chroma: Tensor
    hindsight: Tensor  # 2Nx5: the flow from the true frame to either source, on the fine guide


def guides_of(luma: Tensor, chroma: Tensor, side: int) -> Tensor:
    return torch.cat([shrink(luma, (side, side)), shrink(chroma, (side, side))], 1)


class Windows:
    def __init__(self, flow: FlowNet, footage: Footage, supply: Supply, midpoints: bool) -> None:
        self.flow, self.rng = flow, supply.rng
        analyse = Replayed(self._analysed)
        analyse.turn_on_for_gpu(supply.device)
        self.real = Pool(supply, partial(real_window, footage, midpoints), analyse, share=0.35)
        self.generated = Pool(supply, partial(generated_window, footage, midpoints), analyse, share=0.65)

    def _analysed(self, windows: Sample) -> Sample:
        count, luma, chroma = len(windows["t"]), by_frame(windows["luma"]) / 255, by_frame(windows["chroma"]) / 255
        found = {name: windows[name] for name in ("cover", "t", "spacing")}
        for name, side in GUIDES.items():
            first, second, truth, before, after = guides_of(luma, chroma, side).split(count)
            pairs = [(first, second), (first, before), (second, after)]
            pairs += [(truth, first), (truth, second)] * (name == "fine")
            starts, ends = zip(*pairs, strict=True)
            forward, backward = (by_sample(part, count) for part in self.flow(torch.cat(starts + ends)).chunk(2))
            found[f"{name} inner"] = torch.stack([forward[:, 0], backward[:, 0]], 1)
            found[f"{name} outer"] = forward[:, 1:3]
        found["hindsight"] = forward[:, 3:]
        found["difficulty"] = found["fine inner"][:, :, 2].exp().clamp(max=3).mean((1, 2, 3))
        for name in ("luma", "chroma"):
            found[name], found[f"true {name}"] = windows[name][:, :2], windows[name][:, 2:3]
        return found

    def draw(self, count: int, guides: tuple[str, ...], side: int) -> Sample:
        """`count` windows with frames of `side` pixels, and the flows on these `guides`."""
        generated = int(count * GENERATED_SHARE + self.rng.random())
        parts = [pool.draw(n) for pool, n in ((self.real, count - generated), (self.generated, generated)) if n]
        flows = ["hindsight", *(f"{guide} {kind}" for guide in guides for kind in ("inner", "outer"))]
        names = ["luma", "chroma", "true luma", "true chroma", "cover", "t", "spacing", *flows]
        drawn = turned(self.rng, {name: torch.cat([part[name] for part in parts]) for name in names}, flows)
        frames = graded(*(torch.cat([drawn.pop(name), drawn.pop(f"true {name}")], 1) for name in ("luma", "chroma")))
        planes = faintly_overlaid(*frames, drawn["cover"] / 255)
        for name, values, extent in zip(("luma", "chroma", "cover"), planes, (side, side // 2, side), strict=True):
            drawn[name] = shrink(by_frame(values), (extent, extent))
        for shape, chance in zip(((count, 1), (count, 2)), NEIGHBOURS_KEPT, strict=True):
            drawn["spacing"] = drawn["spacing"] * (torch.rand(shape, device=drawn["t"].device) < chance)
        return drawn


def unpacked(drawn: Sample) -> Batch:
    count = len(drawn["t"])
    (luma, true_luma), (chroma, true_chroma) = (drawn[name].split([2 * count, count]) for name in ("luma", "chroma"))
    still, edges, spacing = stillness(luma), fixed_edges(luma), by_frame(drawn["spacing"]).view(-1, 1, 1, 1)
    windows = [
        Window(
            guides_of(luma, chroma, side),
            overlay_cues(still, edges, (side, side)),
            by_frame(drawn[f"{name} inner"]),
            by_frame(drawn[f"{name} outer"]),
            spacing,
        )
        for name, side in GUIDES.items()
        if f"{name} inner" in drawn
    ]
    cover, t, hindsight = drawn["cover"].round(), drawn["t"].view(-1, 1, 1, 1), by_frame(drawn["hindsight"])
    return Batch(luma, chroma, still, cover, windows, t, true_luma, true_chroma, hindsight)
