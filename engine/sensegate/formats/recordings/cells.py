"""A table of text cells, and how a column's cells are read as numbers."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate.formats.meanings import Meaning, plain, recognise, split_unit
from sensegate.formats.recordings.archives import Progress
from sensegate.formats.recordings.sorting import sorted_by
from sensegate.formats.recordings.spool import LongArray, Piece, Spool

Labels = Array | NDArray[np.object_]
Key = TypeVar("Key", bound=Hashable)

ABSENT = {"", "-", "--", "–", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
ABSENT |= {"unknown", "unavailable"}  # Home Assistant's words

HEAD_ROWS = 1000
MAX_WORDS = 10_000
UNNAMED = "unnamed "  # and its number: the header of a column that has none

_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_GROUPS = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(?:\1\d{3})*(?=[.,]\d*$|$)")
_JSON_NUMBERS = msgspec.json.Decoder(list[float])
_AS_NAN = {case(word): "nan" for word in ABSENT for case in (str.lower, str.upper, str.title)}

# These find a whole cell among others, each with NUL before and after it.
_EITHER = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}\0"  # 1.234 is about one, or over a thousand
_UNCLEAR_MARK = re.compile(rf"\0{_EITHER}")
_CLEAR_MARK = re.compile(
    rf"\0(?!{_EITHER})[-+−]?(?:(?:\d[\d,'\u2019\s]{{0,40}})?\.|(?:\d[\d.'\u2019\s]{{0,40}})?,)"
    r"\d+(?:[eE][-+−]?\d+)?\0"
)
_TWO_POINTS = re.compile(r"\.[^\0.]*\.")


def escape_formula(text: str) -> str:
    """Text that a spreadsheet won't run as a formula."""
    return f"'{text}" if text.startswith(_FORMULA) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text[:1] == "'" and text.startswith(_FORMULA, 1) else text


def numbered(keys: Iterable[Key], numbers: dict[Key, int]) -> NDArray[np.int32]:
    """Each key's number. A key that is not yet in `numbers` is added, with the next."""
    keys = list(keys)
    for key in dict.fromkeys(keys):
        numbers.setdefault(key, len(numbers))
    return np.fromiter(map(numbers.__getitem__, keys), np.int32, len(keys))


