"""The report of an IPU's run: one HTML page of inline drawings, with no script."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib import resources

import numpy as np

from wsesim.errors import shortened
from wsesim.observe.ipu_profile import ACTIVITIES, Profile
from wsesim.observe.plain_result import PlainResult
from wsesim.observe.plots.u_shape_svg import u_shape_section

# Okabe and Ito's colors, which most color-blind readers can tell apart.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999")
_COLORS = dict(zip(ACTIVITIES, _PALETTE, strict=False))
_LANES = ("compute", "barrier", "exchange")  # of the activities; waiting is no step of its own
_LEFT, _WIDTH, _HEIGHT = 80, 1100, 200
MAX_COLUMNS, MAX_STEPS, MAX_DRAWN, FIRST_DRAWN = 736, 200, 6000, 60


def report_page(result: PlainResult, profile: Profile) -> str:
    style = (resources.files("wsesim.observe.report") / "assets" / "style.css").read_text("utf-8")
    title, limit = _text(f"{result.name} on {result.machine}"), result.constants["sram.bytes"]
    total = np.sum(list(profile.memory.values()), axis=0)
    facts = {
        "IPUs at work": f"{profile.ipus} of {result.constants['system.ipus']}",
        "tiles in use": f"{len(profile.tiles):,}",
        "cycles": f"{profile.cycles:,}",
        "time": f"{profile.cycles / result.constants['clock_mhz']:,.1f} µs",
        "tile balance": f"{profile.tile_balance:.0%}",
        "workers busy while computing": f"{profile.worker_use:.0%}",
        "fullest tile": f"{total.max() / limit:.0%}",
    }
    sections = {
        "Compute, sync and exchange": _shares(profile),
        "Slowest supersteps": _supersteps(profile),
        "Timeline of supersteps": _timelines(profile),
        "Tile balance": _columns(profile.tiles, profile.by_activity, profile.by_activity["compute"], "cycles")
        + _note("Each tile's cycles. Sync includes waiting for slower tiles."),
        "Memory by tile": _columns(profile.tiles, profile.memory, total, "bytes", limit)
        + _fullest(profile, int(total.argmax())),
    }
    options = ", ".join(f"{name}={value}" for name, value in result.options.items())
    main = "".join(
        f'<section id="{_anchor(name)}" class="wide">'
        f'<h2><a href="#{_anchor(name)}">{name}</a></h2>{body}</section>'
        for name, body in sections.items()
    )
    failure = f"<p><strong>This run failed: {_text(result.failure, 2000)}</strong></p>" * bool(result.failure)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head>
<body><header><h1>{title}</h1><p class="note">{_text(options, 2000)}</p>{failure}
<dl id="facts">{"".join(f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in facts.items())}</dl>
<p>All figures are simulated by wsesim. The timing of exchanges and links is not validated, and code sizes are
estimates.</p></header>
<main>{main}{u_shape_section(result.program)}</main>
</body></html>
"""


def _anchor(heading: str) -> str:
    return heading.lower().replace(",", "").replace(" ", "-")


def _text(value: object, most: int = 120) -> str:
    return escape(shortened(str(value), most))


def _note(text: str) -> str:
    return f'<p class="note">{text}</p>'


def _legend(labels: Iterable[str]) -> str:
    items = (f'<span><i style="background:{_PALETTE[n]}"></i>{text}</span>' for n, text in enumerate(labels))
    return f'<p class="legend">{"".join(items)}</p>'


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]], texts: int = 1) -> str:
    """The first `texts` columns hold words, and the others figures."""

    def row(tag: str, cells: Sequence[str]) -> str:
        kinds = ["" if place < texts else "figure" for place in range(len(cells))]
        return "".join(f'<{tag} class="{k}">{_text(c)}</{tag}>' for k, c in zip(kinds, cells, strict=True))

    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in rows)
    return f'<div class="scroll"><table><tr>{row("th", headers)}</tr>{body}</table></div>'


def _svg(height: int, body: str, ticks: Sequence[str], axis: str) -> str:
    """`ticks` are spread evenly under the drawing."""
    marks = "".join(
        f'<text x="{_LEFT + _WIDTH * place / max(len(ticks) - 1, 1):.0f}" y="{height + 16}" '
        f'text-anchor="middle">{tick}</text>'
        for place, tick in enumerate(ticks)
    )
    name = f'<text x="{_LEFT + _WIDTH // 2}" y="{height + 32}" text-anchor="middle">{axis}</text>'
    return f'<svg viewBox="0 -16 {_LEFT + _WIDTH + 40} {height + 54}" role="img">{body}{marks}{name}</svg>'


def _label(y: float, text: str) -> str:
    return f'<text x="{_LEFT - 6}" y="{y + 4:.0f}" text-anchor="end">{text}</text>'


def _shares(profile: Profile) -> str:
    bar = "".join(
        f'<i style="flex:{v:.5f};background:{_COLORS[name]}"></i>' for name, v in profile.shares.items()
    )
    legend = _legend(f"{name} {share:.1%}" for name, share in profile.shares.items())
    note = _note(f"The mean of all tiles in use. {profile.explain_sync()}")
    return f'<div id="overall"><div class="bar">{bar}</div></div>{legend}{note}'


