"""`cs_readelf`, as `wsesim sdk` puts it on the path. It reads the image, and prints what scripts parse."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wsesim.cli.failures import exit_status
from wsesim.cli.output import write
from wsesim.cli.parser import Parser, pair
from wsesim.errors import InputError
from wsesim.image.contents import KernelImage
from wsesim.machine import Machine
from wsesim.sdk.artifacts import first_pes, kernel_in, read_artifacts

Row = tuple[int | None, int, str, str]  # an address, bytes, FUNC or OBJECT, and a name


def main(words: list[str]) -> None:
    parser = Parser("cs_readelf", "Show what the kernels of a compiled program have in SRAM.")
    parser.add_argument("path", metavar="PATH", help="the folder that cslc wrote, or one of its bin/*.elf")
    parser.add_argument("-m", "--ms", action="store_true", help="the bytes of each kernel (the default)")
    parser.add_argument("--symbols", action="store_true", help="its variables and its code too")
    parser.add_argument(
        "--tile", type=pair, metavar="X,Y", help="only the kernel at this place of the fabric"
    )
    arguments = parser.parse(words)
    path = Path(arguments.path)
    only = kernel_in(path) if path.is_file() else None
    image, description = read_artifacts(path if only is None else path.resolve().parents[1])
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
        size = sum(row[1] for row in rows)
        write(f"({x + left}, {y + top}): {size} bytes, of {kernel.name}, on {counts[number]:,} of the PEs\n")
        if arguments.symbols:
            write("  Num:  Value   Size Type   Name\n")
            for at, (address, size, kind, name) in enumerate(rows):
                write(
                    f"{at:5}: {'-' if address is None else f'{address:#06x}':>6} {size:6} {kind:6} {name}\n"
                )


def _rows(kernel: KernelImage, machine: Machine) -> Iterator[Row]:
    symbols = [each for each in kernel.symbols.values() if each.is_object]
    yield from ((each.address, each.bytes, "OBJECT", each.name) for each in symbols)
    yield None, kernel.object_bytes - sum(each.bytes for each in symbols), "NOTYPE", "(padding)"
    yield None, machine["sram.runtime_data_bytes"], "OBJECT", "(runtime,assumed)"
    yield None, kernel.code_bytes, "FUNC", "(code,estimated)"
    yield None, machine["sram.runtime_code_bytes"], "FUNC", "(runtime,assumed)"


if __name__ == "__main__":
    sys.exit(exit_status(lambda: main(sys.argv[1:])))