@dataclass(frozen=True, eq=False)
class Table:
    """A CSV file's rows below its header. `source` names the file in messages."""

    source: str
    separator: str
    headers: list[str]
    cells: list[LongArray]  # for each header, text [rows]
    lines: LongArray  # [rows]: where each row is in the file
    spool: Spool  # for what is worked out from the cells
    progress: Progress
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
    cells: LongArray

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
        where = f"{self.table.source}, line {self.table.lines.item(row)}"
        return SensegateError(
            f"{where}: {self.header[:60]!r} is {self.cells.item(row)[:60]!r}, {problem}"
        )

    def refuse(self, wrong: LongArray, problem: str) -> None:
        """Raise the error of the first row that is wrong, if any is."""
        if (row := wrong.find()) is not None:
            raise self.error(row, problem)

    def unit_fix(self, channel: str, unit: str) -> str:
        header, option = f"{self.name} ({unit})", f"{channel}={self.header}:{unit}"
        return f"say which with a header like {header!r}, or --column {option!r}"

    def first(self) -> tuple[int, str]:
        """The first cell that isn't absent, with its row; "" if all are."""
        return self._first

    @cached_property
    def _first(self) -> tuple[int, str]:
        return next(self.filled(), (0, ""))

    def rewritten(self, rewrite: Callable[[str], str]) -> "Column":
        def rewrite_piece(cells: Piece) -> Piece:
            words: dict[str, int] = {}
            index = numbered(cells, words)
            return np.array([*map(rewrite, words)], object)[index]

        return replace(self, cells=self.cells.map(rewrite_piece))

    def filled(self) -> Iterator[tuple[int, str]]:
        """Each cell that isn't absent, with its row."""
        for start, stop in self.cells.spans():
            cells = self.cells.joined(start, stop).split("\0")
            if not _AS_NAN.keys() >= set(cells):
                yield from (it for it in enumerate(cells, start) if it[1].lower() not in ABSENT)

    def joined_pieces(self) -> Iterator[tuple[int, str]]:
        """Each piece's first row and joined cells, for a job that the progress bar should show."""
        for start, stop in self.cells.spans():
            yield start, self.cells.joined(start, stop)
            self.table.progress(f"{self.table.source}: {self.header}", stop / len(self.cells))

    def words(self) -> set[str] | None:
        """The different cells, or None if there are over MAX_WORDS."""
        words: set[str] = set()
        for cells in self.cells.pieces():
            words.update(cells)
            if len(words) > MAX_WORDS:
                return None
        return words

    def hashes(self) -> LongArray:
        """A number for each cell, which is quicker to compare than its text. 0 for an empty one."""
        pieces = (text.split("\0") for _, text in self.joined_pieces())
        return Spool().keep(np.fromiter(map(hash, cells), np.float64) for cells in pieces)

    def count_different(self) -> int:
        hashes = self.hashes()
        return 1 + sorted_by(hashes, [hashes], Spool())[0].diff().count()

    def texts(self) -> NDArray[np.object_]:
        words: dict[str, int] = {}
        index = np.concatenate([numbered(cells, words) for cells in self.cells.pieces()])
        for word, number in words.items():
            if "\ufffd" in word:
                row = int((index == number).argmax())
                raise self.error(row, "which is not UTF-8; save the file as CSV UTF-8")
        return np.array([*map(unescape_formula, words)], object).take(index)

    def labels(self) -> Labels:
        """Numbers, NaN where absent, if the column holds only those; else text, "" where empty."""
        absent = ABSENT - {"none"}  # a common name for a class
        words = (word for cells in self.cells.pieces() for word in set(cells))
        if all(word.lower() in absent or is_number(word) for word in words):
            return self.numbers().load()
        return self.texts()

    def labels_at(self, lines: LongArray) -> Labels:
        return self.labels()[self.table.lines.load().searchsorted(lines.load())]

    def numbers(self) -> LongArray:
        """[rows], NaN where absent."""
        return self._numbers

    @cached_property
    def _numbers(self) -> LongArray:
        mark = self.decimal_mark or self._mark_of_file()
        return self.table.spool.keep(self._parsed(*piece, mark) for piece in self.joined_pieces())

    def _parsed(self, start: int, text: str, mark: str) -> Array:
        if "_" not in text and (mark == "." or "." not in text):
            with suppress(ValueError):  # such as for a thousands separator
                return _floats(text.replace(mark, "."))
        values = []
        for row, cell in enumerate(text.split("\0"), start):
            try:
                values.append(np.nan if cell.lower() in ABSENT else _number(cell, mark))
            except ValueError:
                rest = f" like the others, which have {mark!r} before their decimals"
                raise self.error(row, f"not a number{rest if is_number(cell) else ''}") from None
        return np.array(values)

    @cached_property
    def decimal_mark(self) -> str | None:
        """That of the first number which leaves no doubt."""
        row = self._first_match(_CLEAR_MARK)
        return None if row is None else re.findall("[.,]", self.cells.item(row))[-1]

    def _mark_of_file(self) -> str:
        if (row := self._first_match(_UNCLEAR_MARK)) is None:
            return "." if self._first_match(_TWO_POINTS) is None else ","
        if mark := self.table.decimal_mark:
            return mark
        if self.table.separator != ";" and self._first_match(re.compile(",")) is None:
            return "."
        raise self.error(
            row,
            "where the separator may mark decimals or thousands; "
            "save the file with decimal points and commas between the columns",
        )

    def _first_match(self, pattern: re.Pattern[str]) -> int | None:
        """The first row that matches, for a pattern that needs a point or a comma."""
        for start, stop in self.cells.spans():
            text = f"\0{self.cells.joined(start, stop)}\0"
            if ("." in text or "," in text) and (match := pattern.search(text)):
                return start + text.count("\0", 1, match.start() + 1)
        return None


def _floats(text: str) -> Array:
    """Joined cells. Most are numbers as JSON spells them, which msgspec reads 3 times as fast."""
    if text and "," not in text:
        with suppress(msgspec.DecodeError):
            return np.array(_JSON_NUMBERS.decode("[" + text.replace("\0", ",") + "]"))
    cells = text.split("\0")
    return np.fromiter(map(float, map(_AS_NAN.get, cells, cells)), np.float64)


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
