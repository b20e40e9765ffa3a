"""A run of encoded video packets in a file, exactly as the encoder gave them.

A container would rewrite their framing and round their times. Each file is a header, then for each
packet: its record, its data, and a record with data for each piece of side data.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
from av.packet import PacketSideData, packet_sidedata_type_from_literal

HEADER = struct.Struct("<Q")  # packets
PACKET = struct.Struct("<qq?BQ")  # pts, dts, keyframe, pieces of side data, size
SIDE_DATA = struct.Struct("<iQ")  # FFmpeg's type, size


class PacketWriter:
    """The file is complete once it is closed."""

    def __init__(self, path: Path) -> None:
        self.file, self.count = path.open("wb"), 0
        self.file.write(HEADER.pack(0))

    def write(self, packets: Iterable[av.Packet]) -> None:
        for packet in packets:
            extras = list(packet.iter_sidedata())
            dts = packet.pts if packet.dts is None else packet.dts
            self.file.write(PACKET.pack(packet.pts, dts, packet.is_keyframe, len(extras), packet.size))
            self.file.write(packet)
            for extra in extras:
                self.file.write(SIDE_DATA.pack(packet_sidedata_type_from_literal(extra.data_type), extra.data_size))  # type: ignore[arg-type]
                self.file.write(extra)
            self.count += 1

    def close(self) -> None:
        with self.file:
            self.file.seek(0)
            self.file.write(HEADER.pack(self.count))


def read_packets(paths: Iterable[Path]) -> Iterator[av.Packet]:
    """Those of each file in turn."""
    for path in paths:
        yield from _read(path)


def _read(path: Path) -> Iterator[av.Packet]:
    with path.open("rb") as file:
        for _ in range(HEADER.unpack(file.read(HEADER.size))[0]):
            pts, dts, is_keyframe, extras, size = PACKET.unpack(file.read(PACKET.size))
            packet = av.Packet(size)
            packet.update(file.read(size))
            packet.pts, packet.dts, packet.is_keyframe = pts, dts, is_keyframe
            for _ in range(extras):
                kind, size = SIDE_DATA.unpack(file.read(SIDE_DATA.size))
                extra = PacketSideData(kind, size)  # type: ignore[call-arg]
                extra.update(file.read(size))
                extra.to_packet(packet)
            yield packet
