"""The data sets of two stencils on the vendor's simulator: in CSL like the originals, and in the DSL."""

from collections.abc import Iterator
from types import SimpleNamespace

from wsesim.validation.data_set import SIMULATED, Case, DataSet, Origin, Simulate, excess, read_table
from wsesim.validation.kernels.stencil_one_cell import OneCellStencil
from wsesim.validation.kernels.stencil_tiled import ALL_THREADS, FEW, MANY, TiledStencil

REACH = 7  # PEs along a side. Those further away cannot affect PE (1, 1) within 4 iterations
BOUND = 0.2
RELOADS = (
    "the original keeps its operands in descriptor registers, and here the DSL loads them for each statement"
)
RELOAD_CYCLES = 100  # about what that costs the tiled stencil in an iteration


def data_sets() -> Iterator[DataSet]:
    for suffix, target in (("", 0.05), ("-dsl", 0.1)):
        for table, name, case in (
            ("stencil_one_cell", "one-cell", _one_cell),
            ("stencil_tiled", "tiled", _tiled),
        ):
            for wse, machine in SIMULATED.items():
                cases = [case(row, in_dsl=bool(suffix)) for row in read_table(table, wse=wse)]
                yield DataSet(name + suffix, machine, Origin.SIMULATOR, "Eggers", cases, target)


def _one_cell(row: SimpleNamespace, in_dsl: bool) -> Case:
    many, few = (OneCellStencil(side=min(row.width_pes, REACH), steps=n, in_dsl=in_dsl) for n in (MANY, FEW))
    return Case(
        f"{row.width_pes} x {row.height_pes} PEs",
        row.cycles_per_iteration,
        lambda simulate: excess(many, few)(simulate) / (MANY - FEW),
        note="an iteration is so short that a cycle makes 4 to 8%, and the source rounds down",
        quick=row.width_pes <= 5,
        bound=BOUND,
    )


def _tiled(row: SimpleNamespace, in_dsl: bool) -> Case:
    width, height, radius = row.tile_width_cells, row.tile_height_cells, row.radius
    waits = row.wse == 2 or radius > 1 or min(width, height) < 4
    program = TiledStencil(width=width, height=height, radius=radius, waits=waits, in_dsl=in_dsl)

    def period(simulate: Simulate) -> float:
        return simulate(program, overrides=ALL_THREADS if in_dsl else None).program["cycles"]

    reloads = in_dsl and radius == 1
    grid = f"{row.listed_grid_width_cells} x {row.listed_grid_height_cells}"
    return Case(
        f"radius {radius}, {width} x {height} of {grid}",
        row.cycles_per_iteration,
        period,
        fitted=not in_dsl and row.wse == 2 and width == height == radius and grid in ("9 x 9", "10 x 10"),
        note=RELOADS if reloads else "",
        quick=radius <= 3 and width == height and width in (1, 3, 5, 10),
        bound=BOUND + RELOAD_CYCLES * reloads / row.cycles_per_iteration,
    )
