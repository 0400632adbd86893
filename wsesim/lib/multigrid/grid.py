"""A box of cells on a mesh, its coarser levels, and the operator A u = -div(k grad u) on each."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wsesim import EAST, NORTH, SOUTH, WEST, Kernel, Layout, Runtime, array, descriptor, f32, i32, pe, var
from wsesim.errors import InputError, quoted
from wsesim.frontends.python.dsl.arguments import flag, refusal, whole_number
from wsesim.frontends.python.dsl.rules import guarded, rule
from wsesim.lib.meters import Meter
from wsesim.lib.multigrid.axis import Axis
from wsesim.lib.multigrid.links import ENDS, Links
from wsesim.lib.rules import apart, checked_layout

AXES = (0, 1, 2)
SIDES = tuple(product(AXES, ENDS))
COUNTERS = ("fsub", "fmac", "fmul", "fadd", "fmov_mem", "fmov_zero", "fmov32")
MAX_SIDE = 1 << 24  # cells
FIRST_QUEUE = 2


class Grid(Kernel):
    """Each PE holds `pencils[0]` by `pencils[1]` lines of cells along z, or what is left at the far edges.

    At the level that it has entered, `u`, `f`, `r`, `spare` and `inverse_diagonal` are vectors with an
    element for each of the PE's cells. They are empty on a PE that has none. Every PE makes every call.
    """

    def __init__(
        self,
        layout: Layout,
        shape: Sequence[int],
        pencils: Sequence[int] = (1, 1),
        *,
        levels: int | None = None,
        timers: bool = True,
    ) -> None:
        self.shape, self.pencils = _sides(shape, 3, "a grid's shape"), _sides(pencils, 2, "its pencils")
        _check_cover(checked_layout(layout), self.shape, self.pencils)
        most = self.most_levels(self.shape)
        self.levels = most if levels is None else whole_number(levels, "levels", 1, most)
        self.meter = meter = Meter(self.levels if flag(timers, "timers") else 0)
        self.counters = {name: meter.counter(name) for name in COUNTERS}
        self.axes = [
            self._mesh_axis(layout, 0, layout.x[:1], (WEST, EAST)),
            self._mesh_axis(layout, 1, layout.y[:, :1], (NORTH, SOUTH)),
            Axis(self.shape[2], 1 << (self.shape[2] - 1).bit_length(), 0, None, meter),
        ]

        # PE (0, 0) has the most cells at every level, and each level's values follow the last one's.
        block = min(self.pencils[0], self.shape[0]), min(self.pencils[1], self.shape[1]), self.shape[2]
        sizes = [math.prod(_halved(block, level)) for level in range(self.levels)]
        self.most_cells, self.cell_bytes = sizes[0], 0
        self.starts = array(i32, self.levels, [0, *accumulate(sizes[:-1])])
        self.all_u, self.all_f, self.all_inverses = (self.cell_array(sum(sizes)) for _ in range(3))
        self.conductances = [self.cell_array(sum(sizes)) for _ in SIDES]
        self.room_for_r, self.room_for_spare = self.cell_array(), self.cell_array()

        self.level, self.start, self.cells = var(i32), var(i32), var(i32)
        self.u, self.f, self.r, self.spare, self.inverse_diagonal = (descriptor(f32) for _ in range(5))

    def _mesh_axis(self, layout: Layout, number: int, place: np.ndarray, ports: tuple[Any, Any]) -> Axis:
        links = Links(layout, place, ports, FIRST_QUEUE + 2 * number) if place.size > 1 else None
        return Axis(self.shape[number], self.pencils[number], place, links, self.meter)

    # On the host

    @staticmethod
    def most_levels(shape: Sequence[int]) -> int:
        """With so many, the coarsest level is a single cell."""
        return (max(shape) - 1).bit_length() + 1

    def cell_array(self, length: int | None = None) -> Any:
        """Declare an array with room for a PE's cells at any one level."""
        length = length or self.most_cells
        self.cell_bytes += 4 * length
        return array(f32, length)

    def write(self, runtime: Runtime, symbol: Any, values: ArrayLike) -> None:
        """Fill an array with the finest level's values, which broadcast to [x, y, z]."""
        values = _broadcast(values, self.shape, "the grid")
        for cells, (x, y, width, height), block in self._rectangles():
            by_pe = values[cells].reshape(width, block[0], height, *block[1:]).transpose(2, 0, 1, 3, 4)
            words = np.ascontiguousarray(by_pe, np.float32).ravel()
            runtime.memcpy_h2d(symbol, words, x, y, width, height, math.prod(block))

    def read(self, runtime: Runtime, symbol: Any) -> np.ndarray:
        """The finest level's values in an array, indexed [x, y, z]."""
        values = np.empty(self.shape, np.float32)
        for cells, (x, y, width, height), block in self._rectangles():
            words = np.empty(values[cells].size, np.float32)
            runtime.memcpy_d2h(words, symbol, x, y, width, height, math.prod(block))
            by_pe = words.reshape(height, width, *block).transpose(1, 2, 0, 3, 4)
            values[cells] = by_pe.reshape(values[cells].shape)
        return values

    def _rectangles(self) -> Iterator[tuple[Any, tuple[int, ...], tuple[int, ...]]]:
        """Up to four, in each of which all PEs hold blocks of one shape: their cells, PEs and that shape."""
        runs = []  # along x and along y: the cells, the first PE, the number of PEs, and the cells of each
        for cells, share in zip(self.shape, self.pencils, strict=False):
            full, rest = divmod(cells, share)
            full_pes = [(slice(full * share), 0, full, share)] if full else []
            last_pe = [(slice(full * share, cells), full, 1, rest)] if rest else []
            runs.append(full_pes + last_pe)
        for (xs, x, width, wide), (ys, y, height, high) in product(*runs):
            yield (xs, ys), (x, y, width, height), (wide, high, self.shape[2])

    def load(self, runtime: Runtime, k: ArrayLike = 1, boundary: Sequence[ArrayLike] = (0,) * 6) -> None:
        """Give `set_up` the coefficient of each cell, and u on the faces x0, x1, y0, y1, z0 and z1."""
        if not isinstance(boundary, Sequence | np.ndarray) or len(boundary) != len(SIDES):
            raise InputError(f"the boundary cannot be {quoted(boundary)}", "give six faces, from x0 to z1")
        self.write(runtime, self.all_u, k)
        for (axis, end), conductances, face in zip(SIDES, self.conductances, boundary, strict=True):
            values = np.zeros(self.shape, np.float32)
            layers = np.moveaxis(values, axis, 0)
            layers[-end] = _broadcast(face, layers.shape[1:], f"the face {'xyz'[axis]}{end}")
            self.write(runtime, conductances, values)

    def level_rows(self, runtime: Runtime) -> list[dict[str, int]]:
        """Each level's sides, and the timers and counters of PE (0, 0)."""
        totals = self.meter.read(runtime)
        return [
            {"level": level}
            | dict(zip(("nx", "ny", "nz"), _halved(self.shape, level), strict=True))
            | {name: by_level[level] for name, by_level in totals.items()}
            for level in range(self.levels)
        ]

    # On the PEs: the levels

    def enter(self, level: i32) -> None:
        for axis in self.axes:
            axis.enter(level)
        self._measure()
        self._point(level)

    def coarsen(self) -> None:
        """Enter the next coarser level. There, a cell's r is the sum of its children's."""
        level = self.level + 1
        for axis in reversed(self.axes):  # z first, which halves the messages
            axis.sum_pairs(self.room_for_r, self.room_for_spare)
            axis.enter(level)
            self._measure()
        self._point(level)

    def refine(self) -> None:
        """Enter the next finer level. There, a cell's r is its parent's."""
        level = self.level - 1
        for axis in self.axes:
            axis.enter(level)
            self._measure()
            axis.copy_to_pairs(self.room_for_r, self.room_for_spare)
        self._point(level)

    def _measure(self) -> None:
        x, y, z = self.axes
        x.outer, x.inner = 1, y.count * z.count
        y.outer, y.inner = x.count, z.count
        z.outer, z.inner = x.count * y.count, 1
        self.cells = x.count * x.inner

    def _point(self, level: i32) -> None:
        start, cells = self.starts[level], self.cells
        self.level, self.start = level, start
        self.u, self.f = pe.view(self.all_u, start, cells), pe.view(self.all_f, start, cells)
        self.r, self.spare = self.room_for_r[:cells], self.room_for_spare[:cells]
        self.inverse_diagonal = pe.view(self.all_inverses, start, cells)

    # On the PEs: the operator

    @rule
    def _can_fetch(self, values: Any, axis: Any, end: Any) -> None:
        assert 0 <= axis < len(AXES) and 0 <= end < len(ENDS), (
            f"there is no end {end} of axis {axis}",
            "give an axis of 0, 1 or 2, and an end of 0 or 1",
        )
        assert len(values) == self.cells, (
            f"there are {len(values)} values for this PE's {self.cells} cells",
            "slice them, as in values[: grid.cells]",
        )
        apart(values, self.spare, "the values lie in `spare`, which fetch fills", "copy them to a cell_array")

    @guarded(_can_fetch)
    def fetch(self, values: Any, axis: Any, end: Any) -> None:
        """Fill `spare` with the values of the neighbours at one end of an axis, and zero beyond the box."""
        self.axes[axis].fetch(self.spare, values, end)

    def subtract_product(self) -> None:
        """r -= A u. Taking the differences first keeps the digits that a sum of seven terms would lose."""
        for side, (axis, end) in enumerate(SIDES):
            self.fetch(self.u, axis, end)
            if self.cells:
                self.spare -= self.u
                self.spare *= pe.view(self.conductances[side], self.start, self.cells)
                self.r += self.spare
        self.count(fsub=len(SIDES), fmul=len(SIDES), fadd=len(SIDES))

    def find_residual(self) -> None:
        """r = f - A u."""
        self.r[:] = self.f
        self.count(fmov_mem=1)
        self.subtract_product()

    def find_step(self) -> None:
        """r = (f - A u) / diag(A): for each cell, the change that would solve its own equation."""
        self.find_residual()
        self.r *= self.inverse_diagonal
        self.count(fmul=1)

    def count(
        self,
        fsub: Any = 0,
        fmac: Any = 0,
        fmul: Any = 0,
        fadd: Any = 0,
        fmov_mem: Any = 0,
        fmov_zero: Any = 0,
    ) -> None:
        """Count so many operations on each cell, for the roofline."""
        for name, each in zip(COUNTERS, (fsub, fmac, fmul, fadd, fmov_mem, fmov_zero), strict=False):
            if each:
                self.counters[name].add(each * self.cells)

    def all_reduce(self, words: Any, takes_maximum: bool = False) -> None:
        """Give every PE the sums of all PEs' words, or the largest of each."""
        for axis in self.axes:
            if axis.links is not None:
                axis.links.all_reduce(words, takes_maximum)

    # On the PEs: making the operator

    def set_up(self) -> None:
        """Make each level's operator from what the host loaded, and leave the boundary's terms in f."""
        self.meter.counting = False
        self.enter(0)
        self._join_cells()
        for level in range(self.levels):
            self._invert_diagonal()
            if level + 1 < self.levels:
                self._join_coarse_cells(level)
        self.enter(0)
        self.meter.counting = True

    def _join_cells(self) -> None:
        """Between two centres lie two half cells in series. At the box's face there is only one."""
        self.u += self.u
        _invert(self.u)
        self.f[:] = 0.0
        for side, (axis, end) in enumerate(SIDES):
            self.fetch(self.u, axis, end)
            self.spare += self.u
            _invert(self.spare)
            faces = self.conductances[side][: self.cells]
            faces *= self.spare  # they held the boundary's values
            self.f += faces
            faces[:] = self.spare

    def _join_coarse_cells(self, level: i32) -> None:
        """A coarse face conducts as its fine faces do side by side, over the way between coarse centres."""
        for side, (axis, end) in enumerate(SIDES):
            self.enter(level)
            self.r[:] = pe.view(self.conductances[side], self.start, self.cells)
            self.axes[axis].weigh_faces(self.r, end)
            self.coarsen()
            pe.view(self.conductances[side], self.start, self.cells)[:] = self.r

    def _invert_diagonal(self) -> None:
        self.inverse_diagonal[:] = 0.0
        for conductances in self.conductances:
            self.inverse_diagonal += pe.view(conductances, self.start, self.cells)
        _invert(self.inverse_diagonal)


