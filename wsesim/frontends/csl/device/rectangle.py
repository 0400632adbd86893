"""What the layout gives each PE: a file with parameters, and the configurations of colors."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from wsesim.errors import Source
from wsesim.frontends.csl.device.journal import Pes
from wsesim.frontends.csl.device.routes import Routes
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import varying
from wsesim.frontends.csl.language.lanes import MAX_KERNELS, Lanes, groups_of, too_many_kernels
from wsesim.frontends.csl.language.values import Value, Varying


class TileCode:
    """A file and its parameters. Those with one `key` differ only in their numbers.

    `packing` has the colors whose wavelets hold two operands of 16 bits by default, or None if that is open.
    """

    def __init__(
        self,
        path: str,
        parameters: Mapping[str, Value],
        source: Source,
        packing: Mapping[int, bool | None] = {},
    ) -> None:
        self.path, self.parameters, self.source, self.packing = path, parameters, source, packing
        self.numbers: list[Value] = []
        patterns = [varying.pattern(value, self.numbers) for value in parameters.values()]
        self.key = path, tuple(packing.items()), tuple(parameters), *patterns


@dataclass
class Group:
    """The PEs that are to get one kernel, each as a lane. While it is compiled, some may drop out."""

    code: TileCode
    parameters: dict[str, Value]
    lanes: Lanes
    later: int  # how many groups are known to follow
    _y: np.ndarray
    _x: np.ndarray

    @property
    def pes(self) -> Pes:
        return self._y[self.lanes.ids], self._x[self.lanes.ids]

    def spread(self, shape: tuple[int, ...], rows: np.ndarray) -> np.ndarray:
        """A row for each lane, as the smallest array that broadcasts to [y, x, element]."""
        (y, x), (height, width) = self.pes, shape
        for size in ((1, 1), (1, width), (height, 1), shape):
            values, at = np.zeros((*size, rows.shape[1]), rows.dtype), (y % size[0], x % size[1])
            values[at] = rows
            if values[at].tobytes() == rows.tobytes():
                break
        return values


class Rectangle:
    def __init__(self, width: int, height: int, source: Source) -> None:
        self.width, self.height, self.source = width, height, source
        self.placement = np.full((height, width), -1, np.int32)  # an index into `_codes`
        self.placed = 0  # the PEs that have code
        self.routes = Routes((height, width))
        self._codes: list[TileCode] = []
        self._tables: list[list[list[object]]] = []  # for each: the y, the x and each number of its PEs
        self._indices: dict[Hashable, int] = {}

    def has_any(self, color: int | None, pes: Pes) -> bool:
        """Whether any of the PEs has a configuration of the color, or else code."""
        return bool(np.any(self.placement[pes] >= 0 if color is None else self.routes.by_color[color][pes]))

    def set_code(self, code: TileCode, pes: Pes) -> None:
        y, x = pes
        if isinstance(x, int) and (earlier := self.placement[pes]) >= 0:
            raise CslError(
                f"PE ({x}, {y}) already has code, from {self._codes[earlier].source}", "give it one"
            )
        index = self.placement[pes] = self._indices.setdefault(code.key, len(self._codes))
        if index == MAX_KERNELS:
            raise too_many_kernels()
        if index == len(self._codes):
            self._codes.append(code)
            self._tables.append([[] for _ in (*pes, *code.numbers)])
        count = np.size(x)
        self.placed += count
        given = [np.ravel(y).tolist(), np.ravel(x).tolist()]
        given += [
            each.numbers.tolist() if isinstance(each, Varying) else [each.data] * count
            for each in code.numbers
        ]
        for column, numbers in zip(self._tables[index], given, strict=True):
            column += numbers

    def groups(self) -> Iterator[Group]:
        """Compile each before asking for the next."""
        room = MAX_KERNELS
        for done, (code, table) in enumerate(zip(self._codes, self._tables, strict=True), 1):
            y, x, *columns = map(varying.as_array, table)
            for lanes in groups_of(len(x), room):
                numbers = (
                    varying.made(number.type, column[lanes.ids], lanes)
                    for number, column in zip(code.numbers, columns, strict=True)
                )
                parameters = {name: varying.filled(value, numbers) for name, value in code.parameters.items()}
                yield Group(code, parameters, lanes, len(self._codes) - done + len(lanes.waiting), y, x)
                room -= 1
