"""The data sets of the IPU. Those whose cycles depend on the vendor's compiler are shown, and not scored."""

from collections.abc import Iterator
from types import SimpleNamespace

from wsesim.validation.data_set import USUAL_BOUND, Case, DataSet, Origin, read_table, reported
from wsesim.validation.kernels.ipu_calls import IpuCall
from wsesim.validation.kernels.ipu_heat import IpuHeat

SCORED = ("timer", "add_10", "add_1024")
FITTED = ("timer", "add_1024")  # tile.timer_cycles and tile.launch_cycles
# By the start of a row's id: the kernel that stands for it, the figure that compares, and a note.
_STAND_INS = {
    "timer": ("nothing", "timer", ""),
    "add_f16": ("add", "net_cycles", "assembly for a C600, in another runtime"),
    "add": ("add", "cycles", ""),
    "scaled_add": ("scaled add", "cycles", "the source does not name its chip"),
    "rot2d": ("rotation", "cycles", ""),
    "householder": ("scaled add", "cycles", "the original also finds its factor"),
    "pi": ("pi", "inner_cycles", "the same scalar loop stands for every compiler and unrolling"),
    "copy": ("copy", "net_cycles", "assembly for a C600, in another runtime"),
    "triad": ("triad", "net_cycles", ""),
    "matvec": ("dot", "net_cycles", "only the products, shared evenly; the original also reduces them"),
}
# About the published points of a tile, on one GC200: lines, and their length.
_BLOCKS = {2: (30, 1448), 3: (9, 392)}


def data_sets() -> Iterator[DataSet]:
    cases = [_matmul(row) for row in read_table("ipu_amp")]
    yield DataSet("ipu-amp", "bow", Origin.IPU, "TessellateIPU", cases)
    rows = read_table("ipu_calls")
    cases = [_call(row) for row in rows if row.id in SCORED]
    yield DataSet("ipu-calls", "bow", Origin.IPU, "TessellateIPU", cases, own_target=0.1)
    cases = [_call(row) for row in rows if row.id not in SCORED]
    yield DataSet("ipu-compiled", "bow", Origin.IPU, "several", cases, is_scored=False)
    cases = [_stencil(row) for row in read_table("ipu_stencil")]
    yield DataSet("ipu-stencil", "bow", Origin.IPU, "Håpnes", cases, is_scored=False)


def _matmul(row: SimpleNamespace) -> Case:
    predict = reported(IpuCall(kernel="matmul", n=row.rows), "net_cycles")
    note = "the fixed cost of this call is about 35 cycles short" if row.rows < 100 else ""
    return Case(
        f"{row.rows} rows",
        row.cycles,
        predict,
        note=note,
        quick=row.rows % 80 == 16,
        bound=0.08 if note else USUAL_BOUND,
    )


def _call(row: SimpleNamespace) -> Case:
    kernel, figure, note = next(known for start, known in _STAND_INS.items() if row.id.startswith(start))
    program = IpuCall(kernel=kernel, n=max(row.elems, 1), half="f16" in row.id)
    return Case(
        row.id,
        row.cycles,
        reported(program, figure),
        fitted=row.id in FITTED,
        note=note,
        quick=row.elems < 10**6,
        bound=USUAL_BOUND if row.id in SCORED else 0.55,
    )


def _stencil(row: SimpleNamespace) -> Case:
    lines, length = _BLOCKS[row.dimensions]
    note = "cycles a point, for a few tiles of one IPU, with a pass for each term; the original has one loop"
    program = IpuHeat(dimensions=row.dimensions, lines=lines, length=length)
    return Case(f"{row.grid} on {row.ipus}", row.cycles_a_point, reported(program), note=note, bound=0.35)
