"""Writers for the experiments' figures and tables, and the look that they share with `wsesim plot`."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from wsesim.observe.plots.palette import COLORS as COLORS
from wsesim.observe.plots.palette import GREY as GREY
from wsesim.observe.plots.style import ESTIMATED as ESTIMATED
from wsesim.observe.plots.style import MEASURED as MEASURED
from wsesim.observe.plots.style import SIMULATED as SIMULATED
from wsesim.observe.plots.style import footnote as footnote
from wsesim.observe.plots.style import log_scale as log_scale
from wsesim.observe.plots.style import new_figure as new_figure
from wsesim.outputs import Kind, prepare

# Under an experiment's own names in its own folder, where earlier releases left figures without a mark.
PLOT = Kind.starting("a plot", rb"(?s)(\x89PNG|<\?xml).{,1000}Matplotlib|%PDF-1\.\d\n%\xac\xdc \xab\xba")

DPI = 110

_MARKDOWN = Kind.starting("a table of results", rb"(# .*\n\n)?\| .* \|\n\|(---:?\|)+\n")

Row = Mapping[str, Any]


class Table(NamedTuple):
    title: str
    rows: Sequence[Row]
    notes: str = ""


def write_figure(figure: Figure, folder: Path, name: str, formats: Sequence[str] = ("png", "pdf")) -> None:
    """The files carry no date, so equal figures give equal bytes."""
    for format in formats:
        image = io.BytesIO()
        metadata = {"CreationDate": None} if format == "pdf" else None
        figure.savefig(image, format=format, dpi=DPI, metadata=metadata)
        write_file(folder / f"{name}.{format}", image.getvalue(), PLOT)
        figure.set_layout_engine(None)  # laying it out once is enough, and takes most of the time


def write_table(rows: Sequence[Row], folder: Path, name: str, title: str = "", notes: str = "") -> None:
    """NAME.csv has the numbers in full, and NAME.md rounds them. The keys of the rows are the headings."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _headings(rows), lineterminator="\n")
    writer.writerow({heading: _inert(heading) for heading in writer.fieldnames})
    writer.writerows({heading: _inert(cell) for heading, cell in row.items()} for row in rows)
    content = text.getvalue()  # Excel reads UTF-8 only after a byte-order mark
    start = b",".join(content.partition("\n")[0].encode().split(b",")[:2])
    alike = Kind.starting("a table with these headings", rb"(\xef\xbb\xbf)?" + re.escape(start))
    write_file(folder / f"{name}.csv", content.encode("ascii" if content.isascii() else "utf-8-sig"), alike)
    parts = (title and f"# {title}", markdown(rows), notes)
    write_file(folder / f"{name}.md", ("\n\n".join(filter(None, parts)) + "\n").encode(), _MARKDOWN)


def markdown(rows: Sequence[Row]) -> str:
    headings = _headings(rows)
    rules = ["---" if any(isinstance(row.get(name), str) for row in rows) else "---:" for name in headings]
    lines: list[list[Any]] = [headings, *([row.get(name) for name in headings] for row in rows)]
    head, *body = ("| " + " | ".join(map(_shown, line)) + " |" for line in lines)
    return "\n".join([head, f"|{'|'.join(rules)}|", *body])


def rounded(number: float) -> str:
    """Three significant digits, or all those before the point."""
    if isinstance(number, int | np.integer) or abs(number) >= 99.95:
        return f"{number:,.0f}"
    return f"{number:#.3g}" if number else "0"


def write_file(path: Path, content: bytes, kind: Kind) -> None:
    prepare(path, kind)
    kind.write(path, content)


def _headings(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(heading for row in rows for heading in row))


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def _shown(cell: Any) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, str):
        return re.sub(r"[\\`*|<\[&~$]|(?<!\w)_", r"\\\g<0>", " ".join(cell.split()))
    return rounded(cell)
