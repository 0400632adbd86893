"""The U-shape as an inline drawing, for reports and notebooks. It needs no script and no matplotlib."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from wsesim.observe.plots.levels import u_shape
from wsesim.observe.plots.palette import COLORS, GREY

LEFT, RIGHT, TOP, BOTTOM = 90, 560, 14, 290


def u_shape_svg(report: Mapping[str, Any]) -> str:
    """Empty for a program that reports no times by level."""
    if (shape := u_shape(report)) is None:
        return ""
    ticks = _ticks([cycles for curve in shape.curves.values() for cycles in curve if cycles])

    def x(level: int) -> float:
        return LEFT + (RIGHT - LEFT) * (level + 0.5) / len(shape.total)

    def y(cycles: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * math.log(cycles / ticks[0]) / math.log(ticks[-1] / ticks[0])

    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for tick in ticks:
        parts.append(f'<path d="M{LEFT} {y(tick):.1f}H{RIGHT}" stroke="#e4e4e4"/>')
        parts.append(_text(LEFT - 6, y(tick) + 4, f"{tick:,.10g}", "end"))
    parts += [_text(x(level), BOTTOM + 16, str(level)) for level in range(len(shape.total))]
    parts.append(_text((LEFT + RIGHT) / 2, BOTTOM + 36, "Level (0 is the finest)"))
    upright = _text(-(TOP + BOTTOM) / 2, 14, f"Simulated cycles {shape.span}")
    parts.append(f'<g transform="rotate(-90)">{upright}</g>')
    colors = ("black", *COLORS[:-1], GREY, GREY)
    for place, ((name, curve), color) in enumerate(zip(shape.curves.items(), colors, strict=False)):
        row = TOP + 10 + 18 * place
        parts.append(_curve(name, curve, color, x, y))
        parts.append(f'<path d="M{RIGHT + 14} {row}h20" stroke="{color}" stroke-width="2"/>')
        parts.append(_text(RIGHT + 40, row + 4, name, "start"))
    frame = f'width="690" viewBox="0 0 690 {BOTTOM + 44}" font-size="11" font-family="sans-serif"'
    return f'<svg {frame} role="img" aria-label="Time by level">{"".join(parts)}</svg>'


def u_shape_section(report: Mapping[str, Any]) -> str:
    drawing = u_shape_svg(report)
    return (
        drawing
        and f'<section id="u-shape" class="wide"><h2>Time by level: the U-shape</h2>{drawing}</section>'
    )


def _ticks(values: list[float]) -> list[float]:
    """Round numbers from below the least value to above the greatest."""
    low, high = min(values) / 1.01, max(values) * 1.01
    steps = (1, 2, 5) if high < 1e4 * low else (1,)
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    rounds = [step * 10.0**power for power in powers for step in steps]
    first, last = max(each for each in rounds if each <= low), min(each for each in rounds if each >= high)
    return [each for each in rounds if first <= each <= last]


def _curve(name: str, curve: list[float], color: str, x: Callable, y: Callable) -> str:
    """It leaves out the levels that do not have this phase."""
    points = [(level, cycles) for level, cycles in enumerate(curve) if cycles]
    line = " ".join(f"{x(level):.1f},{y(cycles):.1f}" for level, cycles in points)
    dots = "".join(
        f'<circle cx="{x(level):.1f}" cy="{y(cycles):.1f}" r="3.5" fill="{color}">'
        f"<title>{name}, level {level}: {cycles:,.0f}</title></circle>"
        for level, cycles in points
    )
    return f'<polyline points="{line}" fill="none" stroke="{color}" stroke-width="2"/>{dots}'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{text}</text>'
