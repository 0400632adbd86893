"""A table for each study. All cycles are simulated."""

from collections.abc import Callable
from functools import partial
from typing import Any

from experiments.beyond.results import Study
from experiments.beyond.studies import BARE, BASE, REJECTED, STUDIES, ladder
from experiments.output import Row, Table
from wsesim import load_machine
from wsesim.validation.data_set import read_table

SWEEPS, BOTTOM_SWEEPS = 12, 6


def per_sweep(run: dict[str, Any]) -> list[float]:
    """The cycles of a sweep at each level: the U-shape."""
    *upper, bottom = run["smooth"]
    return [*(cycles / SWEEPS for cycles in upper), bottom / BOTTOM_SWEEPS]


def headline(study: Study) -> list[Row]:
    tuned = study["runs"]["Tuned"]["cycles"]
    return [
        {"Kernel": label, "Cycles": run["cycles"], "Over the tuned kernel's": run["cycles"] / tuned}
        for label, run in study["runs"].items()
    ]


def steps(study: Study) -> list[Row]:
    rows: list[Row] = []
    before: dict[str, int] = {}
    for run in ladder():
        label = f"Not kept: {run.label.lower()}" if run.label == REJECTED else run.label
        row: dict[str, Any] = {"Step": label}
        for variant in ("", BARE):
            cycles = study["runs"][run.label + variant]["cycles"]
            row[f"Cycles{variant}"] = cycles
            row[f"Saved{variant}"] = before[variant] - cycles if variant in before else None
            before[variant] = cycles
        rows.append(row)
    return rows


def against_glow(name: str, heading: str, study: Study) -> list[Row]:
    base = study["runs"][BASE]
    rows: list[Row] = []
    for run in STUDIES[name].runs(study["size"]):
        found = study["runs"][run.label]
        row = {heading: run.group, "Run": run.label, "V-cycle": found["cycles"]}
        row["Over GLOW's"] = None if found is base else found["cycles"] / base["cycles"]
        if found["smooth"]:
            sweeps = [round(cycles) for cycles in per_sweep(found)]
            row |= {"Finest sweep": sweeps[0], "Fastest": min(sweeps), "Coarsest": sweeps[-1]}
        rows.append(row)
    return rows


def footprints(study: Study) -> list[Row]:
    """The port's code is shorter than what a CS-3 logged, so each is also scaled by that ratio."""
    logged = read_table("glow_memory")[-1].code_bytes
    scale, sram = logged / study["runs"][BASE]["code_bytes"], load_machine("wse3")["sram.bytes"]
    rows: list[Row] = []
    for label, run in study["runs"].items():
        data, code = run["data_bytes"], round(scale * run["code_bytes"])
        row = {"Kernel": label, "PEs a side": run["side"], "Data": data, "Code, estimated": run["code_bytes"]}
        row |= {"Code, scaled": code, "Data and scaled code": data + code, "Fits": data + code <= sram}
        rows.append(row)
    return rows


_TABLES: dict[str, tuple[Callable[[Study], list[Row]], str]] = {
    "headline": (headline, "Simulated cycles of one V-cycle"),
    "steps": (steps, "What each step bought, in simulated cycles of one V-cycle"),
    "ablations": (partial(against_glow, "ablations", "Ablation"), "Ablations of GLOW, in simulated cycles"),
    "what_ifs": (partial(against_glow, "what_ifs", "What if"), "GLOW on other machines, in simulated cycles"),
    "wafers": (
        partial(against_glow, "wafers", "What if"),
        "GLOW with defects and on two wafers, in simulated cycles",
    ),
    "footprints": (footprints, "Bytes of the fullest PE"),
}


def table(study: Study, name: str) -> Table:
    rows, title = _TABLES[name]
    return Table(f"{title}, at {study['size']}³", rows(study))
