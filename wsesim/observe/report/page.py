"""The report: one HTML page with its data inside."""

import json
import re
from importlib import resources
from typing import Any

import numpy as np

from wsesim.errors import shortened
from wsesim.image.isa import LINKS
from wsesim.image.routing import beyond
from wsesim.observe.plain_result import PlainResult, wafers_in_use
from wsesim.observe.plots.roofline import Roofline, roofline, run_roofline
from wsesim.observe.plots.u_shape_svg import u_shape_section
from wsesim.observe.profile import (
    ACTIVITIES,
    Profile,
    code_of,
    cycles_by_state,
    ranked_lines,
    ranked_states,
)
from wsesim.observe.report.maps import Bins, near_the_edges, packed
from wsesim.observe.report.outline import HAS_SWITCH, Outline, with_transitions
from wsesim.observe.report.path_data import path_data
from wsesim.observe.summary import plain_findings, plain_line

SCRIPTS = (
    "common",
    "mesh",
    "path",
    "pe",
    "playback",
    "time",
    "links",
    "routes",
    "kernels",
    "roofline",
    "main",
)
# With the bins, these keep a page under 20 MB.
MAX_STATE_MAPS, MAX_LINES, MAX_KERNELS, MAX_SYMBOLS = 64, 40, 64, 256
MAX_STATE_POINTS = 8  # on the roofline


def report_page(result: PlainResult, profile: Profile, outline: Outline) -> str:
    folder = resources.files("wsesim.observe.report") / "assets"
    data = json.dumps(_data(result, profile, outline), separators=(",", ":"), allow_nan=False)
    parts = {
        "style": (folder / "style.css").read_text("utf-8"),
        "script": "\n".join((folder / f"{name}.js").read_text("utf-8") for name in SCRIPTS),
        "levels": u_shape_section(result.program),
        "data": data.replace("<", "\\u003c"),  # nothing in it can end its element
    }
    page = (folder / "report.html").read_text("utf-8")
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], page)


def _data(result: PlainResult, profile: Profile, outline: Outline) -> dict[str, Any]:
    height, width = profile.by_state.shape[:2]
    bins = Bins(height, width)
    facts = ("name", "machine", "pes", "copy_cycles", "wavelet_hops", "failure")
    findings, path = plain_findings(profile), profile.critical_path
    clashing = [column for column, (_, kind) in enumerate(profile.lines) if kind == "bank_clash"]
    constants = ("sram.banks", "sram.bank_bytes", *profile.assumed.cycles)
    return {name: getattr(result, name) for name in facts} | {
        **{name: findings.get(name) for name in ("work", "latencies", "assumed", "advice")},
        "constants": {name: result.constants[name] for name in constants},
        "wafers": wafers_in_use(result),
        "warnings": profile.warnings,
        "path": path and path_data(path, bins),
        "clashes": [
            listed | {"text": code_of(clash.source)}
            for listed, clash in zip(findings["bank_clashes"], profile.clashes, strict=True)
        ],
        "clash_map": packed(bins.mean(profile.by_line, clashing).sum(axis=-1)),
        "busiest_link": _busiest_link(profile),
        "counted_roofline": counted_roofline(result, profile),
        "cycles": result.kernel_cycles,
        "options": {name: shortened(str(value), 80) for name, value in result.options.items()},
        "clock_mhz": result.constants["clock_mhz"],
        "sram_bytes": result.constants["sram.bytes"],
        "width": width,
        "height": height,
        "bin": bins.side,
        **_time(profile, bins),
        "lines": _lines(profile, bins),
        "links": _links(profile, bins),
        "playback": _playback(profile, bins),
        "routes": _routes(outline, profile),
        "kernel_count": len(outline.kernels),
        "kernels": _kernels(outline, profile),
        "roofline": roofline(result.program, result.constants),
    }


def counted_roofline(result: PlainResult, profile: Profile) -> Roofline | None:
    """With points for states too. The peak is that of the width of float which has most FLOPs."""
    if not (roof := run_roofline(result.counters, result.pes, result.kernel_cycles, result.constants)):
        return None
    half_flops = sum(work.flops for work in profile.work if "f16" in work.operation)
    if half_flops > result.counters["flops"] / 2:
        roof["peak"] = 2 * result.constants["vector.width_16"]
    works = (profile.work_by_state / result.pes).tolist()
    times = (profile.by_state.sum(axis=(0, 1, 3)) / result.pes).tolist()
    states = [
        {"name": name, "flops": flops, "memory": memory, "fabric": 0, "cycles": cycles}
        for name, (flops, memory), cycles in zip(profile.states, works, times, strict=True)
        if flops and cycles
    ]
    roof["points"] += sorted(states, key=lambda point: -point["flops"])[:MAX_STATE_POINTS]
    return roof


