"""The report: one HTML page with its data inside."""

import json
import re
from importlib import resources
from typing import Any

import numpy as np

from wsesim.errors import shortened
from wsesim.image.isa import LINKS
from wsesim.image.routing import beyond
from wsesim.machine import Machine
from wsesim.machine.links import LinkMap
from wsesim.machine.system import axes
from wsesim.observe.plain_result import PlainResult, wafers_in_use
from wsesim.observe.plots.roofline import Roofline, roofline, run_roofline
from wsesim.observe.plots.u_shape_svg import u_shape_section
from wsesim.observe.profile import ACTIVITIES, Profile, code_of, cycles_by_state, ranked_lines, ranked_states
from wsesim.observe.report.maps import Bins, near_the_edges, packed
from wsesim.observe.report.outline import HAS_SWITCH, Outline, with_transitions
from wsesim.observe.report.path_data import path_data
from wsesim.observe.summary import plain_findings, plain_line

SCRIPTS = "common mesh path pe playback time links routes kernels roofline main"  # in the order of loading
# With the bins, these keep a page under 20 MB.
MAX_STATE_MAPS, MAX_LINES, MAX_KERNELS, MAX_SYMBOLS = 64, 40, 64, 256
MAX_STATE_POINTS = 8  # on the roofline


def report_page(result: PlainResult, profile: Profile, outline: Outline) -> str:
    folder = resources.files("wsesim.observe.report") / "assets"
    data = json.dumps(_data(result, profile, outline), separators=(",", ":"), allow_nan=False)
    parts = {
        "style": (folder / "style.css").read_text("utf-8"),
        "script": "\n".join((folder / f"{name}.js").read_text("utf-8") for name in SCRIPTS.split()),
        "levels": u_shape_section(result.program),
        "data": data.replace("<", "\\u003c"),  # nothing in it can end its element
    }
    page = (folder / "report.html").read_text("utf-8")
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], page)


def _data(result: PlainResult, profile: Profile, outline: Outline) -> dict[str, Any]:
    height, width = profile.by_state.shape[:2]
    bins, findings, path = Bins(height, width), plain_findings(profile), profile.critical_path
    for listed, clash in zip(findings["bank_clashes"], profile.clashes, strict=True):
        listed["text"] = code_of(clash.source)
    clashing = [column for column, (_, kind) in enumerate(profile.lines) if kind == "bank_clash"]
    return {
        **_about_the_run(result, outline.machine),
        **findings,
        "warnings": profile.warnings,
        "width": width,
        "height": height,
        "bin": bins.side,
        "seams": [
            np.flatnonzero(np.diff(axis.wafers)).tolist() for axis in axes(outline.machine, width, height)
        ],
        "path": path and path_data(path, bins),
        **_time(profile, bins),
        "lines": _lines(profile, bins),
        "clash_map": packed(bins.mean(profile.by_line, clashing).sum(axis=-1)),
        **_links(profile, bins, LinkMap(outline.machine, width, height)),
        "playback": _playback(profile, bins),
        "routes": _routes(outline, profile),
        "kernel_count": len(outline.kernels),
        "kernels": _kernels(outline, profile),
        "counted_roofline": counted_roofline(result, profile),
        "roofline": roofline(result.program, result.constants),
    }


def _about_the_run(result: PlainResult, machine: Machine) -> dict[str, Any]:
    facts = ("name", "machine", "constants", "pes", "copy_cycles", "wavelet_hops", "failure")
    overrides = {key: each.value for key, each in machine.settings.items() if each.source == "override"}
    return {name: getattr(result, name) for name in facts} | {
        "cycles": result.kernel_cycles,
        "options": {name: shortened(str(value), 80) for name, value in (result.options | overrides).items()},
        "wafers": wafers_in_use(result),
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


def _links(profile: Profile, bins: Bins, links: LinkMap) -> dict[str, Any]:
    spacings = np.stack([links.spacings(side) for side in range(LINKS)], axis=-1)
    means, by_color = bins.mean(profile.hops), []
    for color in np.flatnonzero(means.any(axis=(0, 1, 3))).tolist():
        hops = profile.hops[:, :, color]
        maps = [packed(means[:, :, color, side]) for side in range(LINKS)]
        by_color.append(
            {"color": color, "hops": int(hops.sum()), "busiest": _busiest(hops, spacings), "maps": maps}
        )
    busiest = _busiest(profile.hops.sum(axis=2), spacings)
    busiest["colors"] = np.flatnonzero(profile.hops[busiest["y"], busiest["x"], :, busiest["side"]]).tolist()
    return {"links": by_color, "busiest_link": busiest}


def _busiest(hops: np.ndarray, spacings: np.ndarray) -> dict[str, Any]:
    """The link that is in use for most cycles. A wavelet takes many of a link across a seam."""
    cycles = hops * spacings
    y, x, side = place = tuple(map(int, np.unravel_index(cycles.argmax(), cycles.shape)))
    return {"x": x, "y": y, "side": side, "hops": int(hops[place]), "cycles": int(cycles[place])}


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
    shown = []
    for kernel in sorted(outline.kernels, key=lambda kernel: -kernel["pes"])[:MAX_KERNELS]:
        diagrams = [
            with_transitions(diagram, [] if depth else profile.transitions)  # only the outermost is profiled
            for depth, diagram in enumerate(kernel["state_machines"])
        ]
        symbols = sorted(kernel["symbols"], key=lambda symbol: -symbol["bytes"])
        parts = {"state_machines": diagrams, "symbols": symbols[:MAX_SYMBOLS], "symbol_count": len(symbols)}
        shown.append(kernel | parts)
    return shown
