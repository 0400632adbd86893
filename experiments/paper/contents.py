"""What the figures and tables rely on in a stored result, as shapes that are checked in turn."""

from dataclasses import asdict
from typing import Any

from experiments.paper.settings import Setting, full_depth
from wsesim.analysis.roofline import OPERATIONS, PHASES
from wsesim.shapes import between

_COUNT, _POSITIVE = range(1 << 48), range(1, 1 << 48)
_RESIDUAL = between(1e-45, 1e39)  # an f32 that has a logarithm
_TIMERS = (
    *PHASES,
    "convergence",
    *(f"interp_{part}" for part in ("expand_z", "reset_routes", "send_data", "add")),
    *(f"spmv_{part}_per_iter" for part in ("total", "comm", "compute")),
)
_LEVEL = dict.fromkeys((*_TIMERS, *OPERATIONS), _COUNT) | dict.fromkeys(
    ("smooth", "fmac", "fmov32"), _POSITIVE
)
_SOLVE = {
    "paper": {"residuals": [_RESIDUAL], "threshold": _RESIDUAL, "close_call": bool},
    "constants": {"clock_mhz": between(1, 1e5)}
    | dict.fromkeys(("sram.bytes", "mesh.width", "mesh.height"), _POSITIVE),
    "pes": _POSITIVE,
    "program": {"levels": [_LEVEL]}
    | dict.fromkeys(("iterations", "total_cycles", "code_bytes", "data_bytes"), _POSITIVE),
}
_ACTIVITIES = ("receive_wait", "send_wait", "vector", "scalar", "declared")
_SWEEP = dict.fromkeys(("spmv_comm", *(f"{name}_cycles" for name in _ACTIVITIES)), between(0, 1 << 48))


def of_solve(setting: Setting) -> list[dict[str, Any]]:
    def is_the_same(value: object) -> Any:
        return lambda found: type(found) is type(value) and found == value

    return [
        _SOLVE,
        {"options": {name: is_the_same(value) for name, value in asdict(setting).items()}},
        {"paper": {"residuals": len}, "program": {"levels": lambda rows: len(rows) == setting.levels}},
        {"program": lambda report: report["total_cycles"] > report["levels"][0]["convergence"]},
    ]


def of_smoother(size: int) -> list[dict[str, Any]]:
    return [
        {"program": {"levels": [_SWEEP]}},
        {"program": {"levels": lambda rows: len(rows) == full_depth(size)}},
    ]
