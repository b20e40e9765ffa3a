"""Generated scenes: textured layers whose position, and so whose flow, is exact at any time."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from framerate.models.sampling import box_blur, centres, resize
from framerate.training import shapes, thin
from framerate.training.footage import Footage

THIN_SHARE = 0.6
SPREAD = 1 / 80  # of the side


@dataclass(frozen=True)
class Trajectory:
    """How a layer lies in the frame over time. Points are complex numbers in -1..1."""

    place: complex
    velocity: complex
    acceleration: complex
    pose: complex  # log scale and angle
    spin: complex
    stretch: float
    ripples: tuple[tuple[float, float, float], ...]  # depth per unit time, frequency, phase

    def _pose(self, times: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        moved = times - 0.5
        place = self.place + self.velocity * moved + self.acceleration * moved * moved / 2
        return moved, place, (self.pose + self.spin * moved).exp()

    def to_layer(self, x: Tensor, y: Tensor, times: Tensor) -> tuple[Tensor, Tensor]:
        moved, place, pose = self._pose(times)
        x, y = _turn(x - place.real, y - place.imag, 1 / pose)
        x = x * (self.stretch * moved).exp()
        for depth, frequency, phase in self.ripples:  # shears, which can be undone exactly
            x, y = y, x + depth * moved * (y * frequency + phase).sin()
        return x, y

    def to_frame(self, x: Tensor, y: Tensor, times: Tensor) -> tuple[Tensor, Tensor]:
        moved, place, pose = self._pose(times)
        for depth, frequency, phase in reversed(self.ripples):
            x, y = y - depth * moved * (x * frequency + phase).sin(), x
        x, y = _turn(x * (-self.stretch * moved).exp(), y, pose)
        return x + place.real, y + place.imag


class Layer(NamedTuple):
    paint: Tensor  # YUV; then alpha, by which it is multiplied, unless it is the ground
    path: Trajectory
    is_thin: bool = False  # its flow label spreads over the ground, or the cells that hold it would not follow it


def _turn(x: Tensor, y: Tensor, by: Tensor) -> tuple[Tensor, Tensor]:
    return x * by.real - y * by.imag, x * by.imag + y * by.real


def _vector(rng: Random, length: float) -> complex:
    return complex(rng.gauss(0, length), rng.gauss(0, 0.7 * length))


def _trajectory(rng: Random, velocity: complex, wildness: float) -> Trajectory:
    frequencies = [rng.uniform(1, 9) for _ in range(rng.choice((0, 2, 2)))]
    return Trajectory(
        place=complex(rng.uniform(-0.8, 0.8), rng.uniform(-0.8, 0.8)),
        velocity=velocity,
        acceleration=_vector(rng, abs(velocity) * rng.choice((0, 0.1, 0.3))),
        pose=complex(rng.uniform(-0.1, 0.2), rng.choice((0, rng.uniform(0, math.tau)))),
        spin=complex(rng.gauss(0, 0.5 * wildness), rng.gauss(0, wildness)),
        stretch=rng.gauss(0, 0.5 * wildness),
        ripples=tuple((rng.gauss(0, wildness) / (1 + f), f, rng.uniform(0, 7)) for f in frequencies),
    )


class Scene:
    """A background, a few moving objects, and sometimes still overlays, fades and grain."""

    def __init__(self, rng: Random, footage: Footage, size: int, overlay_chance: float = 0.15) -> None:
        self.rng, self.footage, self.size = rng, footage, size
        is_thin = rng.random() < THIN_SHARE
        self.is_cartoon = rng.random() < (0.05 if is_thin else 0.35)
        self.shutter = rng.choice((0, 0, 0, 0.15, 0.35))
        pace = thin.between(rng, 0.012, 0.14) if is_thin else thin.between(rng, 0.018, 0.35)
        pan = _vector(rng, pace * rng.choice((0, 0.1, 0.5, 1, 1)))
        camera = _trajectory(rng, pan, min(abs(pan), 0.2) * rng.choice((0, 0.1, 0.3, 0.6)))
        self.camera = replace(camera, place=camera.place / 4, pose=complex(math.log(1.5), camera.pose.imag))
        ground = self._texture(size * 3 // 2)
        if rng.random() < (0.5 if is_thin or self.is_cartoon else 0.05):  # a sky, a wall or a sea
            ground = torch.lerp(shapes.plain(rng), ground, rng.choice((0, 0, 0.04, 0.15)))
        self.layers = [Layer(self._smeared(ground, self.camera), self.camera)]
        figures = 0 if is_thin else rng.choice((0, 0, 1, 1, 2))
        for _ in range(rng.choice((0, 0, 1) if is_thin else (0, 1, 2) if figures else (0, 2, 3, 3, 4, 5))):
            self._add_object(pan * rng.choice((0, 1)) + _vector(rng, pace * rng.choice((0.3, 1))), pace)
        for _ in range(figures):
            self._add_figure(pan * rng.choice((0, 1)) + _vector(rng, rng.choice((0.02, 0.07))))
        kinds = (self._add_wires, self._add_railing, self._add_flakes, self._add_pellets, self._add_page)
        for add in rng.choices(kinds, (3, 2.5, 2.5, 3, 2), k=rng.choice((1, 1, 2)) * is_thin):
            add()
        self.overlays = shapes.overlays(rng, size, overlay_chance)
        if rng.random() < 0.06:
            bar = torch.cat([shapes.plain(rng).expand(3, size, size), shapes.mask(shapes.bars, rng, size)])
            self.layers.append(Layer(bar, Trajectory(0j, 0j, 0j, 0j, 0j, 0, ())))

    def _texture(self, size: int) -> Tensor:
        if self.is_cartoon:
            return shapes.cartoon(self.rng, size)
        return self.footage.texture(self.rng, size)

    def _add_object(self, velocity: complex, pace: float) -> None:
        rng = self.rng
        painter = rng.choices((shapes.blob, shapes.ball, shapes.fence, shapes.specks), (6, 3, 1.2, 0.6))[0]
        texture = torch.lerp(self._texture(self.size), shapes.colour(rng), rng.choice((0, 0, 0, 0.4, 0.8)))
        if painter is shapes.ball:
            velocity *= 1.6
        body = _trajectory(rng, velocity, min(pace, 0.2) * (0.2 if painter is shapes.fence else 1))
        parts = [(painter, body)]
        for _ in range(rng.choice((0, 0, 1, 3)) if painter is shapes.blob else 0):
            swing = complex(0, rng.gauss(0, min(0.6, 4 * pace)))
            parts.append((shapes.limb, replace(body, place=body.place + _vector(rng, 0.2), spin=swing)))
        for painter, path in parts:
            self._add(painter, texture, path)

    def _add_figure(self, velocity: complex) -> None:
        """A trunk with jointed limbs in a few plain colours, swinging further than they are wide."""
        rng, size = self.rng, self.size // 2
        texture = self._texture(size)
        paints = [torch.lerp(texture, shapes.colour(rng), rng.choice((0.3, 0.7, 0.9, 1))) for _ in range(3)]
        centre = complex(rng.uniform(-0.55, 0.55), rng.uniform(-0.5, 0.5))
        length, vigour = rng.uniform(0.1, 0.42), rng.uniform(0.1, 0.55)
        parts = [
            (
                shapes.blob,
                paints[0],
                replace(_trajectory(rng, velocity, 0.1), place=centre, pose=complex(math.log(2 * length))),
            )
        ]
        for _ in range(rng.randint(2, 4)):
            angle, joint_velocity, swing = rng.uniform(0, math.tau), velocity, 0.0
            joint = centre + cmath.rect(length / 2, angle)
            for _ in range(2):
                angle, swing = angle + rng.gauss(0, 0.6), swing * 0.5 + rng.gauss(0, vigour)
                spin = complex(rng.gauss(0, 0.1), swing)
                pose = complex(math.log(2 * length), angle)
                path = replace(
                    _trajectory(rng, joint_velocity, 0.15), place=joint, pose=pose, spin=spin, acceleration=0j
                )
                parts.insert(rng.randint(0, len(parts)), (shapes.bone, rng.choice(paints), path))
                reach = cmath.rect(length, angle)
                joint, joint_velocity = joint + reach, joint_velocity + reach * spin
        for painter, paint, path in parts:
            self._add(painter, paint, path)

    def _add(self, painter: shapes.Painter, paint: Tensor, path: Trajectory, is_thin: bool = False) -> None:
        alpha = shapes.mask(painter, self.rng, paint.shape[-1])
        if self.is_cartoon and not is_thin:
            paint = torch.lerp(paint, shapes.INK, F.max_pool2d(1 - alpha, 3, 1, 1))
        self.layers.append(Layer(self._smeared(torch.cat([paint * alpha, alpha]), path), path, is_thin))

    def _ink(self) -> Tensor:
        """A flat paint that shows on the ground."""
        ground = self.layers[0].paint[0].mean()
        tries = [self.rng.choice((shapes.plain, shapes.colour))(self.rng) for _ in range(3)]
        return max(tries, key=lambda paint: float((paint[0] - ground).abs())).expand(3, self.size, self.size)

    def _drift(self, slowest: float, fastest: float) -> Trajectory:
        """A nearly straight path in any direction."""
        rng = self.rng
        velocity = cmath.rect(thin.between(rng, slowest, fastest), rng.uniform(0, math.tau))
        path = _trajectory(rng, velocity, abs(velocity) * rng.choice((0, 0.3, 0.6)))
        return replace(path, pose=complex(path.pose.real, rng.uniform(0, math.tau)))

    def _add_wires(self) -> None:
        ink = self._ink()
        for _ in range(self.rng.randint(2, 6)):
            self._add(thin.wire, ink, self._drift(0.015, 0.11), is_thin=True)

    def _add_pellets(self) -> None:
        for _ in range(self.rng.randint(2, 6)):
            self._add(thin.pellet, self._ink(), self._drift(0.06, 0.3), is_thin=True)

    def _add_flakes(self) -> None:
        rng, ink, fall = self.rng, self._ink(), self._drift(0.02, 0.1).velocity
        painter, gusts = partial(thin.flakes, radius=thin.between(rng, 0.003, 0.011)), rng.uniform(0.05, 0.35)
        for _ in range(rng.randint(2, 4)):
            path = _trajectory(rng, fall + _vector(rng, abs(fall) * gusts), abs(fall) * gusts)
            self._add(painter, ink, replace(path, place=path.place / 4), is_thin=True)

    def _add_railing(self) -> None:
        """It moves with the ground, at any pace, or on its own by under half its spacing."""
        rng, spacing = self.rng, thin.between(self.rng, 0.03, 0.18)
        path = self._drift(0.2 * spacing, 0.95 * spacing)
        angle = cmath.phase(path.velocity) + rng.choice((0, rng.gauss(0, 0.5)))
        path = replace(path, place=path.place / 3, pose=complex(0, angle))
        if rng.random() < 0.35:
            path, spacing = self.camera, spacing / 1.5
        self._add(partial(thin.railing, spacing=spacing), self._ink(), path, is_thin=True)

    def _add_page(self) -> None:
        velocity = thin.between(self.rng, 0.005, 0.07) * self.rng.choice((1j, -1j, -1j, -1))
        self._add(thin.page, self._ink(), Trajectory(_vector(self.rng, 0.2), velocity, 0j, 0j, 0j, 0, ()), is_thin=True)

    def _smeared(self, layer: Tensor, path: Trajectory) -> Tensor:
        """The layer with the blur that its speed gives it."""
        smear = path.velocity * self.shutter * layer.shape[-1] / 2 / cmath.exp(path.pose)
        taps = min(7, int(abs(smear)) + 1)
        if taps == 1:
            return layer
        steps = (smear * (tap / (taps - 1) - 0.5) for tap in range(taps))
        return torch.stack([layer.roll((round(s.imag), round(s.real)), (1, 2)) for s in steps]).mean(0)

    def _covered(self, alpha: Tensor, path: Trajectory, clock: Tensor) -> tuple[slice, slice]:
        """The rows and columns of the frame that a layer may touch."""
        cells = F.max_pool2d(alpha[None], len(alpha) // 24, ceil_mode=True)[0].nonzero()
        if not len(cells):
            return slice(1), slice(1)
        corners = (cells + torch.tensor([(0, 0), (0, 1), (1, 0), (1, 1)])[:, None]) * (len(alpha) // 24)
        y, x = (corners * (2 / len(alpha)) - 1).unbind(2)
        columns, rows = (((place + 1) * (self.size / 2)).aminmax() for place in path.to_frame(x, y, clock))
        top, left = (int((span.min - 3).clamp(0, self.size - 1)) for span in (rows, columns))
        return slice(top, max(top + 1, int(rows.max) + 4)), slice(left, max(left + 1, int(columns.max) + 4))

    def render(self, times: Sequence[float], with_flow: bool = False) -> tuple[Tensor, Tensor]:
        """YUV frames; and, if asked, each frame's flow in pixels to the one that mirrors it in `times`."""
        rng, count = self.rng, len(times)
        clock = torch.tensor(times).view(-1, 1, 1)
        frames = torch.zeros(count, 3, self.size, self.size)
        flow = torch.zeros(count, 2, self.size, self.size)
        for layer, path, is_thin in self.layers:
            is_opaque = len(layer) == 3
            area = (..., slice(None), slice(None)) if is_opaque else (..., *self._covered(layer[3], path, clock))
            grid = centres(frames)[area]
            x, y = path.to_layer(grid[:, 0], grid[:, 1], clock)
            padding = "reflection" if is_opaque else "zeros"
            seen = F.grid_sample(layer.expand(count, -1, -1, -1), torch.stack([x, y], 3), "bilinear", padding, False)
            alpha = torch.ones(1) if is_opaque else seen[:, 3:]
            if path.velocity and rng.random() < 0.5:  # light and shade move over the surface
                shade = resize(torch.randn(1, 1, *[rng.choice((2, 5, 12, 30))] * 2), frames.shape[-2:])[area]
                seen[:, :1] *= 1 + shade * (clock[:, None] - 0.5) * rng.uniform(0, 0.1 if is_opaque else 0.3)
            frames[area].mul_(1 - alpha).add_(seen[:, :3])
            if with_flow:
                moved = torch.stack(path.to_frame(x, y, clock.flip(0)), 1) - grid
                if is_thin:
                    reach = round(self.size * SPREAD)
                    alpha = (F.max_pool2d(alpha, 2 * reach + 1, 1, reach) > 0.1).float()
                flow[area].lerp_(moved, alpha.round())
        return self._filmed(frames, clock[:, None]), flow * (self.size / 2)

    def _filmed(self, frames: Tensor, clock: Tensor) -> Tensor:
        """Add what a camera and an editor add."""
        rng = self.rng
        if rng.random() < 0.12:  # a lamp's beam, or a shadow, passes over the scene
            beam = _trajectory(rng, _vector(rng, 0.15), 0.05)
            x, y = beam.to_layer(centres(frames)[:, 0], centres(frames)[:, 1], clock[:, 0])
            inside = ((rng.uniform(0.15, 0.6) - x.hypot(y)) * thin.between(rng, 6, 40)).sigmoid()
            without, within = rng.sample((1, rng.uniform(0.3, 0.7)), 2)
            frames[:, 0] *= without + (within - without) * inside
        if rng.random() < 0.1:  # a fade, or the rise of a flash
            share = (rng.uniform(0, 0.4) + rng.uniform(-0.3, 0.3) * (clock - 0.5)).clamp(0, 1)
            frames = torch.lerp(frames, torch.tensor([rng.choice((0.06, 0.92)), 0.5, 0.5]).view(3, 1, 1), share)
        gain = rng.uniform(0.1, 0.4) if rng.random() < 0.1 else 1
        black = torch.tensor([0.06, 0.5, 0.5]).view(3, 1, 1)
        frames = torch.lerp(black, frames, gain)
        if rng.random() < 0.15:
            frames = torch.lerp(frames, box_blur(frames), torch.rand(len(frames), 1, 1, 1))
        frames[:, :1] += torch.randn_like(frames[:, :1]) * (rng.choice((0, 0.002, 0.004, 0.012)) * gain**0.5)
        for paint, alpha in self.overlays:
            frames = torch.lerp(frames, paint, alpha)
        frames[:, :1] += torch.randn_like(frames[:, :1]) * rng.choice((0, 0, 0.002))
        return (frames.clamp(0, 1) * 255).round() / 255
