"""The folder that `cslc` writes: an image, `out.json` for the host code, and a file for each kernel."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from wsesim.errors import InputError
from wsesim.files import PathLike, check_version, convert, read_bytes, read_json
from wsesim.image.contents import Image
from wsesim.image.files import IMAGE, load_image, save_image
from wsesim.outputs import Kind

IMAGE_FILE, DESCRIPTION_FILE = "image.npz", "out.json"
_FORMAT, _KEY = 1, "wsesim_format"
_DESCRIPTION = Kind.with_keys("a file that wsesim's cslc wrote", _KEY)
_MAX_MIB = 16
_FIX = "compile the program with cslc, inside `wsesim sdk`"
# Scripts look for the vendor's ELF files, and hand them to cs_readelf.
_KERNEL_FILES, _KERNEL_TEXT = "bin/out_*_*.elf", "This is no ELF file. It stands for wsesim's kernel "
_KERNEL = Kind.starting("a file that wsesim's cslc wrote", re.escape(_KERNEL_TEXT).encode())


@dataclass(frozen=True)
class HostPort:
    """Where the host streams to an `SdkLayout`, or from it: the color, and the PE whose queue has that."""

    color: int
    x: int
    y: int
    is_input: bool


@dataclass
class Description:
    params: dict[str, int] = field(default_factory=dict)
    colors: dict[str, int] = field(default_factory=dict)
    offsets: tuple[int, int] = (0, 0)  # of the rectangle in the fabric
    memcpy: bool = True
    channels: int | None = None
    west_buffers: int = 0  # columns of PEs that hold what the host sends
    sources: str = "."  # the way from the folder to where the image's file names start
    files: list[str] = field(default_factory=list)  # those names, but for the libraries'
    ports: dict[str, HostPort] = field(default_factory=dict)


def clear_artifacts(folder: PathLike) -> None:
    """Remove an earlier program, which a script might run after a failed compilation."""
    if os.path.lexists(folder):
        files = {Path(folder, IMAGE_FILE): IMAGE, Path(folder, DESCRIPTION_FILE): _DESCRIPTION}
        files |= dict.fromkeys(Path(folder).glob(_KERNEL_FILES), _KERNEL)
        for path, kind in files.items():
            kind.check(path)
        for path in files:
            path.unlink(missing_ok=True)


def write_artifacts(folder: PathLike, image: Image, description: Description) -> None:
    """Into a folder that has been cleared."""
    with _writing(folder):
        for number, (x, y) in first_pes(image).items():
            Path(folder, f"bin/out_{x}_{y}.elf").write_text(f"{_KERNEL_TEXT}{number}\n")
    folder = Path(folder).resolve()
    own = sorted({each.file for each in image.debug.sources if os.path.isabs(each.file)})
    own = [file for file in own if not is_library(file)]
    root = os.path.commonpath([os.path.dirname(file) for file in own] or [str(folder)])
    with chdir(root):  # an image names its files from the working folder
        save_image(image, folder / IMAGE_FILE)
    write_description(folder, replace(description, files=[os.path.relpath(file, root) for file in own]), root)


def write_description(folder: PathLike, description: Description, sources: PathLike) -> None:
    way = os.path.relpath(sources, os.path.realpath(folder))
    document = {_KEY: _FORMAT} | asdict(replace(description, sources=way))
    _DESCRIPTION.write(Path(folder, DESCRIPTION_FILE), (json.dumps(document, indent=2) + "\n").encode())


def artifact_files(folder: PathLike) -> dict[str, bytes]:
    """All but the description, by their names in the folder."""
    paths = [*Path(folder).glob(_KERNEL_FILES), Path(folder, IMAGE_FILE)]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def restore_artifacts(folder: PathLike, files: dict[str, bytes]) -> None:
    with _writing(folder):
        for name, content in files.items():
            Path(folder, name).write_bytes(content)


@contextmanager
def _writing(folder: PathLike) -> Iterator[None]:
    try:
        os.makedirs(Path(folder, "bin"), exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"cannot write to the folder {folder}: {error.strerror}", "choose another") from None


def first_pes(image: Image) -> dict[int, tuple[int, int]]:
    """By the number of each kernel that runs anywhere."""
    numbers, places = (each.tolist() for each in np.unique(image.placement, return_index=True))
    return {n: (at % image.width, at // image.width) for n, at in zip(numbers, places, strict=True) if n >= 0}


def kernel_in(path: PathLike) -> int:
    """The number of the kernel that one of the files in `bin` stands for."""
    if not (match := re.fullmatch(rf"{_KERNEL_TEXT}(\d{{1,9}})\s*".encode(), read_bytes(path, _MAX_MIB))):
        raise InputError(f"{os.fspath(path)} is not {_KERNEL.name}", "give a file from its folder bin")
    return int(match[1])


def read_description(folder: PathLike) -> tuple[Description, Path]:
    """And the folder of the sources."""
    path = Path(folder, DESCRIPTION_FILE)
    document = read_json(path, _MAX_MIB, _FIX)
    description = convert(document, Description, f"{path} is not as cslc writes it", _FIX)
    check_version(path, _KEY, document.get(_KEY), _FORMAT)
    return description, Path(os.path.normpath(Path(folder).resolve() / description.sources))


def read_artifacts(folder: PathLike) -> tuple[Image, Description]:
    if not os.path.isfile(image_file := Path(folder, IMAGE_FILE)):
        raise InputError(f"{os.fspath(folder)} holds no program that wsesim has compiled", _FIX)
    description, sources = read_description(folder)
    return load_image(image_file, _sources=sources), description


def is_library(file: str) -> bool:
    return Path(file).is_relative_to(Path(__file__).parents[1] / "lib")
