"""What a file holds, unpacked: text, or an array in one of NumPy's and SciPy's formats."""

import bz2
import gzip
import importlib
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wsesim import InputError, TableFile

MAX_NODES = 1_000_000
_BANNER = re.compile(r"\A\s*%+ ?MatrixMarket", re.IGNORECASE)  # the Network Repository writes only one %


def import_extra(module: str, path: Path) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        fix = "install the extra `graphs`, with: pip install '.[graphs]'"
        raise InputError(f"reading {path} needs {module.partition('.')[0]}", fix) from None


class File:
    def __init__(self, path: Path, max_mib: int) -> None:
        self.path, self.max_mib = path, max_mib
        most = (max_mib << 20) + 1
        try:
            with path.open("rb") as file:
                self.data = file.read(most)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}", "check the path") from None
        for magic, packer in ((b"\x1f\x8b", gzip), (b"BZh91AY", bz2)):
            if self.data.startswith(magic) and len(self.data) < most:
                with self.read_as("a packed file"):
                    self.data = packer.open(io.BytesIO(self.data)).read(most)
        self.check_size(len(self.data))

    def __str__(self) -> str:
        return str(self.path)

    def check_size(self, size: int) -> None:
        if size > self.max_mib << 20:
            raise InputError(f"{self} holds over {self.max_mib} MiB", "check that it is the right file")

    @contextmanager
    def read_as(self, kind: str, fix: str = "check that it is whole") -> Iterator[None]:
        """For a library's reader, which may raise anything on a damaged file."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"cannot read {self} as {kind}: {str(error).strip():.200}", fix) from None

    @cached_property
    def text(self) -> str:
        """What is not UTF-8 becomes U+FFFD, which does no harm in a comment and is refused in a name."""
        text = self.data.decode(json.detect_encoding(self.data), "replace")
        if "\0" in text:
            fix = "unpack an archive, save a sheet as CSV, or save an array with numpy.save"
            raise InputError(f"{self} is neither text nor an array", fix)
        return re.sub(r"\r\r\n|\r\n?", "\n", unicodedata.normalize("NFC", text))

    def table(self, meaning: Callable[[str], str | None], **kind: bool) -> TableFile:
        return TableFile(self.path, meaning, self.max_mib, text=self.text, **kind)

    def array(self) -> Any:
        """Dense or sparse, with real numbers or names. None if the file is other text."""
        if self.data.startswith(b"\x93NUMPY"):
            with self.read_as("an array", "save numbers with numpy.save"):
                array = np.load(io.BytesIO(self.data))
        elif self.data.startswith(b"PK\3\4"):
            array = self._sparse_matrix()
        elif self.is_matrix_market:
            array = self._matrix_market()
        else:
            return None
        if array.dtype.kind not in "biufU" or not array.ndim or not all(array.shape):
            raise InputError(
                f"{self} holds {array.dtype} of shape {array.shape}", "give rows of real numbers"
            )
        if array.shape[0] > MAX_NODES:
            raise InputError(f"{self} has {array.shape[0]:,} rows", f"give at most {MAX_NODES:,} nodes")
        return array

    @property
    def is_matrix_market(self) -> bool:
        return not self.data.startswith((b"\x93NUMPY", b"PK\3\4")) and bool(_BANNER.match(self.text))

    def _sparse_matrix(self) -> Any:
        with self.read_as("a sparse matrix", "unpack it, save a sheet as CSV, or use scipy.sparse.save_npz"):
            members = zipfile.ZipFile(io.BytesIO(self.data)).filelist
            self.check_size(sum(member.file_size for member in members))
            matrix = import_extra("scipy.sparse", self.path).load_npz(io.BytesIO(self.data))
            if hasattr(matrix, "check_format"):  # SciPy trusts the indices
                matrix.check_format()
            return matrix

    def _matrix_market(self) -> Any:
        scipy_io = import_extra("scipy.io", self.path)
        data = _BANNER.sub("%%MatrixMarket", self.text.rstrip() + "\n", 1).encode()
        with self.read_as("Matrix Market"):
            if (entries := scipy_io.mminfo(io.BytesIO(data))[2]) > len(data):
                raise InputError(f"{self} is too short for its {entries:,} entries", "check that it is whole")
            # SciPy would read 0,5 as 0, and drop a column too many.
            body = re.sub(r"(?m)^ *%.*", "", data.decode()).lstrip().partition("\n")[2]
            width = np.loadtxt(io.StringIO(body), ndmin=2).shape[1] if body else 0
            has_values = b"pattern" not in data.partition(b"\n")[0].lower()
            if width > (3 if has_values else 2):
                raise InputError(f"{self} has more columns than its first line says", "correct that line")
            return scipy_io.mmread(io.BytesIO(data))
