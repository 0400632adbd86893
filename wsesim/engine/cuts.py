"""Cutting a mesh into strips of rows, each of which makes a wafer of its own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wsesim.engine.wafer import Cut
from wsesim.image.contents import Image, KernelImage, Symbol
from wsesim.image.isa import NONE


def cut_out(image: Image, whole: Cut, rows: range) -> tuple[Image, Cut]:
    """The rows, and one of ghosts on each side where the mesh goes on. A ghost listens to no side."""
    if len(rows) == image.height:
        return _with_rows(image, slice(None)), whole
    top = max(rows.start - 1, 0)
    held, own = slice(top, rows.stop + 1), slice(rows.start - top, rows.stop - top)
    part = _with_rows(image, held)
    is_ghost = np.ones(part.height, bool)
    is_ghost[own] = False
    part.placement = part.placement.copy()
    part.placement[is_ghost] = NONE
    part.switches = {color: switches.copy() for color, switches in part.switches.items()}
    for switches in part.switches.values():
        switches["inputs"][is_ghost] = 0
    return part, replace(whole, links=whole.links.of_rows(held), top=top, own=own)


def _with_rows(image: Image, held: slice) -> Image:
    """It has nothing of the front end's, so it can be sent to another process."""
    shape, known = image.placement.shape, dict[int, np.ndarray]()

    def rows(array: np.ndarray) -> np.ndarray:
        """What kernels share stays shared."""
        return known.setdefault(id(array), np.broadcast_to(array, shape)[held])

    def rows_of_each(arrays: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        return {key: rows(array) for key, array in arrays.items()}

    def symbol_part(symbol: Symbol) -> Symbol:
        initial = symbol.initial
        if initial is not None and np.ndim(initial) > 1:
            initial = np.broadcast_to(initial, (*shape, initial.shape[-1]))[held]
        return replace(symbol, initial=initial, origin=None)

    def kernel_part(kernel: KernelImage) -> KernelImage:
        return replace(
            kernel,
            symbols={name: symbol_part(symbol) for name, symbol in kernel.symbols.items()},
            input_colors=rows_of_each(kernel.input_colors),
            output_colors=rows_of_each(kernel.output_colors),
        )

    return replace(
        image,
        kernels=[kernel_part(kernel) for kernel in image.kernels],
        placement=rows(image.placement),
        debug=replace(image.debug, agreements=[]),
        switches=rows_of_each(image.switches),
        halted=rows(image.halted),
        filters=rows_of_each(image.filters),
        swaps=rows_of_each(image.swaps),
    )
