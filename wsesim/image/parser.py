"""Reading an image's text form. Each public method of `_Parser` is the line that starts with its name."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, Literal, get_type_hints

import msgspec
import numpy as np

from wsesim.errors import InputError, Source, suggest
from wsesim.files import check_version
from wsesim.image import isa
from wsesim.image.assembler import Assembler
from wsesim.image.checker import check_image
from wsesim.image.code_checker import reroutes
from wsesim.image.contents import Entry, Image, KernelImage, States, Symbol, exactly_as
from wsesim.image.debug import Agreement, Debug, Loop, Message, Piece, Subroutine
from wsesim.image.forms import TEXT_FORMAT
from wsesim.image.isa import NONE, QUEUE_TASKS, ZERO, Instruction, Op, TaskTable, Type, VectorOperation
from wsesim.image.regions import chosen
from wsesim.image.routing import Filter, Switch
from wsesim.image.syntax import is_reserved, read_arguments, split_line
from wsesim.machine import load_machine, machine_names

MAX_TABLE_BYTES = 1 << 32  # of what differs from PE to PE

Pes = str | int | None  # columns or rows
Line = tuple[str, int] | None
Yes = bool | Literal[0, 1]

_OPS = {op.name.lower(): op for op in Op}
_MISTAKES = (
    ArithmeticError,
    AttributeError,
    LookupError,
    MemoryError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
)


def parse_image(text: str) -> Image:
    """The checked image that a text form describes."""
    return parse_text(text.removeprefix("\N{BYTE ORDER MARK}"), "<image>", lambda file: f"<{file}>")


def parse_text(text: str, name: str, locate: Callable[[str], str]) -> Image:
    """`name` is the text's file, and `locate` finds the source files that it names."""
    lines = [(Source(name, number), *split_line(line)) for number, line in enumerate(text.splitlines(), 1)]
    labels, address = dict[str, int](), 1
    for source, label, word, _ in lines:
        if is_reserved(label):
            raise InputError(
                f"the label {label} is the name of a register, type or side", "rename it", source
            )
        if label and labels.setdefault(label, address) != address:
            raise InputError(f"the label {label} is given twice", "rename one", source)
        address += word in _OPS
    parser = _Parser(cache(locate))
    for source, _, word, rest in lines:
        if word or rest.partition("#")[0].strip():
            parser._read(source, word, rest, labels)
    image = parser._finish(name)
    check_image(image)
    return image


