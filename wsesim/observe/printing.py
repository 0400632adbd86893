"""Showing what PE code prints, in the order of simulated time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wsesim.engine.model.state import NEVER
from wsesim.engine.wafer import Wafer
from wsesim.errors import warn


def print_line(x: int, y: int, cycle: int, text: str) -> None:
    print(f"PE ({x}, {y}), cycle {cycle:,}: {text}")


class Printer:
    """In a raw image a message is only a piece of its PE's text, whose lines end at newlines."""

    def __init__(self, wafer: Wafer, write: Callable[[int, int, int, str], object] | None = None) -> None:
        self._wafer, self._write = wafer, write or print_line
        self._unfinished: dict[int, tuple[int, str]] = {}  # by PE: the latest cycle, and the start of a line
        self._shown = np.zeros_like(wafer.printed_counts)

    def show(self, until: int) -> None:
        """Print what comes before a cycle that every tile has reached, and was not printed yet."""
        wafer, lines = self._wafer, []
        if not wafer.printed.size:
            return
        held = np.minimum(wafer.printed_counts, wafer.printed.shape[-1])
        for pe in np.flatnonzero(held > self._shown).tolist():
            entries, at = wafer.printed[pe, : held[pe]], int(self._shown[pe])
            while at < len(entries) and entries["cycle"][at] < until:
                message = wafer.image.debug.messages[wafer.image.code["target"][entries["pc"][at]]]
                values = entries["value"][at : at + max(len(message.types), 1)].tolist()
                if len(values) >= len(message.types):  # or else the room ran out within it
                    lines.append((int(entries["cycle"][at]), pe, at, message.text(values)))
                at += len(values)
            self._shown[pe] = at
        for cycle, pe, _, text in sorted(lines):
            whole = [text]
            if wafer.image.is_raw:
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
        y, x = divmod(pe, self._wafer.image.width)
        self._write(x, y, cycle, text)

    def end_launch(self, until: int = NEVER) -> None:
        wafer, room = self._wafer, self._wafer.printed.shape[-1]
        if not room:
            return
        self.show(until)
        if until == NEVER and (lost := int(np.maximum(wafer.printed_counts - room, 0).sum())):
            warn(
                f"{lost:,} printed values are not shown, since a PE has room for {room:,} in a launch",
                "print less often, or from a smaller mesh",
            )
        wafer.printed_counts[:] = self._shown[:] = 0
