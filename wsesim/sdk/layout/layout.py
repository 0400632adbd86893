"""`SdkLayout`, which gathers regions, connections and streams until it is compiled."""

from __future__ import annotations

import os
from collections.abc import Sequence
from enum import Enum
from typing import Any

from wsesim.backend.mesh import check_mesh
from wsesim.errors import Source, quoted
from wsesim.files import PathLike
from wsesim.sdk.artifacts import Artifacts, Description, clear_artifacts
from wsesim.sdk.layout.arguments import expect, list_of, refusal, whole
from wsesim.sdk.layout.colors import Color
from wsesim.sdk.layout.compiling import compile_layout
from wsesim.sdk.layout.geometry import IntVector, Pe
from wsesim.sdk.layout.nets import Connection
from wsesim.sdk.layout.regions import CodeRegion, PortHandle
from wsesim.sdk.layout.streams import DEFAULT_BUFFER_WORDS, MAX_BUFFER_WORDS, Stream
from wsesim.sdk.platforms import SdkCompileArtifacts, SdkExecutionPlatform, SdkTarget
from wsesim.sdk.session import Session


class FP16TYPE(Enum):
    F16 = "f16"
    BF16 = "bf16"
    CB16 = "cb16"


class SdkLayout:
    def __init__(self, platform: SdkExecutionPlatform | SdkTarget, **_: Any) -> None:
        target = platform.target if isinstance(platform, SdkExecutionPlatform) else platform
        if not isinstance(target, SdkTarget):
            rule = f"{quoted(platform)} is neither a platform nor a target, and wsesim reads no fabric files"
            raise refusal(rule, "give get_platform(...), or a member of SdkTarget")
        self._machine = Session.current().machine_for(target.value)
        self._regions: dict[str, CodeRegion] = {}
        self._connections: list[Connection] = []
        self._streams: dict[str, Stream] = {}
        self._taken: dict[PortHandle, Source] = {}

    def create_code_region(self, source: PathLike, name: str, width: int, height: int) -> CodeRegion:
        """It lies at (0, 0) until it is placed."""
        expect("the name", name, str)
        if not isinstance(source, str | os.PathLike) or not os.path.isfile(source):
            raise refusal(f"there is no file {quoted(source)}", "give its path from the working folder")
        if name in self._regions:
            raise refusal(f"there is already a region {name}", "give each its own name")
        size = whole("the width", width, 1), whole("the height", height, 1)
        check_mesh(*size, self._machine, Source.of_caller())
        region = self._regions[name] = CodeRegion(os.fspath(source), name, *size)
        return region

    def hstack(self, children: Sequence[CodeRegion], origin: IntVector | None = None) -> int:
        """Place regions from west to east, and return their width."""
        x, y = self._start(children, origin)
        width = 0
        for child in children:
            child.place(x + width, y)
            width += child.width
        return width

    def vstack(self, children: Sequence[CodeRegion], origin: IntVector | None = None) -> int:
        """Place regions from north to south, and return their height."""
        x, y = self._start(children, origin)
        height = 0
        for child in children:
            child.place(x, y + height)
            height += child.height
        return height

    def connect(self, tx: PortHandle, rx: PortHandle) -> None:
        """The first PE of one port sends to the first of the other, and so on."""
        self._check_port(tx, is_input=False)
        self._check_port(rx, is_input=True)
        for what, sent, taken in (
            ("data sizes", tx.size, rx.size),
            ("PEs", len(tx.own_pes), len(rx.own_pes)),
        ):
            if sent != taken:
                rule = f"the ports {tx.name} and {rx.name} differ in their {what}: {sent} and {taken}"
                raise refusal(rule, "make the two agree")
        self._taken[tx] = self._taken[rx] = source = Source.of_caller()
        self._connections.append(Connection(tx, rx, source))

    def create_input_stream(
        self, port: PortHandle, io_loc: IntVector | None = None, io_buffer_size: int = DEFAULT_BUFFER_WORDS
    ) -> str:
        return self._stream_of_port(True, port, io_loc, io_buffer_size)

    def create_output_stream(
        self, port: PortHandle, io_loc: IntVector | None = None, io_buffer_size: int = DEFAULT_BUFFER_WORDS
    ) -> str:
        return self._stream_of_port(False, port, io_loc, io_buffer_size)

    def create_input_stream_from_loc(self, loc: IntVector, color: Color, prefix: str = "") -> str:
        return self._stream_of_pe(True, loc, color, prefix)

    def create_output_stream_from_loc(self, loc: IntVector, color: Color, prefix: str = "") -> str:
        return self._stream_of_pe(False, loc, color, prefix)

    def compile(
        self,
        out_prefix: PathLike,
        libs: Sequence[str] = (),
        cslc_prefix: str = "",
        save_port_map: bool = False,
        f16_type: FP16TYPE = FP16TYPE.F16,
    ) -> SdkCompileArtifacts:
        """Write the folder `out_prefix`, which always has the ports. `libs` are folders to import from."""
        if not isinstance(out_prefix, str | os.PathLike):
            raise refusal(f"out_prefix cannot be {quoted(out_prefix)}", "give the path of a folder")
        if f16_type not in (FP16TYPE.F16, FP16TYPE.BF16):
            raise refusal(f"wsesim does not support f16_type={f16_type}", "use F16 or BF16")
        if not self._regions:
            raise refusal("the layout has no code", "call create_code_region first")
        folders = [os.path.abspath(each) for each in list_of("libs", libs, str)]
        clear_artifacts(out_prefix)
        regions, streams = list(self._regions.values()), list(self._streams.values())
        compiled = compile_layout(regions, self._connections, streams, self._machine, folders, f16_type.value)
        description = Description(colors=compiled.colors, memcpy=False, ports=compiled.ports)
        Artifacts.of(compiled.image).write(out_prefix, description)
        return SdkCompileArtifacts(os.path.abspath(out_prefix))

    def _start(self, children: Sequence[CodeRegion], origin: IntVector | None) -> Pe:
        if not list_of("the children", children, CodeRegion):
            raise refusal("there is nothing to stack", "give one region or more")
        return (children[0].x, children[0].y) if origin is None else _pe("the origin", origin)

    def _check_port(self, port: PortHandle, is_input: bool) -> None:
        expect("a port", port, PortHandle)
        if port.is_input != is_input:
            side = "input" if is_input else "output"
            raise refusal(f"{port.name} is no {side} port", f"give one from create_{side}_port")
        if self._regions.get(port.region.name) is not port.region:
            raise refusal(f"the port {port.name} belongs to another layout", "use this layout's regions")
        if port in self._taken:
            raise refusal(f"the port {port.name} is already connected at {self._taken[port]}", "use another")

    def _stream_of_port(self, is_input: bool, port: PortHandle, place: IntVector | None, words: int) -> str:
        self._check_port(port, is_input)
        if len(port.own_pes) > 1:
            rule = f"a stream needs a port of one PE, and {port.name} has {len(port.own_pes)}"
            raise refusal(rule, "pass the data through a region of one PE")
        if (words := whole("io_buffer_size", words, 1)) > MAX_BUFFER_WORDS:
            raise refusal(
                f"a buffer of {words:,} wavelets does not fit a PE", f"give {MAX_BUFFER_WORDS:,} at most"
            )
        pe = None if place is None else _pe("io_loc", place)
        name = self._add_stream(port.name, is_input, port.color, port, pe, words)
        self._taken[port] = Source.of_caller()
        return name

    def _stream_of_pe(self, is_input: bool, loc: IntVector, color: Color, prefix: str) -> str:
        expect("the color", color, Color)
        x, y = _pe("loc", loc)
        name = f"{prefix}{color.get_global_name()}_{x}_{y}"
        return self._add_stream(name, is_input, color, None, (x, y), DEFAULT_BUFFER_WORDS)

    def _add_stream(
        self, stem: str, is_input: bool, color: Color, port: PortHandle | None, pe: Pe | None, words: int
    ) -> str:
        if (name := f"{stem}_{'in' if is_input else 'out'}") in self._streams:
            raise refusal(f"there is already a stream {name}", "give one of them a prefix")
        self._streams[name] = Stream(name, is_input, color, port, pe, words, Source.of_caller())
        return name


def _pe(what: str, place: IntVector) -> Pe:
    expect(what, place, IntVector)
    return whole("x", place.x, 0), whole("y", place.y, 0)
