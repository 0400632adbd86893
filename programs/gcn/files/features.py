"""A file of features: a row of numbers for each node, and perhaps its name, its class and its split."""

import io
import re
from typing import Any

import numpy as np

from gcn.files.columns import NODE_WORDS, check_name, sure_meaning
from gcn.files.contents import File, import_extra
from gcn.files.labels import Rows, class_names
from wsesim import InputError, TableFile

MAX_VALUES = 1 << 29  # of all features, as a dense matrix
MAX_COLUMNS = 11_000  # more than any network can take, and pandas is slow with many
_WORDS = {"node": NODE_WORDS, "class": "class|labels?|category|community|target", "split": "split"}


def read_features(file: File) -> Rows:
    if (array := file.array()) is None:
        return _from_table(file)
    if array.ndim > 2 or array.dtype.kind == "U" or np.prod(array.shape, dtype=float) > MAX_VALUES:
        fix = f"give a row of numbers for each node, and at most {MAX_VALUES:,} in all"
        raise InputError(f"{file} holds {array.dtype} of shape {array.shape}", fix)
    features = (array if isinstance(array, np.ndarray) else array.toarray()).reshape(array.shape[0], -1)
    if not (is_finite := np.isfinite(features)).all():
        row, column = np.argwhere(~is_finite)[0]
        raise InputError(f"{file} holds {features[row, column]} at [{row}, {column}]", "fill in a number")
    return Rows(file, None, features=features)


def _from_table(file: File) -> Rows:
    table = file.table(lambda heading: sure_meaning(heading, _WORDS), words=True)
    body = re.sub(r'(?m)^[ \t,;|"]+$', "", table.body)
    meanings = [sure_meaning(heading, _WORDS) for heading in table.headings]
    mark = _decimal_mark(file, body, table.separator)
    frame = _read_cells(file, table, body, meanings, mark)
    names = _names_of_columns(table.headings, meanings, frame)
    texts = {name: frame[names.index(name)].str.strip().tolist() for name in set(names) - {None}}
    for line, node in zip(frame.index, texts.get("node", ()), strict=False):
        check_name(f"{file}:{line}", "node", node)
    features = _numbers(file, frame[[at for at, name in enumerate(names) if not name]], mark)
    counts_columns = np.array_equal(features[0], np.arange(features.shape[1]))
    if counts_columns and "node" not in texts and not table.headings:
        rule = f"{file}:{frame.index[0]}: this row could be features, or the numbers of the columns"
        raise InputError(rule, "put a line of headings with words in its place, or above it")
    classes = class_names(file, texts["class"]) if "class" in texts else None
    return Rows(file, texts.get("node"), classes, texts.get("split"), features)


def _read_cells(file: File, table: TableFile, body: str, meanings: list[str | None], mark: str) -> Any:
    """A frame of pandas, whose index has the numbers of the lines."""
    pandas = import_extra("pandas", file.path)
    if not (lines := [number for number, line in enumerate(body.split("\n"), 1) if line]):
        raise InputError(f"{file} has no row of features", "give each node one")
    first = body.lstrip().partition("\n")[0]
    width = len(first.split() if table.separator == " " else first.split(table.separator))
    if max(width, len(meanings)) > MAX_COLUMNS:
        rule = f"{file} has over {MAX_COLUMNS:,} columns"
        raise InputError(rule, "give each node a row, with fewer features")
    with file.read_as("a table", "give each row a node and then the same number of features"):
        frame = pandas.read_csv(
            io.StringIO(body),
            sep=r"\s+" if table.separator == " " else table.separator,
            decimal=mark,
            header=None,
            dtype={0: str} | {at: str for at, name in enumerate(meanings) if name},
            na_filter=False,
            skipinitialspace=True,
            low_memory=False,
        )
    filled = np.flatnonzero((frame != "").any())  # rows may end in commas
    frame = frame.iloc[:, : max(len(meanings), filled.max(initial=0) + 1)]
    if len(frame) != len(lines) or (meanings and len(meanings) != frame.shape[1]):
        rule = f"{file}:{lines[0]}: the rows do not match the headings"
        raise InputError(rule, "check the cells and the quotes")
    frame.index = lines
    return frame


def _decimal_mark(file: File, body: str, separator: str) -> str:
    mark = "," if separator != "," and re.search(r"\d,\d", body) else "."
    could_group = mark == "," or separator == ";"
    # A number such as 0,25 settles how to read another such as 1,250.
    is_settled = re.search(rf"(\b0|\d{{4}})[{mark}]\d|\d[{mark}](\d\d?|\d{{4,}})(?!\d)", body)
    if could_group and not is_settled and (doubtful := re.search(rf"\d+[{mark}]\d+", body)):
        fix = "its mark could be a decimal one or group thousands: add a zero, or drop it"
        raise InputError(f"{file}: {doubtful[0]} is ambiguous", fix)
    return mark


def _names_of_columns(headings: list[str], meanings: list[str | None], frame: Any) -> list[Any]:
    """None for a feature. Unless headings say more, the node comes first, and a class in words last."""
    names = list(meanings or [None] * frame.shape[1])
    if names.count("class") > 1:  # beside a class, Gephi's label is a node's name
        names = ["remark" if h.lower() == "label" else name for h, name in zip(headings, names, strict=True)]
    is_index = bool(headings) and not headings[0]  # as pandas and R write one
    if "node" in names:
        names[0] = "remark" if is_index else names[0]
    elif is_index or (not names[0] and _holds_nodes(frame[0])):
        names[0] = "node"
    last = frame.iloc[:, -1]
    if not headings and len(names) > 2 and last.astype(str).str.match(r"[^\W\d]").all():
        names[-1] = "class" if last.astype(str).map(_number).isna().all() else None
    return names


def _holds_nodes(cells: Any) -> bool:
    """Fractions, or only zeros and ones, are a feature."""
    numbers = cells.str.replace(",", ".").map(_number)
    is_binary = len(cells) > 2 and numbers.isin([0, 1]).all()
    return not (is_binary or (2 * numbers.notna().sum() > len(cells) and (numbers % 1 > 0).any()))


def _number(text: str) -> float:
    try:
        return float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


def _numbers(file: File, frame: Any, mark: str) -> np.ndarray:
    if frame.empty:
        raise InputError(f"{file} has no features", "give each row a node and then its features")
    numbers = frame.copy()
    for at in frame.select_dtypes(exclude=["number", "bool"]):
        # With a decimal comma, a point would group thousands.
        texts = frame[at].astype(str).str.translate(str.maketrans(",.", ".,") if mark == "," else {})
        numbers[at] = texts.map(_number)
    if not (is_finite := np.isfinite(values := numbers.to_numpy(float))).all():
        row, column = np.argwhere(~is_finite)[0]
        cell = f"{str(frame.iat[row, column])[:60]!r} in column {frame.columns[column] + 1}"
        raise InputError(
            f"{file}:{frame.index[row]}: {cell} is no number", "fill in a number, or remove the column"
        )
    return values
