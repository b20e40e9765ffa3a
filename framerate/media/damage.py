"""Signs of truncation and damage that FFmpeg passes over without an error."""

from __future__ import annotations

from fractions import Fraction

import av
from av.container import InputContainer

from framerate.media.demux import Origin, seconds

TS_PACKETS = {188: 0, 192: 4, 204: 0}  # sizes, and where each has its sync byte
LARGEST_PADDING = 512  # bytes between two Matroska packets


class Inspector:
    """Watches the packets of one reading go by."""

    def __init__(self, origin: Origin, container: InputContainer, video: av.VideoStream) -> None:
        self.origin, self.container, self.video = origin, container, video
        self.format = container.format.name
        self.end = self.video_end = Fraction(0)
        self.last_video_stamp = self.last_byte = 0
        self.next_position: int | None = None
        self.skipped_bytes = False

    def is_broken(self, packet: av.Packet) -> bool:
        """Whether this packet is cut short, or video before it was lost."""
        self.last_byte = (packet.pos or 0) + packet.size
        time = seconds(packet)
        if time is None:
            return packet.is_corrupt
        end, is_video = time + (packet.duration or 0) * packet.time_base, packet.stream.index == self.video.index
        lost = False
        if self.format.startswith("matroska") and packet.pos is not None:
            # The demuxer skips what it cannot parse: a hole in both the bytes and the times.
            if self.next_position is not None and packet.pos > self.next_position + LARGEST_PADDING:
                self.skipped_bytes = True
            extra = sum(data.data_size for data in packet.iter_sidedata())
            is_laced = self.next_position is not None and packet.pos < self.next_position
            self.next_position = packet.size + extra + (self.next_position or 0 if is_laced else packet.pos)
            if is_video:
                lost = (
                    self.skipped_bytes
                    and packet.is_keyframe
                    and time > self.video_end + (end - time) / 2 + Fraction(1, 100)
                )
                self.skipped_bytes = False
        self.end = max(self.end, end)
        if is_video:
            self.video_end, self.last_video_stamp = max(self.video_end, end), packet.dts or 0
        # Joined recordings break a transport stream's packet counters; its decoder finds real damage.
        return lost or (packet.is_corrupt and self.format != "mpegts")

    def is_truncated(self, step: Fraction) -> bool:
        """After the last packet: whether the header promised more."""
        video, slack = self.video, 3 * step / 2
        assert video.time_base is not None
        if self.format.startswith("mov") and video.duration:
            # Fragments are not counted in the header, and their index states when they end, not how long they last.
            is_fragmented = len(video.index_entries) > video.frames
            start = 0 if is_fragmented else video.start_time or 0
            return self.video_end + slack < (start + video.duration) * video.time_base
        if self.format.startswith("matroska") and self.container.duration and self.origin.states_its_length:
            return self.end + slack + Fraction(1, 20) < Fraction(self.container.duration, av.time_base)
        head = self.origin.head
        size = self.origin.pipe.count if self.origin.pipe else self.origin.path.stat().st_size
        if self.format == "yuv4mpegpipe":
            return size > self.last_byte
        if self.format == "avi":
            stated = int.from_bytes(head[4:8], "little")
            is_open_ended = stated in (0, 2**32 - 1)
            is_short = (video.frames - self.last_video_stamp) * video.time_base > 1 + slack
            return not is_open_ended and (size < stated + 8 or (size > 2**30 and is_short))
        if self.format == "gif" and not self.origin.pipe:
            with self.origin.path.open("rb") as file:
                file.seek(max(0, size - 64))
                return b"\0;" not in file.read()
        units = (unit for unit, sync in TS_PACKETS.items() if head[sync::unit][:2] == b"GG")
        return self.format == "mpegts" and size % next(units, 1) != 0
