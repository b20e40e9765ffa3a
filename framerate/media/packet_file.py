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


def write_packets(path: Path, packets: Iterable[av.Packet]) -> int:
    """Gives their number."""
    count = 0
    with path.open("wb") as file:
        file.write(HEADER.pack(0))
        for packet in packets:
            extras = list(packet.iter_sidedata())
            dts = packet.pts if packet.dts is None else packet.dts
            file.write(PACKET.pack(packet.pts, dts, packet.is_keyframe, len(extras), packet.size))
            file.write(packet)
            for extra in extras:
                file.write(SIDE_DATA.pack(packet_sidedata_type_from_literal(extra.data_type), extra.data_size))  # type: ignore[arg-type]
                file.write(extra)
            count += 1
        file.seek(0)
        file.write(HEADER.pack(count))
    return count


def read_packets(path: Path) -> Iterator[av.Packet]:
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
