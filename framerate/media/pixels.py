"""Between FFmpeg's pixel formats and planes of samples."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from framerate.core.errors import InputError
from framerate.core.frames import Colour, Frame, Layout, Planes

SUBSAMPLINGS = {(1, 1): "444", (2, 1): "422", (2, 2): "420", (1, 2): "440", (4, 1): "411", (4, 4): "410"}
LIMITED, FULL = 1, 2
RGB_MATRIX, BT709, UNSPECIFIED = 0, 1, 2
SCALER_MATRICES = {1: Colorspace.ITU709, 5: Colorspace.ITU601, 6: Colorspace.ITU601, 9: Colorspace.BT2020}
LINEAR, SRGB = 8, 13
THUMBNAIL = (64, 36)
LARGEST_HALF = 65504


def describe(name: str, width: int, height: int) -> Layout:
    """What a pixel format can hold."""
    format = av.VideoFormat(name, 16, 16)
    if format.has_palette:
        return Layout(width, height, "rgb", alpha=True)
    count, bits = len(format.components), max(component.bits for component in format.components)
    bits = 32 if _is_float(name) else min(bits, 16)
    if format.is_rgb or format.is_bayer or name.startswith("xyz"):
        return Layout(width, height, "rgb", bits, alpha=count == 4)
    if count < 3:
        return Layout(width, height, "grey", bits, alpha=count == 2)
    subsampling = (16 // format.chroma_width(16), 16 // format.chroma_height(16))
    return Layout(width, height, "yuv", bits, count == 4, subsampling)


def _is_float(name: str) -> bool:
    return "f16" in name or "f32" in name


def planar_name(layout: Layout) -> str:
    if layout.family == "yuv":
        stem = f"yuv{'a' * layout.alpha}{SUBSAMPLINGS[layout.subsampling]}p"
    else:
        stem = "gray" if layout.family == "grey" else f"gbr{'a' * layout.alpha}p"
    return stem if layout.bits == 8 else f"{stem}{'f' * layout.is_float}{layout.bits}le"


def working_layout(source: Layout) -> Layout:
    """The nearest layout that FFmpeg has a planar format for, with nothing lost."""
    if source.family == "grey" and source.alpha:
        source = replace(source, family="rgb")
    for subsampling in (source.subsampling, (1, 1)):
        for bits in (8, 10, 12, 14, 16, 32):
            layout = replace(source, bits=bits, subsampling=subsampling)
            if bits >= source.bits and planar_name(layout) in av.video.format.names:
                return layout
    raise AssertionError(source)


def colour_of(frame: av.VideoFrame) -> Colour:
    levels = FULL if frame.format.name.startswith("yuvj") else frame.color_range
    known = (code if code not in (0, 3) else UNSPECIFIED for code in (frame.color_primaries, frame.color_trc))
    return Colour(levels, frame.colorspace, *known)


def tag(target: av.VideoFrame | av.VideoCodecContext, colour: Colour) -> None:
    target.color_range, target.colorspace = colour.range, colour.matrix
    target.color_primaries, target.color_trc = colour.primaries, colour.transfer


def planes_of(frame: av.VideoFrame, dtype: np.dtype) -> Planes:
    """Views of a planar frame's memory."""
    return tuple(np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes)  # type: ignore[call-overload]


def frame_of(planes: Planes, layout: Layout, colour: Colour) -> av.VideoFrame:
    frame = av.VideoFrame(layout.width, layout.height, planar_name(layout))
    for target, plane in zip(planes_of(frame, layout.dtype), planes, strict=True):
        target[...] = plane
    tag(frame, colour)
    return frame


def for_display(planes: Planes, layout: Layout, colour: Colour) -> Planes:
    """Float planes clipped to what integer samples can hold, and with sRGB's curve if they were linear light."""
    clipped = tuple(np.clip(plane, 0, 1) for plane in planes)
    if colour.transfer != LINEAR:
        return clipped
    lights = clipped[: len(planes) - layout.alpha]
    curved = (np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055) for light in lights)
    return (*curved, *clipped[len(lights) :])