def _columns(
    tiles: np.ndarray, parts: Mapping[str, np.ndarray], rank: np.ndarray, unit: str, limit: int = 0
) -> str:
    """Stacked columns. Where one stands for several tiles, it shows that of the highest rank."""
    bins = np.array_split(np.arange(len(tiles)), min(len(tiles), MAX_COLUMNS))
    shown = np.array([members[rank[members].argmax()] for members in bins])
    tops = np.cumsum([sizes[shown] for sizes in parts.values()], axis=0)
    most, xs = max(int(tops.max()), limit, 1), _LEFT + np.linspace(0, _WIDTH, len(shown) + 1)
    body = ""
    for color, top in reversed(list(zip(_PALETTE, tops, strict=False))):
        outline = "".join(
            f"V{_HEIGHT * (1 - size / most):.1f}H{x:.1f}" for size, x in zip(top, xs[1:], strict=True)
        )
        body += f'<path d="M{_LEFT} {_HEIGHT}{outline}V{_HEIGHT}z" fill="{color}"/>'
    body += "".join(_label(_HEIGHT * (1 - part / 2), f"{most * part // 2:,}") for part in range(3))
    body += _label(_HEIGHT / 4, unit)
    if limit:
        body += f'<path d="M{_LEFT} 0h{_WIDTH}" stroke="#c00" stroke-dasharray="6 4"/>'
        body += f'<text x="{_LEFT + _WIDTH}" y="-5" text-anchor="end">the limit</text>'
    ticks = [f"{tile:,}" for tile in tiles[np.linspace(0, len(tiles) - 1, 5).astype(int)]]
    axis = "tile" + f"; each column shows the highest of up to {len(bins[0])}" * (len(bins[0]) > 1)
    return _svg(_HEIGHT, body, ticks, axis) + _legend(parts)


def _fullest(profile: Profile, place: int) -> str:
    tile = f"tile {profile.tiles[place]:,}, the fullest"
    categories = ([name, f"{sizes[place]:,}"] for name, sizes in profile.memory.items())
    tensors = ([name, f"{size:,}"] for name, size in list(profile.fullest.items())[: len(profile.memory)])
    tables = _table([f"On {tile}", "bytes"], categories) + _table(["Its largest tensors", "bytes"], tensors)
    return f'<div class="halves">{tables}</div>'


def _timelines(profile: Profile) -> str:
    events = profile.events[:MAX_DRAWN]
    page = _timeline(profile, events)
    if (runs := sum(step.runs for step in profile.steps)) > len(events):
        page += _note(f"Only the first {len(events):,} of {runs:,} steps are drawn.")
    if len(events) > 2 * FIRST_DRAWN:
        page += _note(f"The first {FIRST_DRAWN} steps:") + _timeline(profile, events[:FIRST_DRAWN])
    return page + _note(
        "A step reaches from its first tile's start to its last tile's end. Point at one for its name."
    )


def _timeline(profile: Profile, events: np.ndarray) -> str:
    lanes = [*_LANES, *(f"I/O {name}" for name in _LANES if events["is_io"].any())]
    last, body = max(int(events["end"].max(initial=0)), 1), ""
    for number, is_io, start, end in events.tolist():
        step = profile.steps[number]
        y = 22 * (len(ACTIVITIES) * is_io + ACTIVITIES.index(step.activity))
        x, width = _LEFT + _WIDTH * start / last, _WIDTH * (end - start) / last
        body += (
            f'<rect x="{x:.2f}" y="{y}" width="{max(width - (width > 3), 0.3):.2f}" height="18" '
            f'fill="{_COLORS[step.activity]}"><title>{_text(step.name)}: {start:,} to {end:,}</title></rect>'
        )
    body += "".join(_label(22 * place + 9, lane) for place, lane in enumerate(lanes))
    return _svg(22 * len(lanes), body, [f"{last * part // 4:,}" for part in range(5)], "cycle")


def _supersteps(profile: Profile) -> str:
    rows = (
        [
            *(step.name, f"{step.runs:,}", f"{step.cycles:,}", f"{step.cycles / max(profile.cycles, 1):.1%}"),
            *(f"{cycles:,}" for cycles in (step.compute, step.barriers, step.exchange, step.waiting)),
            f"{step.active_tiles:,}",
            "" if step.balance is None else f"{step.balance:.0%}",
            f"{step.bytes:,}" if step.bytes else "",
        ]
        for step in profile.supersteps[:MAX_STEPS]
    )
    headers = ["Superstep", "runs", "cycles", "share", "of which compute", "barriers", "exchange"]
    headers += ["mean tile waits", "active tiles", "balance", "bytes"]
    return _table(headers, rows) + _note(
        "A superstep is a compute set with the exchanges that serve it, or a copy. Its cycles are those "
        "that it adds to the run, so they are the slowest tile's. The other tiles wait for that one, which "
        "the bar above counts as sync. Balance is the mean tile's computing over the slowest's."
    )
