"""A file of labels: each node's class, and whether it is for training."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from gcn.files.columns import MISSING, NODE_WORDS, Columns, check_name, meaning
from gcn.files.contents import File
from wsesim import InputError, TableFile

_WORDS = {
    "split": "split|subset|set",
    "class": "class|classes|labels?|category|community|cluster|group|club|truth|target|y",
    "node": NODE_WORDS,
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
        return Rows(file, None, class_names(file, cells.tolist()))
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
    return Rows(file, nodes, class_names(file, classes), splits if "split" in names else None)


def class_names(file: File, cells: list[str]) -> list[str]:
    """Empty where a class is missing. 2.0 becomes 2."""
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
