"""Which arrays meet in the SRAM's banks, and what cures that. The engine itself tries each cure."""

from collections.abc import Iterator

import numpy as np

from wsesim.engine.entry_points import count_clashes
from wsesim.engine.model.state import BANK_CLASH, Thread
from wsesim.engine.profile_arrays import ProfileArrays
from wsesim.engine.wafer import Wafer
from wsesim.errors import counted
from wsesim.image.contents import KernelImage, Symbol
from wsesim.image.isa import Place, Type
from wsesim.observe.findings import Clash, Operand

MAX_CLASHES = 20
_ROLES = ("a", "b", "destination")
_NO_CURE = "no padding helps, since the operands cover the same banks wherever they lie"
_UNTRIED = "try an odd stride, or pad an array; no cure is worked out for views of several dimensions"


def find_clashes(wafer: Wafer, recording: ProfileArrays) -> list[Clash]:
    """The costliest first."""
    columns = [number for number, (_, kind) in enumerate(recording.columns) if kind == BANK_CLASH]
    worst = recording.arrays["clashing"]
    totals = {
        column: int(recording.arrays["by_line"][..., column].sum())
        for column in columns
        if worst["cycles"][:, column].any()
    }
    return [
        _clash(wafer, worst[worst["cycles"][:, column].argmax(), column], totals[column])
        for column in sorted(totals, key=lambda column: -totals[column])[:MAX_CLASHES]
    ]


def _clash(wafer: Wafer, worst: np.void, cycles: int) -> Clash:
    y, x = divmod(int(worst["tile"]), wafer.image.width)
    kernel, operation = wafer.image.kernels[wafer.image.placement[y, x]], Thread.zeros(1)
    operation[0] = worst["operation"]
    size, machine = Type(operation["type"][0]).dtype.itemsize, wafer.machine
    operands = {}
    for role in _ROLES:
        place, stride, at = (int(operation[role][name][0]) for name in ("place", "stride", "at"))
        if place >= Place.MEMORY:
            symbol, bank = _symbol_at(kernel, at * size), at * size // machine["sram.bank_bytes"]
            name = symbol.name if symbol else "(no array)"
            operands[role] = Operand(name, at * size, stride * size, bank % machine["sram.banks"])
    cure, left = _UNTRIED, int(worst["cycles"])
    if all(operation[role]["place"][0] <= Place.MEMORY for role in _ROLES):
        trials = _trials(wafer, kernel, operation, operands, size)
        outcomes = [(count_clashes(wafer.chip, trial), text) for text, trial in trials]
        left, cure = min([(left, _NO_CURE), *outcomes], key=lambda outcome: outcome[0])
    if {"a", "b"} <= operands.keys() and all(abs(each.stride) <= size for each in operands.values()):
        operands.pop("destination", None)  # it is written, and meets the sources only at a wide stride
    source, cured = wafer.image.debug.sources[worst["pc"]], 1 - left / int(worst["cycles"])
    return Clash(source, cycles, (x, y), kernel.name, list(dict.fromkeys(operands.values())), cure, cured)


def _trials(
    wafer: Wafer, kernel: KernelImage, operation: np.ndarray, operands: dict[str, Operand], size: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Changes, the smallest first, each with the operation as it then is."""
    period = 2 * wafer.machine["sram.banks"] * wafer.machine["sram.bank_bytes"]
    arrays = {
        symbol.name: symbol for each in operands.values() if (symbol := _symbol_at(kernel, each.address))
    }
    later = sorted(arrays.values(), key=lambda symbol: -symbol.address)[:-1]
    for padding in range(4, period, 4):  # less would be lost to the alignment of the next array
        for symbol in later:
            moved = [role for role, each in operands.items() if each.address >= symbol.address]
            yield _padding(kernel, symbol, padding), _changed(operation, moved, "at", padding // size)
    wide = [role for role, each in operands.items() if each.stride and each.stride % (2 * size) == 0]
    if wide:
        names = " and ".join(dict.fromkeys(f"'{operands[role].name}'" for role in wide))
        change = f"lengthen the rows of {names} by one element, so that the stride is odd"
        yield change, _changed(operation, wide, "stride", 1)
    a, b = operands.get("a"), operands.get("b")
    if a and b and a.name == b.name and a != b:
        role = "b" if b.address > a.address else "a"
        for elements in range(1, period // size):
            change = f"put the two parts of '{a.name}' {counted(elements, 'element')} further apart"
            yield change, _changed(operation, [role], "at", elements)


def _changed(operation: np.ndarray, roles: list[str], name: str, amount: int) -> np.ndarray:
    trial = Thread.zeros(1)
    trial[:] = operation
    for role in roles:
        trial[role][name] += amount
    return trial


def _padding(kernel: KernelImage, symbol: Symbol, size: int) -> str:
    before = max(
        (each for each in kernel.symbols.values() if each.address < symbol.address),
        key=lambda each: each.address,
    )
    text = f"put {size} bytes of padding before '{symbol.name}'"
    if before.length > 1 and size % before.dtype.itemsize == 0:
        text += f", such as {counted(size // before.dtype.itemsize, 'more element')} in '{before.name}'"
    return text


def _symbol_at(kernel: KernelImage, address: int) -> Symbol | None:
    return next((each for each in kernel.symbols.values() if 0 <= address - each.address < each.bytes), None)
