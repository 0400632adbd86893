"""A multigrid run's figures, and how the command line shows them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rich import box
from rich.table import Table

from gmg.reference import Solution, max_abs

PHASES = ("setup", "smooth", "residual", "restriction", "interpolation", "convergence")
SMOOTH_PARTS = ("smooth_apply", "smooth_update")
INTERPOLATION_PARTS = (
    "interp_expand_z",
    "interp_bcast_total",
    "interp_reset_routes",
    "interp_send_data",
    "interp_add",
)
STENCIL_PARTS = ("spmv_total", "spmv_comm", "spmv_compute")
COUNTERS = ("fsub", "fmac", "fmul", "fadd", "fneg", "fmov_mem", "fmov_zero", "fmov32")


def level_rows(totals: dict[str, list[int]], size: int, levels: int, iterations: int) -> list[dict[str, int]]:
    """One row a level, under the column names of GLOW's logs."""
    columns = {name: totals[name] for name in (*PHASES, *SMOOTH_PARTS, *INTERPOLATION_PARTS)}
    columns |= {f"{name}_per_iter": [total // iterations for total in totals[name]] for name in STENCIL_PARTS}
    columns |= {name: totals[name] for name in COUNTERS}
    return [
        {"level": level, "nz": size >> level, "stride": 1 << level}
        | {name: row[level] for name, row in columns.items()}
        for level in range(levels)
    ]


def against_reference(u: np.ndarray, reference: Solution) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):
        differences = [np.abs(ours - theirs).max() for ours, theirs in zip(u, reference.u, strict=True)]
    return {
        "iterations": len(reference.residuals),
        "residuals": reference.residuals,
        "max_difference": float(np.max(differences)),
        "max_u": max_abs(reference.u),
    }


def show(report: dict[str, Any], clock_mhz: float) -> Iterator[Any]:
    if levels := report["levels"]:
        yield _phase_table(levels)
        yield _stencil_table(levels)
    yield from summary(report, clock_mhz)


def summary(report: dict[str, Any], clock_mhz: float, fullest: str = "a PE") -> Iterator[str]:
    outcome = "Converged" if report["converged"] else "Not converged"
    residuals = report["residuals"]
    history = ", ".join(f"{residual:.6e}" for residual in residuals[-4:])
    count, cycles = len(residuals), report["total_cycles"]
    yield f"{outcome} after {_cycles(count)}: max|r| = {'..., ' * (count > 4)}{history}"
    yield f"Solve: {cycles:,} simulated cycles, or {cycles / clock_mhz:,.1f} us at {clock_mhz} MHz"
    data, code = report["data_bytes"], report["code_bytes"]
    yield f"SRAM of {fullest}: {data:,} bytes of data, and an estimated {code:,} of code"
    if reference := report.get("reference"):
        difference = reference["max_difference"]
        verdict = "equal in every element" if difference == 0 else f"max|u - reference| = {difference:.3e}"
        taken = _cycles(reference["iterations"])
        yield f"CPU reference: {taken}, max|u| = {reference['max_u']:.6e}; {verdict}"


def _cycles(count: int) -> str:
    return f"{count} cycle{'s' * (count != 1)}"


def table(title: str, headings: list[str], rows: list[list[Any]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.title, table.title_justify = title, "left"
    for heading in headings:
        table.add_column(heading, justify="right", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, str) else f"{cell:,}" for cell in row))
    return table


def _phase_table(levels: list[dict[str, int]]) -> Table:
    rows: list[list[Any]] = [[row["level"], row["nz"], *(row[phase] for phase in PHASES)] for row in levels]
    rows.append(["all", "", *(sum(row[phase] for row in levels) for phase in PHASES)])
    return table("Simulated cycles on PE (0, 0), by level and operation", ["level", "n", *PHASES], rows)


def _stencil_table(levels: list[dict[str, int]]) -> Table:
    columns = ["level", "stride", *(f"{part}_per_iter" for part in STENCIL_PARTS)]
    rows = [[row[column] for column in columns] for row in levels]
    headings = ["level", "stride", "total", "exchange", "compute"]
    return table("The stencil's cycles in one iteration", headings, rows)
