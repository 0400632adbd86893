"""The folder that `cslc` writes: an image, `out.json` for the host code, and a file for each kernel."""

from __future__ import annotations

import json
import os
import re
from contextlib import chdir
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
from msgspec import Meta

from wsesim.errors import InputError
from wsesim.files import PathLike, check_version, convert, read_bytes, read_json, write_bytes
from wsesim.image.contents import Image
from wsesim.image.files import IMAGE, load_image, save_image
from wsesim.outputs import Kind

IMAGE_FILE, DESCRIPTION_FILE = "image.npz", "out.json"
_FORMAT, _FORMAT_KEY = 1, "wsesim_format"
_OWN_FILE = "a file that wsesim's cslc wrote"
_DESCRIPTION = Kind.with_keys(_OWN_FILE, _FORMAT_KEY)
_MAX_MIB = 16
_FIX = "compile the program with cslc, inside `wsesim sdk`"
# Scripts look for the vendor's ELF files, and hand them to cs_readelf.
_KERNEL_FILES, _KERNEL_TEXT = "bin/out_*_*.elf", "This is no ELF file. It stands for wsesim's kernel "
_KERNEL = Kind.starting(_OWN_FILE, re.escape(_KERNEL_TEXT).encode())

_Count = Annotated[int, Meta(ge=0, lt=10**9)]


@dataclass(frozen=True)
class HostPort:
    """Where the host streams to an `SdkLayout`, or from it: the color, and the PE whose queue has that."""

    color: _Count
    x: _Count
    y: _Count
    is_input: bool


@dataclass
class Description:
    """What `out.json` holds."""

    params: dict[str, int] = field(default_factory=dict)
    colors: dict[str, int] = field(default_factory=dict)
    offsets: tuple[_Count, _Count] = (0, 0)  # of the rectangle in the fabric
    memcpy: bool = True
    channels: int | None = None
    west_buffers: _Count = 0  # columns of PEs that hold what the host sends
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


@dataclass
class Artifacts:
    """What the compiler adds to a description. It can be written to any folder."""

    image: bytes
    first_pes: dict[int, tuple[int, int]]
    sources: str  # the folder from which the image names its files, from the working folder
    files: list[str]

    @staticmethod
    def of(image: Image) -> Artifacts:
        named = {each.file for each in image.debug.sources if os.path.isabs(each.file)}
        own = sorted(file for file in named if not is_library(file))
        root = os.path.commonpath([os.path.dirname(file) for file in own] or [os.getcwd()])
        with TemporaryDirectory() as scratch, chdir(root):  # an image names its files from the working folder
            save_image(image, path := Path(scratch, IMAGE_FILE))
            content = path.read_bytes()
        files = [os.path.relpath(file, root) for file in own]
        return Artifacts(content, first_pes(image), os.path.relpath(root), files)

    def write(self, folder: PathLike, description: Description) -> None:
        """Into a folder that has been cleared."""
        try:
            os.makedirs(Path(folder, "bin"), exist_ok=True)
            for number, (x, y) in self.first_pes.items():
                Path(folder, f"bin/out_{x}_{y}.elf").write_text(f"{_KERNEL_TEXT}{number}\n")
        except OSError as error:
            rule = f"cannot write to the folder {os.fspath(folder):.1000}: {error.strerror}"
            raise InputError(rule, "choose another") from None
        write_bytes(Path(folder, IMAGE_FILE), self.image)
        write_description(folder, replace(description, files=self.files), self.sources or ".")


def write_description(folder: PathLike, description: Description, sources: PathLike) -> None:
    way = os.path.relpath(sources, os.path.realpath(folder))
    document = {_FORMAT_KEY: _FORMAT} | asdict(replace(description, sources=way))
    _DESCRIPTION.write(Path(folder, DESCRIPTION_FILE), (json.dumps(document, indent=2) + "\n").encode())


def first_pes(image: Image) -> dict[int, tuple[int, int]]:
    """The (x, y) of each kernel's first PE, by its number."""
    numbers, indices = np.unique(image.placement, return_index=True)
    ys, xs = np.unravel_index(indices, image.placement.shape)
    places = zip(xs.tolist(), ys.tolist(), strict=True)
    return {number: place for number, place in zip(numbers.tolist(), places, strict=True) if number >= 0}


def kernel_in(path: PathLike) -> int:
    """The number of the kernel that one of the files in `bin` stands for."""
    if not (match := re.fullmatch(rf"{_KERNEL_TEXT}(\d{{1,9}})\s*".encode(), read_bytes(path, _MAX_MIB))):
        raise InputError(f"{os.fspath(path)} is not {_KERNEL.name}", "give a file from its folder bin")
    return int(match[1])


def read_description(folder: PathLike) -> tuple[Description, Path]:
    """The description, and the folder from which the image names its files."""
    path = Path(folder, DESCRIPTION_FILE)
    document = read_json(path, _MAX_MIB, _FIX)
    description = convert(document, Description, f"{path} is not as cslc writes it", _FIX)
    check_version(path, _FORMAT_KEY, document.get(_FORMAT_KEY), _FORMAT)
    return description, Path(os.path.normpath(Path(folder).resolve() / description.sources))


def read_artifacts(folder: PathLike) -> tuple[Image, Description]:
    if not os.path.isfile(image_file := Path(folder, IMAGE_FILE)):
        raise InputError(f"{os.fspath(folder)} holds no program that wsesim has compiled", _FIX)
    description, sources = read_description(folder)
    return load_image(image_file, _sources=sources), description


def is_library(file: str) -> bool:
    return Path(file).is_relative_to(Path(__file__).parents[1] / "lib")
