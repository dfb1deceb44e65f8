"""CSV text to a table: finds the separator and the header, and skips what isn't a row."""

import codecs
import csv
import io
import re
import string
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from sensegate.errors import SensegateError
from sensegate.formats.meanings import Match, recognise
from sensegate.formats.recordings.archives import Content
from sensegate.formats.recordings.cells import ABSENT, UNNAMED, Table, unescape_formula
from sensegate.formats.recordings.dates import is_date
from sensegate.formats.recordings.spool import Piece, Spool
from sensegate.formats.vocabulary import is_unit

Row = tuple[int, list[str]]  # its line, and its cells

MAX_COLUMNS = 1000
MAX_LINE_BYTES = 64 * 1024
MAX_TITLE_ROWS = 100

_SEPARATORS = ",;\t|"
_BLOCK_ROWS = 512
_VALUE = re.compile(r"[-+−]?[.,]?\d[\d\s.,:/'+\-eETZ]*")

# Excel's #N/A and ####, and a row number such as #12, are not comments.
_SKIPPED_ROW = re.compile(r"#(?![#\d]*$|[A-Z/0]+[!?]?$).*|```|(?i:totals?):? *")


class _Layout(NamedTuple):
    likeness: tuple[int, int]  # how much the row looks like a header: names known, and names
    separator: str
    line: int  # the header's last
    row: list[str]
    width_below: int  # of the widest row that has a number or a date
    samples_above: int  # rows of nothing else


def parse_table(content: Content, spool: Spool) -> Table:
    source, lines = content.source, chain.from_iterable(_lines(content))
    head = list(islice(lines, MAX_TITLE_ROWS + 2))
    layout = _find_layout("".join(head)[: 2 * MAX_LINE_BYTES - 1], source)
    headers = [" ".join(unescape_formula(cell.lstrip("#")).split()) for cell in layout.row]
    if len(headers) > MAX_COLUMNS or max(map(len, headers)) > 200:
        raise SensegateError(
            f"{source} is over the limit of {MAX_COLUMNS} columns, or 200 characters in a name"
        )
    rows = _rows(chain(head[layout.line :], lines), layout, source)
    start = [(line, _trimmed(row)) for line, row in islice(rows, 2)]
    if start and _is_units_row(start[0][1]):
        units = start.pop(0)[1]
        for index, unit in enumerate(units[: len(headers)]):
            unit = unit.strip("()[] ")
            if unit.strip("-") and not re.search(rf"[(\[]{re.escape(unit)}[)\]]", headers[index]):
                headers[index] += f" ({unit})"
    if not start:
        raise SensegateError(f"{source} has no rows below its header")
    if (place := _headless_column(start[0][1], headers)) is not None:
        headers.insert(place, "")
    headers = [header or f"{UNNAMED}{number}" for number, header in enumerate(headers, 1)]
    numbers, *cells = spool.keep_columns(_blocks(chain(start, rows), len(headers), content))
    return Table(source, layout.separator, headers, cells, numbers, spool, content.progress)


def _lines(content: Content) -> Iterator[list[str]]:
    """The lines of each chunk, with their ends."""
    source, rest = content.source, ""
    if not content.head.strip():
        raise SensegateError(f"{source} is empty")
    # A byte that isn't UTF-8 becomes U+FFFD. That is never a digit, and `Column.texts` refuses it.
    for text in codecs.iterdecode(content.chunks(), "utf-8-sig", "replace"):
        if "\0" in text:
            raise SensegateError(
                f"{source} is not UTF-8 text; if it is a table, save it as CSV UTF-8"
            )
        lines = io.StringIO(rest + text, newline="").readlines()
        if max(map(len, lines)) > MAX_LINE_BYTES:
            raise SensegateError(f"{source} has a line over the limit of {MAX_LINE_BYTES} bytes")
        rest = lines.pop()  # it may go on in the next chunk
        yield lines
    yield [rest]


