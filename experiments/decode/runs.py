"""The runs, and their stored results: one JSON file for each."""

import json
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from experiments.command import read_stored
from wsesim import InputError, load_program, run
from wsesim.outputs import Kind

FORMAT = 1
RESULTS = Path(__file__).with_name("results")
STORED = Kind.starting("a stored decode step", rb'\{"format": \d+, "options"')
_FIX = "restore it with git, or run `python -m experiments.decode simulate`"

LLAMA = {"dim": 4096, "hidden": 14336, "context": 4096, "heads": 32, "kv_heads": 8}
LLAMA_FITS = 128  # the smallest power of two


def _shrunk(side: int) -> dict[str, int]:
    """Each PE has what it has of the whole layer on the smallest square."""
    return {name: size * side // LLAMA_FITS for name, size in LLAMA.items()}


def _one_head(side: int) -> dict[str, int]:
    """Each PE has what it has in WaferLLM's configuration of that layer for 256 x 256 PEs."""
    return {"dim": 16 * side, "hidden": 56 * side, "context": 16 * side, "heads": 1, "kv_heads": 1}


RUNS = {
    **{f"shrunk-{side}": _shrunk(side) | {"side": side} for side in (16, 32, 64)},
    **{f"llama-{side}": LLAMA | {"side": side} for side in (128, 256, 420, 660, 755)},
    **{f"one-head-{side}": _one_head(side) | {"side": side} for side in (16, 64, 256)},
}

# Simulated cycles of WaferLLM's own CSL at commit 2cd13b5, with the shapes of these runs. README.md says how.
WAFERLLM = {"one-head-16": 9_784, "one-head-64": 11_334, "one-head-256": 16_303}


class Step(Struct):
    format: int
    options: dict[str, int]
    cycles: Annotated[int, Meta(gt=0)]
    working_cycles: Annotated[int, Meta(gt=0)]  # of the mean core
    microseconds: float
    error: float


def simulate(name: str, threads: int | None = None) -> Step:
    result = run(load_program("decode")(**RUNS[name]), threads=threads)
    working = (result.counters["scalar_cycles"] + result.counters["vector_cycles"]) // result.pes
    microseconds = round(result.cycles / result.constants["clock_mhz"], 3)
    return Step(FORMAT, RUNS[name], result.cycles, working, microseconds, round(result.program["error"], 6))


def as_text(step: Step) -> str:
    return json.dumps(msgspec.to_builtins(step)) + "\n"


def read(folder: Path, name: str) -> Step:
    path = folder / f"{name}.json"
    step = read_stored(path, STORED, FORMAT, Step, _FIX)
    if step.options != RUNS[name]:
        raise InputError(f"{path} has other options than the run {name}", _FIX)
    return step
