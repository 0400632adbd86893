"""What restored cores and routes may hold. The engine trusts these values as indices."""

from __future__ import annotations

from typing import Any

import numpy as np

from wsesim.engine.model.buffers import MISSING
from wsesim.engine.model.state import HAZARD_SHIFT, NEVER, Hazard
from wsesim.engine.wafer import Wafer
from wsesim.host.settings import MAX_CYCLES
from wsesim.image.archive import require
from wsesim.image.code_checker import is_own, is_value
from wsesim.image.contents import KernelImage
from wsesim.image.isa import (
    LAUNCH_TASK,
    LINKS,
    MAIN_THREAD,
    NONE,
    NOWHERE,
    PORTS,
    QUEUE_TASKS,
    QUEUES,
    RAMP,
    SWITCH_POSITIONS,
    ZERO,
)


def is_cycle(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & (values <= 2 * MAX_CYCLES)


def check_cores(wafer: Wafer) -> None:
    tiles, image = wafer.tiles, wafer.image
    require(is_value(wafer.registers).all() & (wafer.registers[..., ZERO] == 0), "registers")
    for name in ("accounted", "finish", "shared_from", "shared_until", "wide_until", "released"):
        require(is_cycle(tiles[name]), name)
    require(is_cycle(tiles["links"]["free"]), "links.free")
    counters = tiles["counters"]
    require(all(is_cycle(counters[name]).all() for name in counters.dtype.names or ()), "counters")
    require(counters["bank_clash_cycles"] <= tiles["finish"], "counters")
    require((counters["merged_activations"] > 0) == (tiles["merged"] != 0), "merged")
    notices = (tiles[name]["pc"] for name in ("nan", "overwrite", "doubt"))
    for pcs in (*notices, tiles["overwritten_pc"], tiles["clash_pc"]):
        require((pcs >= 0) & (pcs < len(image.code)), "the places of warnings")
    places, is_color = tiles["hazards"] & (1 << HAZARD_SHIFT) - 1, np.arange(len(Hazard)) < Hazard.REROUTE
    require((tiles["hazards"] >= 0) & (is_color | (places < len(image.code))), "hazards")
    require(tiles["last_task"] <= LAUNCH_TASK, "last_task")
    require((tiles["last_pc"] >= NONE) & (tiles["last_pc"] < len(image.code)), "last_pc")
    require(
        (tiles["running"] >> MAIN_THREAD <= 1) & ((image.placement != NONE) | (tiles["running"] == 0)),
        "running",
    )
    main_waits = tiles["running"] >> MAIN_THREAD == 1
    require(np.where(main_waits, tiles["ready"] == NEVER, is_cycle(tiles["ready"])), "ready")

    # The last row of each table, which NONE selects, is for the PEs without a kernel.
    tasks = np.array([*map(_local_tasks, image.kernels), 0])[image.placement]
    require(tiles["activated"] & ~tasks == 0, "activated")
    require(tiles["merged"] & ~tasks == 0, "merged")
    require(_are_among(tiles["flush_tasks"], tasks) | ~_bits(tiles["flushing"], 2 * QUEUES), "flush_tasks")
    require(_are_among(wafer.walks["task"], tasks) | (wafer.walks["task"] <= 0), "walks.task")
    require(is_own(image.code, tiles["pc"], image.placement) | (tiles["pc"] == NONE) & ~main_waits, "pc")
    can_launch = is_cycle(tiles["launch"]) & is_own(image.code, tiles["launch_pc"], image.placement)
    require(can_launch | (tiles["launch"] == NEVER), "launch")


def _bits(masks: np.ndarray, count: int) -> np.ndarray:
    return masks[..., np.newaxis] >> np.arange(count) & 1 == 1


def _are_among(numbers: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return masks[..., np.newaxis] >> numbers.clip(0, QUEUE_TASKS) & 1 == 1


def _local_tasks(kernel: KernelImage) -> int:
    return sum(1 << int(task) for task in np.flatnonzero(kernel.table["entries"][:QUEUE_TASKS] != NONE))


def check_routes(wafer: Wafer, color: int) -> None:
    routes, name = wafer.routes[..., color], f"routes.{color}"
    switch, original = routes["switch"], wafer.image.switches[color]
    is_raw = wafer.image.is_raw
    if is_raw:  # the router copes with any route
        allowed: dict[str, Any] = {"inputs": np.array(NOWHERE - 1), "outputs": np.array(2 * NOWHERE - 1)}
        require(routes["outputs"] < NOWHERE, name)
    elif color in wafer.image.rewritten:
        links = sum((routes["writer"][..., port] != MISSING) << port for port in range(LINKS))
        allowed = {"inputs": np.array((1 << PORTS) - 1), "outputs": links | 1 << RAMP}
    else:
        for field in ("inputs", "outputs", "last"):
            require(switch[field] == original[field], name)
        allowed = {side: np.bitwise_or.reduce(original[side], -1) for side in ("inputs", "outputs")}
    for side, ports in allowed.items():
        require((routes[side] | np.bitwise_or.reduce(switch[side], -1)) & ~ports == 0, name)
    require((switch["position"] < SWITCH_POSITIONS) & (switch["last"] < SWITCH_POSITIONS), name)
    require((routes["source"] < PORTS) & is_cycle(routes["ready"]), name)
    is_whole = (routes["inputs"] >> routes["source"] & 1 == 1) & (routes["outputs"] != 0)
    require(is_whole | (routes["inputs"] == 0) | is_raw, name)