def _float_planes(frame: av.VideoFrame, layout: Layout) -> Planes:
    """By hand, since the scaler clips at 1. One sample that is no number would spoil all that is mixed with it."""
    format = frame.format
    dtype = np.dtype(f"{'>' if format.is_big_endian else '<'}f{format.components[0].bits // 8}")
    if format.is_planar:
        planes = planes_of(frame, dtype)
    else:
        count = len(format.components)
        rows = np.frombuffer(frame.planes[0], dtype).reshape(frame.height, -1)  # type: ignore[call-overload]
        order = {1: (0,), 2: (0, 0, 0, 1), 3: (1, 2, 0), 4: (1, 2, 0, 3)}[count]
        planes = tuple(rows[:, channel : frame.width * count : count] for channel in order)
    if [plane.shape for plane in planes] != layout.shapes:
        raise InputError("its pictures differ in size or in their channels")
    return tuple(
        np.nan_to_num(plane.astype(layout.dtype), copy=False, posinf=LARGEST_HALF, neginf=-LARGEST_HALF)
        for plane in planes
    )


class Unpacker:
    """Turns decoded frames of any size and format into planes of one layout, with small views of them."""

    def __init__(self, layout: Layout, colour: Colour) -> None:
        self.layout, self.colour = layout, colour
        self.formats = {planar_name(layout), planar_name(layout).replace("yuv", "yuvj")}
        self.planar, self.reducer, self.thumbnailer = (VideoReformatter() for _ in range(3))
        step = 4 if min(layout.width, layout.height) > 600 else 2
        self.reduced_size = [max(1, side // step // 16) * 16 for side in (layout.width, layout.height)]

    def frame(self, decoded: av.VideoFrame, time: Fraction, duration: Fraction) -> Frame:
        planes = self.planes(decoded)
        views = self.small_views(planes) if self.layout.is_float else self._views_of(decoded)
        return Frame(planes, time, duration, *views)

    def planes(self, frame: av.VideoFrame) -> Planes:
        layout = self.layout
        if layout.is_float and _is_float(frame.format.name):
            return _float_planes(frame, layout)
        own, usual = colour_of(frame), self.colour
        levels, matrix = own.range, None
        if layout.family == "yuv":  # a broadcast may go from standard to high definition
            levels = usual.range if own.range and usual.range else levels
            if own.matrix != usual.matrix and own.matrix in SCALER_MATRICES:
                matrix = SCALER_MATRICES.get(usual.matrix)
        is_ready = frame.format.name in self.formats and (frame.width, frame.height) == (layout.width, layout.height)
        if not is_ready or matrix or levels != own.range:
            frame = self.planar.reformat(
                frame, layout.width, layout.height, planar_name(layout), dst_colorspace=matrix,
                interpolation="LANCZOS", src_color_range=own.range, dst_color_range=levels,
            )  # fmt: skip
        return planes_of(frame, layout.dtype)

    def small_views(self, planes: Planes) -> tuple[np.ndarray, np.ndarray]:
        """`Frame.reduced` and `Frame.thumbnail`."""
        layout = self.layout
        if layout.is_float:
            layout = replace(layout, bits=8, alpha=False)
            planes = tuple(self._as_seen(plane) * 255 + 0.5 for plane in planes[: len(layout.shapes)])
        return self._views_of(frame_of(planes, layout, self.colour))

    def _as_seen(self, plane: np.ndarray) -> np.ndarray:
        """In 0..1. Linear light is compressed, so that both shadows and highlights show their changes."""
        if self.colour.transfer != LINEAR:
            return np.clip(plane, 0, 1)
        light = np.maximum(plane, 0)
        return np.sqrt(light / (1 + light))

    def _views_of(self, frame: av.VideoFrame) -> tuple[np.ndarray, np.ndarray]:
        frame.colorspace = UNSPECIFIED  # the scaler refuses some matrices, and any will do here
        width, height = self.reduced_size
        reduced = self.reducer.reformat(frame, width, height, "yuv420p", interpolation="AREA", threads=1)
        thumbnail = self.thumbnailer.reformat(reduced, *THUMBNAIL, format="yuv444p", interpolation="AREA", threads=1)
        byte = np.dtype("u1")
        luma, *chroma = planes_of(reduced, byte)
        return np.block([[luma], chroma]), np.array(planes_of(thumbnail, byte), np.float32)
