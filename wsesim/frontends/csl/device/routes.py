"""Color configurations: reading a program's structs, and spreading them over the mesh."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from wsesim.backend.pes import pes_of
from wsesim.backend.program import Routing
from wsesim.errors import Source, warn
from wsesim.frontends.csl.device.fields import Fields
from wsesim.frontends.csl.device.journal import Pes
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import types, varying
from wsesim.frontends.csl.language.coercion import coerced
from wsesim.frontends.csl.language.values import Value, identity, struct_of, tuple_of
from wsesim.image.isa import NOWHERE, PORTS, SWITCH_POSITIONS

_POP_MODES = ("no_pop", "always_pop", "pop_on_advance", "pop_on_advance_nop")  # in the order of `Pop`
_FROM_DIRECTIONS = 0x8000  # marks the library's bits, since the chip's are not public
_SIDES = (1 << PORTS) - 1
_SWITCH = ("pos1", "pos2", "pos3", "current_switch_pos", "ring_mode", "pop_mode")
_COUNTER = ("count_data", "count_control", "init_counter", "limit1", "max_counter", "filter_control")
_FAST = "fast_mode"  # a simulated filter never holds a wavelet up, so this changes nothing


@dataclass(frozen=True)
class ColorConfig:
    positions: tuple[tuple[int, int], ...] = ((0, 0),) * SWITCH_POSITIONS
    ring: bool = False
    pop: int = 0
    start: int = 0
    teardown: bool = False
    swap_x: bool = False
    swap_y: bool = False
    filter: tuple[tuple[str, int], ...] = ()
    source: Source = field(default=Source("", 0), compare=False)


def sides(value: Value | None) -> int:
    """A direction, or a tuple or an array of them, as a mask."""
    if value is None:
        return 0
    data = value.data.values() if isinstance(value.data, dict) else value.data
    directions = data if isinstance(value.data, dict | list) else [value]
    return sum({1 << coerced(direction, types.DIRECTION).data for direction in directions})


def _spell_out_bits(fields: Fields, *names: str) -> None:
    """A route may be a number that is made of the constants of <directions>, or 0 for none."""
    for name in names:
        if name in fields.values and types.is_integer(fields.values[name].type):
            if (bits := fields.number(name)) and not bits & _FROM_DIRECTIONS:
                raise unsupported(
                    "a route as a plain number", "build it with <directions>, or give rx and tx"
                )
            masks = {"rx": bits & _SIDES, "tx": bits >> 8 & _SIDES}
            route = {end: _directions(mask) for end, mask in masks.items() if mask}
            fields.values = fields.values | {name: struct_of(route)}


def _directions(mask: int) -> Value:
    return tuple_of(Value(types.DIRECTION, port) for port in range(PORTS) if mask >> port & 1)


def read_config(value: Value, source: Source) -> ColorConfig:
    config = Fields(value, "a color's configuration", "routes", "switches", "filter", "teardown")
    config.need("routes")
    _spell_out_bits(config, "routes")
    routes = config.struct("routes", "rx", "tx", "color_swap_x", "color_swap_y", *_SWITCH)
    switches = config.struct("switches", *_SWITCH)
    switches.values = routes.values | switches.values  # older programs have them among the routes
    _spell_out_bits(switches, "pos1", "pos2", "pos3")
    later = [switches.struct(f"pos{number}", "rx", "tx", "invalid") for number in (1, 2, 3)]
    if any(each.flag("invalid") and len(each.values) > 1 for each in later):
        raise CslError("a switch position is invalid, and has a route", "drop one")
    positions = [(sides(each.values.get("rx")), sides(each.values.get("tx"))) for each in (routes, *later)]
    for number, each in enumerate(later, 1):
        if "tx" in each.values:  # one that is left out stays as it was, but an empty one drops the wavelets
            positions[number] = positions[number][0], positions[number][1] or NOWHERE
    if any(any(after) and not any(before) for before, after in pairwise(positions[1:])):
        rule = "a switch position follows an invalid one; it is reached here, but by the manual it never is"
        warn(rule, "use pos1, pos2 and pos3 in order", source)
    return ColorConfig(
        tuple(positions),
        switches.flag("ring_mode"),
        _POP_MODES.index(switches.choice("pop_mode", *_POP_MODES) or "no_pop"),
        switches.number("current_switch_pos"),
        config.flag("teardown"),
        routes.flag("color_swap_x"),
        routes.flag("color_swap_y"),
        _read_filter(config.struct("filter", "kind", *_COUNTER, "limit2", "min_idx", "max_idx", _FAST)),
        source,
    )


def _read_filter(filter: Fields) -> tuple[tuple[str, int], ...]:
    if not filter.values:
        return ()
    filter.need("kind")
    kind = filter.choice("kind", "counter", "sparse_counter", "range")
    if kind is None:
        raise CslError("the filter's kind is empty", "set one of counter, sparse_counter and range to true")
    if kind == "range":
        return ("low", filter.number("min_idx")), ("high", filter.number("max_idx"))
    if kind == "sparse_counter" and "limit1" not in filter.values:
        return ()
    period = filter.number("limit1") + 1
    return (
        ("period", period),
        ("passes", filter.number("max_counter") + 1),
        ("start", filter.number("init_counter")),
        ("counts_data", filter.flag("count_data")),
        ("counts_control", filter.flag("count_control")),
        ("is_sparse", kind == "sparse_counter"),
        ("only_control", filter.flag("filter_control")),
        ("next_period", filter.number("limit2") + 1 if "limit2" in filter.values else 0),
    )


class Routes:
    """Each PE's configuration of each color."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._shape, self._configs = shape, [ColorConfig()]
        self._numbers: dict[tuple[ColorConfig, Source], int] = {}
        self._read: dict[Hashable, Value] = {}
        self.by_color: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(shape, np.int32))

    def number(self, config: ColorConfig) -> int:
        number = self._numbers.setdefault((config, config.source), len(self._configs))
        if number == len(self._configs):
            self._configs.append(config)
        return number

    def read(self, config: Value, source: Source) -> Value:
        """The number of a program's struct, for each lane."""

        def read(config: Value) -> Value:
            if (key := (identity(config), source)) not in self._read:
                self._read[key] = Value(types.INT, self.number(read_config(config, source)))
            return self._read[key]

        return varying.each(read, config)

    def set(self, color: int, numbers: Any, pes: Pes) -> None:
        """Give some PEs a configuration each, by its number."""
        earlier = self.by_color[color][pes]
        if earlier.any():
            at = np.argmax(earlier != 0)
            y, x, old, new = (each.flat[at] for each in np.broadcast_arrays(*pes, earlier, numbers))
            rule = f"color {color} is configured twice on PE ({x}, {y})"
            raise CslError(
                rule, f"drop this, or the one at {self._configs[old].source}", self._configs[new].source
            )
        self.by_color[color][pes] = numbers

    def declare(self, color: int) -> None:
        """The image gets the color, even if no PE configures it."""
        self.by_color.setdefault(color, np.zeros(self._shape, np.int32))

    def add(self, color: int, config: ColorConfig, pes: Pes) -> None:
        self.set(color, self.number(config), pes)

    def routings(self, source: Source) -> Iterator[Routing]:
        """One for each line that configures a color, and for each kind of filter."""
        groups: dict[object, list[int]] = defaultdict(list)
        for number, config in enumerate(self._configs[1:], 1):
            groups[config.source, tuple(dict(config.filter))].append(number)
        for color, numbers in sorted(self.by_color.items()):
            used = frozenset(np.unique(numbers).tolist())
            present = [group for group in groups.values() if used.intersection(group)]
            for group in present:
                yield self._routing(color, group, self._configs[group[0]].source)
            if not present:
                yield self._routing(color, [0], source)

    def _routing(self, color: int, group: list[int], source: Source) -> Routing:
        pes = pes_of(np.isin(self.by_color[color], group))
        configs, numbers = self._configs, self.by_color[color][pes]

        def spread(name: str) -> np.ndarray:
            return np.array([getattr(config, name) for config in configs])[numbers]

        positions = np.array([config.positions for config in configs], np.uint8)[numbers]
        filters = [dict(config.filter) for config in configs]
        return Routing(
            pes=pes,
            declared=np.array([color]),
            color=np.broadcast_to(color, numbers.shape),
            positions=[(positions[..., at, 0], positions[..., at, 1]) for at in range(SWITCH_POSITIONS)],
            filter={
                key: np.array([each.get(key, 0) for each in filters])[numbers] for key in filters[group[0]]
            },
            source=source,
            **{name: spread(name) for name in ("ring", "pop", "start", "teardown", "swap_x", "swap_y")},
        )
