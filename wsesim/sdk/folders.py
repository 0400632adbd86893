"""Private copies of a project's files. They hold no links through which to write to the originals."""

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from wsesim.errors import InputError
from wsesim.files import PathLike

MAX_ENTRIES = 100_000
_SKIPPED = {".git", "__pycache__"}


def files_in(folder: PathLike, is_wanted: Callable[[str], bool] = bool) -> list[str]:
    """Their paths from the folder, through links too, but not into Git's folder or a virtual environment."""
    if not os.path.isdir(folder):
        raise InputError(f"there is no folder {os.fspath(folder)}", "check the path")
    names, seen = [], 0
    above: dict[str, set[str]] = {os.fspath(folder): set()}  # the real folders on the way to each
    for place, folders, files in os.walk(folder, followlinks=True):
        if (seen := seen + len(folders) + len(files)) > MAX_ENTRIES:
            rule = f"{os.path.abspath(folder)} has over {MAX_ENTRIES:,} files and folders"
            raise InputError(rule, "give the project a folder of its own")
        way, real = above.pop(place), os.path.realpath(place)
        if real in way or "pyvenv.cfg" in files:
            folders.clear()
            continue
        folders[:] = set(folders) - _SKIPPED
        above |= {os.path.join(place, name): way | {real} for name in folders}
        paths = (os.path.join(place, name) for name in filter(is_wanted, files))
        names += [os.path.relpath(path, folder) for path in paths if os.path.isfile(path)]
    return sorted(names)


def copy_files(folder: PathLike, names: Iterable[str], destination: Path) -> None:
    for name in names:
        original, copy = Path(folder, name), destination / name
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not copy.parent.resolve().is_relative_to(destination.resolve()):  # a command has made a link
                raise InputError(
                    f"cannot copy {original}: its place is a link to elsewhere", "remove the link"
                )
            copy.unlink(missing_ok=True)
            shutil.copy2(original, copy)
        except OSError as error:
            raise InputError(
                f"cannot copy {original}: {error.strerror}", "check the path, and the room"
            ) from None
