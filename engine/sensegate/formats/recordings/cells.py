"""A table of text cells, and how a column's cells are read as numbers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate.formats.meanings import Meaning, plain, recognise, split_unit

Cells = NDArray[Any]  # of StringDType, which takes far less memory than Python's strings
Labels = Array | NDArray[np.object_]

ABSENT = {"", "-", "--", "–", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
ABSENT |= {"unknown", "unavailable"}  # Home Assistant's words

HEAD_ROWS = 1000
UNNAMED = "unnamed "  # and its number: the header of a column that has none

_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_GROUPS = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(?:\1\d{3})*(?=[.,]\d*$|$)")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 is about one, or over a thousand
_DECIMAL = re.compile(r"[+-]?(?:\d[\d.,'\u2019\s]{0,40})?([.,])\d+(?:[eE][+-]?\d+)?")


def escape_formula(text: str) -> str:
    """Text that a spreadsheet won't run as a formula."""
    return f"'{text}" if text.startswith(_FORMULA) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text[:1] == "'" and text.startswith(_FORMULA, 1) else text


@dataclass(frozen=True, eq=False)
class Table:
    """A CSV file's rows below its header. `source` names the file in messages."""

    source: str
    separator: str
    headers: list[str]
    cells: list[Cells]  # for each header, [rows]
    lines: NDArray[np.intp]  # [rows]: where each row is in the file
    # For one of a recording's several tables:
    context: str = ""  # words that tell its sensor, such as `Gyroscope`
    part: str = ""  # its name in messages, such as `Gyroscope.csv`
    series: tuple[str, ...] = ()  # other names of the first column, if it is one series' values

    def head(self) -> "Table":
        """The first rows, which are enough to tell what a column holds."""
        cells = [column[:HEAD_ROWS] for column in self.cells]
        return replace(self, cells=cells, lines=self.lines[:HEAD_ROWS])

    @cached_property
    def columns(self) -> list["Column"]:
        return [Column(self, *pair) for pair in zip(self.headers, self.cells, strict=True)]

    def find(self, *names: str) -> "Column | None":
        """The column with the first of these names, in any case and with or without its unit."""
        for name in names:
            found = (
                [c for c in self.columns if c.header == name]
                or [c for c in self.columns if plain(c.header) == plain(name)]
                or [c for c in self.columns if plain(c.name) == plain(name)]
            )
            if len(found) > 1:
                raise SensegateError(f"{self.source}: {len(found)} columns are named {name!r}")
            if found:
                return found[0]
        return None

    def column(self, *names: str) -> "Column":
        """As `find`, for a column that must be there."""
        if (column := self.find(*names)) is None:
            headers = ", ".join(map(repr, self.headers))[:400]
            raise SensegateError(f"{self.source} has no column {names[0]!r}, only {headers}")
        return column

    @cached_property
    def decimal_mark(self) -> str | None:
        """The mark that the file's numbers agree on, for a column where it is ambiguous."""
        marks = {column.decimal_mark for column in self.columns} - {None}
        return marks.pop() if len(marks) == 1 else None


