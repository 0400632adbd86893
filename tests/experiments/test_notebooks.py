"""Runs each notebook in a Jupyter kernel."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "experiments" / "notebooks"
# What each shows: a number of figures, and a pattern in its text.
SHOWS = {
    "first_kernel": (0, r"a PE: +simulated 12\.0\d\d cycles, expected 12\na word: simulated 1\.12\d"),
    "u_shape_and_roofline": (3, r"2 V-cycles of"),
    "what_if": (1, r"\| 32 \| [\d,]+ \| 0\.0649 \|"),
}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "store it without outputs"
    NotebookClient(notebook, timeout=500, resources={"metadata": {"path": FOLDER}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    figures, pattern = SHOWS[path.stem]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == figures
    text = "".join(output.get("text") or output.data.get("text/markdown", "") for output in outputs)
    assert re.search(pattern, text)
