"""The data sets of kernels on one PE."""

from collections.abc import Iterator
from types import SimpleNamespace

from wsesim.validation.data_set import (
    SIMULATED,
    USUAL_BOUND,
    Case,
    DataSet,
    Origin,
    excess,
    read_table,
    reported,
)
from wsesim.validation.kernels.matvec import Matvec
from wsesim.validation.kernels.saxpy import Saxpy
from wsesim.validation.kernels.vector_op import VectorOp

STREAM = {"copy": "fmov", "scale": "scale", "add": "fadd", "triad": "fmac"}
OLD_STAMPS = "the fixed cost is about 4 cycles less than cerebrus measured with a later SDK"


def data_sets() -> Iterator[DataSet]:
    for wse, machine in SIMULATED.items():
        cases = [_vector_op(row) for row in read_table("vector_ops", wse=wse)]
        yield DataSet("vector-ops", machine, Origin.SIMULATOR, "cerebrus", cases)
        unit, *rows = read_table("strided_add", wse=wse)
        yield DataSet("strides", machine, Origin.SIMULATOR, "cerebrus", [_stride(row, unit) for row in rows])
        cases = [_matvec(row) for row in read_table("matvec", wse=wse, hardware=0)]
        source = "cerebrus, FABRICA" if wse == 3 else "cerebrus, Joshi"
        yield DataSet("matvec", machine, Origin.SIMULATOR, source, cases)
    cases = [_matvec(row) for row in read_table("matvec", hardware=1)]
    yield DataSet("matvec", "wse3", Origin.HARDWARE, "FABRICA", cases)
    for row in read_table("saxpy"):
        machine, origin = ("wse3", Origin.HARDWARE) if row.hardware else (SIMULATED[3], Origin.SIMULATOR)
        case = Case(f"{row.elems} elements", row.cycles, reported(Saxpy(elems=row.elems)), fitted=True)
        yield DataSet("saxpy", machine, origin, "FABRICA", [case])
    for hardware, machine, origin in ((0, SIMULATED[2], Origin.SIMULATOR), (1, "cs2", Origin.HARDWARE)):
        cases = [_stream(row) for row in read_table("stream", hardware=hardware)]
        yield DataSet("stream", machine, origin, "leightonw", cases)


def _stream(row: SimpleNamespace) -> Case:
    """Each array starts a little further past a 16-byte boundary than the one before, as in the original."""
    half, is_longest = row.bits == 16, row.bits * row.elems == 32 * 2048
    program = VectorOp(
        op=STREAM[row.kernel], half=half, elems=row.elems, apart=row.elems + (3 if half else 1)
    )
    # On the simulator, only the add prompted a rule, about banks.
    is_fitted = is_longest and (bool(row.hardware) or row.kernel == "add")
    return Case(
        f"{row.kernel} f{row.bits}, {row.elems}",
        row.min_cycles,
        reported(program),
        fitted=is_fitted,
        note=OLD_STAMPS if row.min_cycles < 200 else "",
        quick=row.elems == 256 or is_longest,
        bound=0.2 if row.min_cycles < 70 else 0.08 if row.min_cycles < 200 else USUAL_BOUND,
    )


def _vector_op(row: SimpleNamespace) -> Case:
    offset = row.source_offset_bytes_mod16
    half = row.op.endswith("h")
    # Arrays of f16 are taken to have 1,025 elements, as those of f32 have. Only that explains their times.
    apart = 1024 + offset // (2 if half else 4) if row.in_place else 1025
    program = VectorOp(op=row.op[:-1], half=half, elems=row.elems, apart=apart, in_place=bool(row.in_place))
    return Case(
        f"{row.op} {row.elems}" + (f", in place, offset {offset}" if row.in_place else ""),
        row.cycles,
        reported(program),
        # The rows of f16 prompted the rule for operands that differ in parity.
        fitted=not row.in_place and row.elems == 1024,
    )


def _stride(row: SimpleNamespace, unit: SimpleNamespace) -> Case:
    """The placement is not published. The arrays are taken to follow one another."""
    program, baseline = (
        VectorOp(op="fadd", half=False, elems=row.elems, apart=row.elems * stride, stride=stride)
        for stride in (row.stride_elems, unit.stride_elems)
    )
    return Case(
        f"stride {row.stride_elems} less stride {unit.stride_elems}",
        row.cycles - unit.cycles,
        excess(program, baseline),
        fitted=row.stride_elems == 8,  # these rows prompted the rule for writes that meet reads
    )


def _matvec(row: SimpleNamespace) -> Case:
    shift = row.matrix_shift_elems
    return Case(
        f"{row.form} f{row.bits}, {row.column_elems} x {row.n}, shift {shift}",
        row.cycles,
        reported(Matvec(form=row.form, bits=row.bits, columns=row.n, rows=row.column_elems, shift=shift)),
        fitted=shift == 1 and row.n in ((8, 32, 64) if row.bits == 32 else (8,)),
    )
