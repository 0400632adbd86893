"""What a machine's constants are made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

STATUSES = ("documented", "measured", "fitted", "assumed")
MAX_SIDE = 4096  # PEs, of a wafer or a layout


@dataclass(frozen=True)
class Constant:
    """What a constant means and which values it may take."""

    meaning: str
    low: int = 0
    high: int = 1000
    kind: type = int
    power_of_two: bool = False
    items: tuple[int, int] = (0, 64)
    default: Any = None  # for machine files that do not name it; a new constant must have one
    in_engine: bool = False  # compiled code reads it, as `constants.NAME`

    @property
    def allowed(self) -> str:
        if self.kind is bool:
            return "true or false"
        span = f"from {self.low} to {self.high}"
        if self.kind is list:
            return f"a list of {self.items[0]} to {self.items[1]} whole numbers {span}"
        noun = (
            "a number" if self.kind is float else "a power of two" if self.power_of_two else "a whole number"
        )
        return f"{noun} {span}"

    def admits(self, value: object) -> bool:
        if self.kind is bool:
            return isinstance(value, bool)
        if self.kind is list:
            fewest, most = self.items
            return (
                isinstance(value, list) and fewest <= len(value) <= most and all(map(self._in_range, value))
            )
        return self._in_range(value)

    def _in_range(self, value: Any) -> bool:
        if type(value) not in ((int, float) if self.kind is float else (int,)):
            return False
        return self.low <= value <= self.high and not (self.power_of_two and value & (value - 1))


@dataclass(frozen=True)
class Setting:
    """The value of a constant, and where it comes from."""

    value: Any
    status: str
    source: str


@dataclass(frozen=True)
class Machine:
    """A checked, complete set of constants. `machine["router.hop_cycles"]` reads one."""

    name: str
    description: str
    family: str  # "mesh" or "ipu"
    settings: Mapping[str, Setting] = field(repr=False)

    def __getitem__(self, key: str) -> Any:
        return self.settings[key].value

    def constants(self) -> dict[str, Any]:
        return {key: self[key] for key in self.settings}

    @property
    def room(self) -> tuple[int, int]:
        """The most columns and rows that a layout can have, from its origin on and over all wafers."""

        def along(axis: str, size: str) -> int:
            pes = self[f"system.wafers_{axis}"] * self[f"mesh.{size}"] - self[f"mesh.origin_{axis}"]
            return min(max(pes, 0), MAX_SIDE)

        return along("x", "width"), along("y", "height")

    def has_room_for(self, width: int, height: int) -> bool:
        columns, rows = self.room
        return width <= columns and height <= rows
