"""Refusing a run that cannot fit in the host's memory, before any of it is allocated."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from wsesim.engine.fabric import fabric_bytes
from wsesim.engine.history import memory_for_logs
from wsesim.engine.model.state import Slot
from wsesim.engine.wafer import host_bytes
from wsesim.errors import InputError, OutOfMemory
from wsesim.image.contents import Image
from wsesim.machine import Machine

MAX_BUFFER_BYTES = Slot.dtype.itemsize << 31  # slots are numbered in 32 bits
_WORKING_BYTES_A_PE = 256  # the counters of a result, and other arrays over PEs

# For each version of cgroups: its controller, and its names for the limit, the use and reclaimable pages.
_CGROUPS = (
    ("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    (
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


def check_fit(
    image: Image, machine: Machine, host_code_bytes: int, profile_bytes: int = 0, is_replayed: bool = False
) -> None:
    tiles, buffers, sram = host_bytes(image, machine)
    if buffers >= MAX_BUFFER_BYTES:
        raise InputError(
            f"buffers take {_amount(buffers)}, and the engine's limit is {_amount(MAX_BUFFER_BYTES)}",
            "use fewer PEs or colors, shallower buffers or links of a shorter delay",
        )
    working = fabric_bytes(image) + _WORKING_BYTES_A_PE * image.placement.size
    state = {"SRAM": sram, "routers and cores": tiles + buffers + working}
    state["the critical path"] = (sum(state.values()) + memory_for_logs(image.placement.size)) * is_replayed
    check_room(state | {"the host code": host_code_bytes, "the profile": profile_bytes})


def check_room(parts: dict[str, int]) -> None:
    needed, available = sum(parts.values()), available_bytes()
    if available is not None and needed > available:
        shares = ", ".join(f"{_amount(size)} for {name}" for name, size in parts.items() if size)
        raise OutOfMemory(
            f"the run needs {_amount(needed)} of memory ({shares}), and {_amount(available)} is available",
            "use fewer PEs or smaller arrays, free some memory, or run it on a larger computer",
        )


def available_bytes(root: Path = Path("/")) -> int | None:
    """What this process can still take without swapping, or None where the system does not say."""
    room = min([*_physical(root), *_cgroups(root), *_address_space(root)], default=None)
    return None if room is None else max(room, 0)


def _physical(root: Path) -> Iterator[int]:
    with suppress(OSError, KeyError):
        yield 1024 * _table(root / "proc/meminfo")["MemAvailable"]
    with suppress(OSError, AttributeError, ValueError):
        yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _cgroups(root: Path) -> Iterator[int]:
    """The limits of the process's own group and of all above it apply."""
    try:
        groups = re.findall(r"^\d+:(.*?):/(.*)$", (root / "proc/self/cgroup").read_text(), re.MULTILINE)
    except OSError:
        return
    for controller, limit, use, reclaimable in _CGROUPS:
        for group in (PurePosixPath(path) for names, path in groups if controller in names.split(",")):
            for folder in (root / "sys/fs/cgroup" / controller / level for level in (group, *group.parents)):
                with suppress(OSError, ValueError):  # no such file, or no limit
                    room = int((folder / limit).read_text()) - int((folder / use).read_text())
                    yield room + sum(_table(folder / "memory.stat").get(name, 0) for name in reclaimable)


def _address_space(root: Path) -> Iterator[int]:
    with suppress(ImportError, OSError, KeyError):
        import resource  # not on Windows

        limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        if limit != resource.RLIM_INFINITY:
            yield limit - 1024 * _table(root / "proc/self/status")["VmSize"]


def _table(path: Path) -> dict[str, int]:
    return {
        name: int(value) for name, value in re.findall(r"^(\w+):?\s+(\d+)", path.read_text(), re.MULTILINE)
    }


def _amount(size: int) -> str:
    return f"{size / 1e9:,.2f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
