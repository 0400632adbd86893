"""The SDK's `runtime_utils`: spreading a tensor over PEs as a port map says.

A map reads `{ A[j=0:3][i=0:5] -> [PE[i//3, j//2] -> index[j%2, i%3]] }`, where a range includes its end.
"""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wsesim.errors import CallError, quoted

MAX_ELEMENTS = 1 << 28  # of a tensor, and of the copy that holds it
_MAX_CHARACTERS = 1000
_MAP = re.compile(r"\{\w+\[(?P<axes>[^{}>]+)\]->\[PE\[(?P<pe>[^\]]+)\]->index\[(?P<index>[^\]]+)\]\]\}")
_AXIS = re.compile(r"([A-Za-z_]\w*)=0:(.+)")
_TERM = re.compile(r"[\w()+*/%-]+")
_SPACE = re.compile(r"(?<![\w\s])\s+|\s+(?![\w\s])")  # but none that parts two words
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}

Copy = tuple[int, int, int, int, int, np.ndarray]  # px, py, w, h, elem_per_pe, and the host's array


class MappedTensor(np.ndarray):
    """A flat array whose order is the map's business: it is row-major, whatever `order` its copy names."""


class _PortMap:
    def __init__(self, text: str) -> None:
        try:
            with np.errstate(all="raise"):
                x, y, *index = _coordinates(text)
            self._px, self._py = int(x.min()), int(y.min())
            coordinates = y - self._py, x - self._px, *index
            self._shape = [int(each.max()) + 1 for each in coordinates]
            self.size = _checked_size(self._shape)
            # For each element of the tensor, its index in the host's array.
            self.places = np.asarray(np.ravel_multi_index(coordinates, self._shape))
        except (ValueError, SyntaxError, ArithmeticError, RecursionError):
            fix = "write it like { A[i=0:7] -> [PE[i//4, 0] -> index[i%4]] }, with + - * // and %"
            raise CallError(f"wsesim cannot read the port map {quoted(text)}", fix) from None

    def copy_of(self, data: np.ndarray) -> Copy:
        height, width, *per_pe = self._shape
        return self._px, self._py, width, height, math.prod(per_pe), data.view(MappedTensor)


def convert_input_tensor(portmap: str, arr: np.ndarray) -> Copy:
    port_map, tensor = _PortMap(portmap), np.asarray(arr)
    places = port_map.places
    if tensor.squeeze().shape != places.squeeze().shape and tensor.shape != (places.size,):
        rule = f"the array has the shape {tensor.shape}, and its port map {places.shape}"
        raise CallError(rule, "make the two agree")
    is_filled = np.zeros(port_map.size, bool)
    is_filled[places] = True
    if np.count_nonzero(is_filled) < places.size:
        rule = f"the port map {quoted(portmap)} puts several elements in one place"
        raise CallError(rule, "give each its own PE or index")
    data = np.zeros(port_map.size, tensor.dtype)
    data[places.ravel()] = tensor.ravel()
    return port_map.copy_of(data)


def prepare_output_tensor(portmap: str, datatype: DTypeLike) -> Copy:
    port_map = _PortMap(portmap)
    return port_map.copy_of(np.zeros(port_map.size, datatype))


def format_output_tensor(portmap: str, datatype: DTypeLike, flat_out_arr: np.ndarray) -> np.ndarray:
    port_map, dtype = _PortMap(portmap), np.dtype(datatype)
    if (flat_out_arr.size, flat_out_arr.itemsize) != (port_map.size, dtype.itemsize):
        rule = f"the port map needs {port_map.size:,} elements of {dtype}"
        raise CallError(rule, "give the array from prepare_output_tensor")
    return np.asarray(flat_out_arr).ravel().view(dtype)[port_map.places]


def _checked_size(shape: Iterable[int]) -> int:
    if (size := math.prod(shape)) > MAX_ELEMENTS:
        raise CallError(f"a port map cannot span over {MAX_ELEMENTS:,} elements", "copy the tensor in parts")
    return size


def _coordinates(text: str) -> list[np.ndarray]:
    """Each element's column and row, and its indices on that PE."""
    if not isinstance(text, str) or len(text) > _MAX_CHARACTERS:
        raise ValueError(text)
    match = _MAP.fullmatch(_SPACE.sub("", text))
    if not match or match["pe"].count(",") != 1:
        raise ValueError(text)
    lengths = {}
    for part in re.split(r"\]\[|,", match["axes"]):
        if not (axis := _AXIS.fullmatch(part)) or axis[1] in lengths:
            raise ValueError(part)
        lengths[axis[1]] = int(_evaluate(axis[2], {})) + 1
    shape = tuple(lengths.values())
    if min(shape) < 1:
        raise ValueError(text)
    _checked_size(shape)
    names = dict(zip(lengths, np.indices(shape, sparse=True), strict=True))
    terms = [*match["pe"].split(","), *match["index"].split(",")]
    return [np.broadcast_to(_evaluate(term, names), shape) for term in terms]


def _evaluate(term: str, names: dict[str, np.ndarray]) -> Any:
    if not _TERM.fullmatch(term):  # Python would skip a comment
        raise ValueError(term)
    return _value(ast.parse(term, mode="eval").body, names)


def _value(node: ast.expr, names: dict[str, np.ndarray]) -> Any:
    match node:
        case ast.Constant(int(number)):
            return np.int64(number)
        case ast.Name(name) if name in names:
            return names[name]
        case ast.BinOp(left, kind, right) if type(kind) in _OPERATORS:
            return _OPERATORS[type(kind)](_value(left, names), _value(right, names))
    raise ValueError(node)