def _invert(values: Any) -> None:
    for cell in range(len(values)):
        values[cell] = 1.0 / values[cell]


def _broadcast(values: ArrayLike, shape: tuple[int, ...], what: str) -> np.ndarray:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        rule = f"values of the shape {np.shape(values)} do not fit {what}, which has {shape}"
        raise InputError(rule, "give one number, or one for each cell, indexed x, y, z") from None


def _halved(shape: Sequence[int], times: int) -> tuple[int, ...]:
    """The last cell of an odd side has a parent to itself."""
    return tuple(-(-side >> times) for side in shape)


def _sides(sides: Any, count: int, what: str) -> tuple[int, ...]:
    if not isinstance(sides, Sequence) or len(sides) != count:
        raise refusal(f"{what} cannot be {quoted(sides)}", f"give {count} whole numbers")
    return tuple(whole_number(side, f"a side of {what}", 1, MAX_SIDE) for side in sides)


def _check_cover(layout: Layout, shape: Sequence[int], pencils: Sequence[int]) -> None:
    if any(share & (share - 1) for share in pencils):
        raise refusal(f"a PE cannot hold {pencils[0]} x {pencils[1]} pencils", "give powers of two")
    width, height = (-(-cells // share) for cells, share in zip(shape, pencils, strict=False))
    if (layout.width, layout.height) != (width, height):
        rule = f"the grid covers {width} x {height} PEs, and the layout has {layout.width} x {layout.height}"
        raise refusal(rule, f"use Layout({width}, {height})")
