"""Planes as frames in the pixel format and colour that an encoder wants."""

from __future__ import annotations

from dataclasses import replace

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from framerate.core.frames import Colour, Layout, Planes
from framerate.media.codecs import Encoding
from framerate.media.pixels import (
    BT709,
    SCALER_MATRICES,
    UNSPECIFIED,
    describe,
    for_display,
    frame_of,
    planar_name,
    planes_of,
    tag,
)

COPY_THEIR_INPUT = ("libx264", "h264_nvenc", "hevc_nvenc", "av1_nvenc")  # so any planes will do, however aligned


class Converter:
    def __init__(self, layout: Layout, colour: Colour, encoding: Encoding) -> None:
        pixel_format, new_colour = encoding.pixel_format.replace("pal8", "bgra"), encoding.colour
        self.lends = (pixel_format, new_colour) == (
            planar_name(layout),
            colour,
        ) and encoding.encoder in COPY_THEIR_INPUT
        if colour.matrix == UNSPECIFIED != new_colour.matrix and layout.family == "yuv" and layout.height > 576:
            colour = replace(colour, matrix=BT709)  # as players assume
        self.layout, self.colour, self.pixel_format, self.new_colour = layout, colour, pixel_format, new_colour
        self.target, self.scaler = describe(pixel_format, layout.width, layout.height), VideoReformatter()

    def frame(self, planes: Planes) -> av.VideoFrame:
        if self.target.is_float:  # by hand, since the scaler would clip at 1
            floats = self._regrouped(planes) if self.layout.is_float else self._as_light(planes)
            return frame_of(floats, self.target, self.new_colour)
        layout = self.layout
        if layout.is_float:
            shown, layout = for_display(planes, layout, self.colour), replace(layout, bits=16)
            planes = tuple(np.rint(plane * layout.peak) for plane in shown)
        if self.lends and all(
            plane.flags.writeable and plane.strides[0] > plane.strides[1] == plane.itemsize for plane in planes
        ):
            frame = av.VideoFrame.from_dlpack(planes, self.pixel_format)
        else:
            frame = self._scaled(frame_of(planes, layout, self.colour), self.pixel_format)
        tag(frame, self.new_colour)
        return frame

    def _scaled(self, frame: av.VideoFrame, pixel_format: str) -> av.VideoFrame:
        old, new = self.colour, self.new_colour
        return self.scaler.reformat(
            frame,
            format=pixel_format,
            dst_colorspace=SCALER_MATRICES.get(new.matrix) if old.matrix != new.matrix else None,
            interpolation="BICUBIC",
            src_color_range=old.range,
            dst_color_range=new.range,
        )

    def _regrouped(self, planes: Planes) -> Planes:
        """Float planes, with as many channels as the target has. Green stands for grey."""
        colours = planes[: len(planes) - self.layout.alpha] * 3
        alpha = [planes[-1] if self.layout.alpha else np.ones_like(planes[0])] if self.target.alpha else []
        return (*colours[: len(self.target.shapes) - len(alpha)], *alpha)

    def _as_light(self, planes: Planes) -> Planes:
        """The inverse of `for_display`."""
        whole = replace(self.target, bits=16)
        frame = self._scaled(frame_of(planes, self.layout, self.colour), planar_name(whole))
        levels = [plane / np.float32(whole.peak) for plane in planes_of(frame, whole.dtype)]
        curved = levels[: len(levels) - whole.alpha] if self.new_colour.transfer != self.colour.transfer else []
        light = (np.where(level < 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4) for level in curved)
        return (*light, *levels[len(curved) :])
