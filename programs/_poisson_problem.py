"""A user's problem div(k grad u) = f: its files, their checks, and the units in which the PEs solve it."""

import math
import os
from pathlib import Path

import numpy as np

from _arrays import open_array, read_archive
from _checks import number
from wsesim import InputError

FACES = ("x0", "x1", "y0", "y1", "z0", "z1")
EXAMPLE = (16, 16, 16)
MAX_CONTRAST = 1e8  # of the largest k to the smallest
SMALLEST, LARGEST = 1e-30, 1e30  # of u; they leave room for all of float32's digits


class Problem:
    """The PEs solve A u = b on cells of side 1, in units that bring the least k and the size of u near 1.

    So their sums of products neither overflow nor vanish, whatever units the user has. The units are
    powers of two, and change no digit.
    """

    def __init__(
        self,
        rhs: Path | None,
        spacing: float | None,
        boundary: str | float | Path,
        coefficient: Path | None,
        guess: Path | None,
    ) -> None:
        value = _number_in(boundary)
        if rhs is None and (coefficient or guess or value is None):
            raise InputError("--rhs is missing, and its shape is the box", "give it, with zeros if f is 0")
        self.f = np.ones(EXAMPLE) if rhs is None else _read_box(rhs)
        self.shape = shape = self.f.shape
        self.spacing = 1 / max(shape) if spacing is None else spacing
        number(self.spacing, "the spacing", SMALLEST, LARGEST)
        self.k = np.ones(()) if coefficient is None else _read_coefficient(coefficient, shape)
        self.guess = np.zeros(()) if guess is None else _read_guess(guess, shape)
        self.faces = _read_faces(Path(str(boundary)), shape) if value is None else [np.array(value)] * 6

        self.k_unit = _power_of_two(float(self.k.min()))
        # u is at least so large somewhere, since the sizes of a row's weights add up to at most 12 k / h^2.
        from_f = _largest(self.f) * self.spacing**2 / (12 * float(self.k.max()))
        size = max(from_f, *map(_largest, self.faces)) or _largest(self.guess) or 1.0
        if not SMALLEST <= size <= LARGEST:
            rule = f"u would be of the order of {size:.0e}, which is too near the end of float32's range"
            raise InputError(rule, "choose other units")
        if _largest(self.guess) > 1e6 * size * max(shape) ** 2 * self.contrast:
            rule = f"{guess} reaches {_largest(self.guess):.0e}, which is far beyond any solution"
            raise InputError(rule, "check its units, or leave it out")
        self.u_unit = _power_of_two(size)
        self.f_unit = self.k_unit * self.u_unit / self.spacing**2

    @property
    def contrast(self) -> float:
        return float(self.k.max()) / float(self.k.min())


def in_units(values: np.ndarray, unit: float) -> np.ndarray:
    return np.divide(values, unit, dtype=np.float64).astype(np.float32)


def _power_of_two(size: float) -> float:
    """The largest that does not exceed it."""
    return math.ldexp(0.5, math.frexp(size)[1])


def _largest(values: np.ndarray) -> float:
    return max(float(values.max()), -float(values.min()))


def _number_in(boundary: str | float | Path) -> float | None:
    """None for the name of a file."""
    try:
        value = float(str(boundary))
    except ValueError:
        if os.path.exists(str(boundary)):
            return None
        rule = f"the boundary '{boundary!s:.200}' is neither a number nor a file"
        raise InputError(rule, "give a number such as 1.5, or the path of an .npz file") from None
    if not math.isfinite(value):
        raise InputError(f"the boundary cannot be {value}", "give a finite number")
    return value


def _read_box(path: Path) -> np.ndarray:
    f = open_array(path, "the right-hand side")
    if f.ndim != 3 or not f.size:
        raise InputError(
            f"{path} has the shape {f.shape}, which is no box", "give an array indexed [x, y, z]"
        )
    return _finite(f, str(path))


def _read_coefficient(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    k = _of_box(open_array(path, "the coefficient"), path, shape)
    if k.min() <= 0:
        raise InputError(f"{path} holds {_cell(k, k.argmin())}", "give a positive k for every cell")
    if not 1e-100 <= float(k.min()) <= 1e100:
        raise InputError(f"{path} holds {_cell(k, k.argmin())}", "choose units in which k is nearer to 1")
    if float(k.max()) > MAX_CONTRAST * float(k.min()):
        rule = f"{path} holds {_cell(k, k.argmin())} and {_cell(k, k.argmax())}, which float32 cannot bridge"
        raise InputError(rule, f"keep the largest k within {MAX_CONTRAST:.0e} times the smallest")
    return k


def _read_guess(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """It may be what --save wrote."""
    if Path(path).suffix.lower() == ".npz":
        return _of_box(read_archive(path, ["u"], "the guess", math.prod(shape))[0], path, shape)
    return _of_box(open_array(path, "the guess"), path, shape)


def _read_faces(path: Path, shape: tuple[int, ...]) -> list[np.ndarray]:
    faces = read_archive(path, FACES, "the boundary", math.prod(shape))
    for name, face in zip(FACES, faces, strict=True):
        sides = {axis: side for axis, side in zip("xyz", shape, strict=True) if axis != name[0]}
        if face.shape not in ((), wanted := tuple(sides.values())):
            rule = f"{name} in {path} has the shape {face.shape}, and that face of the box has {wanted}"
            raise InputError(rule, f"give one number, or an array indexed [{', '.join(sides)}]")
        _finite(face, f"{name} in {path}")
    return faces


def _of_box(values: np.ndarray, path: Path, shape: tuple[int, ...]) -> np.ndarray:
    if values.shape != shape:
        rule = f"{path} has the shape {values.shape}, and the right-hand side has {shape}"
        raise InputError(rule, "give a value for each cell, indexed [x, y, z]")
    return _finite(values, str(path))


def _finite(values: np.ndarray, name: str) -> np.ndarray:
    if not math.isfinite(_largest(values)):
        raise InputError(f"{name} holds {_cell(values, np.isfinite(values).argmin())}", "give finite numbers")
    return values


def _cell(values: np.ndarray, flat_index: np.intp) -> str:
    index = tuple(int(i) for i in np.unravel_index(flat_index, values.shape))
    return f"{values[index]!s} at {index}" if index else str(values)
