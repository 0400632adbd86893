"""Making, storing and reading the results: one JSON file a study."""

import json
import sys
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, TypedDict

from msgspec import Meta

from experiments.beyond.studies import STUDIES, Run
from experiments.command import read_stored
from wsesim import InputError, Runtime, SimulationError, load_program, sweep
from wsesim.outputs import Kind

FORMAT = 1
RESULTS = Path(__file__).with_name("results")
STUDY = Kind.starting("a stored study", rb'\{"format": \d+, "size": \d+, "runs"')
_FIX = "restore it with git, or run `python -m experiments.beyond simulate`"


class Study(TypedDict):
    size: Annotated[int, Meta(ge=8, le=1024)]
    runs: dict[str, dict[str, Any]]  # by their labels


def make(name: str, size: int, **sweeping: Any) -> Study:
    runs = list(STUDIES[name].runs(size))
    is_compiled_only = name == "footprints"
    found = [_footprint(run, size) for run in runs] if is_compiled_only else _simulate(runs, size, sweeping)
    return {"size": size, "runs": {run.label: kept for run, kept in zip(runs, found, strict=True)}}


def _simulate(runs: list[Run], size: int, sweeping: dict[str, Any]) -> list[dict[str, Any]]:
    def tell(point: Any) -> None:
        print(f"{point.settings}: {point.status}{', cached' * point.cached}", file=sys.stderr, flush=True)

    found = []
    for program, part in groupby(runs, lambda run: run.program):
        points = [{"size": size, "max_iterations": 1} | run.settings for run in part]
        for point in sweep(program, points=points, on_point=tell, **sweeping):
            if point.status != "ok":
                raise SimulationError(f"{program} failed with {point.settings}", details=[point.error])
            found.append(essentials(point.result))
    return found


def essentials(result: dict[str, Any]) -> dict[str, Any]:
    report = result["program"]
    reference = report.get("reference")
    if reference and (reference["max_difference"] != 0 or reference["residuals"] != report["residuals"]):
        raise SimulationError(f"the solution differs from the CPU solver's with {result['options']}")
    return {
        "cycles": report["total_cycles"],
        "smooth": [level["smooth"] for level in report["levels"]],
        "residual": report["residuals"][0],
        "digest": result["digest"],
    }


def _footprint(run: Run, size: int) -> dict[str, Any]:
    layout = load_program(run.program)(**{"size": size} | run.settings).layout()
    roomy = {"mesh.width": layout.width + 7, "mesh.height": layout.height + 2, "sram.bytes": 1 << 20}
    kernels = Runtime(layout, overrides=roomy).footprint()
    fullest = max(kernels, key=lambda used: used["data_bytes"] + used["code_bytes"])
    return {"side": layout.width, "data_bytes": fullest["data_bytes"], "code_bytes": fullest["code_bytes"]}


def as_text(study: Study) -> str:
    runs = ",\n".join(f"  {json.dumps(label)}: {json.dumps(run)}" for label, run in study["runs"].items())
    return f'{{"format": {FORMAT}, "size": {study["size"]}, "runs": {{\n{runs}\n}}}}\n'


def read(folder: Path, name: str) -> Study:
    path = folder / f"{name}.json"
    study = read_stored(path, STUDY, FORMAT, Study, _FIX)
    if list(study["runs"]) != [run.label for run in STUDIES[name].runs(study["size"])]:
        raise InputError(f"{path} holds other runs than the study now has", _FIX)
    return study
