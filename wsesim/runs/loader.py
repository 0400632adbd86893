"""Loading a program from its file."""

import hashlib
import linecache
import os
import re
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from wsesim.errors import InputError, suggest
from wsesim.files import PathLike, read_bytes
from wsesim.runs.blame import MODULE_PREFIX, blaming_the_program
from wsesim.runs.bundled import bundled_folder, bundled_folders, bundled_programs
from wsesim.runs.program import Program, families_of

MAX_MIB = 16
_FOR_CSL = "run a CSL project by its own script, like this: wsesim sdk -- ./commands.sh"
_FOR_DATA = "run an image with Runtime(load_image(path)), and give a checkpoint to --resume"
_OTHER_FILES = {".csl": _FOR_CSL, ".sh": _FOR_CSL, ".npz": _FOR_DATA}


def load_program(program: PathLike) -> type[Any]:  # its options are not known until it runs
    """The one subclass of `Program` in a file, or in the bundled program of that name.

    The file is executed, and its folder goes on `sys.path` as a script's does. That of the bundled programs
    comes last, so that a copy of one finds the modules that they share.
    """
    name = os.fspath(program)
    path = locate(name)
    text = _read(path, name)
    if re.match(r"image \d", text):
        raise InputError(f"{name} is an image, and not a program in Python", _FOR_DATA)
    module = ModuleType(MODULE_PREFIX + hashlib.sha256(os.fsencode(path)).hexdigest()[:12])
    module.__file__, module.__loader__ = str(path), SourceFileLoader(module.__name__, str(path))
    sys.modules[module.__name__] = module  # dataclasses look a class's module up by name
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    if (shared := str(bundled_folder())) not in sys.path:
        sys.path.append(shared)
    linecache.cache.pop(str(path), None)
    try:
        with blaming_the_program():
            exec(_compile(text, path, name), vars(module))
    except BaseException:
        sys.modules.pop(module.__name__, None)  # as after an import that fails
        raise
    return _program_in(module, name)


def locate(name: str) -> Path:
    bundled = bundled_programs()
    if os.path.isfile(name):
        if fix := _OTHER_FILES.get(Path(name).suffix):
            raise InputError(f"{name} is not a program in Python", fix)
        return Path(name).resolve()
    if name in bundled:
        return bundled[name]
    if os.path.exists(name):
        kind = "a folder" if os.path.isdir(name) else "not a regular file"
        raise InputError(f"{name} is {kind}", "name the program's .py file")
    if os.path.isfile(f"{name}.py"):
        fix = f"did you mean {name}.py?"
    elif Path(name).stem in bundled:
        fix = f"check the path, or name the bundled program: {Path(name).stem}"
    elif name in bundled_folders():
        fix = f"it is a folder, which `wsesim copy {name}` gives you"
    elif os.path.dirname(name):
        fix = "check the path"
    else:
        fix = suggest(name, bundled)
    raise InputError(f"there is no program or program file '{name:.1000}'", fix)


def _read(path: Path, name: str) -> str:
    with suppress(LookupError, SyntaxError, UnicodeError):
        if "\0" not in (text := decode_source(read_bytes(path, MAX_MIB))):
            return text
    raise InputError(f"{name} is not Python source text in UTF-8", "name a .py file, and save it as UTF-8")


def _compile(text: str, path: Path, name: str) -> CodeType:
    try:
        return compile(text, path, "exec", dont_inherit=True)
    except (MemoryError, RecursionError):  # how Python's parser says so
        raise InputError(f"{name} is nested too deeply for Python", "split its longest expression") from None
    except UnicodeError:  # an encoding that gave half a character
        raise InputError(f"{name} is not UTF-8 text", "save it as UTF-8") from None


def _program_in(module: ModuleType, name: str) -> type[Program]:
    classes = dict.fromkeys(value for value in vars(module).values() if isinstance(value, type))
    found = [cls for cls in classes if issubclass(cls, Program) and cls.__module__ == module.__name__]
    if not found:
        raise InputError(f"{name} defines no program", "add a subclass of wsesim.Program")
    if len(found) > 1:
        names = ", ".join(cls.__name__ for cls in found)
        raise InputError(f"{name} defines {len(found)} programs: {names}", "keep one to a file")
    program = found[0]
    if not families_of(program):
        fix = "add def layout(self); for an IPU, def build(self, graph)"
        raise InputError(f"{name}: {program.__name__} has no layout method", fix)
    if program.host is Program.host:
        raise InputError(f"{name}: {program.__name__} has no host method", "add def host(self, runtime)")
    return program
