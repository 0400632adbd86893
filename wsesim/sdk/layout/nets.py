"""Giving named colors their routes and numbers. Connected colors form a net, which has one number."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from wsesim.errors import CompileError, Source
from wsesim.image.isa import LINKS
from wsesim.machine import Machine
from wsesim.sdk.layout.colors import Color, Paint
from wsesim.sdk.layout.geometry import Pe, links_in, neighbour, opposite
from wsesim.sdk.layout.paths import End, Lane, NoPath, find_paths
from wsesim.sdk.layout.regions import CodeRegion, PortHandle


@dataclass(frozen=True)
class Connection:
    tx: PortHandle
    rx: PortHandle
    source: Source


@dataclass(eq=False)
class Net:
    colors: list[Color]
    number: int | None = None
    paints: dict[Pe, Paint] = field(default_factory=dict)
    users: dict[Pe, Color] = field(default_factory=dict)  # the PEs of regions that route it or name it

    def __str__(self) -> str:
        return self.colors[0].get_global_name()

    @property
    def has_switches(self) -> bool:
        return any(len(paint.positions) > 1 for paint in self.paints.values())

    def reach(self) -> set[Pe]:
        """The PEs on which no other net may have its number: its own, and those that its routes face."""
        faced = (
            neighbour(pe, side)
            for pe, paint in self.paints.items()
            for side in links_in(paint.inputs | paint.outputs)
        )
        return {*self.users, *self.paints, *faced}


class Nets:
    """All colors of a layout, with their routes."""

    def __init__(
        self, regions: Sequence[CodeRegion], connections: Sequence[Connection], machine: Machine
    ) -> None:
        self._machine = machine
        ports = [port for region in regions for port in region.ports.values()]
        ports += [port for each in connections for port in (each.tx, each.rx)]
        uses = [use for region in regions for use in _uses(region)]
        uses += [(port.color, pe) for port in ports for pe in port.pes]
        self._by_name = _joined(list(dict.fromkeys(color for color, _ in uses)), connections)
        self.all = list(dict.fromkeys(self._by_name.values()))
        for color, pe in uses:
            self._use(color, pe)
        for region in regions:
            for color, paints in region.paints.items():
                self[color].paints |= {region.in_layout(pe): paint for pe, paint in paints.items()}
        ports_of, connections_of = defaultdict(list), defaultdict(list)
        for port in ports:
            ports_of[self[port.color]].append(port)
        for connection in connections:
            connections_of[self[connection.tx.color]].append(connection)
        for net in self.all:
            _route(net, ports_of[net], connections_of[net], machine)
        self._number()

    def __getitem__(self, color: Color) -> Net:
        return self._by_name[color.get_global_name()]

    def numbers(self) -> dict[str, int]:
        return {name: net.number or 0 for name, net in self._by_name.items()}

    def spare(self, source: Source) -> int:
        """A number that no net has."""
        if free := set(range(self._machine["router.colors"])) - {net.number for net in self.all}:
            return max(free)
        rule = "the layout uses every color, and the host's streams need one"
        raise CompileError(rule, "use fewer", source)

    def _use(self, color: Color, pe: Pe) -> None:
        other = self[color].users.setdefault(pe, color)
        names = other.get_global_name(), color.get_global_name()
        if names[0] != names[1] and None in (other.get_value(), color.get_value()):
            rule = f"connections make one color of {names[0]} and {names[1]}, and PE {pe} uses both"
            raise CompileError(rule, "give each region its own colors, with region.color(name)", color.source)

    def _number(self) -> None:
        """Each net gets the lowest number that is free wherever it reaches. Those with switches go first."""

        machine = self._machine
        taken: dict[int, set[Pe]] = defaultdict(set)
        for net in sorted(self.all, key=lambda net: (net.number is None, not net.has_switches)):
            reach = net.reach()
            if net.number is None:
                numbers = range(machine["router.colors"])
                if net.has_switches:
                    numbers = machine["router.switch_colors"]
                net.number = next((n for n in numbers if taken[n].isdisjoint(reach)), None)
            if net.number is None:
                rule = f"no color of {machine.name} is free on all PEs of {net}"
                raise CompileError(rule, "use fewer colors there, or move the regions", net.colors[0].source)
            taken[net.number] |= reach


def _uses(region: CodeRegion) -> Iterator[tuple[Color, Pe]]:
    for color, paints in region.paints.items():
        yield from ((color, region.in_layout(pe)) for pe in paints)
    for pe, given in region.parameters.items():
        yield from ((value, region.in_layout(pe)) for value in given.values() if isinstance(value, Color))


def _joined(colors: list[Color], connections: Sequence[Connection]) -> dict[str, Net]:
    """The net of each global name. Colors that are given the same value share a net too."""
    by_name: dict[str, Net] = {}
    by_value: dict[int, Color] = {}

    def join(one: Color, other: Color, source: Source) -> None:
        kept, dropped = by_name[one.get_global_name()], by_name[other.get_global_name()]
        if kept is not dropped:
            assign(kept, dropped.number, source)
            kept.colors += dropped.colors
            by_name.update({color.get_global_name(): kept for color in dropped.colors})

    def assign(net: Net, number: int | None, source: Source) -> None:
        if None not in (net.number, number) and net.number != number:
            rule = f"the color {net} would be both {net.number} and {number}"
            fix = "give colors that are connected, or named alike, one value or none"
            raise CompileError(rule, fix, source)
        if number is not None:
            net.number = number

    for color in colors:
        net = by_name.setdefault(color.get_global_name(), Net([color]))
        if (value := color.get_value()) is not None:
            assign(net, value, color.source)
            join(by_value.setdefault(value, color), color, color.source)
    for each in connections:
        join(each.tx.color, each.rx.color, each.source)
    return by_name


def _route(net: Net, ports: list[PortHandle], connections: list[Connection], machine: Machine) -> None:
    """Paint the paths of a net, and then its ports. A port that is not connected faces its edge."""
    facing = {(pe, port.is_input): port.facing(port.side) for port in ports for pe in port.pes}
    _check_apart(net, [port for each in connections for port in (each.tx, each.rx)])

    def end(port: PortHandle, pe: Pe) -> End:
        used = links_in(port.paint.inputs | port.paint.outputs)
        passes_through = (pe, not port.is_input) in facing  # then its other port names this one's side
        others = [side for side in range(LINKS) if side != port.side and not passes_through]
        return End(pe, tuple(side for side in (port.side, *others) if side not in used))

    lanes: dict[Lane, Connection] = {
        (end(each.tx, sender), end(each.rx, receiver)): each
        for each in connections
        for sender, receiver in zip(each.tx.pes, each.rx.pes, strict=True)
    }
    try:
        paths = find_paths(list(lanes), set(net.users), machine.room)
    except NoPath:  # then also cross PEs that name the color, and might route it themselves
        try:
            paths = find_paths(list(lanes), {*net.paints, *(pe for pe, _ in facing)}, machine.room)
        except NoPath as failure:
            start, goal = failure.lane
            rule = f"no path for {net} is free from PE {start.pe} to PE {goal.pe}"
            fix = "leave more room between the regions; the paths of one color cannot cross"
            raise CompileError(rule, fix, lanes[failure.lane].source) from None
    for (start, goal), path in paths.items():
        connection, pe = lanes[start, goal], start.pe
        facing[start.pe, False] = connection.tx.facing(path[0])
        facing[goal.pe, True] = connection.rx.facing(opposite(path[-1]))
        for step, onward in pairwise(path):
            pe = neighbour(pe, step)
            net.paints[pe] = Paint(((1 << opposite(step), 1 << onward),), connection.source)
    painted: dict[Pe, Paint] = {}
    for (pe, _), paint in facing.items():
        if painted.setdefault(pe, paint).positions != paint.positions:
            rule = f"this port and the one at {painted[pe].source} route {net} differently on PE {pe}"
            raise CompileError(rule, "give each port its own color", paint.source)
    net.paints |= painted


def _check_apart(net: Net, connected: list[PortHandle]) -> None:
    holders: dict[tuple[Pe, bool], PortHandle] = {}
    for port in connected:
        for pe in port.pes:
            if (other := holders.setdefault((pe, port.is_input), port)) is not port:
                rule = f"the ports {other.name} and {port.name} both connect {net} on PE {pe}"
                raise CompileError(rule, "give each port its own color", port.paint.source)
