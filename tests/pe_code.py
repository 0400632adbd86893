"""Kernels from text, for tests that generate PE code or need it to be wrong."""

import itertools
import linecache
import textwrap

import numpy as np
import pytest

import wsesim

_cells = itertools.count()


def cell(source):
    """Runs text the way a notebook does: no file holds it, only linecache."""
    source, name = textwrap.dedent(source), f"<cell-{next(_cells)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    names = {"__name__": "__main__", "np": np} | {key: getattr(wsesim, key) for key in wsesim.__all__}
    exec(compile(source, name, "exec"), names)
    return names


def indented(text, levels):
    return textwrap.indent(textwrap.dedent(text).strip("\n"), "    " * levels)


def kernel_text(init="pass", main="pass", methods="", base="Kernel"):
    return (
        f"class K({base}):\n    def __init__(self):\n{indented(init, 2)}\n{indented(methods, 1)}\n"
        f"    @export\n    def main(self):\n{indented(main, 2)}\n        pe.release_host()\n"
    )


def place(kernel, width=1, **settings):
    layout = wsesim.Layout(width)
    layout.place(kernel)
    return wsesim.Runtime(layout, **settings)


def run_main(init, main, methods="", base="Kernel", **settings):
    """Launches `main` on one PE, and returns a function that reads a symbol as a list."""
    with place(cell(kernel_text(init, main, methods, base))["K"](), **settings) as runtime:
        runtime.launch("main")
    return lambda name: runtime.read(name)[0, 0].tolist()


def cycles_of(init, main, methods="", **settings):
    with place(cell(kernel_text(init, main, methods))["K"](), **settings) as runtime:
        runtime.launch("main")
    return runtime.cycles


def assert_refused(source, message):
    """The text must be refused at its line that ends in `# !`, with the message and a fix."""
    lines = textwrap.dedent(source).splitlines()
    (line,) = [number for number, text in enumerate(lines, 1) if text.endswith("# !")]
    with pytest.raises(wsesim.CompileError) as caught:
        wsesim.Runtime(cell(source)["layout"])
    error = caught.value
    assert message in str(error)
    assert str(error).startswith(f"{error.source.file}:{line}: ")
    assert error.source.file.startswith("<cell-")
    assert f"\n    {lines[line - 1].strip()}\n  fix: " in str(error)
