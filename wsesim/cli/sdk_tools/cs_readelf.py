"""`cs_readelf`, as `wsesim sdk` puts it on the path. It reads the image, and prints what scripts parse."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wsesim.cli.failures import exit_status
from wsesim.cli.output import write
from wsesim.cli.parser import Parser, pair
from wsesim.errors import InputError
from wsesim.image.contents import KernelImage
from wsesim.machine import Machine
from wsesim.sdk.artifacts import first_pes, kernel_in, read_artifacts


class _Row(NamedTuple):
    address: int | None
    bytes: int
    kind: str  # as readelf has them
    name: str


def main(words: list[str]) -> None:
    parser = Parser("cs_readelf", "Show what the kernels of a compiled program have in SRAM.")
    add = parser.add_argument
    add("path", type=Path, metavar="PATH", help="the folder that cslc wrote, or one of its bin/*.elf")
    add("-m", "--ms", action="store_true", help="the bytes of each kernel (the default)")
    add("--symbols", action="store_true", help="its variables and its code too")
    add("--tile", type=pair, metavar="X,Y", help="only the kernel at this place of the fabric")
    arguments = parser.parse(words)
    only = kernel_in(arguments.path) if os.path.isfile(arguments.path) else None
    folder = arguments.path if only is None else arguments.path.resolve().parents[1]
    image, description = read_artifacts(folder)
    (left, top), places = description.offsets, first_pes(image)
    if arguments.tile:
        x, y = arguments.tile[0] - left, arguments.tile[1] - top
        if not (0 <= x < image.width and 0 <= y < image.height and image.placement[y, x] >= 0):
            fix = f"give the fabric's coordinates, in which the rectangle starts at {left},{top}"
            raise InputError(f"there is no code at {x + left},{y + top}", fix)
        places = {int(image.placement[y, x]): (x, y)}
    elif only is not None:
        places = {number: place for number, place in places.items() if number == only}
    counts = np.bincount(image.placement[image.placement >= 0])
    for number, (x, y) in places.items():
        kernel = image.kernels[number]
        rows = list(_rows(kernel, image.machine))
        size = sum(row.bytes for row in rows)
        write(f"({x + left}, {y + top}): {size} bytes, of {kernel.name}, on {counts[number]:,} of the PEs\n")
        if arguments.symbols:
            _write_table(rows)


def _rows(kernel: KernelImage, machine: Machine) -> Iterator[_Row]:
    symbols = [each for each in kernel.symbols.values() if each.is_object]
    yield from (_Row(each.address, each.bytes, "OBJECT", each.name) for each in symbols)
    yield _Row(None, kernel.object_bytes - sum(each.bytes for each in symbols), "NOTYPE", "(padding)")
    yield _Row(None, machine["sram.runtime_data_bytes"], "OBJECT", "(runtime,assumed)")
    yield _Row(None, kernel.code_bytes, "FUNC", "(code,estimated)")
    yield _Row(None, machine["sram.runtime_code_bytes"], "FUNC", "(runtime,assumed)")


def _write_table(rows: list[_Row]) -> None:
    write("  Num:  Value   Size Type   Name\n")
    for number, row in enumerate(rows):
        address = "-" if row.address is None else f"{row.address:#06x}"
        write(f"{number:5}: {address:>6} {row.bytes:6} {row.kind:6} {row.name}\n")


if __name__ == "__main__":
    sys.exit(exit_status(lambda: main(sys.argv[1:])))
