"""What each `--quality` spends. The same on every device."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from framerate.core.frames import Layout

# The networks have not learned guides much over two thirds of the frame's side.
FRAME_PIXELS = (320 * 180, 480 * 270, 854 * 480, 1280 * 720, 1920 * 1080, 3840 * 2160, 7680 * 4320)


@dataclass(frozen=True)
class Quality:
    guides: tuple[int, ...]  # the guide's pixels, for each of FRAME_PIXELS
    wide_pixels: float  # of the largest level that the wide flow network takes
    tolerance: float  # how far the two warps may differ in a tile that is not refined
    focus_tolerance: float = 0  # the matching error under which the finest level is left out
    taps: str = "bicubic"

    def guide_pixels(self, layout: Layout) -> float:
        pixels = layout.width * layout.height
        return min(pixels, float(np.interp(pixels, FRAME_PIXELS, self.guides)))


CURE = {
    "fast": Quality((14_000, 17_000, 20_000, 26_000, 34_000, 64_000, 120_000), 10_000, 0.07, 0.015, "bilinear"),
    "standard": Quality((26_000, 58_000, 58_000, 80_000, 130_000, 150_000, 200_000), 20_000, 0.025, 0.012),
    "best": Quality((26_000, 58_000, 130_000, 230_000, 300_000, 400_000, 520_000), 140_000, 0.008),
}
MSAF = {
    "fast": Quality((26_000, 58_000, 58_000, 58_000, 64_000, 130_000, 130_000), 20_000, 0.05),
    "standard": Quality((26_000, 58_000, 130_000, 130_000, 130_000, 150_000, 240_000), 40_000, 0.015),
    "best": Quality((26_000, 58_000, 200_000, 230_000, 300_000, 400_000, 520_000), 240_000, 0.008),
}
