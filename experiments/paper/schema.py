"""What the figures and tables rely on in a stored result, as types for msgspec."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from msgspec import Meta, defstruct

from experiments.paper.settings import Setting, full_depth
from wsesim.observe.plots.roofline import OPERATIONS

GLOW_PHASES = ("setup", "smooth", "residual", "restriction", "interpolation")


def _between(kind: type, low: float, high: float) -> Any:
    return Annotated[kind, Meta(ge=low, le=high)]


def _list(item: Any, least: int, most: int | None = None) -> Any:
    return Annotated[list[item], Meta(min_length=least, max_length=most)]


def _object(fields: dict[str, Any], **methods: Any) -> Any:
    names = {key.replace(".", "_"): key for key in fields}
    return defstruct(
        "Part", [(name, fields[key]) for name, key in names.items()], rename=names, namespace=methods
    )


_COUNT, _POSITIVE = _between(int, 0, 1 << 48), _between(int, 1, 1 << 48)
_RESIDUAL = _between(float, 1e-45, 1e39)  # an f32 that has a logarithm
_TIMERS = (
    *GLOW_PHASES,
    "convergence",
    *(f"interp_{part}" for part in ("expand_z", "reset_routes", "send_data", "add")),
    *(f"spmv_{part}_per_iter" for part in ("total", "comm", "compute")),
)
_LEVEL = _object(
    dict.fromkeys((*_TIMERS, *OPERATIONS), _COUNT) | dict.fromkeys(("smooth", "fmac", "fmov32"), _POSITIVE)
)
_PAPER = _object({"residuals": _list(_RESIDUAL, 1), "threshold": _RESIDUAL, "close_call": bool})
_CONSTANTS = _object(
    {"clock_mhz": _between(float, 1, 1e5)}
    | dict.fromkeys(("sram.bytes", "mesh.width", "mesh.height", "vector.multiply_width_32"), _POSITIVE)
)
_TOTALS = dict.fromkeys(("iterations", "total_cycles", "code_bytes", "data_bytes"), _POSITIVE)
_ACTIVITIES = ("receive_wait", "send_wait", "vector", "scalar", "declared")
_SWEEP = _object(
    dict.fromkeys(("spmv_comm", *(f"{name}_cycles" for name in _ACTIVITIES)), _between(float, 0, 1 << 48))
)


def _check_total(report: Any) -> None:
    if report.total_cycles <= report.levels[0].convergence:
        raise ValueError("the convergence check takes all of total_cycles")


def of_solve(setting: Setting) -> Any:
    options = _object({name: Literal[value] for name, value in asdict(setting).items()})
    levels = _list(_LEVEL, setting.levels, setting.levels)
    report = _object(_TOTALS | {"levels": levels}, __post_init__=_check_total)
    parts = {"paper": _PAPER, "constants": _CONSTANTS, "options": options, "program": report}
    return _object(parts | {"pes": _POSITIVE})


def of_smoother(size: int) -> Any:
    return _object({"program": _object({"levels": _list(_SWEEP, full_depth(size), full_depth(size))})})
