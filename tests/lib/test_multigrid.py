import numpy as np
import pytest

from poisson_problems import matrix
from wsesim import CompileError, Fault, InputError, Kernel, Layout, Runtime, export, i32, pe
from wsesim.lib import Chebyshev, Cycle, Grid, Jacobi, RedBlack, Smoother, Transfer

SHAPE = (11, 6, 5)


class Parts(Kernel):
    def __init__(self, grid, smoother, transfer):
        self.grid, self.smoother, self.given = grid, smoother(grid), grid.cell_array()
        self.cycle = Cycle(grid, self.smoother, transfer(grid), pre=2, post=1)

    @export
    def set_up(self):
        self.grid.set_up()
        self.grid.f[:] = self.given[: self.grid.cells]
        self.grid.u[:] = 0.0
        pe.release_host()

    @export
    def smooth(self):
        for number in range(3):
            self.smoother.sweep(number)
        pe.release_host()

    @export
    def down_and_up(self, levels: i32):
        self.grid.r[:] = self.grid.f
        for _ in range(levels):
            self.grid.coarsen()
        for _ in range(levels):
            self.grid.refine()
        pe.release_host()

    @export
    def one_cycle(self):
        self.cycle.run()
        pe.release_host()


def started(f, k=1, pencils=(2, 1), smoother=Jacobi, transfer=Transfer):
    layout = Layout(-(-f.shape[0] // pencils[0]), -(-f.shape[1] // pencils[1]))
    grid = Grid(layout, f.shape, pencils)
    layout.place(parts := Parts(grid, smoother, transfer))
    runtime = Runtime(layout, threads=1)
    grid.load(runtime, k)
    grid.write(runtime, parts.given, f)
    runtime.launch("set_up")
    return runtime, grid


@pytest.mark.parametrize("pencils", [(1, 1), (4, 2)])
def test_going_down_and_up_gives_each_cell_the_sum_of_its_family(pencils):
    f = np.random.default_rng(0).integers(100, size=SHAPE)
    runtime, grid = started(f, pencils=pencils)
    for levels in range(grid.levels):
        runtime.launch("down_and_up", levels)
        family = np.ravel_multi_index(np.indices(SHAPE) >> levels, SHAPE)
        expected = np.bincount(family.ravel(), f.ravel())[family]
        np.testing.assert_array_equal(grid.read(runtime, grid.room_for_r), expected)


CHEBYSHEV_ROOTS = 1.15 + 0.85 * np.polynomial.chebyshev.chebpts1(3)
IS_RED = np.indices(SHAPE).sum(axis=0).ravel() % 2 == 0


@pytest.mark.parametrize(
    ("smoother", "weights"),
    [(Jacobi, [6 / 7] * 3), (Chebyshev, 1 / CHEBYSHEV_ROOTS), (RedBlack, [IS_RED, ~IS_RED] * 3)],
)
def test_three_sweeps_are_the_textbooks(smoother, weights):
    f, k = np.random.default_rng(0).uniform(1, 9, (2, *SHAPE))
    a, u = matrix(k), np.zeros(f.size)
    for weight in weights:
        u += weight * (f.ravel() - a @ u) / a.diagonal()
    runtime, grid = started(f, k, smoother=smoother)
    runtime.launch("smooth")
    np.testing.assert_allclose(grid.read(runtime, grid.all_u).ravel(), u, rtol=1e-5)


def test_the_counters_count_a_cycles_operations():
    runtime, grid = started(np.ones((4, 4, 8)), pencils=(1, 1))
    runtime.launch("one_cycle")
    finest = grid.level_rows(runtime)[0]
    # Three sweeps and a residual on 8 cells. PE (0, 0) has two neighbours, and three siblings behind them.
    assert (finest["fsub"], finest["fmac"], finest["fmul"]) == (4 * 6 * 8, 3 * 8, (4 * 6 + 3) * 8)
    assert finest["fmov32"] == 4 * 2 * 8 + 2 * 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (((4, 4),), "give 3 whole numbers"),
        (((8, 4, 4),), r"Layout\(8, 4\)"),
        (((12, 4, 4), (3, 1)), "powers"),
    ],
)
def test_a_grid_that_does_not_match_its_layout_is_refused(arguments, words):
    with pytest.raises(CompileError, match=words):
        Grid(Layout(4, 4), *arguments)


class StaysFine(Transfer):
    def restrict(self):
        pass


class StaysCoarse(Transfer):
    def interpolate(self):
        pass


class FetchesTooMany(Smoother):
    def sweep(self, number):
        self.grid.fetch(self.grid.all_u, 2, 0)


class FetchesInPlace(Smoother):
    def sweep(self, number):
        self.grid.fetch(self.grid.spare, 2, 0)


class FetchesFromNowhere(Smoother):
    def sweep(self, number):
        self.grid.fetch(self.grid.u, 3, 0)


@pytest.mark.parametrize(
    ("parts", "error", "words"),
    [
        ({"transfer": StaysFine}, Fault, r"(?s)ends at level 0, and not at 1.*coarsen\(\)"),
        ({"transfer": StaysCoarse}, Fault, r"(?s)ends at level 2, and not at 1.*refine\(\)"),
        ({"transfer": lambda grid: Transfer}, CompileError, "the transfer cannot be"),
        ({"smoother": FetchesTooMany}, Fault, "11 values for this PE's 8 cells"),
        ({"smoother": FetchesInPlace}, Fault, "lie in `spare`"),
        ({"smoother": FetchesFromNowhere}, CompileError, "no end 0 of axis 3"),
        ({"smoother": Smoother}, CompileError, "that has `sweep`"),
        ({"smoother": lambda grid: Chebyshev(grid, lowest=2)}, CompileError, "lowest cannot be 2"),
    ],
)
def test_a_part_that_breaks_a_rule_is_told_so(parts, error, words):
    with pytest.raises(error, match=words):
        started(np.ones((2, 2, 4)), **parts)[0].launch("one_cycle")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"k": np.ones((4, 2))}, r"\(4, 2\) do not fit the grid, which has \(2, 2, 4\)"),
        ({"boundary": 1.0}, "six faces"),
        ({"boundary": [0, 0, 0, np.ones((4, 2)), 0, 0]}, r"the face y1, which has \(2, 4\)"),
    ],
)
def test_values_of_another_shape_are_refused(given, words):
    runtime, grid = started(np.ones((2, 2, 4)))
    with pytest.raises(InputError, match=words):
        grid.load(runtime, **given)
