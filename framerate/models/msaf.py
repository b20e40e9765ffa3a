"""MSAF: two deformable-kernel syntheses of a midpoint, blended by an occlusion map.

Kernels cannot learn large motion from nothing in hours, so their offsets start from the shared
flow, as the compact CURE brings it to the midpoint. Each synthesis starts from its own estimate,
one made on a coarse guide and one on a fine guide; the two seldom fail in the same place.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from framerate.models import aligner
from framerate.models.attention import Context, Pyramid
from framerate.models.cure import Cure, Pair, alignment, unrest_of
from framerate.models.layers import Conv, Residual, output_conv, planar
from framerate.models.recipe import Recipe
from framerate.models.sampling import (
    box_blur,
    centres,
    constant,
    log_error,
    log_length,
    pixel_size,
    resize,
    sample,
    squash,
)

WIDTHS = (32, 48, 80, 112)
EVIDENCE, LOCAL = 40, 24
TAP_LOGITS = (0.0, -3.5, -3.5)
TAP_REACH = (0.0, 0.15, -0.15)  # at first, the further taps lie along the motion
TAPS = len(TAP_LOGITS)
SHARPER = 0.06  # the most that a synthesis adds to the sharpening of its estimate


class Synthesis(nn.Module):
    """Estimates a deformable kernel into each frame, and the share of each.

    A kernel's first tap reads the source itself. The others hedge where motion is in doubt, so they read the guide.
    """

    def __init__(self) -> None:
        super().__init__()
        self.read_features = nn.Sequential(Residual(WIDTHS[0]), Conv(WIDTHS[0], LOCAL, 1))
        self.read_evidence = Conv(EVIDENCE, LOCAL, 1)
        self.estimate = nn.Sequential(Residual(LOCAL), output_conv(LOCAL, 2 * 4 * TAPS + 9))

    def forward(
        self, features: Tensor, evidence: Tensor, guides: Tensor, base: Recipe, estimate: Tensor, unrest: Tensor
    ) -> tuple[Recipe, Tensor]:
        """A recipe that improves on `base`, whose picture is `estimate`; and its logit in the occlusion map."""
        local = F.interpolate(self.read_features(features), evidence.shape[-2:], mode="bilinear")
        answer = planar(self.estimate((local + self.read_evidence(evidence)).relu_()))
        kernels, single, residual = answer.split([8 * TAPS, 6, 3], 1)
        lean, keep, soften, sharpen, overlay, occlusion = single.split(1, 1)
        free, along, logits = torch.cat(kernels.chunk(2, 1)).unflatten(1, (4, TAPS)).split([2, 1, 1], 1)

        reach, bias = (constant(values, answer.device).view(-1, 1, 1) for values in (TAP_REACH, TAP_LOGITS))
        step = (unrest.repeat(2, 1, 1, 1) * pixel_size(unrest))[:, :, None]
        offsets = torch.addcmul(base.offsets * (along * 0.3 + (1 + reach)), free, step, value=1.5)

        first, second = base.weights.chunk(2)
        sharp = first + second
        later = torch.sigmoid(torch.logit(second / sharp.where(sharp.abs() > 1e-3, 1e-3), 1e-3) + 3 * lean)
        keep, soften = 1 + keep.tanh(), soften.tanh() * unrest
        sharp = (1 - keep * (1 - sharp)) - soften
        tint = keep * base.tint + soften * estimate + residual * (0.03 * unrest)
        shares = torch.cat([sharp * (1 - later), sharp * later])
        further = shares * (logits[:, 0] * 3 + bias).softmax(1)[:, 1:] * unrest.repeat(2, 1, 1, 1)
        hedges = (sample(guides, centres(guides)[:, :, None] + offsets[:, :, 1:]) * further[:, None]).sum(2)
        weights, odds = shares - further.sum(1, keepdim=True), base.overlay * (overlay * 4).clamp(-2, 8).exp()
        sharpen, tint = base.sharpen + sharpen.tanh() * SHARPER * unrest, tint + torch.add(*hedges.chunk(2))
        return Recipe(offsets[:, :, :1], weights, odds, sharpen, tint, base.t), occlusion


class Msaf(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.align = aligner.Aligner()
        self.read_aligned = Conv(aligner.WIDTH, WIDTHS[0], 1, gain=0.5)
        self.pyramid = Pyramid(EVIDENCE, WIDTHS)
        self.context = Context(12, (16, 24, 32, 48), WIDTHS[0])
        self.syntheses = nn.ModuleList([Synthesis(), Synthesis()])

    def forward(self, cure: Cure, pairs: Sequence[Pair]) -> tuple[Recipe, list[Tensor]]:
        """The midpoint's recipe, from a pair seen on a coarse guide and on a fine one; and the aligner's moves."""
        pictures = pairs[1].pictures
        with torch.no_grad():
            t = pictures.new_full((len(pictures) // 2, 1, 1, 1), 0.5)
            bases = [_resized(cure(pair, t)[0], pictures.shape[-2:]) for pair in pairs]
        bases, aligned, history = self._aligned(pictures[:, :3], bases)
        with torch.no_grad():
            evidence, warps, estimates, unrest = _evidence(pictures, bases)
            evidence = self.context.downs[0].packed(evidence)  # type: ignore[operator]
        features = self.pyramid(evidence) + self.read_aligned(aligned)
        inputs = zip(self.syntheses, (features, features + self.context(warps)), bases, estimates, strict=True)
        (coarse, against), (fine, towards) = (
            synthesis(x, evidence, pictures[:, :3], base, guess, unrest) for synthesis, x, base, guess in inputs
        )
        share = torch.sigmoid(2.4 * (towards - against + 0.1))
        shares = share.repeat(2, 1, 1, 1)
        # An overlay needs both estimates: one alone is often fooled by pixels that are alike by chance.
        recipe = Recipe(
            torch.cat([coarse.offsets, fine.offsets], 2),
            torch.cat([coarse.weights * (1 - shares), fine.weights * shares], 1),
            ((coarse.overlay + 1e-12) * (fine.overlay + 1e-12)).sqrt(),
            torch.lerp(coarse.sharpen, fine.sharpen, share),
            torch.lerp(coarse.tint, fine.tint, share),
            t,
        )
        return recipe, history

    def _aligned(self, guides: Tensor, bases: list[Recipe]) -> tuple[list[Recipe], Tensor, list[Tensor]]:
        pixel = pixel_size(guides)[..., None]
        moves = torch.cat([base.offsets for base in bases], 2) / pixel
        change, features, history = self.align(guides, moves, torch.cat([base.weights for base in bases], 1))
        speed = torch.sub(*moves[:, :, 1].chunk(2)).abs().sum(1, keepdim=True)
        unrest = unrest_of(speed, torch.sub(*guides[:, :1].chunk(2)))
        offsets = torch.addcmul(moves, change, unrest.repeat(2, 1, 1, 1)[:, :, None]) * pixel
        moved = [base._replace(offsets=own) for base, own in zip(bases, offsets.split(1, 2), strict=True)]
        return moved, features, history


def _resized(recipe: Recipe, size: Sequence[int]) -> Recipe:
    offsets, weights, overlay, sharpen, tint = (
        resize(field, size) for field in (recipe.offsets[:, :, 0], *recipe[1:5])
    )
    return Recipe(offsets[:, :, None], weights, overlay, sharpen, tint, recipe.t)


def _evidence(pictures: Tensor, bases: Sequence[Recipe]) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
    """Features of both estimates, their warps, their pictures, and a gate that is zero where nothing happens."""
    features, warps, estimates, moves = [], [], [], []
    unmoved = torch.add(*pictures[:, :1].chunk(2)) / 2
    for base in bases:
        move = base.offsets[:, :, 0] / pixel_size(pictures)
        warped = sample(pictures, centres(pictures) + base.offsets[:, :, 0])
        first, second = warped.chunk(2)
        estimate = torch.add(*(warped[:, :3] * base.weights).chunk(2)) + base.tint
        difference, luma = first[:, :3] - second[:, :3], estimate[:, :1]
        contrasts = [difference, luma - box_blur(luma), first[:, :1] - luma, unmoved - luma]
        features += [
            squash(torch.cat(contrasts, 1) * 40),
            alignment(first[:, :1], second[:, :1]),
            log_error(box_blur(difference.abs().sum(1, keepdim=True))) * 0.5,
            *(base.weights * 3 - 1.5).chunk(2),
            (base.overlay + 1e-3).log() * 0.25,
            *(log_length(move - box_blur(move, 2), 0.05) * 0.5).chunk(2),
            first[:, 3:] + second[:, 3:],
        ]
        warps += [first[:, :3], second[:, :3]]
        estimates.append(estimate)
        moves.append(move)
    speed = torch.sub(*moves[1].chunk(2)).abs().sum(1, keepdim=True)
    features += [
        squash((estimates[0] - estimates[1]) * 40),
        *(squash(moves[0] - moves[1]) * 0.7).chunk(2),
        (speed + 0.1).log() * 0.5,
        log_length(torch.add(*moves[1].chunk(2))) * 0.5,
        pictures[: len(speed), 3:],
    ]
    unrest = unrest_of(speed, difference[:, :1])
    # Joining them channels-last is several times faster than converting all planes at once.
    joined = torch.cat([feature.permute(0, 2, 3, 1) for feature in features], 3).permute(0, 3, 1, 2)
    return joined, (torch.cat(warps, 1) - 0.5) * 4, estimates, unrest
