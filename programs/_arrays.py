"""A user's arrays of real numbers, from NumPy's files."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wsesim import InputError

_HOW = "write it with numpy.save(path, values)"
_WIDEST_NUMBER, _SLACK = 16, 1 << 20  # bytes


def open_array(path: Path, what: str) -> np.ndarray:
    """The file is mapped into memory, so that its shape is known before it is read."""
    try:
        stored = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", f"check the path of {what}") from None
    except Exception:  # NumPy's parser of the header raises many kinds
        if zipfile.is_zipfile(path):
            fix = "save one of its arrays: numpy.save('f.npy', numpy.load(path)[name])"
            raise InputError(f"{path} is an .npz archive, and not an .npy file", fix) from None
        raise InputError(f"{path} is not a whole .npy file of numbers", _HOW) from None
    return _real(stored, str(path))


def read_archive(path: Path, names: Sequence[str], what: str, cells: int) -> list[np.ndarray]:
    """The arrays of these names in an .npz file, for a box of so many cells."""
    how = f"write it with numpy.savez(path, {', '.join(f'{name}=...' for name in names)})"
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            _check_sizes(path, archive.zip, names, cells)
            arrays = {name: np.asarray(archive[name]) for name in names if name in archive.files}
    except InputError:
        raise
    except OSError as error:
        rule = f"cannot read {path}: {error.strerror or 'it is damaged'}"
        raise InputError(rule, f"check the path of {what}") from None
    except Exception:  # as above
        raise InputError(f"{path} is not a whole .npz file of numbers", how) from None
    if missing := [name for name in names if name not in arrays]:
        raise InputError(f"{path} lacks {', '.join(missing)}", how)
    return [_real(values, f"{name} in {path}") for name, values in arrays.items()]


def _check_sizes(path: Path, archive: Any, names: Sequence[str], cells: int) -> None:
    """A small file can unpack to more than the host's memory."""
    for member in archive.infolist():
        name = member.filename.removesuffix(".npy")
        if name in names and member.file_size > _WIDEST_NUMBER * cells + _SLACK:
            rule = f"{name} in {path} unpacks to {member.file_size:,} bytes, too many for {cells:,} cells"
            raise InputError(rule, "give the file of this box")


def _real(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {values.dtype!s:.60}, not real numbers", "convert it to float32")
    return values