class _Parser:
    def __init__(self, locate: Callable[[str], str]) -> None:
        self._locate, self._assembler, self._debug = locate, Assembler(), Debug([Source("", 0)])
        self._machine, self._kernels = load_machine(), list[KernelImage]()
        self._seen, self._table_bytes = set[str](), 0
        self._line: Source | None = None  # the latest `line`; until there is one, instructions are their own

    def _read(self, source: Source, word: str, rest: str, labels: dict[str, int]) -> None:
        if word not in _WORDS:
            raise InputError(
                f"no line starts with {word or rest.strip()!r:.60}", suggest(word, _WORDS), source
            )
        before = _NEEDS.get(word, "kernel")
        if (before and before not in self._seen) or (word in _ONCE and word in self._seen):
            fix = f"start with {', '.join(_ONCE)}, and put the {before} line first"
            raise InputError(f"this {word} is out of place", fix, source)
        self._source = source
        try:
            args, named = read_arguments(rest, labels, self._assembler.operands)
            if word in _OPS:
                self._assembler.add(_OPS[word], *args, **named)["kernel"] = len(self._kernels) - 1
                self._debug.sources.append(self._line or source)
            else:
                _call(getattr(self, word), args, named)
        except InputError as error:
            error.source = source
            raise
        except _MISTAKES as error:
            fix = "docs/images.md describes each line"
            cause = error.msg if isinstance(error, SyntaxError) else str(error)
            cause = f"{cause} is unknown" if isinstance(error, KeyError) else cause
            raise InputError(f"this {word} cannot be read: {cause:.200}", fix, source) from None
        self._seen.add(word)

    def _finish(self, name: str) -> Image:
        if "kernel" not in self._seen:
            raise InputError(f"{name} has no kernel", "docs/images.md shows a whole image")
        image, assembler = self._image, self._assembler
        image.code = np.array(assembler.code, Instruction.dtype)
        image.vector_operations = np.array(assembler.vector_operations, VectorOperation.dtype)
        arguments = [len(entry.parameters) for kernel in image.kernels for entry in kernel.exports.values()]
        image.registers = max(assembler.registers, isa.FIRST_ARGUMENT + max(arguments, default=0))
        for rewrite in image.code[reroutes(image.code)]:
            image.rewritten |= {int(rewrite["constant"])} if rewrite["b"] == ZERO else set(image.switches)
        for kernel in image.kernels:
            for queue in kernel.input_colors:
                if QUEUE_TASKS + queue in kernel.task_names or kernel.control_task_names:
                    kernel.table["listening"] |= 1 << queue
        return image

    def _over_pes(self, dtype: Any, *more: int) -> np.ndarray:
        shape = (*self._image.placement.shape, *more)
        self._table_bytes += int(np.prod(shape, dtype=object)) * np.dtype(dtype).itemsize
        if self._table_bytes > MAX_TABLE_BYTES:
            raise ValueError(f"what differs from PE to PE takes over {MAX_TABLE_BYTES >> 30} GiB")
        return np.zeros(shape, dtype)

    def _pes(self, x: Pes, y: Pes) -> Any:
        return np.ix_(chosen(y, self._image.height), chosen(x, self._image.width))

    def _at(self, given: Line) -> Source:
        return Source(self._locate(given[0]), given[1]) if given else self._source

    # The whole image

    def image(self, format: int) -> None:
        check_version(self._source.file, "format", format, TEXT_FORMAT)

    def machine(self, base: str, name: str | None = None) -> None:
        if base not in machine_names() or "mesh" in self._seen or "set" in self._seen:
            raise ValueError(
                f"it must come before set and mesh, and name one of {', '.join(machine_names())}"
            )
        self._machine = replace(load_machine(base), name=name or base)
        if self._machine.family != "mesh":
            raise ValueError(f"{base} is no mesh")

    def set(self, key: str, value: Any) -> None:
        if "mesh" in self._seen:
            raise ValueError("it must come before mesh")
        self._machine = load_machine(self._machine, {key: value})

    def mesh(self, width: int, height: int = 1, raw: bool = False) -> None:
        if not (min(width, height) > 0 and self._machine.has_room_for(width, height)):
            raise ValueError(f"{width} x {height} PEs do not fit on {self._machine.name}")
        placement, halted = np.full((height, width), NONE, np.int32), np.zeros((height, width), np.uint32)
        code, vectors = Instruction.zeros(0), VectorOperation.zeros(0)
        self._image = Image(
            self._machine, self._kernels, placement, code, vectors, self._debug, 0, {}, halted, set()
        )
        self._image.is_raw = raw

    def color(self, color: int) -> None:
        if not 0 <= color < self._machine["router.colors"]:
            raise ValueError(f"there is no color {color} on {self._machine.name}")
        if color not in self._image.switches:
            self._image.switches[color] = self._over_pes(Switch.dtype)

    def route(
        self,
        color: int,
        rx: int | list[int],
        tx: int | list[int],
        *,
        start: int = 0,
        ring: bool = False,
        pop: int = 0,
        x: Pes = None,
        y: Pes = None,
    ) -> None:
        self.color(color)
        if self._image.switches[color]["inputs"][self._pes(x, y)].any():
            raise ValueError(f"one of these PEs already routes color {color}; join sides with |")
        switch = Switch.zeros(())
        for field, sides in (("inputs", rx), ("outputs", tx)):
            positions = sides if isinstance(sides, list) else [sides]
            switch[field][: len(positions)] = positions
        switch["last"] = np.flatnonzero(switch["inputs"] | switch["outputs"]).max(initial=0)
        switch["position"], switch["ring"], switch["pop"] = start, ring, pop
        self._image.switches[color][self._pes(x, y)] = switch

    def teardown(self, color: int, x: Pes = None, y: Pes = None) -> None:
        self.color(color)
        self._image.halted[self._pes(x, y)] |= 1 << color

    def filter(
        self,
        color: int,
        low: int = 0,
        high: int = 0,
        period: int = 0,
        count: int = 0,
        counts_data: bool = False,
        counts_control: bool = False,
        is_sparse: bool = False,
        only_control: bool = False,
        next_period: int = 0,
        x: Pes = None,
        y: Pes = None,
    ) -> None:
        if color not in self._image.filters:
            self._image.filters[color] = self._over_pes(Filter.dtype)
        is_set = True
        fields = low, high, period, count, counts_data, counts_control, is_set
        self._image.filters[color][self._pes(x, y)] = (*fields, is_sparse, only_control, next_period)

    def swap(self, color: int, sides: int, x: Pes = None, y: Pes = None) -> None:
        swaps = self._image.swaps
        if color not in swaps:
            swaps[color] = swaps[color ^ 1] = self._over_pes(np.uint8)
        swaps[color][self._pes(x, y)] = sides

    def stream(self, color: int, inbound: bool) -> None:
        self.color(color)
        self._image.streams.append((color, inbound))

    def message(self, number: int, pieces: tuple[Piece, ...], fix: tuple[Piece, ...] = ()) -> None:
        if number != len(self._debug.messages):
            raise ValueError(f"the next message has the number {len(self._debug.messages)}")
        self._debug.messages.append(Message(pieces, fix))

    def term(self, name: str, words: str) -> None:
        self._debug.terms = replace(self._debug.terms, **{name: words})

    def agreement(self, registers: Any, calls: dict[int, list[tuple[str, int]]]) -> None:
        register = self._assembler.register
        pairs = {kernel: (register(count), register(hash)) for kernel, (count, hash) in registers.items()}
        sources = {kernel: list(map(self._at, lines)) for kernel, lines in calls.items()}
        self._debug.agreements.append(Agreement(self._over_pes(np.int64), pairs, sources))

    def group(self, number: int, x: Pes = None, y: Pes = None) -> None:
        self._debug.agreements[-1].groups[self._pes(x, y)] = number

    # The kernel that was begun last

    def kernel(self, name: str, data_bytes: int = 0, code_bytes: int = 0) -> None:
        table = TaskTable.zeros(())
        table["entries"] = table["control_entries"] = table["state_address"] = NONE
        self._kernel = self._assembler.kernel = KernelImage(name, table, {}, data_bytes, code_bytes)
        self._kernels.append(self._kernel)

    def place(self, x: Pes = None, y: Pes = None) -> None:
        if (self._image.placement[self._pes(x, y)] != NONE).any():
            raise ValueError("one of these PEs already has a kernel")
        self._image.placement[self._pes(x, y)] = len(self._kernels) - 1

    def symbol(
        self,
        name: str,
        type: Type,
        length: int = 1,
        address: int | None = None,
        source: Line = None,
        is_bool: Yes = False,
        is_spare: Yes = False,
        shape: list[int] | None = None,
        is_bf16: Yes = False,
        pointer: int | None = None,
    ) -> None:
        kernel, size = self._kernel, type.dtype.itemsize
        if name in kernel.symbols:
            raise ValueError(f"the kernel already has a symbol {name}")
        address = -(-kernel.data_bytes // size) * size if address is None else address
        kernel.symbols[name] = Symbol(
            name,
            address,
            length,
            type.dtype,
            initial=None,
            source=self._at(source),
            is_bool=bool(is_bool),
            is_object=not is_spare,
            shape=tuple(shape or ()),
            is_bf16=bool(is_bf16),
            pointer=pointer,
        )
        kernel.data_bytes = max(kernel.data_bytes, address + length * size)

    def initial(self, name: str, values: list[int | float], x: Pes = None, y: Pes = None) -> None:
        symbol = self._assembler.symbol(name)
        if (initial := exactly_as(values, symbol.dtype)) is None:
            raise ValueError(f"these values are not of the type {symbol.dtype}")
        self._kernel.symbols[name] = replace(symbol, initial=self._spread(symbol.initial, initial, x, y))

    def _spread(self, earlier: np.ndarray | None, values: np.ndarray, x: Pes, y: Pes) -> np.ndarray:
        """An array over PEs with `values` on some. What is the same on all takes no memory."""
        if x is None and y is None:
            return np.broadcast_to(values, (*self._image.placement.shape, *values.shape))
        spread, shape = earlier, values.shape
        if earlier is not None:
            shape = np.broadcast_shapes(shape, earlier.shape[2:])  # a list of one value fills the others
        if spread is None or not spread.flags.writeable or spread.shape[2:] != shape:
            spread = self._over_pes(values.dtype, *shape)
            if earlier is not None:
                spread[...] = earlier
        spread[self._pes(x, y)] = values
        return spread

    def input(self, queue: int, color: int, x: Pes = None, y: Pes = None) -> None:
        self._tie(self._kernel.input_colors, queue, color, x, y)

    def output(self, queue: int, color: int, x: Pes = None, y: Pes = None) -> None:
        self._tie(self._kernel.output_colors, queue, color, x, y)

    def _tie(self, queues: dict[int, np.ndarray], queue: int, color: int, x: Pes, y: Pes) -> None:
        queues[_id(queue, isa.QUEUES)] = self._spread(queues.get(queue), np.array(color, np.int64), x, y)

    def main_priority(self, priority: int) -> None:
        self._kernel.table["main_priority"] = priority

    def task(self, id: int, name: str, entry: int, urgent: bool = False, blocked: bool = False) -> None:
        self._bind(_id(id, isa.LAST_LOCAL_TASK + 1), name, entry, urgent, blocked)

    def data_task(
        self, queue: int, name: str, entry: int, urgent: bool = False, blocked: bool = False
    ) -> None:
        self._bind(QUEUE_TASKS + _id(queue, isa.QUEUES), name, entry, urgent, blocked)

    def teardown_task(self, colors: list[int], entry: int) -> None:
        self._bind(isa.TEARDOWN_TASK, "teardown", entry, False, False)
        self._kernel.table["teardown_colors"] = sum({1 << _id(color, 32) for color in colors})

    def _bind(self, slot: int, name: str, entry: int, is_urgent: bool, is_blocked: bool) -> None:
        kernel = self._kernel
        if slot in kernel.task_names:
            raise ValueError(f"{kernel.task_names[slot]} already has this id")
        kernel.task_names[slot], kernel.table["entries"][slot] = name, entry
        kernel.table["urgent"] |= is_urgent << slot
        kernel.blocked |= is_blocked << slot

    def start(self, activated: tuple[int, ...] = (), blocked: tuple[int, ...] = ()) -> None:
        self._kernel.activated |= sum({1 << _id(slot, isa.TASK_SLOTS) for slot in activated})
        self._kernel.blocked |= sum({1 << _id(slot, isa.TASK_SLOTS) for slot in blocked})

    def pointer(self, name: str, symbol: str) -> None:
        self._kernel.pointers[name] = symbol

    def control_task(self, id: int, name: str, entry: int) -> None:
        self._kernel.table["control_entries"][_id(id, isa.CONTROL_TASKS)] = entry
        self._kernel.control_task_names[id] = name

    def export(
        self, name: str, entry: int, parameters: dict[str, Type] | None = None, source: Line = None
    ) -> None:
        if name in self._kernel.exports:
            raise ValueError(f"the kernel already exports {name}")
        dtypes = {parameter: type.dtype for parameter, type in (parameters or {}).items()}
        self._kernel.exports[name] = Entry(entry, dtypes, self._at(source))

    def states(self, variable: str) -> None:
        if not self._kernel.state_machines:
            self._kernel.table["state_address"] = self._assembler.symbol(variable).address
        self._kernel.state_machines.append(States(variable, {}, [], {}))

    def state(self, number: int, name: str, entry: int | None, following: tuple[str, ...] = ()) -> None:
        states = self._kernel.state_machines[-1]
        states.names[number] = name
        states.transitions.extend((name, later) for later in following)
        if entry is not None:
            states.entries[name] = entry

    def routine(self, name: str, cycles: int) -> None:
        self._kernel.routines[name] = cycles

    def subroutine(
        self, name: str, link: Any = None, generated: bool = False, called: int | None = None
    ) -> None:
        register = None if link is None else self._assembler.register(link)
        start = len(self._assembler.code)
        caller = None if called is None else start - called
        self._debug.subroutines.append(Subroutine(name, start, register, generated, caller))

    def line(self, file: str, line: int, column: int = 0) -> None:
        self._line = Source(self._locate(file), line, column)

    def loop(self, first: int, last: int, counted: bool = False) -> None:
        self._debug.loops.append(Loop(first, last, counted))


_WORDS = {*(name for name in vars(_Parser) if not name.startswith("_")), *_OPS}
_ONCE = ("image", "machine", "mesh")
# The line that each kind must follow. Those not listed follow a kernel.
_NEEDS = {"image": "", "machine": "image", "set": "image", "mesh": "image"}
_NEEDS |= dict.fromkeys(
    ("color", "route", "teardown", "filter", "swap", "stream", "message", "term", "kernel"), "mesh"
)


def _id(number: int, count: int) -> int:
    if not 0 <= number < count:
        raise ValueError(f"{number} is not from 0 to {count - 1}")
    return number


def _call(method: Callable[..., None], args: list[Any], named: dict[str, Any]) -> None:
    """The method's annotations say what each argument may be."""
    signature, hints = _declaration(method.__name__)
    _, *given = signature.bind(None, *args, **named).arguments.items()
    method(**{name: value if hints[name] is Any else _as(hints[name], name, value) for name, value in given})


@cache
def _declaration(word: str) -> tuple[inspect.Signature, dict[str, Any]]:
    function = getattr(_Parser, word)
    return inspect.signature(function), get_type_hints(function)


def _as(hint: Any, name: str, value: Any) -> Any:
    try:
        return msgspec.convert(value, hint)
    except msgspec.ValidationError as error:
        raise ValueError(f"{name}: {error}") from None
