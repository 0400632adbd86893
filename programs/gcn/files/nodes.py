"""What files say about each node: its class, whether it is for training, and its features."""

import io
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np

from gcn.files.columns import MISSING, Columns, check_name, meaning, sure_meaning
from gcn.files.contents import File, extra
from wsesim import InputError, TableFile

MAX_VALUES = 1 << 29  # of all features, as a dense matrix
MAX_COLUMNS = 11_000  # more than any network can take, and pandas is slow with many
_WORDS = {
    "split": "split|subset|set",
    "class": "class|classes|labels?|category|community|cluster|group|club|truth|target|y",
    "node": "node|nodeid|vertex|id|name",
}
_FEATURE_WORDS = {
    "node": _WORDS["node"],
    "class": "class|labels?|category|community|target",
    "split": "split",
}
_HEADINGS = "write the headings as 'node class' or 'class node'"


@dataclass(frozen=True)
class Rows:
    """Each member has an item for each row. A class or a split that is not given is empty text."""

    file: File
    nodes: list[str] | None  # None if the rows are in the order of the nodes' numbers
    classes: list[str] | None = None
    splits: list[str] | None = None
    features: np.ndarray | None = None


def read_labels(file: File, known: set[str]) -> Rows:
    """`known` are the names of the graph's nodes."""
    if (array := file.array()) is not None:
        if not isinstance(array, np.ndarray) or array.size != len(array):
            raise InputError(f"{file} has the shape {array.shape}", "give one class for each node")
        cells = array.ravel() if array.dtype.kind == "U" else np.char.mod("%.17g", array.ravel())
        return Rows(file, None, _classes(file, cells.tolist()))
    columns = Columns(file, _WORDS, ("node", "class"))
    names = columns.meanings()
    if not columns.headings:
        _check_titles(columns)
    nodes, classes, splits = [], [], []
    for place, row in columns.rows(names):
        columns.check(place, "node", row["node"])
        if (given := row.get("class", "")) and given not in MISSING:
            columns.check(place, "class", given)
        nodes.append(row["node"])
        classes.append(given)
        splits.append(row.get("split", ""))
    columns.check_first_row((nodes[0], classes[0]), known.union(classes[1:]))
    if (headings := _unknown_headings(columns.table)) and _could_be_reversed(nodes, classes, known):
        raise InputError(
            f"{file}: {' and '.join(headings):.80} do not say which column is the node", _HEADINGS
        )
    return Rows(file, nodes, _classes(file, classes), splits if "split" in names else None)


def _classes(file: File, cells: list[str]) -> list[str]:
    classes = ["" if cell in MISSING else re.sub(r"(?<=\d)\.0*$", "", cell) for cell in cells]
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(classes):
        check_name(str(file), "class", name)
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (other := spellings.setdefault(plain, name)) != name:
            rule = f"{file}: {other[:60]!r} and {name[:60]!r} could be one class or two"
            raise InputError(rule, "spell them alike, or clearly apart")
        if re.fullmatch(r"-\d+|-?\d*[.,]\d+(e-?\d+)?", name):
            fix = "write a name or a whole number from 0 up, and nothing or NaN for a node without a class"
            raise InputError(f"{file}: the class cannot be {name:.60}", fix)
    return classes


def _check_titles(columns: Columns) -> None:
    for line in columns.table.preamble:
        meanings = [name for word in line.split(maxsplit=9) if (name := meaning(word, _WORDS))]
        is_list = "node" in meanings or re.search("[,;\t]", line)
        if line[:1] not in "#%" and meanings[:1] == ["class"] and is_list:
            rule = f"{columns.file}: {line[:60]!r} could be a title, or say that the class comes first"
            raise InputError(rule, _HEADINGS)


def _unknown_headings(table: TableFile) -> list[str]:
    """Two that stand above the labels, perhaps in a comment, if neither has a meaning."""
    last_line = next((line for line in reversed(table.preamble) if line.strip()), "")
    headings = [heading for heading in table.headings if heading] or re.findall(r'[^#%"\s,;]+', last_line)
    is_known = any(meaning(heading, _WORDS) for heading in headings)
    return headings if len(headings) == 2 and not is_known else []


def _could_be_reversed(nodes: list[str], classes: list[str], known: set[str]) -> bool:
    """Whether the other order would give other labels of the graph's nodes, and none of them two classes."""
    reverse = set(zip(classes, nodes, strict=True))
    is_other = reverse != set(zip(nodes, classes, strict=True))
    return is_other and len(dict(reverse)) == len(reverse) and not known.isdisjoint(classes)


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
    pandas = extra("pandas", file.path)
    table = file.table(lambda h: sure_meaning(h, _FEATURE_WORDS), words=True)
    body = re.sub(r'(?m)^[ \t,;|"]+$', "", table.body)
    if not (lines := [number for number, line in enumerate(body.split("\n"), 1) if line]):
        raise InputError(f"{file} has no row of features", "give each node one")
    names = [sure_meaning(heading, _FEATURE_WORDS) for heading in table.headings]
    first = body.lstrip().partition("\n")[0]
    width = len(first.split() if table.separator == " " else first.split(table.separator))
    if max(width, len(names)) > MAX_COLUMNS:
        raise InputError(
            f"{file} has over {MAX_COLUMNS:,} columns", "give each node a row, with fewer features"
        )
    mark = _decimal_mark(file, body, table.separator)
    with file.read_as("a table", "give each row a node and then the same number of features"):
        frame = pandas.read_csv(
            io.StringIO(body),
            sep=r"\s+" if table.separator == " " else table.separator,
            decimal=mark,
            header=None,
            dtype={0: str} | {at: str for at, name in enumerate(names) if name},
            na_filter=False,
            skipinitialspace=True,
            low_memory=False,
        )
    filled = np.flatnonzero((frame != "").any())  # rows may end in commas
    frame = frame.iloc[:, : max(len(names), filled.max(initial=0) + 1)]
    if len(frame) != len(lines) or (names and len(names) != frame.shape[1]):
        raise InputError(
            f"{file}:{lines[0]}: the rows do not match the headings", "check the cells and the quotes"
        )
    frame.index = lines

    names = _names_of_columns(table.headings, names, frame)
    texts = {name: frame[at].str.strip().tolist() for at, name in reversed(list(enumerate(names))) if name}
    for line, node in zip(lines, texts.get("node", ()), strict=False):
        check_name(f"{file}:{line}", "node", node)
    features = _numbers(file, frame[[at for at, name in enumerate(names) if not name]], mark)
    if (
        "node" not in texts
        and not table.headings
        and np.array_equal(features[0], np.arange(features.shape[1]))
    ):
        rule = f"{file}:{lines[0]}: this row could be features, or the numbers of the columns"
        raise InputError(rule, "put a line of headings with words in its place, or above it")
    classes = _classes(file, texts["class"]) if "class" in texts else None
    return Rows(file, texts.get("node"), classes, texts.get("split"), features)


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
        names[-1] = "class" if last.map(_number).isna().all() else None
    return names


def _holds_nodes(cells: Any) -> bool:
    """Fractions, or only zeros and ones, are a feature."""
    numbers = cells.str.replace(",", ".").map(_number)
    is_binary = len(cells) > 2 and numbers.isin([0, 1]).all()
    return not (is_binary or (2 * numbers.notna().sum() > len(cells) and (numbers % 1 > 0).any()))


def _number(text: str) -> float:
    try:
        return float(text)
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
