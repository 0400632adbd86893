"""The host's view of names: symbols, exported functions, and states."""

from __future__ import annotations

from typing import Any

import numpy as np

from wsesim.errors import CallError, counted, quoted, suggest
from wsesim.image.contents import Entry, Image, exactly_as

Arguments = dict[int, list[int]]  # of a launch: their bits, for each kernel that takes part


def _symbol_names(image: Image) -> list[str]:
    """As in the SDK, the functions of a raw image have ids too."""
    tables = [(each.pointers, each.symbols, each.exports if image.is_raw else ()) for each in image.kernels]
    return list(dict.fromkeys(name for own in tables for table in own for name in table))


def symbol_id(image: Image, name: str) -> int:
    if name not in (names := _symbol_names(image)):
        raise CallError(f"no kernel has a symbol '{name}'", suggest(str(name), names))
    return names.index(name)


def symbol_name(image: Image, symbol: object) -> str:
    """From a name, an id, or the kernel's attribute itself."""
    if isinstance(symbol, str):
        return symbol
    for known in (known for kernel in image.kernels for known in kernel.symbols.values()):
        if symbol is not None and known.origin is symbol:
            return known.name
    names = _symbol_names(image)
    if not isinstance(symbol, int | np.integer) or not 0 <= symbol < len(names):
        fix = "get one with get_id(name), and check the argument order"
        raise CallError(f"{quoted(symbol)} is no symbol's id", fix)
    return names[symbol]


def launch_arguments(image: Image, name: str, args: tuple[Any, ...]) -> Arguments:
    exports = [kernel.exports for kernel in image.kernels]
    entries = {number: own[name] for number, own in enumerate(exports) if name in own}
    if not entries:
        known = set().union(*exports)
        fix = suggest(str(name), known) if known else f"export one with {image.debug.terms.export}"
        raise CallError(f"no kernel exports a function '{name}'", fix)
    return {number: _argument_bits(name, entry, args) for number, entry in entries.items()}


def arguments_in(image: Image, name: str, params: Any) -> list[Any]:
    """Those of a function, from a 32-bit word for each."""
    words = np.asarray(params).reshape(-1)
    words = words.view(np.uint32) if words.itemsize == 4 else words
    if words.size and words.dtype.kind not in "iu":
        raise CallError(f"call takes 32-bit words, not {words.dtype}", "use launch")
    entries = (each.exports[name] for each in image.kernels if name in each.exports)
    types = next((list(entry.parameters.values()) for entry in entries), [])
    typed = [word.astype(f"u{t.itemsize}").view(t) for word, t in zip(words, types, strict=False)]
    return [*typed, *words[len(typed) :]]


def _argument_bits(name: str, entry: Entry, args: tuple[Any, ...]) -> list[int]:
    if len(args) != len(entry.parameters):
        rule = f"'{name}' takes {counted(len(entry.parameters), 'argument')}, not {len(args)}"
        raise CallError(rule, f"launch it with ({', '.join(entry.parameters)})", entry.source)
    bits = []
    for (parameter, dtype), given in zip(entry.parameters.items(), args, strict=True):
        if (value := exactly_as(given, dtype)) is None or value.ndim:
            rule = f"{parameter} is {dtype}, and cannot be {quoted(given)}"
            raise CallError(rule, "pass one such number", entry.source)
        bits.append(int(value.view(f"u{dtype.itemsize}")))
    return bits


def pes_with_state(image: Image, name: str, x: int | None, y: int | None) -> np.ndarray:
    """A mask of the PEs that have a state, in column x and row y if those are given."""
    known = [
        {n for states in kernel.state_machines for n in states.names.values()} for kernel in image.kernels
    ]
    having = [number for number, names in enumerate(known) if isinstance(name, str) and name in names]
    if not having:
        raise CallError(f"no kernel has a state {quoted(name)}", suggest(str(name), set().union(*known)))
    chosen = np.zeros(image.placement.shape, bool)
    chosen[slice(None) if y is None else int(y), slice(None) if x is None else int(x)] = True
    chosen &= np.isin(image.placement, having)
    if not chosen.any():
        raise CallError(f"none of these PEs has the state {name}", "check x and y, or leave them out")
    return chosen
