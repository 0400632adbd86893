"""Why a vertex stopped, in the format of the mesh's faults."""

from __future__ import annotations

import numpy as np

from wsesim.errors import CycleLimit, Fault, SimulationError, Spelling
from wsesim.frontends.python.mesh.placing import TERMS
from wsesim.ipu.engine.marks import READ_BY
from wsesim.ipu.engine.state import Problem
from wsesim.ipu.plan import Compute, Executable
from wsesim.observe.diagnosis.bounds import broken_bound, failed_assertion

_RULES = {
    Problem.INDEX: ("index {value} is outside {field}", "check the index, or connect more elements"),
    Problem.VECTOR_BOUNDS: ("a vector reaches element {value}, outside {field}", "check the slice's bounds"),
    Problem.LENGTH_MISMATCH: (
        "a source has the length {value}, unlike the destination; it is in {field}",
        "slice the operands to one length",
    ),
    Problem.BAD_LENGTH: ("a vector has the length {value}", "check the slice's bounds"),
    Problem.DIVISION_BY_ZERO: ("an integer is divided by zero", "test the divisor first"),
    Problem.MATRIX_SHAPES: (
        "the lengths of these matrices make no product of {value} rows",
        "give rows * k elements on the left, k * n on the right, and rows * n for the result",
    ),
    Problem.MATRIX_OVERLAP: (
        "this product overwrites one of its factors",
        "give the result its own elements",
    ),
    Problem.UNWRITTEN: (
        "this reads {element}, an element of an output that has not been written",
        "assign it first, in the same worker; or declare the output with updates, to keep what it held",
    ),
    Problem.RACE: (
        "this races with worker {rival}, which {access} {element}",
        "give each worker its own elements with share, and combine them in a later compute set",
    ),
    Problem.SHARED_WORD: (
        "this races with worker {rival}, which writes the other half of the 32-bit word of {element}",
        "a 16-bit store rewrites its word, so give each worker whole words, as share does",
    ),
    Problem.CYCLE_LIMIT: (
        "still running at the limit of {limit:,} cycles",
        f"see that this loop ends, or raise {Spelling.of('max_cycles')}",
    ),
}


def explain(
    executable: Executable, stage: Compute, worker: np.void, registers: np.ndarray, limit: int
) -> SimulationError:
    problem, pc, linked = Problem(worker["problem"]), int(worker["pc"]), executable.linked
    instance, value = stage.instances[worker["instance"]], str(worker["value"])
    rival, has_written = divmod(int(worker["mark"]) - READ_BY, 2)
    words = {"limit": limit, "rival": rival, "access": "writes" if has_written else "reads"}
    codelet = executable.codelets[instance["codelet"]]
    if codelet.fields:
        length = stage.bindings["value"][instance["bindings"] + worker["field"]]
        name = list(codelet.fields)[worker["field"]]
        words |= {"field": f"{name}, which has {length:,} elements", "element": f"{name}[{value}]"}
    if problem is Problem.ASSERTION:
        rule, fix = failed_assertion(linked.debug, linked.code, pc, registers)
    elif problem is Problem.OUT_OF_BOUNDS:
        rule, fix = broken_bound(linked.code[pc], int(worker["value"]), registers, TERMS)
    else:
        rule, fix = (text.format(value=value, **words) for text in _RULES[problem])
    place = f"tile {worker['tile']:,}, worker {worker['number']}, cycle {worker['clock']:,}"
    kind = CycleLimit if problem is Problem.CYCLE_LIMIT else Fault
    details = [f"in a {codelet.name} of the compute set '{stage.name}'"]
    return kind(
        f"{place}: {rule}", fix, linked.debug.sources[pc], cycle=int(worker["clock"]), details=details
    )