def _find_layout(text: str, source: str) -> _Layout:
    """The row and separator that make the best header; the earliest of equals."""
    head = io.StringIO(text, newline="").readlines()
    layouts = [layout for separator in _SEPARATORS for layout in _layouts(head, separator)]
    # Any title contains spaces, so a space is the separator only if nothing else is.
    if not any(len(it.row) > 1 and it.width_below > 1 for it in layouts):
        layouts += [it for it in _layouts(head, " ") if it.width_below > 1]
    if not layouts:
        raise SensegateError(
            f"{source} has no header; add a first line that names the columns, such as t,x,y,z"
        )
    best = max(layouts, key=lambda it: (it.likeness, -it.line))
    if best.samples_above > 1:
        raise SensegateError(f"{source}, line {best.line}: a second table starts; split the file")
    return best


def _layouts(head: list[str], separator: str) -> Iterator[_Layout]:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, row) for row in map(_trimmed, reader) if row]
    names = [[cell for cell in map(str.strip, row) if cell] for _, row in rows]
    values = [sum(bool(_VALUE.fullmatch(name)) for name in each) for each in names]
    for index, (line, row) in enumerate(rows):
        if not values[index]:
            known = sum(map(_is_known, names[index]))
            below = (len(rows[i][1]) for i in range(index, len(rows)) if values[i])
            above = sum(1 < values[i] == len(names[i]) for i in range(index))
            yield _Layout(
                (known, len(names[index])), separator, line, row, max(below, default=0), above
            )


def _is_known(name: str) -> bool:
    """Only an exact name counts, since a title above the header may mention a channel too."""
    meaning = recognise(name)
    return meaning is not None and meaning.match is Match.EXACT


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1].strip():
        row.pop()
    return row


def _rows(lines: Iterator[str], layout: _Layout, source: str) -> Iterator[Row]:
    """The rows, less empty ones, comments, totals and repeats of the header."""
    # A lone column has no separator, so a comma in it belongs to a number.
    separator = layout.separator if len(layout.row) > 1 else ";"
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    header, first = layout.row, layout.line + 1
    line = first
    # No row that starts with one of these is skipped, which spares most rows the checks.
    plain = set(string.digits + string.ascii_letters + "+-") - {"t", "T", header[0][:1]}
    try:
        for row in reader:
            usual = row and row[0][:1] in plain
            if usual or (_trimmed(row) and row != header and not _SKIPPED_ROW.fullmatch(row[0])):
                yield line, row
            line = first + reader.line_num
    except csv.Error as error:
        raise SensegateError(f"{source}, line {line}: check the quotes ({error})") from error


def _is_units_row(row: list[str]) -> bool:
    cells = [cell.strip("()[] ") for cell in row if cell.strip().lower() not in ABSENT]
    dashes = not cells and "-" in row and not _VALUE.fullmatch(row[0])
    return dashes or (any(map(is_unit, cells)) and not any(map(_VALUE.fullmatch, cells)))


def _headless_column(row: list[str], headers: list[str]) -> int | None:
    """R numbers its rows, and pandas dates them, in a column that the header leaves out."""
    if len(row) != len(headers) + 1:
        return None
    if row[0].isdigit() and ":" in row[1]:
        return 0
    has_clock = any((it := recognise(header)) and it.channel == "t" for header in headers)
    return next((i for i in (0, len(headers)) if is_date(row[i]) and not has_clock), None)


def _blocks(rows: Iterator[Row], width: int, content: Content) -> Iterator[list[Piece | list[str]]]:
    """A few hundred rows at a time: their lines, and then each column's cells."""
    count = 0
    while True:
        lines, cells = [], []
        for line, row in islice(rows, _BLOCK_ROWS):
            if len(row) != width:
                if len(_trimmed(row)) > width:
                    raise SensegateError(
                        f"{content.source}, line {line} has {len(row)} cells under {width} names; "
                        "name each column, and quote any cell that holds the separator"
                    )
                row += [""] * (width - len(row))
            lines.append(line)
            cells += row
        if not lines:
            return
        if (count := count + len(cells)) > 4 * content.bytes_read + 1_000_000:
            raise SensegateError(f"{content.source}: most rows are far shorter than the header")
        cells = [*map(str.strip, cells)]
        yield [np.array(lines), *(cells[column::width] for column in range(width))]
