"""Writing an image in its text form. docs/images.md describes that, and `parser.py` reads it."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import numpy as np

from wsesim.errors import Source, public_path
from wsesim.image import isa
from wsesim.image.arrays import with_files
from wsesim.image.contents import Image, KernelImage, Symbol
from wsesim.image.debug import Terms
from wsesim.image.forms import COMPARISONS, OPERANDS, TEXT_FORMAT
from wsesim.image.functions import Function
from wsesim.image.isa import ACCESS_BYTES, NONE, QUEUE_TASKS, ZERO, Completion, Op, Option, Place, Type
from wsesim.image.regions import regions
from wsesim.image.routing import Port
from wsesim.machine import load_machine, machine_names

_TYPES = {type.dtype: type for type in reversed(Type)}
_FUNCTIONS = {function.value: function.name.lower() for function in Function}
_COMPARISON_OF = {orders: text for text, orders in COMPARISONS.items()}


class _Word(str):
    """A name, which is written without quotes."""

    def __repr__(self) -> str:
        return str(self)


def format_image(image: Image) -> str:
    """The text form of an image, which `parse_image` reads."""
    image = with_files(image, public_path)
    lines = [*_machine(image), "", *_routes(image), *_messages(image)]
    labels = _labels(image)
    for number, kernel in enumerate(image.kernels):
        lines += [
            "",
            _line("kernel", kernel.name, data_bytes=kernel.data_bytes, code_bytes=kernel.code_bytes),
        ]
        lines += [f"    {line}" for line in (*_data(image, number), *_tasks(kernel))]
        lines += _Code(image, number, labels).lines()
    return "\n".join([*lines, *_agreements(image), ""])


def _line(word: str, *args: Any, **named: Any) -> str:
    return f"{word} {_arguments(*args, **named)}".rstrip()


def _arguments(*args: Any, **named: Any) -> str:
    """A named one that is None is left out."""
    given = (f"{name}={_shown(value)}" for name, value in named.items() if value is not None)
    return ", ".join([*map(_shown, args), *given])


def _given(**named: Any) -> dict[str, Any]:
    """Without those that are zero or empty, which is their default."""
    return {name: value for name, value in named.items() if value}


def _shown(value: Any) -> str:
    match value:
        case Type():
            return value.name.lower()
        case Port():
            return str(value.name or 0)
        case np.dtype():
            return _shown(_TYPES[value])
        case Source():
            return _shown([value.file, value.line])
        case np.generic():
            return str(value)
        case list() | tuple() | np.ndarray():
            return f"[{', '.join(map(_shown, value))}]"
        case dict():
            return "{" + ", ".join(f"{_shown(key)}: {_shown(item)}" for key, item in value.items()) + "}"
    return repr(value)


def _label(address: int) -> _Word:
    return _Word(f"L{address}")


def _register(number: int) -> _Word:
    return _Word(f"r{number}")


def _term(register: int, constant: int) -> _Word:
    if register == ZERO:
        return _Word(constant)
    return _Word(f"r{register} + {constant}") if constant else _register(register)


def _machine(image: Image) -> Iterator[str]:
    name = image.machine.name
    if name not in machine_names() or (base := load_machine(name)).family != "mesh":
        base = load_machine("wse3")
    yield _line("image", TEXT_FORMAT)
    yield _line("machine", base.name, name=None if name == base.name else name)
    yield from (
        _line("set", key, value) for key, value in image.machine.constants().items() if value != base[key]
    )
    yield _line("mesh", image.width, image.height, raw=image.is_raw or None)


def _routes(image: Image) -> Iterator[str]:
    for color, switches in image.switches.items():
        yield _line("color", color)
        for switch, where in regions(switches):
            yield from _route(color, switch, where)
        yield from (
            _line("teardown", color, **at) for is_set, at in regions(image.halted >> color & 1) if is_set
        )
        for filter, where in regions(image.filters[color]) if color in image.filters else ():
            if filter["is_set"]:
                settings = {name: filter[name] or None for name in filter.dtype.names if name != "is_set"}
                yield _line("filter", color, **settings, **where)
        for sides, where in regions(image.swaps[color]) if color in image.swaps and color % 2 == 0 else ():
            yield _line("swap", color, Port(int(sides)), **where)
    yield from (_line("stream", color, inbound=is_inbound) for color, is_inbound in image.streams)


def _route(color: int, switch: np.void, where: dict[str, str]) -> Iterator[str]:
    def positions(side: str) -> list[int]:
        masks = switch[side][: switch["last"] + 1].tolist()
        return [mask if mask == isa.NOWHERE else Port(mask) for mask in masks]

    rx, tx = positions("inputs"), positions("outputs")
    modes = _given(start=switch["position"], ring=switch["ring"], pop=switch["pop"])
    if any(rx) or any(tx) or modes:
        sides = (rx, tx) if switch["last"] else (rx[0], tx[0])
        yield _line("route", color, *sides, **modes, **where)


def _messages(image: Image) -> Iterator[str]:
    for number, message in enumerate(image.debug.messages):
        yield _line("message", number, message.pieces, fix=message.fix or None)
    for field in fields(Terms):
        if (term := getattr(image.debug.terms, field.name)) != field.default:
            yield _line("term", field.name, term)


def _data(image: Image, number: int) -> Iterator[str]:
    kernel = image.kernels[number]
    yield from (_line("place", **where) for is_here, where in regions(image.placement == number) if is_here)
    for name, symbol in kernel.symbols.items():
        named = {"address": symbol.address, "source": symbol.source, "pointer": symbol.pointer}
        traits = _given(is_bool=symbol.is_bool, is_spare=not symbol.is_object, is_bf16=symbol.is_bf16)
        yield _line(
            "symbol", name, symbol.dtype, symbol.length, **named, **traits, shape=symbol.shape or None
        )
        if symbol.initial is not None:
            count = np.atleast_1d(symbol.initial).shape[-1]
            for values, where in regions(np.broadcast_to(symbol.initial, (*image.placement.shape, count))):
                yield _line("initial", name, values, **where)
    for side, queues in (("input", kernel.input_colors), ("output", kernel.output_colors)):
        for queue, colors in queues.items():
            yield from (_line(side, queue, color=int(color), **where) for color, where in regions(colors))


def _tasks(kernel: KernelImage) -> Iterator[str]:
    table = kernel.table
    yield _line("main_priority", table["main_priority"][()])
    for slot, name in kernel.task_names.items():
        entry = _label(table["entries"][slot])
        flags = _given(urgent=bool(table["urgent"] >> slot & 1), blocked=bool(kernel.blocked >> slot & 1))
        if slot == isa.TEARDOWN_TASK:
            yield _line("teardown_task", [c for c in range(32) if table["teardown_colors"] >> c & 1], entry)
        else:
            yield _line(
                "task" if slot < QUEUE_TASKS else "data_task", slot % QUEUE_TASKS, name, entry, **flags
            )
    blocked = [
        slot for slot in range(isa.TASK_SLOTS) if kernel.blocked >> slot & 1 and slot not in kernel.task_names
    ]
    if kernel.activated or blocked:
        activated = [slot for slot in kernel.task_names if kernel.activated >> slot & 1]
        yield _line("start", activated=activated, blocked=blocked)
    yield from (_line("pointer", name, symbol) for name, symbol in kernel.pointers.items())
    for id, name in kernel.control_task_names.items():
        yield _line("control_task", id, name, _label(table["control_entries"][id]))
    for name, export in kernel.exports.items():
        yield _line("export", name, _label(export.address), export.parameters, source=export.source)
    for states in kernel.state_machines:
        yield _line("states", states.variable)
        following = defaultdict(list)
        for earlier, later in states.transitions:
            following[earlier].append(later)
        for number, name in states.names.items():
            start = _label(states.entries[name]) if name in states.entries else None
            yield _line("state", number, name, start, following[name])
    yield from (_line("routine", name, cycles) for name, cycles in kernel.routines.items())


def _agreements(image: Image) -> Iterator[str]:
    for agreement in image.debug.agreements:
        registers = {kernel: list(map(_register, pair)) for kernel, pair in agreement.registers.items()}
        yield _line("agreement", registers, agreement.calls)
        yield from (_line("group", int(group), **where) for group, where in regions(agreement.groups))


def _labels(image: Image) -> set[int]:
    code = image.code
    goes_to = (code["op"] == Op.BRANCH) | np.isin(code["op"], (Op.JUMP, Op.CALL)) & (code["b"] == ZERO)
    addresses = [
        *code["target"][goes_to],
        *(end for loop in image.debug.loops for end in (loop.first, loop.last)),
    ]
    for kernel in image.kernels:
        addresses += [*kernel.table["entries"], *kernel.table["control_entries"]]
        addresses += [entry.address for entry in kernel.exports.values()]
        addresses += [address for states in kernel.state_machines for address in states.entries.values()]
    return set(map(int, addresses))


class _Code:
    def __init__(self, image: Image, number: int, labels: set[int]) -> None:
        self._image, self._labels = image, labels
        self._addresses = (1 + np.flatnonzero(image.code["kernel"][1:] == number)).tolist()
        self._symbols = sorted(image.kernels[number].symbols.values(), key=lambda symbol: symbol.address)

    def lines(self) -> Iterator[str]:
        debug, shown = self._image.debug, None
        subroutines = {subroutine.start: subroutine for subroutine in debug.subroutines}
        loops = {loop.last: loop for loop in debug.loops}
        for address in self._addresses:
            if subroutine := subroutines.get(address):
                link = None if subroutine.link is None else _register(subroutine.link)
                called = subroutine.caller and address - subroutine.caller
                generated = subroutine.is_generated or None
                yield "\n" + _line(
                    "subroutine", subroutine.name, link=link, generated=generated, called=called
                )
            source = debug.sources[address]
            if (source, source.column) != shown:
                shown = source, source.column
                yield "    " + _line("line", source.file, source.line, source.column)
            label = f"{_label(address)}:" if address in self._labels else ""
            yield f"{label:7} {self._instruction(self._image.code[address])}"
            if loop := loops.get(address):
                yield "    " + _line(
                    "loop", _label(loop.first), _label(loop.last), counted=loop.is_counted or None
                )

    def _instruction(self, instruction: np.void) -> str:
        op, cycles = Op(instruction["op"]), instruction["cycles"]
        named = {"cycles": cycles if cycles != 1 else None, "exact": instruction["is_exact"] or None}
        if op is Op.BRANCH and instruction["taken_cycles"] != cycles:
            named["taken_cycles"] = instruction["taken_cycles"]
        if op is Op.VECTOR:
            return self._vector(instruction, named | {"least_cycles": instruction["taken_cycles"] or None})
        return _line(op.name.lower(), *(self._operand(instruction, kind) for kind in OPERANDS[op]), **named)

    def _operand(self, instruction: np.void, kind: str) -> Any:
        match kind:
            case "type" | "from_type":
                return Type(instruction["type" if kind == "type" else "constant"])
            case "function":
                return _FUNCTIONS[instruction[kind]]
            case "result" | "a":
                return _register(instruction[kind])
            case "b":
                return _term(instruction["b"], instruction["constant"])
            case "orders":
                return _COMPARISON_OF[instruction[kind]]
            case "destination" if instruction["b"] != ZERO:
                return _register(instruction["b"])
            case "label" | "destination":
                return _label(instruction["target"])
            case "array" | "index":
                return self._element(instruction)[kind == "index"]
        return instruction[kind]

    def _element(self, instruction: np.void) -> tuple[Any, Any]:
        address, length = int(instruction["constant"]), int(instruction["target"])
        size = ACCESS_BYTES[Op(instruction["op"])]
        if instruction["a"] != ZERO or length != 1:
            return self._array(address, length, size), _register(instruction["a"])
        symbol = self._symbol_before(address, size)
        if symbol and address < symbol.address + symbol.bytes:
            return symbol.name, (address - symbol.address) // size
        return [address, length], 0

    def _array(self, address: int, length: int, size: int) -> Any:
        """A symbol's name, or else an address and a length."""
        symbol = self._symbol_before(address, size)
        if symbol and (symbol.address, symbol.length) == (address, length):
            return symbol.name
        return [address, length]

    def _symbol_before(self, address: int, size: int) -> Symbol | None:
        """The last one that starts at or before an address, if its elements have this size."""
        count = bisect_right(self._symbols, address, key=lambda symbol: symbol.address)
        return self._symbols[count - 1] if count and self._symbols[count - 1].dtype.itemsize == size else None

    def _vector(self, instruction: np.void, named: dict[str, Any]) -> str:
        row = self._image.vector_operations[instruction["target"]]
        type, factor = Type(row["type"]), _term(*row["factor"])
        operands = [row[role] for role in ("destination", "a", "b") if row[role]["place"] != Place.ABSENT]
        options = {
            "factor": None if factor == "0" else factor,
            "thread": None if row["thread"] == isa.MAIN_THREAD else row["thread"],
            **{name: row[name] or None for name in ("priority", "packed", "control")},
            "activate": row["task"] if row["completion"] == Completion.ACTIVATE else None,
            "unblock": row["task"] if row["completion"] == Completion.UNBLOCK else None,
            "result": _register(instruction["result"]) if row["may_stop"] else None,
            "options": [option.name.lower() for option in Option(int(row["options"])) if option.name] or None,
            "on_control": list(row[["control_completion", "control_task"]])
            if row["control_completion"]
            else None,
        }
        shown = [self._vector_operand(operand, type.dtype.itemsize) for operand in operands]
        return _line("vector", type, _FUNCTIONS[row["function"]], *shown, **options, **named)

    def _vector_operand(self, operand: np.void, size: int) -> _Word:
        start, length, stride, phase = (
            _term(*operand[name]) for name in ("start", "length", "stride", "phase")
        )
        array = self._array(int(operand["base"]), int(operand["limit"]), size)
        match operand["place"]:
            case Place.SCALAR:
                return start
            case Place.QUEUE:
                named = {"index": None if stride == "0" else stride, "color": None if phase == "0" else phase}
                return _Word(f"queue({_arguments(start, length, **named)})")
            case Place.FIFO:
                task = None if operand["task"] == NONE else operand["task"]
                return _Word(f"fifo({_arguments(array, 4 * int(start), length, task=task)})")
        dimensions = [[_term(*term) for term in each] for each in operand["dimensions"][: operand["inner"]]]
        options = {
            "stride": None if stride == "1" else stride,
            "dimensions": dimensions or None,
            "phase": None if phase == "0" else phase,
            "bounds": [_register(operand["low"]), _register(operand["high"])] if operand["high"] else None,
        }
        return _Word(f"memory({_arguments(array, start, length, **options)})")