def _time(profile: Profile, bins: Bins) -> dict[str, Any]:
    means, states = bins.mean(profile.by_state), cycles_by_state(profile)
    return {
        "activities": [
            {"key": key, "name": name, "map": packed(means[..., profile.activities.index(key)].sum(axis=-1))}
            for key, name in ACTIVITIES.items()
        ],
        "states": [
            {
                "name": name,
                "activities": states[name],
                "map": packed(means[:, :, profile.states.index(name)].sum(axis=-1))
                if rank < MAX_STATE_MAPS
                else None,
            }
            for rank, name in enumerate(ranked_states(states))
        ],
    }


def _lines(profile: Profile, bins: Bins) -> list[dict[str, Any]]:
    return [
        plain_line(line)
        | {"text": code_of(line.source), "map": packed(bins.mean(profile.by_line, line.columns).sum(axis=-1))}
        for line in ranked_lines(profile)[:MAX_LINES]
    ]


def _links(profile: Profile, bins: Bins) -> list[dict[str, Any]]:
    means, links = bins.mean(profile.hops), []
    for color in np.flatnonzero(means.any(axis=(0, 1, 3))).tolist():
        hops = profile.hops[:, :, color]
        y, x, side = map(int, np.unravel_index(hops.argmax(), hops.shape))
        links.append(
            {
                "color": color,
                "hops": int(hops.sum()),
                "busiest": {"x": x, "y": y, "side": side, "hops": int(hops[y, x, side])},
                "maps": [packed(one_side) for one_side in np.moveaxis(means[:, :, color], -1, 0)],
            }
        )
    return links


def _busiest_link(profile: Profile) -> dict[str, Any]:
    hops = profile.hops.sum(axis=2)
    y, x, side = map(int, np.unravel_index(hops.argmax(), hops.shape))
    colors = np.flatnonzero(profile.hops[y, x, :, side]).tolist()
    return {"x": x, "y": y, "side": side, "hops": int(hops[y, x, side]), "colors": colors}


def _playback(profile: Profile, bins: Bins) -> dict[str, Any]:
    """Shares of each frame as bytes, indexed [frame, y, x]. The last frame may be a short one."""
    starts = np.arange(profile.busy.shape[-1]) * profile.frame_cycles
    lengths = np.minimum(profile.frame_cycles, profile.cycles - starts)
    return {"frames": len(starts), "frame_cycles": profile.frame_cycles} | {
        name: packed(np.moveaxis(np.rint(255 * bins.mean(cycles) / lengths), -1, 0), "u1")
        for name, cycles in (("busy", profile.busy), ("waiting", profile.waiting))
    }


def _routes(outline: Outline, profile: Profile) -> dict[str, Any]:
    ys, xs = (near_the_edges(side) for side in profile.hops.shape[:2])
    colors = []
    for color, ports in outline.routes.items():
        views = {"ports": ports}
        if color in outline.rewritten or (ports[..., 0] & HAS_SWITCH).any():
            final = profile.final_routes[:, :, color]
            views |= {"final": final, "used": ports | final | _used_ports(profile.hops[:, :, color])}
        packs = {name: packed(view[ys][:, xs], "u1") for name, view in views.items()}
        colors.append({"color": color, "changes": len(views) > 1} | packs)
    return {"xs": xs, "ys": ys, "colors": colors}


def _used_ports(hops: np.ndarray) -> np.ndarray:
    """The masks of the links by which wavelets came to each router, and left it."""
    inputs = sum(beyond(hops[..., port ^ 1] > 0, port) << port for port in range(LINKS))
    return np.stack([inputs, (hops > 0) @ (1 << np.arange(LINKS))], axis=-1)


def _kernels(outline: Outline, profile: Profile) -> list[dict[str, Any]]:
    return [
        kernel
        | {
            "state_machines": [
                with_transitions(
                    machine, [] if depth else profile.transitions
                )  # only the outermost is profiled
                for depth, machine in enumerate(kernel["state_machines"])
            ],
            "symbol_count": len(kernel["symbols"]),
            "symbols": sorted(kernel["symbols"], key=lambda symbol: -symbol["bytes"])[:MAX_SYMBOLS],
        }
        for kernel in sorted(outline.kernels, key=lambda kernel: -kernel["pes"])[:MAX_KERNELS]
    ]
