"""From placed regions and their connections to an image, through the CSL compiler."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from wsesim.backend.mesh import check_mesh
from wsesim.errors import CompileError, Source, suggest
from wsesim.frontends.csl.compiler import compile_rectangle, reporting
from wsesim.frontends.csl.device.build import Build
from wsesim.frontends.csl.device.rectangle import Rectangle, TileCode
from wsesim.frontends.csl.device.routes import ColorConfig
from wsesim.frontends.csl.language import types
from wsesim.frontends.csl.language.values import Value
from wsesim.image.contents import Image
from wsesim.image.isa import SWITCH_POSITIONS
from wsesim.machine import Machine
from wsesim.sdk.artifacts import HostPort
from wsesim.sdk.layout.colors import Color, Paint
from wsesim.sdk.layout.geometry import Pe
from wsesim.sdk.layout.nets import Connection, Net, Nets
from wsesim.sdk.layout.regions import CodeRegion
from wsesim.sdk.layout.streams import Stream, attach, free_pe, port_at


@dataclass
class Compiled:
    image: Image
    ports: dict[str, HostPort]
    colors: dict[str, int]  # by global name


def compile_layout(
    regions: Sequence[CodeRegion],
    connections: Sequence[Connection],
    streams: Sequence[Stream],
    machine: Machine,
    import_paths: Sequence[str],
    fp16_format: str,
) -> Compiled:
    owners: dict[Pe, CodeRegion] = {}
    for region in regions:
        _claim(owners, region, machine)
    attached = _attach_streams(streams, owners, machine)
    own = {stream: stream.region_in(connection) for stream, connection in attached.items()}
    regions = [*regions, *own.values()]
    nets = Nets(regions, [*connections, *attached.values()], machine)
    ports = {}
    for stream, region in own.items():
        color = nets.spare(stream.source)
        ports[stream.name] = HostPort(color, region.x, region.y, stream.is_input)
        region.set_param_all("host", color)
    build = Build(machine, import_paths, None, (0, 0), types.NAMED[fp16_format])
    width, height = np.max([*owners, *(pe for net in nets.all for pe in net.paints)], axis=0) + 1
    rectangle = build.rectangle = Rectangle(int(width), int(height), Source.of_caller())
    for net in nets.all:
        for (x, y), paint in net.paints.items():
            rectangle.routes.add(net.number or 0, _config(paint), (y, x))
    streamed = [nets[each.tx.color] for each in attached.values()]
    with reporting():
        for region in regions:
            _set_code(build, rectangle, region, nets, streamed)
        image = compile_rectangle(build, rectangle, regions[0].path, {}, memcpy=False)
    for region in regions:
        for name, (data, source) in region.symbols.items():
            _set_symbol(image, region, name, data, source)
    return Compiled(image, ports, nets.numbers())


def _claim(owners: dict[Pe, CodeRegion], region: CodeRegion, machine: Machine) -> None:
    check_mesh(region.x + region.width, region.y + region.height, machine, region.source)
    for pe in map(region.in_layout, region.parameters):
        if (other := owners.setdefault(pe, region)) is not region:
            rule = f"the regions {other.name} and {region.name} overlap at PE {pe}"
            raise CompileError(rule, "move one with place(x, y)", region.source)


def _attach_streams(
    streams: Sequence[Stream], owners: dict[Pe, CodeRegion], machine: Machine
) -> dict[Stream, Connection]:
    """Those that say where their PE is go first."""
    attached = {}
    for stream in sorted(streams, key=lambda stream: not (stream.port and stream.place)):
        port, pe = stream.port, stream.place
        if port is None:
            if pe is None or pe not in owners:
                raise CompileError(f"no region has the PE {pe}", "place one there", stream.source)
            region = owners[pe]
            port, pe = port_at(stream, region, (pe[0] - region.x, pe[1] - region.y)), None
        pe = pe or free_pe(port, owners, machine.room, stream.source)
        attached[stream] = attach(stream, port, pe)
        _claim(owners, stream.region_in(attached[stream]), machine)
    return attached


@cache
def _config(paint: Paint) -> ColorConfig:
    """A switch position holds only what it changes, and at least one side, or it would not exist."""
    positions = [paint.positions[0]]
    for (old_inputs, old_outputs), (inputs, outputs) in pairwise(paint.positions):
        changes = (0 if inputs == old_inputs else inputs), (0 if outputs == old_outputs else outputs)
        positions.append(changes if any(changes) else (inputs, 0 if inputs else outputs))
    return ColorConfig((*positions, *[(0, 0)] * (SWITCH_POSITIONS - len(positions))), source=paint.source)


def _set_code(
    build: Build, rectangle: Rectangle, region: CodeRegion, nets: Nets, streamed: list[Net]
) -> None:
    """SDK 1.4 declares a color's parameter as a `color`, and later ones as an integer.

    That also tells how many operands of 16 bits a wavelet of the host's streams holds: one, or two.
    """
    members = build.file(region.path).members

    def is_color(name: str) -> bool | None:
        declared = getattr(members.get(name), "type", None)
        return declared and (declared.kind, declared.parts) == ("name", ("color",))

    for pe, given in region.parameters.items():
        x, y = region.in_layout(pe)
        parameters = {}
        for name, each in sorted(given.items()):
            number = (nets[each].number or 0) if isinstance(each, Color) else each
            parameters[name] = Value(types.COLOR if is_color(name) else types.INT, number)
        dialects = {is_color(name) for name, each in given.items() if isinstance(each, Color)} - {None}
        is_packed = not dialects.pop() if len(dialects) == 1 else None
        packing = {net.number or 0: is_packed for net in streamed if (x, y) in net.users}
        rectangle.set_code(TileCode(region.path, parameters, region.source, packing), (y, x))


def _set_symbol(image: Image, region: CodeRegion, name: str, data: np.ndarray, source: Source) -> None:
    """The data's bits become the start of the symbol."""
    window = np.s_[region.y : region.y + region.height, region.x : region.x + region.width]
    bits = data.view(np.uint8)
    for number in np.unique(image.placement[window]):
        symbols = image.kernels[number].symbols
        if name not in symbols:
            raise CompileError(f"{region.name} has no symbol {name}", suggest(name, symbols), source)
        symbol = symbols[name]
        if bits.shape[-1] > symbol.bytes:
            rule = f"each PE gets {bits.shape[-1]:,} bytes, and {name} holds {symbol.bytes:,}"
            raise CompileError(rule, "check the data's type and size", source)
        own = bits[image.placement[window] == number]
        is_alone = len(own) == np.count_nonzero(image.placement == number)  # regions may share a kernel
        was_uniform = symbol.initial is None or symbol.initial.ndim < 2
        is_uniform = is_alone and was_uniform and (own == own[0]).all()
        shape = (symbol.length,) if is_uniform else (*image.placement.shape, symbol.length)
        initial = np.zeros(shape, symbol.dtype)
        initial[...] = 0 if symbol.initial is None else symbol.initial
        target = initial if is_uniform else initial[window]
        target.view(np.uint8)[..., : bits.shape[-1]] = own[0] if is_uniform else bits
        symbols[name] = replace(symbol, initial=initial)
