"""Where data lies in SRAM, and whether it fits. The size of data is exact, and that of code an estimate."""

from __future__ import annotations

from collections.abc import Iterable

from wsesim.backend.ir import Storage
from wsesim.errors import CompileError, warn
from wsesim.image.contents import KernelImage, Symbol
from wsesim.machine import Machine


def addresses_of(storage: Iterable[Storage]) -> dict[Storage, int]:
    """It lies in the given order from address 0, which decides the banks."""
    addresses, end = {}, 0
    for each in storage:
        addresses[each] = -(-end // each.align) * each.align
        end = addresses[each] + each.length * each.type.bytes
    return addresses


def lay_out(storage: list[Storage]) -> tuple[dict[Storage, Symbol], int]:
    """The symbols of an image, and their bytes in all."""
    addresses = addresses_of(storage)
    symbols = {
        each: Symbol(
            each.name,
            address,
            each.length,
            each.type.dtype,
            each.initial,
            each.source,
            each.origin,
            each.is_bool,
            shape=each.shape,
            is_bf16=each.is_bf16,
            pointer=addresses[each.pointer] if each.pointer else None,
        )
        for each, address in addresses.items()
    }
    return symbols, max((symbol.address + symbol.bytes for symbol in symbols.values()), default=0)


def check_sram(kernel: KernelImage, machine: Machine) -> None:
    """Until the kernel is linked its code has no size, so that only the data is checked."""
    size = machine["sram.bytes"]
    reserve = machine["sram.runtime_data_bytes"] + machine["sram.runtime_code_bytes"]
    certain = kernel.data_bytes + reserve
    largest = sorted(kernel.symbols.values(), key=lambda symbol: -symbol.bytes)[:3]
    source = largest[0].source if largest else None
    names = ", ".join(f"{symbol.name} ({symbol.bytes:,} bytes)" for symbol in largest)
    fix = f"shrink {names}, or raise sram.bytes" if largest else "raise sram.bytes"
    if certain > size:
        raise CompileError(
            f"{kernel.name} needs {certain:,} bytes of SRAM, and a PE has {size:,}: "
            f"{kernel.data_bytes:,} of data and {reserve:,} for the runtime",
            fix,
            source,
        )
    if certain + kernel.code_bytes > size:
        warn(
            f"{kernel.name} may not fit in the {size:,} bytes of a real PE: it has {certain:,} bytes "
            f"of data and runtime, and an estimated {kernel.code_bytes:,} of code",
            fix,
            source,
        )
