"""Stating a 360-degree projection and a stereo layout in a container's header.

PyAV has no setter for them, but copies them between streams. So they are read from a Matroska header made here.
"""

from __future__ import annotations

import io
import struct
from pathlib import Path

import av
from av.bitstream import BitStreamFilterContext

from framerate.media.encoder import VideoFormat
from framerate.media.info import Spherical, Stereo

CODEC_IDS = {
    "h264": "V_MPEG4/ISO/AVC",
    "hevc": "V_MPEGH/ISO/HEVC",
    "av1": "V_AV1",
    "vp9": "V_VP9",
    "vp8": "V_VP8",
    "mpeg4": "V_MPEG4/ISO/ASP",
    "ffv1": "V_FFV1",
}
SAMPLE_ENTRY_REACH = 2**14  # bytes from the start of an MP4 whose index comes first
PROJECTION_TYPES = {"equirectangular": 1, "tiled equirectangular": 1, "cubemap": 2}
# With the left eye first, and with the right.
STEREO_MODES = {
    "side by side": (1, 11),
    "top and bottom": (3, 2),
    "checkerboard": (5, 4),
    "interleaved lines": (7, 6),
    "interleaved columns": (9, 8),
}
ELEMENTS = {
    "EBML": 0x1A45DFA3,
    "DocType": 0x4282,
    "Segment": 0x18538067,
    "Tracks": 0x1654AE6B,
    "TrackEntry": 0xAE,
    "TrackNumber": 0xD7,
    "TrackType": 0x83,
    "CodecID": 0x86,
    "Video": 0xE0,
    "PixelWidth": 0xB0,
    "PixelHeight": 0xBA,
    "StereoMode": 0x53B8,
    "Projection": 0x7670,
    "ProjectionType": 0x7671,
    "ProjectionPrivate": 0x7672,
    "ProjectionPoseYaw": 0x7673,
    "ProjectionPosePitch": 0x7674,
    "ProjectionPoseRoll": 0x7675,
    "Cluster": 0x1F43B675,
    "Timestamp": 0xE7,
}


def state_projection(stream: av.VideoStream, format: VideoFormat) -> list[str]:
    """Call it before the encoder is opened. Gives what could not be stated."""
    info, container = format.info, format.container
    spherical, stereo = info.spherical, info.stereo
    is_held = format.encoding.codec in CODEC_IDS and (container.is_matroska or container.muxer == "mp4")
    projection = _projection(spherical) if spherical and is_held and spherical.projection in PROJECTION_TYPES else b""
    layout = _stereo_mode(stereo) if stereo and is_held and _holds(container.muxer, stereo) else b""
    if projection or layout:
        video = _ebml(PixelWidth=info.layout.width, PixelHeight=info.layout.height) + layout + projection
        track = _ebml(TrackNumber=1, TrackType=1, CodecID=CODEC_IDS[format.encoding.codec].encode(), Video=video)
        segment = _ebml(Tracks=_ebml(TrackEntry=track), Cluster=_ebml(Timestamp=0))
        with av.open(io.BytesIO(_ebml(EBML=_ebml(DocType=b"matroska"), Segment=segment)), "r", "matroska") as header:
            BitStreamFilterContext("null", header.streams.video[0], stream)
    lost = {"the spherical projection": spherical and not projection, "the stereoscopic layout": stereo and not layout}
    return [name for name, is_lost in lost.items() if is_lost]


def settle_stereo_layout(path: Path) -> None:
    """FFmpeg follows MP4's `st3d` with Apple's `vexu`, which names no packing, so readers forget it again."""
    with path.open("r+b") as file:
        head = file.read(SAMPLE_ENTRY_REACH)
        if 0 < head.find(b"st3d") < (place := head.find(b"vexu")):
            file.seek(place)
            file.write(b"free")


def _holds(muxer: str, stereo: Stereo) -> bool:
    is_plain = stereo.packing in ("side by side", "top and bottom")
    if muxer == "mp4":
        return is_plain and not stereo.is_inverted
    return is_plain if muxer == "webm" else stereo.packing in STEREO_MODES


def _stereo_mode(stereo: Stereo) -> bytes:
    return _ebml(StereoMode=STEREO_MODES[stereo.packing][stereo.is_inverted])


def _projection(spherical: Spherical) -> bytes:
    left, top, right, bottom = spherical.bounds
    details = (0, spherical.padding) if spherical.projection == "cubemap" else (top, bottom, left, right)
    yaw, pitch, roll = (struct.pack(">d", angle / 2**16) for angle in (spherical.yaw, spherical.pitch, spherical.roll))
    return _ebml(
        Projection=_ebml(
            ProjectionType=PROJECTION_TYPES[spherical.projection],
            ProjectionPrivate=struct.pack(f">4x{len(details)}I", *details),
            ProjectionPoseYaw=yaw,
            ProjectionPosePitch=pitch,
            ProjectionPoseRoll=roll,
        )
    )


def _ebml(**elements: bytes | int) -> bytes:
    written = b""
    for name, value in elements.items():
        data = value.to_bytes(4) if isinstance(value, int) else value
        written += ELEMENTS[name].to_bytes(4).lstrip(b"\0") + (0x4000 | len(data)).to_bytes(2) + data
    return written
