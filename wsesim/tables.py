"""Reading a table as people and spreadsheets save one. docs/tables.md has the rules."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache
from itertools import islice, zip_longest
from statistics import mode
from typing import NamedTuple

from wsesim.errors import InputError, quoted
from wsesim.files import PathLike, read_text

TOP = 100  # the rows and columns that tell the separator and the headings
_SEPARATORS = "\t;|,"

# What a spreadsheet shows for a formula that failed, in many languages. ### is a number that is too wide.
_ERROR = r"(?:#[^\sa-z,;#]{1,20}[!?]|#[^\W\da-z]/[^\W\da-z]|#n/a|#NV|#YOK|#GETTING_DATA|Err:\d+)(?!\w)"
_ERROR_CELL = re.compile(f"{_ERROR}|###+")
_MISSING = ("na", "n/a", "<na>", "nan", "null", "none")
_INVISIBLE = "\x1a\u200b\ufeff"  # DOS's end of file, a space of no width, and a byte order mark

_COMMENT = re.compile(r'(?m)^(# .*|"# .*",*$)')  # also as a spreadsheet saves it again
_COMMENT_AMONG_WORDS = re.compile(r'(?m)^ *"?[#%]+(?:[ \t].*)?$')  # #word may be a cell
_COMMENT_AMONG_NUMBERS = re.compile(
    r'(?m)(?:^")?(?<!#)'
    rf"(?!{_ERROR}|###+[,;\t][#\d])"  # these are cells
    r"(?:#|(?<!\d)%).*"  # but not the % of 5%
    r"|\{\} *$"  # networkx ends a line with {}
)

_EXPONENT = r"([eE][-+]?\d{1,3})?"
_NUMBERS = {  # by decimal mark
    ".": re.compile(r"[-+]?(?=\.?\d)([1-9]\d?\d?([, ']\d\d\d)+|\d*)(\.\d*)?" + _EXPONENT),
    ",": re.compile(r"[-+]?([1-9]\d?\d?([. ']\d\d\d)+|\d+)(,\d*)?" + _EXPONENT),
}

Row = tuple[str, dict[str, str]]


class _Line(NamedTuple):
    number: int
    cells: list[str]


class TableFile:
    """`meaning` gives the name of the column that a heading stands for, or None."""

    def __init__(
        self,
        path: PathLike,
        meaning: Callable[[str], str | None],
        max_mib: int,
        *,
        bare: bool = False,
        words: bool = False,
        text: str | None = None,
    ) -> None:
        self._path, self._meaning, self._bare = path, meaning, bare
        if text is None:  # a bare table has letters only where their encoding does not matter
            text = read_text(path, max_mib, "replace" if bare else "strict")
        text = re.sub(r'\A"?sep=.*', "", text)  # Excel's hint
        if words:
            self._text = _COMMENT_AMONG_WORDS.sub("", text)
            self.separator = next(filter(self._parts_most_rows, _SEPARATORS), " ")
        elif bare:
            self._text = _COMMENT_AMONG_NUMBERS.sub("", text)
            self.separator = max(_SEPARATORS + " ", key=self._fit)
        else:
            self._text = _COMMENT.sub("", text)
            self.separator = max(_SEPARATORS, key=self._fit)
        top = list(islice(self._lines(), TOP))
        first = next((line for line in top if words or _count_values(line.cells)), None)
        self.preamble = text.split("\n", first.number - 1)[:-1] if first else []
        self._start, self.headings = self._header_above_words(top) if words else self._header(top, first)
        self.place = f"{path}:{self._start}"
        self._check_titles([line for line in top if line.number < self._start], bare or words)

    def _check_titles(self, titles: list[_Line], may_lack_values: bool) -> None:
        """No row may be skipped as a title."""
        for number, cells in titles:
            values = _count_values(cells)
            fits_the_headings = len(cells) == len(self.headings) and (may_lack_values or values)
            is_mostly_values = len(cells) > 1 and 2 * values > len(cells)
            if fits_the_headings or is_mostly_values:
                rule = f"{self._path}:{number}: a row stands above the headings on line {self._start}"
                raise InputError(rule, "move it below them, or start it with '# ' if it is a title")

    @property
    def body(self) -> str:
        """The text below the headings, in which every line that is left out is empty."""
        below = self._text.split("\n", self._start)[self._start :]
        return "\n" * self._start + "".join(below)

    def cells(self) -> Iterator[list[str]]:
        """Of each row, as they are written."""
        return (line.cells for line in self._body())

    def rows(self, names: Sequence[str | None], numbers: Collection[str]) -> Iterator[Row]:
        """Each row's place, and its filled cells by name. Those under `numbers` are spelt as in Python."""
        if twice := [name for name, count in Counter(names).items() if name and count > 1]:
            raise InputError(f"{self.place}: two columns give {twice[0]:.80}", "keep one")

        @cache
        def decimal_marks() -> set[str]:
            """A number such as 0,25 settles how to read another such as 1,250."""
            texts = {row[name] for _, row in self._rows(names) for name in row if name in numbers}
            if self.separator == "," and not any("," in text for text in texts):
                return {"."}
            return set(".,").intersection(*filter(None, map(_readings, texts)))

        def plain_number(place: str, name: str, cell: str) -> str:
            if cell.isdecimal() or not (readings := _readings(cell)):
                return cell
            if len(set(readings.values())) == 1:
                return _spelt(next(iter(readings.values())))
            if len(decimal_marks()) != 1:
                fix = "its mark could be a decimal one or group thousands: add a zero, or drop it"
                raise InputError(f"{place}: {name} {quoted(cell)} is ambiguous", fix)
            (mark,) = decimal_marks()
            return _spelt(readings[mark])

        for place, row in self._rows(names):
            yield place, row | {name: plain_number(place, name, row[name]) for name in row if name in numbers}

    def _body(self) -> Iterator[_Line]:
        return (line for line in self._lines() if line.number > self._start and line.cells != self.headings)

    def _rows(self, names: Sequence[str | None]) -> Iterator[Row]:
        for index, (number, cells) in enumerate(self._body()):
            place, row = f"{self._path}:{number}", dict[str, str]()
            if names and names[0] == "" and cells[0] in (str(index), str(index + 1)):
                cells[0] = ""  # pandas and R number the rows
            if self._bare and self.separator == "\t" and len(cells) > len(names):
                cells = [cell for cell in cells if cell]  # tabs that align
            for name, cell in zip_longest(names, cells, fillvalue=""):
                if not cell or name is None:
                    continue
                if not name:
                    fix = "name the column or remove it, or put a cell that holds a comma in quotes"
                    if names[:1] == [""] and not row:
                        fix = "name the column, or remove it if it is an index: to_csv(path, index=False)"
                    raise InputError(f"{place}: {quoted(cell)} is in a column that has no name", fix)
                if _ERROR_CELL.fullmatch(cell):
                    rule = f"{place}: {name:.80} is {cell:.80}, a spreadsheet's error"
                    raise InputError(rule, "fill in the cell, or remove the row")
                row[name] = cell
            if row:
                yield place, row

    def _lines(self) -> Iterator[_Line]:
        for number, cells in self._split(self.separator):
            is_parted_otherwise = self._bare and len(cells) == 1 and cells[0][0].isdigit()
            yield _Line(number, re.split(r"\s*[,;]\s*|\s+", cells[0]) if is_parted_otherwise else cells)

    def _split(self, separator: str) -> Iterator[_Line]:
        """The lines that hold anything, without the empty cells at their ends."""
        padding = re.compile(rf'" +(?=[{separator}\n]|$)')
        texts = (padding.sub('"', found[0]) for found in re.finditer(".*\n?", self._text))
        reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for line in reader:
                cells = [cell.strip().strip(_INVISIBLE) for cell in line]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield _Line(reader.line_num, cells)
        except csv.Error as error:
            raise InputError(f"{self._path}:{reader.line_num}: {error}", "check the quotes") from None

    def _first_rows(self, separator: str) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(InputError):
            rows.extend(line.cells for line in islice(self._split(separator), TOP))
        return rows

    def _parts_most_rows(self, separator: str) -> bool:
        rows = self._first_rows(separator)
        return 2 * sum(len(cells) > 1 for cells in rows) >= len(rows) > 0

    def _fit(self, separator: str) -> tuple[int, int, int]:
        """How well a separator parts the first rows into headings and numbers."""
        rows = self._first_rows(separator)
        counts = [self._count_known(cells) + _count_values(cells) for cells in rows]
        parted_rows, widest = sum(count > 1 for count in counts), max(map(len, rows), default=0)
        return parted_rows, sum(counts), widest

    def _count_known(self, cells: list[str]) -> int:
        return sum(bool(self._meaning(cell)) for cell in cells[:TOP])

    def _header(self, top: list[_Line], first: _Line | None) -> _Line:
        """The row with most known headings, or a comment of them, or the row above the first number."""
        if self._bare and first and self.separator == " ":  # the words of a title are no columns
            top = [line for line in top if len(line.cells) == len(first.cells)]
        top = [line for line in top if len(line.cells) > 1 or not self._bare]
        if known := [line for line in top if self._count_known(line.cells) > _count_values(line.cells)]:
            return max(known, key=lambda line: self._count_known(line.cells))
        if commented := self._commented_header(len(first.cells) if first else 0):
            return commented
        above = [line for line in top if line < first] if first else top[:1]
        return above[-1] if above else _Line(len(self.preamble), [])

    def _header_above_words(self, top: list[_Line]) -> _Line:
        """Any row may hold words, so it takes known headings, an empty corner, or only numbers below."""
        rows = [line for line in top if len(line.cells) > 1]
        if rows and self.separator == " ":  # the words of a title are no columns
            width = mode(len(line.cells) for line in reversed(rows))
            rows = [line for line in rows if len(line.cells) == width]
        for line in rows:
            enough = 1 if line is rows[0] else 2  # further down, one could be a name in a row
            if self._count_known(line.cells) >= enough:
                return line
        if len(rows) > 1:
            first, below = rows[0].cells, [line.cells for line in rows[1:]]
            are_numbers_below = all(_count_values(row) and len(row) <= len(first) for row in below)
            if not first[0] or (are_numbers_below and not _count_values(first)):
                return rows[0]
        return self._commented_header(len(top[0].cells) if top else 0) or _Line(len(self.preamble), [])

    def _commented_header(self, width: int) -> _Line | None:
        for number, line in reversed(list(enumerate(self.preamble, 1))):
            text = line.rpartition(":")[2].strip("#% ")
            gap = r"\s*[,;\t]\s*" if re.search("[,;\t]", text) else " +"
            words = re.split(gap, text, maxsplit=TOP)
            meanings = set(map(self._meaning, words))
            if all(meanings) and len(meanings) == len(words) >= width:
                return _Line(number, words)
        return None


def _count_values(cells: list[str]) -> int:
    """How many are numbers, or stand in for one."""
    return sum(map(_is_value, cells[:TOP]))


def _is_value(cell: str) -> bool:
    return bool(_readings(cell) or _ERROR_CELL.fullmatch(cell) or cell.lower() in _MISSING)


def _readings(text: str) -> dict[str, Decimal]:
    """By decimal mark. The other mark, a space or an apostrophe may group thousands."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").replace("\u2019", "'")
    return {
        mark: Decimal(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))
        for mark, number in _NUMBERS.items()
        if number.fullmatch(text)
    }


def _spelt(number: Decimal) -> str:
    """pandas writes 2.0 for 2, and R 1e+05. But Excel's 1.23457E+11 has lost digits, and stays no integer."""
    is_rounded = number.copy_abs() >= 10**11 and "E" in str(number)
    return f"{number:.0f}" if number == number.to_integral_value() and not is_rounded else str(number)
