"""The code that a worker runs. A table must not mix two versions of it."""

import hashlib
import linecache
import os
import sys
import sysconfig
from functools import cache
from importlib import machinery, metadata
from pathlib import Path
from types import CodeType

from wsesim.caches import digest_of

Digests = dict[str, str]

_PACKAGE = Path(__file__).parents[1]
_NOT_THE_SIMULATOR = ("cli", "programs", "validation")
_LIBRARIES = ("numpy", "numba", "llvmlite", "networkx")

own_modules: Digests = {}  # the user's own that are imported, by name
own_files: Digests = {}  # the same, by path


def simulator() -> Digests:
    files = [path.relative_to(_PACKAGE) for path in sorted(_PACKAGE.rglob("[!.]*.py"))]
    ours = {
        f"wsesim/{file}": digest_of(_PACKAGE / file)
        for file in files
        if file.parts[0] not in _NOT_THE_SIMULATOR
    }
    return ours | _versions()


@cache
def _versions() -> Digests:
    return {"Python": sysconfig.get_python_version()} | {name: metadata.version(name) for name in _LIBRARIES}


def track_own_modules() -> None:
    sys.path_importer_cache.clear()
    sys.path_hooks.insert(
        0,
        machinery.FileFinder.path_hook(
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (_Loader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        ),
    )


def forget_own_modules() -> None:
    """So that no point sees what another left in them, or an older text."""
    while own_modules:
        sys.modules.pop(own_modules.popitem()[0], None)
    own_files.clear()
    sys.path_importer_cache.clear()
    linecache.clearcache()


class _Loader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        package = fullname.partition(".")[0]
        is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(self.path).parts)
        is_standard = self.path.startswith(os.path.dirname(os.__file__) + os.sep)
        if (
            package == "wsesim"
            or is_standard
            or (is_installed and not Path(self.path).is_relative_to(_PACKAGE))
        ):
            return super().get_code(fullname)
        # Never from bytecode, which Python trusts if the source has the same size and second.
        text = self.get_data(self.path)
        own_modules[fullname] = own_files[self.path] = hashlib.sha256(text).hexdigest()
        return self.source_to_code(text, self.path)
