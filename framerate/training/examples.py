"""Single training examples, real or generated, as bytes. Workers make them."""

from __future__ import annotations

from random import Random

import torch
from torch import Tensor

from framerate.models.sampling import resize
from framerate.training import shapes
from framerate.training.footage import Footage
from framerate.training.pool import Sample
from framerate.training.scenes import Scene

WINDOW_SIDE, PAIR_SIDE = 384, 192
GAPS, EVEN_GAPS = (2, 2, 2, 3, 4, 4, 4, 6, 8), (2, 2, 2, 2, 4, 4, 6, 8)


def as_bytes(values: Tensor) -> Tensor:
    return (values * 255).round().byte()


def _cover(overlays: list[tuple[Tensor, Tensor]]) -> Tensor:
    """1x1xHxW: how much of each pixel is overlay."""
    covered = torch.zeros(1, 1, WINDOW_SIDE, WINDOW_SIDE)
    for _, alpha in overlays:
        covered = covered.maximum(alpha)
    return as_bytes(covered)


def _stencil(rng: Random) -> Tensor:
    """1x1xHxW: text that is not in the frames yet, so that the flow has not seen it."""
    return as_bytes(shapes.mask(shapes.text, rng, WINDOW_SIDE)[None])


def real_window(footage: Footage, midpoint: bool, overlay_chance: float, rng: Random) -> Sample:
    """Five frames: a pair, the true frame at `t`, and the neighbours before and after, `spacing` away."""
    run, first, gap = footage.pick_span(rng, EVEN_GAPS if midpoint else GAPS)
    last, step = first + gap, gap // 2 if midpoint else rng.randrange(1, gap)
    before, after = (rng.choice((gap,) * 6 + (gap // 2, 2 * gap)) for _ in range(2))
    before *= run.is_steady(first - before, last)
    after *= run.is_steady(first, last + after)
    luma, chroma = run.shot(rng, [first, last, first + step, first - before, last + after], WINDOW_SIDE)
    overlays = shapes.overlays(rng, WINDOW_SIDE, overlay_chance)
    changing = []
    if 2 * step != gap and rng.random() < overlay_chance / 2:  # a subtitle gives way to the next, half way
        is_later = torch.tensor([0, 1, 2 * step > gap, 0, 1]).view(-1, 1, 1, 1)
        earlier, later = shapes.subtitles(rng, WINDOW_SIDE)
        changing.append((shapes.plain(rng).expand(3, WINDOW_SIDE, WINDOW_SIDE), earlier.where(is_later == 0, later)))
    for paint, alpha in overlays + changing:
        luma = as_bytes(torch.lerp(luma / 255, paint[:1], alpha))
        half = chroma.shape[-2:]
        chroma = as_bytes(
            torch.lerp(chroma / 255, resize(paint[None, 1:], half), resize(alpha.view(-1, 1, *alpha.shape[-2:]), half))
        )
    return {
        "luma": luma,
        "chroma": chroma,
        "cover": _cover(overlays + [(paint, alpha[2]) for paint, alpha in changing]),
        "stencil": _stencil(rng),
        "t": torch.tensor([step / gap]),
        "spacing": torch.tensor([before, after]) / gap,
    }


def generated_window(footage: Footage, midpoint: bool, overlay_chance: float, rng: Random) -> Sample:
    """Like `real_window`."""
    t = 0.5 if midpoint else rng.choice((0.5, rng.uniform(0.25, 0.75), rng.uniform(0.03, 0.97)))
    scene = Scene(rng, footage, WINDOW_SIDE, overlay_chance)
    frames, _ = scene.render([0, 1, t, -1, 2])
    luma, chroma = as_bytes(frames[:, :1]), as_bytes(resize(frames[:, 1:], (WINDOW_SIDE // 2,) * 2))
    return {
        "luma": luma,
        "chroma": chroma,
        "cover": _cover(scene.overlays),
        "stencil": _stencil(rng),
        "t": torch.tensor([t]),
        "spacing": torch.ones(2),
    }


def real_triplet(footage: Footage, rng: Random) -> Sample:
    """A pair, and the frame half way between."""
    run, first, gap = footage.pick_span(rng, EVEN_GAPS)
    luma, chroma = run.shot(rng, [first, first + gap, first + gap // 2], WINDOW_SIDE)
    return {"luma": luma, "chroma": chroma}


def generated_pair(footage: Footage, rng: Random) -> Sample:
    """A pair with its exact flow."""
    frames, flow = Scene(rng, footage, PAIR_SIDE, overlay_chance=0.4).render((0.0, 1.0), with_flow=True)
    return {"luma": as_bytes(frames[:, :1]), "chroma": as_bytes(frames[:, 1:]), "flow": flow.half()}
