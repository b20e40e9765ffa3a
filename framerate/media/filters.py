"""A chain of FFmpeg filters. Its arguments are always ours, never a user's text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

import av
from av.filter import Graph
from av.filter.context import FilterContext

F = TypeVar("F", av.VideoFrame, av.AudioFrame)
Filter = tuple[str, str | None]


class Chain(Generic[F]):
    """Builds its graph from the first frame, and again if the frames' format changes."""

    def __init__(self, filters: Sequence[Filter]) -> None:
        self.filters = filters
        self.graph: Graph | None = None
        self.signature: tuple = ()

    def link(self, graph: Graph, source: FilterContext, sink: FilterContext) -> None:
        graph.link_nodes(source, *(graph.add(*step) for step in self.filters), sink)

    def push(self, frame: F | None) -> Iterator[F]:
        """What comes out for this frame. None flushes."""
        if frame is None:
            yield from self._pull(None)
            self.graph, self.signature = None, ()
            return
        if isinstance(frame, av.VideoFrame):
            kind = "buffer"
            arguments = (
                f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:pixel_aspect=1/1"
                f":colorspace={frame.colorspace}:range={frame.color_range}"
            )
        else:
            kind = "abuffer"
            layout = frame.layout.name.replace(" channels", "C")
            arguments = f"sample_rate={frame.sample_rate}:sample_fmt={frame.format.name}:channel_layout={layout}"
        if (kind, arguments) != self.signature:
            yield from self.push(None)
            self.graph, self.signature = Graph(), (kind, arguments)
            source = self.graph.add(kind, f"{arguments}:time_base={frame.time_base}")
            self.link(self.graph, source, self.graph.add(f"{kind}sink"))
            self.graph.configure()
        yield from self._pull(frame)

    def _pull(self, frame: F | None) -> Iterator[F]:
        if self.graph is not None:
            self.graph.push(frame)
            try:
                while True:
                    yield self.graph.pull()  # type: ignore[misc]
            except (av.BlockingIOError, av.EOFError):
                return

    def run(self, frames: Iterable[F]) -> Iterator[F]:
        for frame in frames:
            yield from self.push(frame)
        yield from self.push(None)


class Palette(Chain[av.VideoFrame]):
    """Gives each frame its own 256 colours, for GIF."""

    def link(self, graph: Graph, source: FilterContext, sink: FilterContext) -> None:
        split, make = graph.add("split"), graph.add("palettegen", "stats_mode=single")
        use = graph.add("paletteuse", "new=1:dither=bayer:bayer_scale=5")
        super().link(graph, source, split)
        split.link_to(use, 0, 0)
        split.link_to(make, 1, 0)
        make.link_to(use, 0, 1)
        use.link_to(sink)
