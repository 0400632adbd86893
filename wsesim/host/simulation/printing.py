"""Showing what PE code prints, in the order of simulated time."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import numpy as np

from wsesim.engine.model.state import NEVER
from wsesim.engine.wafer import printing_room
from wsesim.errors import warn
from wsesim.host.strips.strip import Strip
from wsesim.host.strips.strips import Strips

Line = tuple[int, int, int, str]  # its cycle, its PE, its place among that PE's, and its text


def print_line(x: int, y: int, cycle: int, text: str) -> None:
    print(f"PE ({x}, {y}), cycle {cycle:,}: {text}")


class Printer:
    """In a raw image a message is only a piece of its PE's text, whose lines end at newlines."""

    def __init__(self, strips: Strips, write: Callable[[int, int, int, str], object] | None = None) -> None:
        self._strips, self._image, self._write = strips, strips.image, write or print_line
        self._room = printing_room(self._image, self._image.placement.size)
        self._unfinished: dict[int, tuple[int, str]] = {}  # by PE: the latest cycle, and the start of a line

    def show(self, until: int) -> None:
        """Print what comes before a cycle that every tile has reached, and was not printed yet."""
        parts = self._strips.each(_new_lines, until) if self._room else []
        for cycle, pe, _, text in sorted(line for part in parts for line in part):
            whole = [text]
            if self._image.is_raw:
                *whole, rest = (self._unfinished.pop(pe, (0, ""))[1] + text).split("\n")
                self._unfinished |= {pe: (cycle, rest)} if rest else {}
            for line in whole:
                self._line(pe, cycle, line)

    def end_run(self) -> None:
        """Show the lines that never got their newline."""
        for pe, (cycle, text) in self._unfinished.items():
            self._line(pe, cycle, text)
        self._unfinished.clear()

    def _line(self, pe: int, cycle: int, text: str) -> None:
        y, x = divmod(pe, self._image.width)
        self._write(x, y, cycle, text)

    def end_launch(self, until: int = NEVER) -> None:
        if not self._room:
            return
        self.show(until)
        lost = sum(self._strips.each(_clear))
        if until == NEVER and lost:
            warn(
                f"{lost:,} printed values are not shown, since a PE has room for {self._room:,} in a launch",
                "print less often, or from a smaller mesh",
            )


def _new_lines(strip: Strip, until: int) -> list[Line]:
    wafer, lines = strip.wafer, []
    shown = cast(np.ndarray, strip.notes.setdefault(Printer, np.zeros_like(wafer.printed_counts)))
    held = np.minimum(wafer.printed_counts, wafer.printed.shape[-1])
    for pe in np.flatnonzero(held > shown).tolist():
        entries, at = wafer.printed[pe, : held[pe]], int(shown[pe])
        while at < len(entries) and entries["cycle"][at] < until:
            message = wafer.image.debug.messages[wafer.image.code["target"][entries["pc"][at]]]
            values = entries["value"][at : at + max(len(message.types), 1)].tolist()
            if len(values) >= len(message.types):  # or else the room ran out within it
                lines.append((int(entries["cycle"][at]), strip.first_pe + pe, at, message.text(values)))
            at += len(values)
        shown[pe] = at
    return lines


def _clear(strip: Strip) -> int:
    """Returns how many values have found no room."""
    counts = strip.wafer.printed_counts
    lost = int(np.maximum(counts - strip.wafer.printed.shape[-1], 0).sum())
    counts[:] = 0
    strip.notes.pop(Printer, None)
    return lost