@dataclass(frozen=True, eq=False)
class Column:
    table: Table
    header: str
    cells: Cells

    @property
    def name(self) -> str:
        return split_unit(self.header)[0]

    @property
    def unit(self) -> str:
        return split_unit(self.header)[1]

    @property
    def meaning(self) -> Meaning | None:
        return recognise(self.header, self.table.context)

    @property
    def is_series(self) -> bool:
        return bool(self.table.series) and self.cells is self.table.cells[0]

    @property
    def title(self) -> str:
        """Its name in messages and in `--column`, among all of a recording's tables."""
        part = self.table.part
        return f"{part}/{self.header}" if part and not self.is_series else self.header

    def error(self, row: int, problem: str) -> SensegateError:
        where = f"{self.table.source}, line {self.table.lines[row]}"
        return SensegateError(
            f"{where}: {self.header[:60]!r} is {self.cells[row][:60]!r}, {problem}"
        )

    def unit_fix(self, channel: str, unit: str) -> str:
        header, option = f"{self.name} ({unit})", f"{channel}={self.header}:{unit}"
        return f"say which with a header like {header!r}, or --column {option!r}"

    def first(self) -> tuple[int, str]:
        """The first cell that isn't absent, with its row; "" if all are."""
        return self._first

    @cached_property
    def _first(self) -> tuple[int, str]:
        return next(self.filled(), (0, ""))

    def rewritten(self, cells: Iterable[str]) -> "Column":
        return Column(self.table, self.header, np.array(list(cells), self.cells.dtype))

    def filled(self) -> Iterator[tuple[int, str]]:
        """Each cell that isn't absent, with its row."""
        return ((row, cell) for row, cell in enumerate(self.cells) if cell.lower() not in ABSENT)

    def texts(self) -> list[str]:
        texts: list[str] = self.cells.tolist()
        for row, text in enumerate(texts):
            if "\ufffd" in text:
                raise self.error(row, "which is not UTF-8; save the file as CSV UTF-8")
        return [unescape_formula(text) for text in texts]

    def labels(self) -> Labels:
        """Numbers, NaN where absent, if the column holds only those; else text, "" where empty."""
        absent = ABSENT - {"none"}  # a common name for a class
        if all(word.lower() in absent or is_number(word) for word in set(self.cells.tolist())):
            return self.numbers()
        return np.array(self.texts(), dtype=object)

    def numbers(self) -> Array:
        """[rows], NaN where absent."""
        mark = self.decimal_mark or self._mark_of_file()
        cells = self.cells
        if not self._rows_with("_" if mark == "." else "_.").size:
            try:
                cells = cells if mark == "." else np.strings.replace(cells, ",", ".")
                return np.fromiter((float(cell or "nan") for cell in cells), np.float64)
            except ValueError:
                pass  # an absent value or a thousands separator: read each cell by itself
        values = np.full(len(cells), np.nan)
        for row, cell in self.filled():
            try:
                values[row] = _number(cell, mark)
            except ValueError:
                rest = f" like the others, which have {mark!r} before their decimals"
                raise self.error(row, f"not a number{rest if is_number(cell) else ''}") from None
        return values

    @cached_property
    def decimal_mark(self) -> str | None:
        for row in self._rows_with(".,"):
            cell = self.cells[row].replace("−", "-")
            match = _DECIMAL.fullmatch(cell)
            if match and cell.count(match[1]) == 1 and not _EITHER.fullmatch(cell):
                return match[1]
        return None

    def _mark_of_file(self) -> str:
        unsure = (row for row in self._rows_with(".,") if _EITHER.fullmatch(self.cells[row]))
        if (row := next(unsure, None)) is None:
            return "," if any(self.cells[r].count(".") > 1 for r in self._rows_with(".")) else "."
        if mark := self.table.decimal_mark:
            return mark
        if self.table.separator != ";" and not self._rows_with(",").size:
            return "."
        raise self.error(
            row,
            "where the separator may mark decimals or thousands; "
            "save the file with decimal points and commas between the columns",
        )

    def _rows_with(self, marks: str) -> NDArray[np.intp]:
        return np.flatnonzero(np.any([np.strings.find(self.cells, m) >= 0 for m in marks], axis=0))


def is_number(cell: str) -> bool:
    for mark in ".,":
        try:
            _number(cell, mark)
        except ValueError:
            continue
        return True
    return False


def _number(cell: str, mark: str) -> float:
    cell = cell.replace("−", "-")
    if (groups := _GROUPS.match(cell)) and groups[1] != mark:
        cell = cell.replace(groups[1], "")
    if "_" in cell or (mark == "," and "." in cell):  # Python would read 1_2 as 12
        raise ValueError(cell)
    return float(cell.replace(mark, "."))
