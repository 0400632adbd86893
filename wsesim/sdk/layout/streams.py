"""The host's streams. Each has a PE of its own, which buffers wavelets between the host and a port."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

from wsesim.errors import CompileError, Source
from wsesim.frontends.csl.device.build import LIBRARY
from wsesim.image.isa import RAMP, WEST
from wsesim.sdk.layout.colors import Color, Paint
from wsesim.sdk.layout.geometry import Pe, distance, links_in, neighbour, opposite
from wsesim.sdk.layout.nets import Connection
from wsesim.sdk.layout.regions import CodeRegion, PortHandle

DEFAULT_BUFFER_WORDS, MAX_BUFFER_WORDS = 1024, 10_000


@dataclass(frozen=True)
class Stream:
    """`port` is None for one that is asked for by a PE and a color, whose region may yet move."""

    name: str
    is_input: bool
    color: Color
    port: PortHandle | None
    place: Pe | None  # of its own PE if it has a port, and else of the program's
    buffer_words: int
    source: Source

    def region_in(self, connection: Connection) -> CodeRegion:
        """The stream's own, at the host's end of the connection that `attach` has made."""
        return (connection.tx if self.is_input else connection.rx).region


def port_at(stream: Stream, region: CodeRegion, pe: Pe) -> PortHandle:
    """A port for one PE of a region, with the routes that the color has there."""
    name, is_input = stream.color.get_global_name(), stream.is_input
    paint = Paint(((1 << RAMP, 1 << RAMP),), stream.source)
    for color, paints in region.paints.items():
        if color.get_global_name() == name:
            paint = paints.get(pe, paint)
    for port in region.ports.values():
        if (port.color.get_global_name(), port.is_input) == (name, is_input) and pe in port.own_pes:
            paint = port.facing(port.side)
    sides = paint.inputs if is_input else paint.outputs
    if sides.bit_count() > 1:
        rule = f"{name} {'comes from' if is_input else 'goes to'} several sides of PE {region.in_layout(pe)}"
        raise CompileError(rule, "paint it with one, which the stream takes", stream.source)
    side = next(iter(links_in(sides)), WEST)
    paint = paint.with_inputs(0) if is_input else paint.with_outputs(0)
    return PortHandle(stream.name, region, stream.color, is_input, side, [pe], paint, 0)


def attach(stream: Stream, port: PortHandle, pe: Pe) -> Connection:
    """Make the stream's region at `pe`, and connect it."""
    region = CodeRegion(str(LIBRARY / "wsesim" / "stream.csl"), stream.name, 1, 1)
    region.source = stream.source
    region.place(*pe)
    region.set_param_all("is_input", int(stream.is_input))
    region.set_param_all("buffer_words", stream.buffer_words)
    region.set_param_all("fabric", port.color)
    ramp = (1 << RAMP, 0) if stream.is_input else (0, 1 << RAMP)
    own = replace(port, region=region, is_input=not port.is_input, own_pes=[(0, 0)])
    own.paint, own.side = Paint((ramp,), stream.source), opposite(port.side)
    region.ports[own.name, own.is_input] = own
    return Connection(own, port, stream.source) if stream.is_input else Connection(port, own, stream.source)


def free_pe(port: PortHandle, taken: Container[Pe], mesh: tuple[int, int], source: Source) -> Pe:
    """The nearest one to the port, and among equals to its edge."""
    (pe,) = port.pes
    doorstep = neighbour(pe, port.side)
    behind = {neighbour(pe, side) for side in links_in(port.paint.inputs | port.paint.outputs)}
    for reach in range(1, sum(mesh)):
        ring = {(x, y) for x, y in _ring(pe, reach) if 0 <= x < mesh[0] and 0 <= y < mesh[1]}
        if free := [each for each in ring - behind if each not in taken]:
            return min(free, key=lambda each: (distance(each, doorstep), each))
    raise CompileError("no PE is free for the stream", "leave one out of the regions", source)


def _ring(centre: Pe, reach: int) -> Iterator[Pe]:
    for across in range(-reach, reach + 1):
        for down in (reach - abs(across), abs(across) - reach):
            yield centre[0] + across, centre[1] + down
