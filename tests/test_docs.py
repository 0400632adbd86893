"""Runs the Python examples of each page as one module, and checks the output that the page shows."""

import linecache
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n*```text\n(.*?)^```$)?", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


def lines(text):
    return [line.rstrip() for line in text.strip("\n").splitlines()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, capsys, monkeypatch, tmp_path):
    module, text = ModuleType("example"), page.read_text("utf-8")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(tmp_path)
    examples = EXAMPLE.findall(text)
    assert len(examples) == text.count("```python")
    for number, (code, shown) in enumerate(examples, 1):
        name = f"<cell {number}>"  # as in a notebook, only linecache has the source
        monkeypatch.setitem(linecache.cache, name, (len(code), None, code.splitlines(keepends=True), name))
        exec(compile(code, name, "exec"), vars(module))
        printed = capsys.readouterr().out
        if shown:
            assert lines(printed) == lines(shown), f"example {number} of {page.name}"
