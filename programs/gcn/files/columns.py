"""Tables whose cells are numbers or names: what their headings mean, and whether a row could be headings."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice

from gcn.files.contents import File
from wsesim import InputError

Words = Mapping[str, str]  # a pattern for each meaning of a heading; the first that fits counts

NODE_WORDS = "node|nodeid|vertex|id|name"
TOP = 100  # rows that tell what a column holds
MISSING = ("NA", "N/A", "<NA>", "NaN", "nan", "NULL")
_NUMBER = re.compile(r"[-+\u2212]?[\d '\u2019\xa0\u202f]*([.,]\d{3})?([.,]\d*)?([eE][-+]?\d+)?[,;]?")
_FILLERS = r"\b(node|vertex|id|name|edge|modularity)\b"


def meaning(heading: str, words: Words) -> str | None:
    """By any word in it."""
    for name, pattern in words.items():
        if re.search(rf"\b({pattern})\b", _spaced(heading)):
            return name
    return None


def sure_meaning(heading: str, words: Words) -> str | None:
    """Only if it holds no other word, since it could be a name such as 'group 7'."""
    for text in (spaced := _spaced(heading), re.sub(_FILLERS, "", spaced)):
        for name, pattern in words.items():
            if re.fullmatch(pattern, text.strip()):
                return name
    return None


def _spaced(heading: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_#%]", " ", heading).lower()


def is_name(cell: str) -> bool:
    """Not a number, with or without a comment behind it, nor the lack of one."""
    return not (
        cell.isdecimal()
        or cell in MISSING
        or _NUMBER.fullmatch(re.split(r"\s[#%{]|(?<=\d)#", cell)[0].strip())
    )


def check_name(place: str, what: str, cell: str) -> None:
    if "\ufffd" in cell:
        raise InputError(f"{place}: the {what} {cell[:60]!r} is not UTF-8 text", "save the file as UTF-8")
    if re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", cell):  # names are printed
        raise InputError(f"{place}: the {what} {cell[:60]!r} holds a control code", "remove that")
    if cell in MISSING or re.search(r" [#%] |\A[(\[{][^)\]}]*\Z|\n", cell):
        rule = f"{place}: the {what} cannot be {cell[:60]!r}"
        raise InputError(rule, "write a plain name, without a comment behind it or brackets around the row")


class Columns:
    """A table of which two columns, the `pair`, hold whole numbers or names."""

    def __init__(self, file: File, words: Words, pair: tuple[str, str]) -> None:
        self.file, self._words, self._pair = file, words, pair
        self.table = file.table(lambda h: sure_meaning(h, words), words=True)
        self.has_names = self._has_names()
        if not self.has_names:  # numbers tell the rows from a title, and allow comments anywhere
            self.table = file.table(lambda h: meaning(h, words), bare=True)
        self.headings = self.table.headings
        self.top = list(islice(self.table.cells(), TOP))

    def meanings(self) -> list[str | None]:
        """Of each column. Where the headings say nothing, the pair comes first."""
        headings = self.table.headings
        names = [meaning(heading, self._words) for heading in headings] or list(self._pair)
        exact = [heading.lower() for heading in headings]
        for at, heading in enumerate(exact):  # a class beats Gephi's label, and an id its name
            is_rival = names[at] in exact or heading in ("label", "name")
            if names.count(names[at]) > 1 and is_rival and heading != names[at]:
                names[at] = None
        if len(headed := [at for at, heading in enumerate(headings) if heading]) == 2:
            free = (name for name in self._pair if name not in names)
            for at in headed:
                names[at] = names[at] if names[at] in self._pair else next(free)
        return names

    def rows(self, names: Sequence[str | None], numbers: Collection[str] = ()) -> Iterator[tuple[str, dict]]:
        """The first of the pair is always there."""
        pair = " and ".join(self._pair)
        if not set(self._pair) <= set(names):
            rule = f"{self.table.place}: the headings do not say which columns are {pair}"
            raise InputError(rule, "name them so, or start the line with '# ' if it is a title")
        rows = self.table.rows(names, [*numbers, *(() if self.has_names else self._pair)])
        if not (first := next(rows, None)):
            raise InputError(
                f"{self.file} has no pair of a {' and a '.join(self._pair)}", "write one on each line"
            )
        for place, row in chain([first], rows):
            if self._pair[0] not in row:
                raise InputError(f"{place}: the {self._pair[0]} is missing", f"write the {pair}")
            yield place, row

    def check(self, place: str, what: str, cell: str) -> None:
        if self.has_names:
            check_name(place, what, cell)
        elif not cell.isdecimal():
            fix = "write a name, or a whole number from 0 up, in full"
            raise InputError(f"{place}: the {what} cannot be {cell[:60]!r}", fix)

    def check_first_row(self, first: Sequence[str], others: Collection[str]) -> None:
        """Among names, headings look like a row. They differ in that their words do not come up again."""
        line = " ".join(self._pair) if self.table.separator == " " else self.table.separator.join(self._pair)
        if not self.has_names or set(self._pair) <= {heading.lower() for heading in self.headings}:
            return
        if self.headings:
            cells = [h for h, name in zip(self.headings, self.meanings(), strict=True) if name in self._pair]
            if any(cell in others for cell in cells):
                rule = f"{self.table.place}: {', '.join(cells)!r:.80} could be headings, or a row"
                raise InputError(
                    rule, f"put the line {line!r} in their place, or above them if they are a row"
                )
        elif not any(cell in others for cell in first):
            rule = f"{self.file}: the first row, {', '.join(first)!r:.80}, could be headings or a title"
            raise InputError(rule, f"put the line {line!r} in its place, or above it if it is a row")

    def _has_names(self) -> bool:
        """Words that stand only above rows of numbers are titles or headings."""
        places = [at for at, name in enumerate(self.meanings()) if name in self._pair]
        rows = (cells for cells in self.table.cells() if cells[0][:1] not in ("#", "%"))
        titles: list[list[str]] = []
        has_numbers = False
        for cells in rows:
            if not any(is_name(cells[at]) for at in places if at < len(cells)):
                has_numbers = True
            elif self.table.headings or len(titles) == TOP or (has_numbers and cells not in titles):
                return True
            elif not has_numbers:
                titles.append(cells)
        return not has_numbers
