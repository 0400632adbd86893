"""The host's part in a run, as far as a critical path needs it."""

from bisect import bisect_left
from dataclasses import dataclass

from wsesim.engine.wafer import Wafer
from wsesim.errors import Source


@dataclass(frozen=True)
class Finish:
    """Of the tile that has been at work longest."""

    tile: int
    cycle: int
    is_in_core: bool

    @staticmethod
    def of(wafer: Wafer) -> "Finish":
        tile = int(wafer.tiles["finish"].argmax())
        cycle, ready = (int(wafer.tiles[name].flat[tile]) for name in ("finish", "ready"))
        return Finish(tile, cycle, ready == cycle)


@dataclass(frozen=True)
class Command:
    """A launch or a stream, and what the host has waited for before it."""

    sent: int
    source: Source
    after: Finish


class HostLog:
    def __init__(self) -> None:
        self._commands: list[Command] = []
        self.copies: dict[int, tuple[int, Source]] = {}  # by their end: their start, and the call that waits

    def note_command(self, wafer: Wafer, cycle: int) -> None:
        """Of several in one cycle, the first has waited for the mesh."""
        is_further = self._commands and self._commands[-1].sent == cycle
        after = self._commands.pop().after if is_further else Finish.of(wafer)
        self._commands.append(Command(cycle, Source.of_caller(), after))

    def note_copy(self, start: int, end: int) -> None:
        self.copies[end] = start, Source.of_caller()

    def command_before(self, cycle: int) -> Command | None:
        count = bisect_left(self._commands, cycle, key=lambda command: command.sent)
        return self._commands[count - 1] if count else None
