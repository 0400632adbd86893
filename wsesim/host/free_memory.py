"""How much memory the system can still give to this process."""

import os
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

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


def available_bytes(root: Path = Path("/")) -> int | None:
    """What this process can still take without swapping, or None where the system does not say."""
    room = min([*_physical(root), *_cgroups(root), *_address_space(root)], default=None)
    return None if room is None else max(room, 0)


def available_addresses() -> int | None:
    """What is left of `ulimit -v`, if that is set."""
    return min(_address_space(Path("/")), default=None)


def _physical(root: Path) -> Iterator[int]:
    with suppress(OSError, KeyError):
        yield 1024 * _table(root / "proc/meminfo")["MemAvailable"]
    with suppress(OSError, ValueError):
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
    with suppress(OSError, KeyError):
        limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        if limit != resource.RLIM_INFINITY:
            yield limit - 1024 * _table(root / "proc/self/status")["VmSize"]


def _table(path: Path) -> dict[str, int]:
    return {
        name: int(value) for name, value in re.findall(r"^(\w+):?\s+(\d+)", path.read_text(), re.MULTILINE)
    }
