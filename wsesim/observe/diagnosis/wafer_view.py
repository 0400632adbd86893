"""A wafer that stands still, and the words for its PEs. A PE is named here by its index, row by row."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.state import NEVER
from wsesim.engine.wafer import Wafer
from wsesim.errors import Diagnosis, Source, counted
from wsesim.image.contents import KernelImage
from wsesim.image.isa import MAIN_THREAD, NONE, QUEUE_TASKS, QUEUES, FifoWord, Place
from wsesim.observe.code_index import CodeIndex

MAX_GROUPS = 4
MAX_REMARKS = 3  # about one PE
MAX_LINES = 3  # quoted for one remark

D = TypeVar("D", bound=Diagnosis)
Remark = tuple[str, list[Source]]  # and the lines that it is about


def quote(sources: list[Source], indent: str = "  ") -> list[str]:
    lines: list[str] = [source.quote(indent) for source in sources[:MAX_LINES]]
    hidden = len(sources) - MAX_LINES
    return [*lines, f"{indent}and {counted(hidden, 'more line')}"] if hidden > 0 else lines


def thread_name(index: int) -> str:
    return "the main thread" if index == MAIN_THREAD else f"microthread {index}"


class WaferView:
    def __init__(self, wafer: Wafer, cycle: int) -> None:
        self.wafer, self.image, self.cycle = wafer, wafer.image, cycle
        self.tiles = wafer.tiles.reshape(-1)
        self.routes = wafer.routes.reshape(self.tiles.size, -1)
        self.threads = wafer.threads.reshape(self.tiles.size, -1)
        self.terms = self.image.debug.terms
        self.host_colors = {color for color, _ in self.image.streams}

    @cached_property
    def code_index(self) -> CodeIndex:
        return CodeIndex(self.image)

    def place(self, pe: int) -> tuple[int, int]:
        return int(pe % self.image.width), int(pe // self.image.width)

    def name(self, pes: int | np.ndarray) -> str:
        y, x = np.divmod(np.atleast_1d(pes), self.image.width)
        first = f"PE ({x[0]}, {y[0]})"
        if len(x) == 1:
            return first
        columns, rows = (f"{at.min()}..{at.max()}" if np.ptp(at) else at[0] for at in (x, y))
        return f"{first} and {len(x) - 1:,} more in x {columns}, y {rows}"

    def kernel(self, pe: int) -> KernelImage | None:
        number = self.tiles["kernel"][pe]
        return None if number == NONE else self.image.kernels[number]

    def state_numbers(self, number: int, pes: int | np.ndarray) -> list[np.ndarray]:
        """For each state machine of a kernel, the state of some of its PEs."""
        kernel = self.image.kernels[number]
        variables = [kernel.symbols[states.variable] for states in kernel.state_machines]
        rows = (self.wafer.read(np.ravel(pes), v.address, v.bytes).view(v.dtype) for v in variables)
        return [values[:, 0].reshape(np.shape(pes)) for values in rows]

    def state(self, pe: int) -> str | None:
        if (kernel := self.kernel(pe)) is None:
            return None
        machines = zip(kernel.state_machines, self.state_numbers(self.tiles["kernel"][pe], pe), strict=True)
        return " / ".join(filter(None, (states.names.get(int(now)) for states, now in machines))) or None

    def stack(self, pe: int, pc: int | None = None) -> list[Source]:
        """Where a PE's task is, or has the instruction `pc`, and the calls that led there."""
        tile, (x, y) = self.tiles[pe], self.place(pe)
        if pc is None:
            pc = self.threads["pc"][pe, MAIN_THREAD] if tile["running"] >> MAIN_THREAD else tile["pc"]
        return self.code_index.stack(pc, self.wafer.registers, y, x)

    def last_line(self, pe: int) -> list[Source]:
        return [self.image.debug.sources[pc] for pc in [self.tiles["last_pc"][pe]] if pc != NONE]

    def last_use(self, pe: int, side: str, queue: int) -> Source | None:
        """The latest operation on a queue, as far as the threads' registers still show it."""
        threads = self.threads[pe]
        users = threads[self.code_index.queues[side][threads["pc"]] == queue]
        return self.image.debug.sources[users["pc"][users["ready"].argmax()]] if users.size else None

    def uses(self, pe: int, side: str, queue: int) -> list[Source]:
        return self.code_index.find(self.tiles["kernel"][pe], self.code_index.queues[side] == queue)

    def tied_queue(self, pe: int, side: str, color: int) -> int:
        queues = getattr(self.kernel(pe), f"{side}_colors", ())
        return next((queue for queue in queues if self.tiles[f"{side}s"]["color"][pe, queue] == color), NONE)

    def awaited_inputs(self, pes: np.ndarray, index: int) -> np.ndarray:
        """A thread's input queue, or NONE. Of two, it is the second if the first has data."""
        threads = self.threads[pes, index]
        slots = self.tiles["inputs"]["slot"][pes, threads["input"]]
        has_data = self.wafer.is_filled(slots) & ~self.wafer.slots["control"][slots]
        return np.where(
            has_data & (threads["b"]["place"] == Place.QUEUE), threads["b"]["at"], threads["input"]
        )

    def awaited_fifos(self, pes: np.ndarray, index: int, role: str) -> np.ndarray:
        """The address of the FIFO in which an operand of a thread finds no room or no elements, or NONE."""
        threads, found = self.threads[pes, index], np.full(len(pes), NONE)
        if (here := threads[role]["place"] == Place.FIFO).any():
            walks = self.wafer.walks[(*np.divmod(pes[here], self.image.width), threads[role]["at"][here])]
            held = self.wafer.read(pes[here], 4 * (walks["fifo"] + FifoWord.COUNT), 4).view(np.int32)[:, 0]
            allowed = walks["lengths"][:, 0] - held if role == "destination" else held
            wanted = np.minimum(threads["remaining"][here], 1 + threads["packed"][here])
            found[here] = np.where(allowed < wanted, walks["low"], NONE)
        return found

    def diagnose(
        self, kind: type[D], pe: int, stack: list[Source], rule: str, fix: str, details: Iterable[str] = ()
    ) -> D:
        lines = [source.quote("called from ") for source in stack[1:]]
        source = stack[0] if stack else None
        place, state = self.place(pe), self.state(pe)
        return kind(rule, fix, source, pe=place, cycle=self.cycle, state=state, details=[*lines, *details])

    def blame_merges(self, error: Diagnosis, pes: np.ndarray) -> None:
        """A task that has run less often than it was activated is the likely cause of a PE's wait."""
        merged = pes[self.tiles["merged"][pes] != 0]
        if not merged.size:
            return
        tile, place = self.tiles[merged[0]], self.place(merged[0])
        names = self.image.kernels[tile["kernel"]].task_names
        tasks = " and ".join(names[slot] for slot in bits(tile["merged"]))
        count = counted(tile["counters"]["merged_activations"], "activation")
        where = "" if place == error.pe else f" on {self.name(merged[0])}"
        error.rule += f"; {count}{where} merged with an earlier one, so {tasks} ran less often"
        error.fix = f"if each activation matters, give each cause a task of its own; or else {error.fix}"

    def describe(self, pes: int | np.ndarray, remarks: Iterable[Remark] | None = None) -> list[str]:
        """Lines about some PEs that are alike. The particulars are those of the first."""
        pe = int(np.atleast_1d(pes)[0])
        kernel, state = self.kernel(pe), self.state(pe)
        lead = f"{self.name(pes)}, {kernel.name if kernel else 'no kernel'}"
        lead += f", state {state}: " if state else ": "
        lines, remarks = [], list(self.remarks(pe) if remarks is None else remarks)
        for text, sources in remarks[:MAX_REMARKS]:
            lines += [lead + text, *quote(sources, "    ")]
            lead = "  "
        hidden = len(remarks) - MAX_REMARKS
        return lines + [f"  and {counted(hidden, 'more wait')}"] * (hidden > 0)

    def groups(self, chosen: np.ndarray, spots: np.ndarray) -> list[np.ndarray]:
        """PEs alike in kernel, state and spot in the code, from the smallest group to the largest."""
        groups = []
        for number in range(len(self.image.kernels)):
            pes = np.flatnonzero(chosen & (self.tiles["kernel"] == number))
            traits = np.array([spots[pes], self.tiles["holds_host"][pes], *self.state_numbers(number, pes)])
            order = np.lexsort(traits)
            breaks = np.flatnonzero(np.diff(traits[:, order]).any(axis=0)) + 1
            groups += [part for part in np.split(pes[order], breaks) if part.size]
        return sorted(groups, key=lambda group: (len(group), group[0]))

    def spots(self) -> np.ndarray:
        """For each PE, a number for the line at which it waits, or else at which it ended."""
        tiles, numbers = self.tiles, dict[Source, int]()
        pcs, running = tiles["last_pc"].copy(), tiles["running"].copy()
        for index in (*reversed(range(MAIN_THREAD)), MAIN_THREAD):
            pes = np.flatnonzero(running >> index & 1)
            pcs[pes] = self.threads["pc"][pes, index]
        lines = np.array([numbers.setdefault(source, len(numbers)) for source in self.image.debug.sources])
        return np.where(pcs == NONE, NONE, lines[pcs])

    def remarks(self, pe: int, with_last_line: bool = True) -> Iterator[Remark]:
        """What a PE does or waits for, from the most telling on."""
        tile, kernel = self.tiles[pe], self.kernel(pe)
        if kernel is None:
            yield "only routes", []
            return
        pending, starved = self.pending_tasks(pe)
        free = [slot for slot in pending if not tile["blocked"] >> slot & 1]
        main_waits = tile["running"] >> MAIN_THREAD
        if main_waits:
            yield self.thread_remark(pe, MAIN_THREAD)
        elif tile["pc"] != NONE:
            yield "is executing", ends(self.stack(pe))
        elif tile["launch"] != NEVER:
            yield "has not started the launch", []
        elif free:
            yield "is between two tasks; the last one ended at", self.last_line(pe)
        elif not tile["running"]:
            released = "has not released the host" if tile["holds_host"] else "has released the host"
            listens = (
                f", and its data tasks get no wavelet of color {' or '.join(starved)}" if starved else ""
            )
            if tile["last_pc"] == NONE:
                yield f"has run no task{listens}", []
            elif with_last_line:
                yield f"{released}{listens}; its last task ended at", self.last_line(pe)
            else:
                yield released + listens, []
        for index in bits(tile["running"] & (1 << MAIN_THREAD) - 1):
            yield self.thread_remark(pe, index)
        for number in bits(tile["flushing"]):
            yield f"waits for {'input' if number < QUEUES else 'output'} queue {number % QUEUES} to empty", []
        for slot, text in pending.items():
            if slot not in free:
                yield f"{text}, but is blocked", []
            elif main_waits:
                yield f"{text}, but cannot start while the main thread waits", []

    def pending_tasks(self, pe: int) -> tuple[dict[int, str], list[str]]:
        """The tasks that have cause to run, by slot, and the colors for which data tasks wait."""
        tile = self.tiles[pe]
        names = self.image.kernels[tile["kernel"]].task_names
        # A state machine's task has a phrase for a name.
        titles = {slot: name if " " in name else f"the task {name}" for slot, name in names.items()}
        pending = {slot: f"{titles[slot]} is activated" for slot in bits(tile["activated"])}
        starved = []
        for queue in bits(tile["listening"]):
            end, name = tile["inputs"][queue], names.get(QUEUE_TASKS + queue)
            head = self.wafer.slots[end["slot"]]
            if not self.wafer.is_filled(end["slot"]):
                starved += [str(end["color"])] if name else []
            elif head["control"] or (name and not tile["inputs_in_use"] >> queue & 1):
                task = "a control task" if head["control"] else f"the task {name}"
                pending[QUEUE_TASKS + queue] = f"{task} has a wavelet of color {end['color']}"
        return pending, starved

    def thread_lines(self, pe: int, index: int) -> list[Source]:
        """A microthread's task has moved on, so its callers are lost."""
        pc = self.threads["pc"][pe, index]
        return self.stack(pe) if index == MAIN_THREAD else [self.image.debug.sources[pc]]

    def thread_remark(self, pe: int, index: int, suffix: str = "") -> Remark:
        text = f"{thread_name(index)} {self._thread_wait(pe, index)}{suffix}"
        return text, ends(self.thread_lines(pe, index))

    def _thread_wait(self, pe: int, index: int) -> str:
        tile, thread = self.tiles[pe], self.threads[pe, index]
        if not thread["remaining"]:
            return "is about to complete"
        left = counted(thread["remaining"], "more element")
        pes = np.atleast_1d(tile["index"])
        for role, state in (("destination", "full"), ("a", "empty"), ("b", "empty")):
            if (address := self.awaited_fifos(pes, index, role)[0]) != NONE:
                symbols = self.image.kernels[tile["kernel"]].symbols.values()
                name = next(symbol.name for symbol in symbols if symbol.address == address)
                return f"waits with {left} to go, since the FIFO {name} is {state}"
        if (queue := self.awaited_inputs(pes, index)[0]) != NONE:
            end = tile["inputs"][queue]
            is_filled = self.wafer.is_filled(end["slot"])
            is_control = is_filled and self.wafer.slots["control"][end["slot"]]
            if not is_filled or is_control or thread["output"] == NONE:
                behind = ", behind a control wavelet" if is_control else ""
                if self.routes["is_filtered"][tile["index"], end["color"]]:
                    behind += ", through a filter"
                return f"waits to receive {left} on color {end['color']} (input queue {queue}){behind}"
        color = tile["outputs"][thread["output"]]["color"]
        return f"waits to send {left} on color {color} (output queue {thread['output']})"


def ends(stack: list[Source]) -> list[Source]:
    """The line itself, and if that is in one of wsesim's libraries, the program's line that led there."""
    return list(dict.fromkeys(stack[:1] + [source for source in stack if not source.is_in_library][:1]))


def abridged(groups: list[np.ndarray]) -> tuple[list[np.ndarray], list[str]]:
    """The smallest groups, which are the likelier causes, and the largest; and a line for the rest."""
    if len(groups) <= MAX_GROUPS:
        return groups, []
    half = MAX_GROUPS // 2
    rest = groups[half:-half]
    line = f"and {counted(sum(map(len, rest)), 'PE')} in {counted(len(rest), 'other group')}"
    return groups[:half] + groups[-half:], [line]
