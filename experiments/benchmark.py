"""How fast the simulator is. Each run is a command in a process of its own, timed from start to exit."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wsesim import InputError
from wsesim.outputs import Kind

SCHEMA = 1
FIGURES = Kind.with_keys("the figures of a benchmark", "schema", "rows")
HERE = Path(__file__).resolve().parent
WORKLOADS = HERE / "workloads"
WHOLE_WAFER = "--width 762 --height 1172"
TICK = {"tick": "--engine tick"}
ONE_THREAD = {"1 thread": "--threads 1"}
TWO_PROCESSES = {"2 processes": "--engine mpi --threads 1"}
PROFILED = {"profiled": "--profile"}

Row = dict[str, Any]


@dataclass(frozen=True)
class Case:
    program: str
    options: str = ""
    variants: dict[str, str] = field(default_factory=dict)  # further runs, which must give the same digest
    native: bool = False  # one V-cycle, to be compared with the CPU solver's
    cold: bool = False  # with no compiled engine in the cache
    is_script: bool = False  # of a CSL project, which `wsesim sdk` runs


def v_cycle(size: int, variants: dict[str, str] | None = None) -> Case:
    return Case("gmg_vcycle", f"--size {size} --max-iterations 1 --no-reference", variants or {}, native=True)


CASES = {
    "glow-8": v_cycle(8, TICK),
    "glow-32": v_cycle(32, TICK),
    "glow-64": v_cycle(64, TICK),
    "glow-128": v_cycle(128, ONE_THREAD | PROFILED),
    "glow-256": v_cycle(256, ONE_THREAD | TWO_PROCESSES),
    "glow-512": v_cycle(512),
    "solve-64": Case("gmg_vcycle", "--size 64"),
    "solve-4": Case("gmg_vcycle", "--size 4"),
    "compile": Case("two_pes", cold=True),
    "pipeline": Case(str(WORKLOADS / "pipeline.py"), variants=TICK),
    **{
        pattern: Case(str(WORKLOADS / "streams.py"), f"--pattern {pattern} --threads 1")
        for pattern in ("halos", "chain", "multicasts")
    },
    "congestion": Case(str(WORKLOADS / "congestion.py"), "--size 128"),
    "histogram": Case("histogram", "--width 128 --height 128 --samples 16"),
    "life": Case("life", "--width 128 --height 128"),
    "idle-wafer": Case(str(WORKLOADS / "idle_wafer.py"), WHOLE_WAFER),
    "all-reduce": Case(str(WORKLOADS / "all_reduce.py"), WHOLE_WAFER),
    "csl": Case(str(HERE.parent / "programs/row_sum/commands.sh"), is_script=True),
    "ipu-64": Case("ipu_gmg", "--size 64 --no-reference"),
    "ipu-512": Case("ipu_gmg", "--size 512 --machine bow-pod16 --max-iterations 1 --no-reference"),
    "ipu-gcn": Case("ipu_gcn", "--steps 1"),
}
QUICK = ("glow-32", "solve-64", "solve-4", "pipeline", "halos", "life", "csl")

COLUMNS = {  # heading, format
    "wall_seconds": ("wall s", ".2f"),
    "simulation_seconds": ("sim. s", ".2f"),
    "peak_bytes": ("peak B", ".3g"),
    "pe_cycles_per_second": ("PE-cyc/s", ".3g"),
    "hops_per_second": ("hops/s", ".3g"),
    "microseconds_per_pe_exchange": ("us/exch.", ".2f"),
    "native_seconds": ("native s", ".3g"),
    "slowdown": ("slowdown", ",.0f"),
    "wall_ratio": ("wall x", ".2f"),
    "time_ratio": ("sim. x", ".2f"),
    "peak_ratio": ("peak x", ".2f"),
    "same_digest": ("digest =", ""),
}


def simulate(case: Case, variant: str = "", checkout: Path = HERE.parent) -> tuple[Row, dict[str, Any]]:
    """The figures of one run, and its result. Of several processes, the peak is that of the largest."""
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    launcher = [mpiexec, "-n", "2"] if variant in TWO_PROCESSES.values() else []
    words = f"{case.options} {variant} --json -".split()
    with tempfile.TemporaryDirectory() as empty:
        began = time.perf_counter()
        with subprocess.Popen(
            [*launcher, sys.executable, "-m", "wsesim", "run", case.program, *words],
            cwd=checkout,  # whose wsesim then comes first
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | ({"WSESIM_CACHE": empty} if case.cold else {}),
            text=True,
        ) as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
    if status:
        raise RuntimeError(output.strip() or f"ended with status {os.waitstatus_to_exitcode(status)}")
    result, _ = json.JSONDecoder().raw_decode(output, output.index("{\n"))
    seconds = result["wall_seconds"]
    return {
        **{key: result[key] for key in ("pes", "cycles", "wavelet_hops", "digest")},
        "messages": result.get("messages"),
        "wall_seconds": wall,
        "simulation_seconds": seconds,
        "peak_bytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
        "pe_cycles_per_second": result["pes"] * result["cycles"] / seconds,
        "hops_per_second": result["wavelet_hops"] / seconds,
    }, result


def run_script(case: Case) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        command = [sys.executable, "-m", "wsesim", "sdk", "--", case.program]
        process = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        wall = time.perf_counter() - began
    if process.returncode:
        raise RuntimeError(process.stderr.strip())
    return {"wall_seconds": wall}


def halo_exchanges(options: dict[str, int]) -> int:
    """In one V-cycle. Each application of the stencil exchanges a pencil, a block at a time."""
    blocks = [-(-(options["size"] >> level) // options["block"]) for level in range(options["levels"])]
    sweeps_and_residual = options["pre"] + options["post"] + 1
    return sweeps_and_residual * sum(blocks[:-1]) + options["bottom"] * blocks[-1] + blocks[0]


def against_native(row: Row, options: dict[str, int]) -> Row:
    native = float(subprocess.check_output([sys.executable, WORKLOADS / "native.py", str(options["size"])]))
    exchanges = row["pes"] * halo_exchanges(options)
    return {
        "microseconds_per_pe_exchange": 1e6 * row["simulation_seconds"] / exchanges,
        "native_seconds": native,
        "slowdown": row["wall_seconds"] / native,
    }


def ratios(row: Row, first: Row) -> Row:
    return {
        "wall_ratio": row["wall_seconds"] / first["wall_seconds"],
        "peak_ratio": row["peak_bytes"] / first["peak_bytes"],
        "time_ratio": row["simulation_seconds"] / first["simulation_seconds"],
    }


def measure(name: str, case: Case, other: Path | None = None) -> Iterator[Row]:
    if case.is_script:
        yield {"case": name} | run_script(case)
        return
    first, result = simulate(case)
    yield {"case": name} | first | (against_native(first, result["options"]) if case.native else {})
    for label, variant in case.variants.items():
        row, _ = simulate(case, variant)
        yield {
            "case": f"{name}, {label}",
            **row,
            **ratios(row, first),
            "same_digest": row["digest"] == first["digest"],
        }
    if other:
        row, _ = simulate(case, checkout=other)
        yield {"case": f"{name}, other", **row, **ratios(row, first)}


def line(name: str, cells: list[str]) -> str:
    return f"{name:23}{''.join(f'{cell:>10}' for cell in cells)}".rstrip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; all by default")
    parser.add_argument("--quick", action="store_true", help=f"about a minute: {', '.join(QUICK)}")
    parser.add_argument("--json", type=Path, metavar="PATH", help="also write the figures, after each run")
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="run each case in that checkout too")
    arguments = parser.parse_args()
    if arguments.against and not (arguments.against / "wsesim/__main__.py").is_file():
        parser.error(f"{arguments.against} is no checkout of wsesim; make one with `git worktree add`")
    if unknown := set(arguments.names) - set(CASES):
        parser.error(f"there is no case {min(unknown)}; use one of: {', '.join(CASES)}")
    if arguments.json:
        FIGURES.check(arguments.json)

    names = arguments.names or (QUICK if arguments.quick else CASES)
    for checkout in filter(None, (HERE.parent, arguments.against)):
        simulate(Case("two_pes"), checkout=checkout)  # so that only `compile` pays for compiling
        if any(name.startswith("ipu") for name in names):
            simulate(Case("ipu_gmg", "--size 8"), checkout=checkout)
    print(line("case", [heading for heading, _ in COLUMNS.values()]))
    rows, failed = [], False
    for name in names:
        try:
            for row in measure(name, CASES[name], arguments.against):
                rows.append(row)
                cells = [format(row[key], form) if key in row else "" for key, (_, form) in COLUMNS.items()]
                print(line(row["case"], cells), flush=True)
                if arguments.json:
                    text = json.dumps({"schema": SCHEMA, "rows": rows}, indent=2)
                    FIGURES.write(arguments.json, f"{text}\n".encode())
        except RuntimeError as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            failed = True
    print("Rates are per second of simulation. A slowdown is wall time over the native solver's.")
    print("An x marks a figure over that in the case's first line.")
    return int(failed or not all(row.get("same_digest", True) for row in rows))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except InputError as error:
        sys.exit(str(error))
