"""The SDK's `runtime_utils`: spreading a tensor over PEs as a port map says.

A map reads `{ A[j=0:3][i=0:5] -> [PE[i//3, j//2] -> index[j%2, i%3]] }`, where a range includes its end.
"""

from __future__ import annotations

import ast
import operator
import re
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wsesim.errors import CallError, Source, quoted

_MAP = re.compile(r"\{\w+\[(?P<axes>[^{}>]+)\]->\[PE\[(?P<pe>[^\]]+)\]->index\[(?P<index>[^\]]+)\]\]\}")
_AXIS = re.compile(r"([A-Za-z_]\w*)=0:(.+)")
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


def convert_input_tensor(portmap: str, arr: np.ndarray) -> Copy:
    (*rectangle, data), places = _blank(portmap, arr.dtype)
    if arr.squeeze().shape != places.squeeze().shape and arr.shape != (places.size,):
        rule = f"the array has the shape {arr.shape}, and its port map {places.shape}"
        raise CallError(rule, "make the two agree", Source.of_caller())
    data[places.ravel()] = arr.ravel()
    return (*rectangle, data)  # type: ignore[return-value]


def prepare_output_tensor(portmap: str, datatype: DTypeLike) -> Copy:
    return _blank(portmap, datatype)[0]


def format_output_tensor(portmap: str, datatype: DTypeLike, flat_out_arr: np.ndarray) -> np.ndarray:
    (*_, blank), places = _blank(portmap, datatype)
    if (flat_out_arr.size, flat_out_arr.itemsize) != (blank.size, blank.itemsize):
        rule = f"the port map needs {blank.size:,} elements of {blank.dtype}"
        raise CallError(rule, "give the array from prepare_output_tensor", Source.of_caller())
    return np.asarray(flat_out_arr).ravel().view(datatype)[places]


def _blank(portmap: str, dtype: DTypeLike) -> tuple[Copy, np.ndarray]:
    """A copy of zeros, and the place in its array of each of the tensor's elements."""
    try:
        with np.errstate(divide="raise"):
            x, y, *index = _coordinates("".join(portmap.split()))
        px, py = int(x.min()), int(y.min())
        coordinates = y - py, x - px, *index
        shape = [int(each.max()) + 1 for each in coordinates]
        places = np.asarray(np.ravel_multi_index(coordinates, shape))
    except (ValueError, SyntaxError, ArithmeticError, RecursionError):
        fix = "write it like { A[i=0:7] -> [PE[i//4, 0] -> index[i%4]] }, with + - * // and %"
        raise CallError(
            f"wsesim cannot read the port map {quoted(portmap)}", fix, Source.of_caller()
        ) from None
    height, width, count = shape[0], shape[1], int(np.prod(shape[2:]))
    return (px, py, width, height, count, np.zeros(height * width * count, dtype).view(MappedTensor)), places


def _coordinates(text: str) -> list[np.ndarray]:
    """Each element's column and row, and its indices on that PE."""
    match = _MAP.fullmatch(text)
    axes = [_AXIS.fullmatch(axis) for axis in re.split(r"\]\[|,", match["axes"])] if match else []
    if not (match and all(axes) and match["pe"].count(",") == 1):
        raise ValueError(text)
    lengths = {axis[1]: _value(ast.parse(axis[2], mode="eval").body, {}) + 1 for axis in filter(None, axes)}
    names = dict(zip(lengths, np.indices(tuple(lengths.values()), sparse=True), strict=True))
    terms = (ast.parse(term, mode="eval").body for term in f"{match['pe']},{match['index']}".split(","))
    return [np.broadcast_to(_value(term, names), tuple(lengths.values())) for term in terms]


def _value(node: ast.expr, names: dict[str, np.ndarray]) -> Any:
    match node:
        case ast.Constant(int(number)):
            return np.int64(number)
        case ast.Name(name) if name in names:
            return names[name]
        case ast.BinOp(left, kind, right) if type(kind) in _OPERATORS:
            return _OPERATORS[type(kind)](_value(left, names), _value(right, names))
    raise ValueError(node)
