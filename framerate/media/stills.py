"""Frames as RGB images for people to look at, and such images as a small video."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from framerate.core.frames import Colour, Planes
from framerate.media.encoder import turns_for
from framerate.media.filters import Chain
from framerate.media.info import VideoInfo
from framerate.media.pixels import BT709, LIMITED, frame_of, tag


def to_image(planes: Planes, info: VideoInfo, longest: int | None = None) -> Image.Image:
    """Upright, with square pixels and even sides of at most `longest`."""
    width, height = float(info.layout.width * info.aspect), info.layout.height
    scale = min(1, longest / max(width, height)) if longest else 1
    across, down = (max(2, round(side * scale / 2) * 2) for side in (width, height))
    frame = frame_of(planes, info.layout, info.colour).reformat(
        across, down, "rgb24", interpolation="BICUBIC", src_color_range=info.colour.range
    )
    frame.pts, frame.time_base = 0, Fraction(1)
    if turns := turns_for(info.matrix):
        (frame,) = Chain[av.VideoFrame](turns).run([frame])
    return Image.fromarray(frame.to_ndarray(format="rgb24"))


def side_by_side(panels: dict[str, Image.Image]) -> Image.Image:
    """Equal-sized images in a row, each with its caption."""
    width, height = next(iter(panels.values())).size
    row = Image.new("RGB", (width * len(panels), height))
    font = ImageFont.load_default(max(12, height // 22))
    for place, (caption, image) in enumerate(panels.items()):
        row.paste(image, (place * width, 0))
        ImageDraw.Draw(row).text((place * width + 8, 6), caption, "white", font, stroke_width=2, stroke_fill="black")
    return row


def write_images(path: Path, images: Iterable[Image.Image], rate: Fraction, colour: Colour, muxer: str) -> None:
    """As H.264 that plays anywhere, with the primaries and transfer of `colour`."""
    with av.open(f"file:{path}", "w", muxer) as output:
        stream = output.add_stream("libx264", rate, {"crf": "16", "preset": "veryfast"})
        tag(stream.codec_context, Colour(LIMITED, BT709, colour.primaries, colour.transfer))
        for number, image in enumerate(images):
            if not number:
                stream.width, stream.height = image.size
            frame = av.VideoFrame.from_ndarray(np.asarray(image), format="rgb24")
            output.mux(
                stream.encode(frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range=LIMITED))
            )
        output.mux(stream.encode(None))
