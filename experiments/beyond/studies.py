"""What is simulated. Each run is one V-cycle of 6 + 6 sweeps, with 6 at the bottom."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from wsesim import load_machine

GLOW, TUNED, UNTUNED = "gmg_vcycle", "gmg_tuned", str(Path(__file__).with_name("untuned.py"))
BASE, BARE = "GLOW", ", no routines"


class Run(NamedTuple):
    label: str
    program: str
    settings: dict[str, Any]
    group: str = ""


def headline(_: int) -> Iterator[Run]:
    glow = {"reference": False}
    yield Run(BASE, GLOW, glow)
    yield Run("GLOW, timers off", GLOW, glow | {"timers": False})
    yield Run("GLOW, timers off, no routines", GLOW, glow | {"timers": False, "routines": False})
    yield Run("Tuned", TUNED, {})


STEPS: dict[str, dict[str, Any]] = {
    "Four directions at once": {"at_once": True},
    "Adds in place of multiply-adds": {"adds": True},
    "No bank clashes": {"apart": True},
    "No stencil where r is known": {"reuse": True},
    "A tree for the norm": {"tree": True},
    "Short pencils straight from the fabric": {"direct": 8},
    "Two coarsest levels gathered": {"gather": 4},
}
REJECTED = "All pencils straight from the fabric"


def steps(_: int) -> Iterator[Run]:
    yield from ladder()
    for run in ladder():
        yield Run(run.label + BARE, run.program, run.settings | {"routines": False})


def ladder() -> Iterator[Run]:
    """Each keeps the steps before it."""
    yield Run(BASE, GLOW, {})
    yield Run("Timers off", GLOW, {"timers": False})
    yield Run("Router pass-through", GLOW, {"timers": False, "relay": "routers"})
    settings = {name: type(value)() for change in STEPS.values() for name, value in change.items()}
    yield Run("The rewrite: idle PEs stay idle", UNTUNED, settings)
    for label, change in STEPS.items():
        settings = settings | change
        yield Run(label, UNTUNED, settings)
    yield Run(REJECTED, UNTUNED, settings | {"fused": True})


def ablations(size: int) -> Iterator[Run]:
    yield Run(BASE, GLOW, {})
    yield Run("No forwarding", GLOW, {"relay": "memory"}, "Relays")
    yield Run("Router pass-through", GLOW, {"relay": "routers"}, "Relays")
    yield Run("Timers off", GLOW, {"timers": False}, "Timers")
    for blocks in (2, 4):
        yield Run(f"Blocks of {size // blocks}", GLOW, {"block": size // blocks}, "Block size")
    yield Run("Arrays apart", GLOW, {"placement": "apart"}, "Array placement")
    yield Run("Arrays together", GLOW, {"placement": "together"}, "Array placement")


def _ramps(up: int, down: int) -> dict[str, Any]:
    return {"router.to_router_cycles": up, "router.to_core_cycles": down}


def _queues(words: int) -> dict[str, Any]:
    return {"queues.input_words": [words] * 8, "queues.output_words": [words] * 8}


def what_ifs(_: int) -> Iterator[Run]:
    yield Run(BASE, GLOW, {})
    yield Run("1 cycle a hop", GLOW, {"router.hop_cycles": 1}, "Hop latency")
    yield Run("4 cycles a hop", GLOW, {"router.hop_cycles": 4}, "Hop latency")
    yield Run("5 cycles a core", GLOW, _ramps(3, 2), "Pass-through latency")
    yield Run("20 cycles a core", GLOW, _ramps(14, 6), "Pass-through latency")
    yield Run("1 word a cycle", GLOW, {"router.rest_cycles": 0}, "Link rate")
    yield Run("1/2 word a cycle", GLOW, {"router.burst_words": 1}, "Link rate")
    yield Run("Queues of 32", GLOW, _queues(32), "Queue depth")
    yield Run("Queues of 2", GLOW, _queues(2), "Queue depth")
    yield Run("4 lanes for all", GLOW, {"vector.multiply_width_32": 4}, "SIMD width")
    yield Run("1 lane for all", GLOW, {"vector.width_32": 1}, "SIMD width")


def wafers(size: int) -> Iterator[Run]:
    """The timers are those of PE (0, 0), so one seam lies right beside it."""
    yield Run(BASE, GLOW, {})
    for percent in (0.1, 1, 10):
        yield Run(f"{percent}% of the cores", GLOW, {"defects.percent": percent}, "Defects")
    for place, columns in (("Middle", size // 2), ("Edge", 1)):
        group = f"Seam after column {columns - 1}"
        across = {"machine": "wse3x2", "mesh.origin_x": load_machine("wse3x2")["mesh.width"] - columns}
        yield Run(f"{place}, as assumed", GLOW, across, group)
        yield Run(f"{place}, at full rate", GLOW, across | {"seam.word_cycles": 1}, group)
        yield Run(f"{place}, no delay", GLOW, across | {"seam.crossing_cycles": 0}, group)


def footprints(size: int) -> Iterator[Run]:
    """These are only compiled."""
    yield Run(BASE, GLOW, {})
    yield Run("Tuned", TUNED, {})
    yield Run(f"Tuned, blocks of {size // 4}", TUNED, {"block": size // 4})


class Plan(NamedTuple):
    runs: Callable[[int], Iterator[Run]]  # at a size
    size: int  # of the stored results


STUDIES = {
    "headline": Plan(headline, 256),
    "steps": Plan(steps, 64),
    "ablations": Plan(ablations, 128),
    "what_ifs": Plan(what_ifs, 128),
    "wafers": Plan(wafers, 64),
    "footprints": Plan(footprints, 1024),
}
