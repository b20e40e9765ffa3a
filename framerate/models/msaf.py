"""MSAF: a multi-scale pyramid and a context module feed two deformable syntheses, blended by an occlusion map.

Kernels cannot learn large motion from nothing in hours, so their offsets start from the shared
flow, as the compact CURE brings it to the midpoint. Each synthesis starts from its own estimate,
one made on a coarse guide and one on a fine guide; the two seldom fail in the same place.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from framerate.models.aligner import Aligner
from framerate.models.attention import Context, Pyramid
from framerate.models.cure import Cure, Pair, alignment, unrest_of
from framerate.models.layers import Conv, Residual, output_conv, planar
from framerate.models.recipe import Recipe, warped
from framerate.models.sampling import box_blur, log_error, log_length, pixel_size, resize, squash

EVIDENCE = 35


@dataclass(frozen=True)
class MsafDimensions:
    pyramid: tuple[int, ...] = (32, 48, 80, 112)
    context: tuple[int, ...] = (16, 24, 32, 48)
    synthesis: int = 24
    coarse_aligner: tuple[int, ...] = (96, 128, 160)
    fine_aligner: tuple[int, ...] = (48, 64, 96)
    occlusion_gain: float = 2.4


class Synthesis(nn.Module):
    """The offset, weight and occlusion estimators of one deformable convolution, with a tap into each frame."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.read_features = nn.Sequential(Residual(features), Conv(features, width, 1))
        self.read_evidence = Conv(EVIDENCE, width, 1)
        self.estimate = nn.Sequential(Residual(width), output_conv(width, 8))

    def forward(self, features: Tensor, evidence: Tensor, start: Recipe, unrest: Tensor) -> tuple[Tensor, ...]:
        """2Nx2x1 offsets, the 2Nx1 weights of those taps, and this synthesis's logit in the occlusion map."""
        local = F.interpolate(self.read_features(features), evidence.shape[-2:], mode="bilinear")
        answer = planar(self.estimate((local + self.read_evidence(evidence)).relu_()))
        moves, lean, occlusion = answer.split([6, 1, 1], 1)
        free, along = torch.cat(moves.chunk(2, 1))[:, :, None].split([2, 1], 1)
        step = (unrest.repeat(2, 1, 1, 1) * pixel_size(unrest))[:, :, None]
        later = torch.sigmoid(torch.logit(start.mask, 1e-3) + 3 * lean)
        offsets = torch.addcmul(start.offsets * (along * 0.3 + 1), free, step, value=1.5)
        return offsets, torch.cat([1 - later, later]), occlusion


class Msaf(nn.Module):
    def __init__(self, dimensions: MsafDimensions) -> None:
        super().__init__()
        self.dimensions, features = dimensions, dimensions.pyramid[0]
        self.align = Aligner(dimensions.coarse_aligner, dimensions.fine_aligner)
        self.read_aligned = Conv(dimensions.fine_aligner[0], features, 1, gain=0.5)
        self.pyramid = Pyramid(EVIDENCE, dimensions.pyramid)
        self.context = Context(12, dimensions.context, features)
        self.syntheses = nn.ModuleList(Synthesis(features, dimensions.synthesis) for _ in range(2))

    def forward(self, cure: Cure, pairs: Sequence[Pair]) -> tuple[Recipe, list[Tensor]]:
        """The midpoint's recipe, from a pair seen on a coarse guide and on a fine one; and the aligner's moves."""
        guides = pairs[1].guides
        with torch.no_grad():
            t = guides.new_full((len(guides) // 2, 1, 1, 1), 0.5)
            starts = [_resized(cure(pair, t)[0], guides.shape[-2:]) for pair in pairs]
        starts, aligned, history = self._aligned(guides, starts)
        with torch.no_grad():
            evidence, warps, unrest = _evidence(guides, starts)
            evidence = self.read_aligned.packed(evidence)

        features = self.pyramid(evidence) + self.read_aligned(aligned)
        inputs = zip(self.syntheses, (features, features + self.context(warps)), starts, strict=True)
        results = [synthesis(own, evidence, start, unrest) for synthesis, own, start in inputs]
        offsets, weights, logits = zip(*results, strict=True)

        occlusion = (torch.cat([logits[0], logits[1] + 0.1], 1) * self.dimensions.occlusion_gain).softmax(1)
        shares = torch.cat(weights, 1) * occlusion.repeat(2, 1, 1, 1) + 1e-6
        totals = shares.sum(1, keepdim=True)
        return Recipe(torch.cat(offsets, 2), totals.chunk(2)[1], shares / totals), history

    def _aligned(self, guides: Tensor, starts: list[Recipe]) -> tuple[list[Recipe], Tensor, list[Tensor]]:
        pixel = pixel_size(guides)[..., None]
        moves, masks = torch.cat([start.offsets for start in starts], 2) / pixel, torch.cat([s.mask for s in starts], 1)
        change, features, history = self.align(guides, moves, torch.cat([1 - masks, masks]))
        speed = torch.sub(*moves[:, :, 1].chunk(2)).abs().sum(1, keepdim=True)
        unrest = unrest_of(speed, torch.sub(*guides[:, :1].chunk(2)))
        offsets = torch.addcmul(moves, change, unrest.repeat(2, 1, 1, 1)[:, :, None]) * pixel
        moved = [start._replace(offsets=own) for start, own in zip(starts, offsets.split(1, 2), strict=True)]
        return moved, features, history


def _resized(recipe: Recipe, size: Sequence[int]) -> Recipe:
    return Recipe(resize(recipe.offsets[:, :, 0], size)[:, :, None], resize(recipe.mask, size))


def _evidence(guides: Tensor, starts: Sequence[Recipe]) -> tuple[Tensor, Tensor, Tensor]:
    """Features of both estimates, their warps, and the unrest of each pixel."""
    features, warps, pictures, moves = [], [], [], []
    unmoved = torch.add(*guides[:, :1].chunk(2)) / 2
    for offsets, mask, *_ in starts:
        move = offsets[:, :, 0] / pixel_size(guides)
        first, second = warped(Recipe(offsets.detach(), mask), guides, range(guides.shape[-2]), "bilinear").chunk(2)
        picture = torch.lerp(first, second, mask)
        difference, luma = first - second, picture[:, :1]
        contrasts = [difference, luma - box_blur(luma), first[:, :1] - luma, unmoved - luma]
        features += [
            squash(torch.cat(contrasts, 1) * 40),
            alignment(first[:, :1], second[:, :1]),
            log_error(box_blur(difference.abs().sum(1, keepdim=True))) * 0.5,
            1.5 - mask * 3,
            mask * 3 - 1.5,
            *(log_length(move - box_blur(move, 2), 0.05) * 0.5).chunk(2),
        ]
        warps += [first, second]
        pictures.append(picture)
        moves.append(move)
    speed = torch.sub(*moves[1].chunk(2)).abs().sum(1, keepdim=True)
    features += [
        squash((pictures[0] - pictures[1]) * 40),
        *(squash(moves[0] - moves[1]) * 0.7).chunk(2),
        (speed + 0.1).log() * 0.5,
        log_length(torch.add(*moves[1].chunk(2))) * 0.5,
    ]
    # Joining them channels-last is several times faster than converting all planes at once.
    joined = torch.cat([feature.permute(0, 2, 3, 1) for feature in features], 3).permute(0, 3, 1, 2)
    return joined, (torch.cat(warps, 1) - 0.5) * 4, unrest_of(speed, difference[:, :1])
