"""The figures and tables that a study's README.md shows."""

import io
import re
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from experiments.output import DPI, Table, markdown
from wsesim.files import write_bytes

# A comment names the table that follows it, and may choose its columns.
TABLE = re.compile(r"^(<!-- (\w+)(?:: (.+))? -->\n)(?:\|.*\n)*", re.MULTILINE)
FIGURE = re.compile(r"\]\(((?:figures/)?(\w+)\.png)\)")


def renew(page: Path, table: Callable[[str], Table], figure: Callable[[str], Figure]) -> None:
    """The two functions make an output from its name."""
    text = with_tables(page.read_text("utf-8"), table)
    write_bytes(page, text.encode())
    for path, name in FIGURE.findall(text):
        write_bytes(page.parent / path, _with_a_palette(figure(name)))


def with_tables(text: str, table: Callable[[str], Table]) -> str:
    def fill(found: re.Match[str]) -> str:
        comment, name, columns = found.groups()
        rows = table(name).rows
        if columns:
            rows = [{column: row[column] for column in columns.split(", ")} for row in rows]
        return f"{comment}{markdown(rows)}\n"

    return TABLE.sub(fill, text)


def _with_a_palette(figure: Figure) -> bytes:
    """Such a PNG has a third of the bytes."""
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=DPI)
    with Image.open(full) as image:
        image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(small, "png", optimize=True)
    return small.getvalue()
