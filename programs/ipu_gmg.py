"""GLOW's multigrid problem on one IPU or a Pod, with GLOW's arithmetic in GLOW's order.

Each level's u, f and r are matrices with a row for each pencil of cells along z, and a vertex works on
one pencil. A tile holds a block of the finest pencils, and the coarser ones that start in that block.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from gmg import report
from gmg.problem import GlowProblem
from gmg.wafer import JACOBI
from wsesim import Result, f32, i32, option, pe
from wsesim.ipu import (
    ComputeSet,
    Execute,
    Graph,
    MultiVertex,
    Repeat,
    Runtime,
    Tensor,
    Vertex,
    While,
    inputs,
    outputs,
    parameter,
    share,
    updates,
)

SIDES = {"west": (-1, 0), "east": (1, 0), "south": (0, 1), "north": (0, -1)}
PHASES = ("stencil", "update", "restriction", "interpolation")
WORDS_A_CELL = 14  # what the exchange could move while a tile sweeps one cell; it only guides the mapping


class Pencil(MultiVertex):
    def __init__(self, cells: int, assembly: bool) -> None:
        self.cells, self.assembly, self.weight = cells, assembly, float(cells * cells)


class Residual(Pencil):
    """r = f - Au. Beyond a face, the neighbour is the pencil itself with the opposite weight."""

    r, f, u, west, east, south, north = outputs(f32), *(inputs(f32) for _ in range(6))
    west_weight, east_weight, south_weight, north_weight = (parameter(f32) for _ in SIDES)

    def compute(self, worker: int) -> None:
        low, high = share(self.cells, worker)
        if low == high:
            return
        au, first, last = self.r[low:high], max(low, 1), min(high, self.cells - 1)
        au[:] = self.west_weight * self.west[low:high]
        au += self.east_weight * self.east[low:high]
        au += self.south_weight * self.south[low:high]
        au += self.north_weight * self.north[low:high]
        self.r[first:high] += self.weight * self.u[first - 1 : high - 1]
        self.r[low:last] += self.weight * self.u[low + 1 : last + 1]
        au += -6 * self.weight * self.u[low:high]
        if low == 0:
            self.r[0] -= self.weight * self.u[0]
        if high == self.cells:
            self.r[last] -= self.weight * self.u[last]
        au[:] = self.f[low:high] - au


class Update(Pencil):
    u, r = updates(f32), inputs(f32)

    def compute(self, worker: int) -> None:
        low, high = share(self.cells, worker)
        self.u[low:high] += JACOBI / self.weight * self.r[low:high]


class Restrict(Pencil):
    """A coarse f from the residuals of its four children. The coarse u and r hold partial sums."""

    f, u, r = (outputs(f32) for _ in range(3))
    r00, r10, r01, r11 = (inputs(f32) for _ in range(4))

    def compute(self, worker: int) -> None:
        low, high = share(self.cells, worker)
        f, u, count = self.f[low:high], self.u[low:high], high - low
        for total, z in ((f, 2 * low), (self.r[low:high], 2 * low + 1)):
            total[:] = pe.view(self.r00, z, count, 2) + pe.view(self.r10, z, count, 2)
            u[:] = pe.view(self.r01, z, count, 2) + pe.view(self.r11, z, count, 2)
            total += u
        f += self.r[low:high]
        f *= 0.125
        u[:] = 0


class Interpolate(Pencil):
    u, parent = updates(f32), inputs(f32)

    def compute(self, worker: int) -> None:
        low, high = share(self.cells // 2, worker)
        for z in (2 * low, 2 * low + 1):
            children = pe.view(self.u, z, high - low, 2)
            children += self.parent[low:high]


class Largest(Vertex):
    """The largest magnitude among the values, which lose their signs."""

    largest, values = outputs(f32), updates(f32)

    def compute(self) -> None:
        self.values[:] = abs(self.values)
        self.largest[0] = 0
        largest = pe.view(self.largest, 0, len(self.values), 0)
        largest[:] = max(largest, self.values)


class Decide(Vertex):
    goes_on, iterations, residuals = outputs(i32), updates(i32), updates(f32)
    norm, threshold = inputs(f32), inputs(f32)

    def compute(self) -> None:
        self.residuals[self.iterations[0]] = self.norm[0]
        self.iterations[0] += 1
        self.goes_on[0] = not self.norm[0] <= self.threshold[0] and self.iterations[0] < len(self.residuals)


@dataclass(frozen=True)
class Level:
    number: int
    cells: int
    u: Tensor
    f: Tensor
    r: Tensor

    @property
    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pencil's x and y."""
        return np.divmod(np.arange(self.cells**2), self.cells)

    def step(self, phase: str, vertex: Vertex, **connections: Any) -> Execute:
        return Execute(ComputeSet(f"level {self.number} {phase}").add(vertex, **connections))


