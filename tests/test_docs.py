"""Runs the Python examples of each page as one module, checks the output shown, and follows the links."""

import linecache
import re
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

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
    Path("programs").symlink_to(ROOT / "programs")  # as in a clone
    examples = EXAMPLE.findall(text)
    assert len(examples) == text.count("```python")
    for number, (code, shown) in enumerate(examples, 1):
        name = f"<cell {number}>"  # as in a notebook, only linecache has the source
        monkeypatch.setitem(linecache.cache, name, (len(code), None, code.splitlines(keepends=True), name))
        exec(compile(code, name, "exec"), vars(module))
        printed = capsys.readouterr().out
        if shown:
            assert lines(printed) == lines(shown), f"example {number} of {page.name}"


def anchors(page):
    """As GitHub makes them of the headings. A repeated one gets a number."""
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    seen = Counter()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def broken_links(page):
    for block in MarkdownIt().parse(page.read_text("utf-8")):
        for part in block.children or []:
            link = part.attrs.get("href") or part.attrs.get("src")
            if link and not urlsplit(link).scheme:
                path, _, anchor = unquote(link).partition("#")
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    yield link


def test_every_relative_link_leads_somewhere():
    patterns = "*.md", "docs/*.md", "experiments/**/README.md", "wsesim/**/README.md"
    pages = [page for pattern in patterns for page in ROOT.glob(pattern)]
    assert [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    manual = readme[readme.index("## The manual") :]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in manual] == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`'s\n\n    # code\n\n[1](#a-bs) [2](page.md#code) ![3](gone.png) `[4](code)`")
    assert list(broken_links(page)) == ["page.md#code", "gone.png"]
