"""Saving and loading images."""

from __future__ import annotations

import os
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from wsesim.errors import InputError
from wsesim.files import PathLike, read_text
from wsesim.image.archive import reading, write_arrays
from wsesim.image.arrays import image_arrays, read_image
from wsesim.image.contents import Image
from wsesim.image.parser import parse_text
from wsesim.outputs import Kind

MAX_TEXT_MIB = 256
_PREFIX = "wsesim_image."
_PACKAGE = Path(__file__).parents[1]


def _is_image(path: PathLike) -> bool:
    with zipfile.ZipFile(path) as archive:
        return f"{_PREFIX}format.npy" in archive.namelist()


IMAGE = Kind("an image", _is_image)


def save_image(image: Image, path: PathLike) -> None:
    """Write an image file, which `load_image` reads in this and every later release."""
    IMAGE.check(path)
    write_arrays(path, image_arrays(image, _PREFIX))


def load_image(path: PathLike, *, _sources: Path | None = None) -> Image:
    """The image in an image file, or in a file that has the text form. Loading it executes nothing."""
    locate = partial(find_source, folder=_sources or Path(path).resolve().parent)
    with suppress(OSError), open(path, "rb") as file:
        if file.read(2) == b"PK":
            with reading(path, "image", InputError) as reader:
                return read_image(reader, locate, _PREFIX)
    return parse_text(read_text(path, MAX_TEXT_MIB), os.path.abspath(path), locate)


def find_source(file: str, folder: Path) -> str:
    """Where a file that an image names may be. Reports quote it, so it must be code, and close by."""
    path = Path(file)
    if path.suffix in (".py", ".csl") and not path.is_absolute() and ".." not in path.parts:
        for root in (folder, Path.cwd(), _PACKAGE.parent):
            if os.path.isfile(root / path):
                return str(root / path)
    return f"<{path.name}>"  # nothing opens a name in angle brackets