def tiles_of_pencils(graph: Graph, size: int) -> np.ndarray:
    """Indexed [x, y]. The IPUs cut the square as their ladder lies, and each cuts its part into blocks."""
    across = 2 - graph.ipus % 2
    width, height = -(-size // (graph.ipus // across)), -(-size // across)

    def cost(block: tuple[int, int]) -> int:
        return WORDS_A_CELL * block[0] * block[1] + 2 * sum(block)

    # For each number of columns of blocks, the smallest block with which the tiles suffice.
    columns = range(1, min(width, graph.tiles_per_ipu) + 1)
    wide, high = min(((-(-width // c), -(-height // (graph.tiles_per_ipu // c))) for c in columns), key=cost)
    rung, x = np.divmod(np.arange(size)[:, np.newaxis], width)
    rail, y = np.divmod(np.arange(size), height)
    return (rung * across + rail) * graph.tiles_per_ipu + x // wide * -(-height // high) + y // high


class IpuGmg(GlowProblem):
    """GLOW's multigrid solver for the Poisson problem, on the tiles of one IPU or a Pod."""

    assembly: bool = option(False, "charge the vector statements as hand-written assembly")

    def build(self, graph: Graph) -> None:
        tiles, levels = tiles_of_pencils(graph, self.size), []
        for number in range(self.depth):
            cells, places = self.size >> number, tiles[:: 1 << number, :: 1 << number].ravel()
            tensors = (graph.tensor(f"{name}{number}", f32, (cells * cells, cells), places) for name in "ufr")
            levels.append(Level(number, cells, *tensors))
        residuals = [self._residual(level) for level in levels]
        sweeps = [
            [residual, level.step("update", Update(level.cells, self.assembly), u=level.u[:], r=level.r[:])]
            for level, residual in zip(levels, residuals, strict=True)
        ]
        cycle: Any = Repeat(self.bottom, sweeps[-1])
        for fine, coarse in reversed(list(pairwise(levels))):
            down = Repeat(self.pre, sweeps[fine.number]), residuals[fine.number], self._restrict(fine, coarse)
            up = self._interpolate(fine, coarse), Repeat(self.post, sweeps[fine.number])
            cycle = [*down, Repeat(2 if self.cycle == "w" else 1, cycle), *up]
        goes_on = graph.tensor("goes_on", i32, 1, 0, initial=1)
        check = [self._residual(levels[0], "norm"), *self._check(graph, levels[0], tiles, goes_on)]
        graph.export("solve", While(goes_on, [cycle, check]))

    def _residual(self, level: Level, phase: str = "stencil") -> Execute:
        (x, y), cells = level.places, level.cells
        vertex, connections = Residual(cells, self.assembly), dict[str, Any]()
        for side, (dx, dy) in SIDES.items():
            is_inside = (np.minimum(x + dx, y + dy) >= 0) & (np.maximum(x + dx, y + dy) < cells)
            connections[side] = level.u[(x + dx * is_inside) * cells + y + dy * is_inside]
            connections[f"{side}_weight"] = np.where(is_inside, vertex.weight, -vertex.weight)
        return level.step(phase, vertex, r=level.r[:], f=level.f[:], u=level.u[:], **connections)

    def _restrict(self, fine: Level, coarse: Level) -> Execute:
        (x, y), vertex = coarse.places, Restrict(coarse.cells, self.assembly)
        children = {f"r{i}{j}": fine.r[(2 * x + i) * fine.cells + 2 * y + j] for i in (0, 1) for j in (0, 1)}
        return fine.step("restriction", vertex, f=coarse.f[:], u=coarse.u[:], r=coarse.r[:], **children)

    def _interpolate(self, fine: Level, coarse: Level) -> Execute:
        (x, y), vertex = fine.places, Interpolate(fine.cells, self.assembly)
        parents = coarse.u[x // 2 * coarse.cells + y // 2]
        return fine.step("interpolation", vertex, u=fine.u[:], parent=parents)

    def _check(self, graph: Graph, finest: Level, tiles: np.ndarray, goes_on: Tensor) -> list[Execute]:
        """The norm of each pencil, then of each plane, then of all."""
        norms = [
            graph.tensor("pencil_norms", f32, tiles.size, tiles.ravel()),
            graph.tensor("plane_norms", f32, self.size, tiles.diagonal()),
            graph.tensor("norm", f32, 1, 0),
        ]
        values = [finest.r[:], norms[0].pieces(np.arange(self.size) * self.size, self.size), norms[1]]
        steps = [
            finest.step("norm", Largest(), largest=norm[:], values=part)
            for norm, part in zip(norms, values, strict=True)
        ]
        state = {
            "iterations": graph.tensor("iterations", i32, 1, 0),
            "residuals": graph.tensor("residuals", f32, self.max_iterations, 0),
            "threshold": graph.tensor("threshold", f32, 1, 0),
        }
        return [*steps, finest.step("norm", Decide(), goes_on=goes_on, norm=norms[-1], **state)]

    def host(self, runtime: Runtime) -> dict[str, Any]:
        f = self.right_hand_side()
        threshold = self.threshold(f)
        runtime.write("f0", f.reshape(-1, self.size))
        runtime.write("threshold", threshold)
        runtime.launch("solve")
        residuals = runtime.read("residuals")[: runtime.read("iterations")[0]]
        u, steps, memory = runtime.read("u0").reshape(f.shape), runtime.profile().steps, runtime.memory()
        code = sum(sizes for name, sizes in memory.items() if name.endswith("code"))
        fullest = np.argmax(total := np.sum(list(memory.values()), axis=0))
        return {
            "iterations": len(residuals),
            "converged": residuals[-1] <= threshold,
            "residuals": residuals.tolist(),
            "total_cycles": runtime.cycles,
            "data_bytes": (total - code)[fullest],
            "code_bytes": np.asarray(code)[fullest],
            "levels": [self._level_row(number, steps) for number in range(self.depth)],
        } | self.solution(u)

    def _level_row(self, number: int, steps: list[Any]) -> dict[str, int]:
        """Cycles over all iterations, by phase, and again by activity. The convergence check is in none."""
        row = {"level": number, "nz": self.size >> number}
        row |= dict.fromkeys((*PHASES, "compute", "sync", "exchange"), 0)
        for step in steps:
            if (phase := step.name.removeprefix(f"level {number} ").partition(":")[0]) in PHASES:
                row[phase] += step.cycles
                row[step.activity] += step.cycles
        return row

    def show(self, result: Result) -> Iterable[Any]:
        levels = result.program["levels"]
        title = "Simulated cycles by level: by phase, and again by activity"
        yield report.table(title, list(levels[0]), [list(row.values()) for row in levels])
        yield from report.summary(result.program, result.constants["clock_mhz"], "the fullest tile")
