"""Standard output, where no text is read as markup and no table loses a figure."""

import copy
import ctypes
import dataclasses
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any

from rich import box
from rich.console import Console
from rich.protocol import is_renderable
from rich.segment import Segments
from rich.table import Column, Table
from rich.text import Text

from wsesim.errors import InputError, shortened

_UNLIMITED = 1_000_000


def plain_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write to standard output: {error.strerror}", "send it elsewhere") from None


@contextmanager
def diverted() -> Iterator[None]:
    """Send all that a program prints to standard error, also from its child processes and C code."""
    with redirect_stdout(sys.stderr), ExitStack() as undo:
        if sys.__stdout__ and sys.__stderr__:  # either may be closed
            undo.callback(os.close, original := os.dup(1))
            undo.callback(os.dup2, original, 1)
            undo.callback(ctypes.CDLL(None).fflush, None)
            undo.callback(sys.__stdout__.flush)
            os.dup2(2, 1)
        yield


def write(text: str) -> None:
    with _writing():
        print(text, end="", flush=True)


def show(items: Iterable[Any]) -> None:
    """Print strings, and whatever rich can render."""
    console = plain_console()
    with _writing(), console.capture() as capture:  # on a closed pipe, rich itself would exit with 1
        for item in items:
            if isinstance(item, str | Text) or not is_renderable(item):
                console.print(item if isinstance(item, Text) else str(item), soft_wrap=True)
            elif isinstance(item, Table) and console.is_terminal:
                for number, part in enumerate(_parts_that_fit(console, item)):
                    if number:
                        console.line()
                    _print_whole(console, part)
            else:
                _print_whole(console, item)
    write(capture.get())


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[str] = ()) -> Table:
    """Columns are aligned to the right, except those named in `left`."""
    columns = [Column(header, justify="left" if header in left else "right") for header in headers]
    result = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        result.add_row(*row)
    return result


def compact_table(headers: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[str]) -> Table:
    result = table(headers, rows, left)
    result.padding = (0, 0)
    return result


def pairs(entries: dict[str, str], indent: str = "") -> list[str]:
    width = max(map(len, entries), default=0)
    return [f"{indent}{key:{width}}  {value}" for key, value in entries.items()]


def one_line(value: object, most: int = 60) -> str:
    """Text from a file, short and without what would steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shortened(str(value), most))


def _natural_width(console: Console, item: Any) -> int:
    width = console.measure(item, options=console.options.update_width(_UNLIMITED)).maximum
    return width if width < _UNLIMITED else console.width  # some things fill any width


def _print_whole(console: Console, item: Any) -> None:
    """Left alone, rich would squeeze a wide table by cutting its cells short."""
    options = console.options.update_width(max(console.width, _natural_width(console, item)))
    console.print(Segments(console.render(item, options)), crop=False)


def _parts_that_fit(console: Console, whole: Table) -> Iterator[Table]:
    """A table that is too wide goes on below, with its first column repeated."""
    columns = whole.columns[:2]
    for column in whole.columns[2:]:
        if _natural_width(console, _with_columns(whole, [*columns, column])) > console.width:
            yield _with_columns(whole, columns)
            columns = columns[:1]
        columns = [*columns, column]
    yield _with_columns(whole, columns)


def _with_columns(whole: Table, columns: list[Column]) -> Table:
    part = copy.copy(whole)
    part.columns = [dataclasses.replace(column, _index=index) for index, column in enumerate(columns)]
    return part
