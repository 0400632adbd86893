"""Results and profiles as Jupyter shows them: plain tables and a drawing, with no script or style sheet."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape

from wsesim.errors import shortened
from wsesim.observe.plain_result import PlainResult
from wsesim.observe.plots.u_shape_svg import u_shape_svg

REPORTED, MAX_CELL = 16, 120


@dataclass(frozen=True)
class Part:
    """Some sentences, and then perhaps a table. Its columns hold figures, but for those named in `words`.

    It is plain data, so that it can pass between processes.
    """

    text: list[str]
    headers: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    words: list[str] = field(default_factory=list)


def result_html(result: PlainResult, facts: dict[str, str]) -> str:
    options = ", ".join(f"{name}={value}" for name, value in result.options.items())
    rows = [("failure", result.failure)] if result.failure else []
    rows += [("options", options or "none"), *facts.items()]
    reported = [(name, str(value)) for name, value in result.program.items()]
    reported += [(name, f"{values.dtype} {values.shape}") for name, values in result.arrays.items()]
    if len(reported) > REPORTED:
        reported[REPORTED:] = [("...", f"and {len(reported) - REPORTED:,} more")]
    table = html_table([result.name, f"simulated on {result.machine}"], rows + reported)
    return table + u_shape_svg(result.program)


def html_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(_row("td", row) for row in rows)
    # The classes keep MathJax from reading what lies between two dollar signs.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<thead>{_row('th', headers)}</thead><tbody>{body}</tbody></table>"
    )


def parts_html(parts: Iterable[Part]) -> str:
    pieces = []
    for part in parts:
        pieces += [f'<p class="tex2jax_ignore mathjax_ignore">{escape(text)}</p>' for text in part.text]
        pieces += [html_table(part.headers, part.rows)] if part.rows else []
    return "".join(pieces)


def _row(tag: str, cells: Sequence[str]) -> str:
    texts = (escape(shortened(cell, MAX_CELL)) for cell in cells)
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{text}</{tag}>' for text in texts) + "</tr>"
