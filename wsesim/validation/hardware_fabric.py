"""The data sets of kernels on several PEs of a CS-3."""

from collections.abc import Iterator
from types import SimpleNamespace

from wsesim.validation.data_set import USUAL_BOUND, Case, DataSet, Origin, excess, read_table, reported
from wsesim.validation.kernels.aligned_transfer import AlignedTransfer
from wsesim.validation.kernels.meshgemv import MeshGemv
from wsesim.validation.kernels.spmv_chain import SpmvChain

WIDE = "the slowdown of wide SIMD groups, fitted to other kernels, is too large here"
EAST_END = "up to 5 cycles short; the original's scalar code is known only in outline"


def data_sets() -> Iterator[DataSet]:
    nearest, *further = read_table("westward")
    for name, source, cases in (
        ("multicast", "Le Xu", [_multicast(row) for row in read_table("line_multicast")]),
        ("westward", "FABRICA", [_westward(row, nearest) for row in further]),
        ("spmv-chain", "HLRS", [case for row in read_table("spmv_chain") for case in _spmv(row)]),
        ("meshgemv", "Wang-oss-tech", [_meshgemv(row) for row in read_table("meshgemv")]),
    ):
        yield DataSet(name, "wse3", Origin.HARDWARE, source, cases)


def _multicast(row: SimpleNamespace) -> Case:
    unsampled = (row.words, row.receivers) == (512, 16)
    return Case(
        f"{row.words} words to {row.receivers}",
        row.min_cycles,
        reported(AlignedTransfer(words=row.words, hops=row.receivers, multicast=True)),
        note="the author says that no repetition caught the fast mode" if unsampled else "",
        quick=row.receivers <= 64,
        bound=0.08 if unsampled else 0.06,
    )


def _westward(row: SimpleNamespace, nearest: SimpleNamespace) -> Case:
    """The payload is not published, so only the growth with distance can be compared."""
    program, baseline = (
        AlignedTransfer(words=1, hops=hops, westward=True, assumed_hop_cycles=2)
        for hops in (row.hops, nearest.hops)
    )
    label = f"{row.hops} hops less {nearest.hops}"
    return Case(label, row.median_cycles - nearest.median_cycles, excess(program, baseline), fitted=True)


def _spmv(row: SimpleNamespace) -> Iterator[Case]:
    program = SpmvChain(pes=row.width_pes, words=row.chain_words, nonzeros=row.max_nnz_per_pe)
    for key in ("min", "mean", "max"):
        measured = getattr(row, f"span_{key}_cycles")
        note, bound = (EAST_END, 0.11) if key == "min" else ("", USUAL_BOUND)
        label = f"{row.matrix}, {key} span"
        yield Case(label, measured, reported(program, key), fitted=key != "min", note=note, bound=bound)


def _meshgemv(row: SimpleNamespace) -> Case:
    program = MeshGemv(
        pes=row.grid_side_pes,
        mt=row.mt_elems,
        nt=row.nt_elems,
        group=row.group_pes,
        group_root=row.group_root_offset,
        root=row.column_root_row,
    )
    return Case(
        f"{program.pes} PEs, {program.mt} x {program.nt}",
        row.mean_cycles_per_gemv,
        reported(program),
        note=WIDE if program.nt >= 36 else "",
        quick=program.pes in (240, 360) and program.mt < 40,
        bound=0.08 if program.nt >= 36 else USUAL_BOUND,
    )
