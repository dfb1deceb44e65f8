"""Dates and times of day, in the spellings that people use, to Unix seconds."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from sensegate.core.samples import Array
from sensegate.formats.recordings.cells import ABSENT, Column, numbered
from sensegate.formats.recordings.spool import LongArray, Piece, Spool

DATE_ORDERS = ("dmy", "mdy", "ymd")
CLOCK_FORMS = ("hh:mm", "mm:ss")

_DAY_S = 86_400
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_CLOCK = re.compile(
    r"(?<![\d:])(?P<h>\d{1,3}):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d))?(?:[.,](?P<part>\d+))?"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?:z\b|utc|gmt)?"
    r"\s*(?:(?P<sign>[+-])(?P<zone_h>[01]?\d):?(?P<zone_m>[0-5]\d)?(?!\d))?(?: \([a-z ]+\))?"
)
_DATE = re.compile(
    r"^(?:[a-z]{3,9},? )?(?:\d{1,4}([-/.])(?:\d\d?|[a-z]{3})\1\d{2,4}(?![\d.])|20\d{6}[ t_]?\d{6}|"
    r"\d\d?[a-z.]* [a-z]{3,9},? \d{4}|[a-z]{3,9} \d\d?[a-z]*,? .*\d{4})"
)
_FILLER = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bat\b|(?<=\d)(?:st|nd|rd|th|t)\b")

_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
# In a cell whose digits are all zeroed: the last digit of the seconds, and any fraction.
_SECONDS = re.compile(
    rb"(?:(?<![0:+])0{1,3}:00:|(?<=00)[ Tt_]00?([._-])00\1|^0{8}[ Tt_]?0000)0"
    rb"(?P<digits>0(?:[.,]0{1,12}|[:_]000\b)?)(?!0)"
)


def is_date(cell: str) -> bool:
    """Whether a cell looks like a date, with or without its time."""
    return bool(_DATE.search(cell[:100].lower()))


def has_clock(cell: str) -> bool:
    return bool(_CLOCK.search(_with_colons(cell[:100].lower())))


def has_zone(cell: str) -> bool:
    return bool(re.search(r":\d\d[\d.,]* ?(z|utc|gmt|[+-]\d)", _with_colons(cell[:100].lower())))


def iso_seconds(text: str) -> float:
    """Raises ValueError for anything but ISO 8601. A date with no zone is UTC."""
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def read_dates(column: Column, form: str = "") -> LongArray:
    """[rows], NaN where absent. `form` is one of DATE_ORDERS or CLOCK_FORMS, if it is known."""
    spool = column.table.spool
    with suppress(ValueError):
        return spool.keep(t for t, _ in _parsed(column, lambda _, cell: (iso_seconds(cell), 0)))

    days: dict[str, tuple[int, int]] = {}  # by its text: a day's number, and its first row

    def parse(row: int, cell: str) -> tuple[float, int]:
        if cell.lower() in ABSENT:
            return np.nan, 0
        day, seconds = _split(column, row, cell[:100].lower(), form)
        if day and day not in days and not _readings(day, told=form in DATE_ORDERS):
            advice = "write it like 2026-12-25 09:30:00, with any zone like +01:00"
            raise column.error(row, f"not a date; {advice}")
        return seconds, days.setdefault(day, (len(days), row))[0]

    seconds, day_numbers = Spool().keep_columns(_parsed(column, parse))
    first_rows = {day: row for day, (_, row) in days.items()}
    if "" not in days:
        midnights = np.array(_midnights(column, first_rows, form) or [0.0])
        return spool.keep((seconds + day_numbers.map(midnights.take)).pieces())
    if len(days) > 1:
        raise column.error(first_rows[""], "which lacks the date that other rows have")
    return spool.keep(_counted_past_midnight(seconds))


def _parsed(
    column: Column, parse: Callable[[int, str], tuple[float, int]]
) -> Iterator[tuple[Array, Piece]]:
    """For each piece, the seconds and the day's number that `parse` gives for a row and its cell.

    At 50 Hz, 500 cells in a row differ only in their last digits. Those digits are read as an
    array, and `parse` is given the rest once.
    """
    for start, text in column.joined_pieces():
        data, shapes = text.encode(), dict[bytes, int]()
        cells = np.array(data.split(b"\0"), object)
        index = numbered(data.translate(_ZEROED).split(b"\0"), shapes)
        by_shape = np.split(index.argsort(kind="stable"), np.bincount(index).cumsum()[:-1])
        seconds, days = np.empty(len(cells)), np.empty(len(cells), np.int32)
        for shape, rows in zip(shapes, by_shape, strict=True):
            rest = cells[rows].astype(f"S{len(shape) or 1}")
            seconds[rows] = _take_seconds(rest, shape)
            firsts = np.flatnonzero(np.append(True, rest[1:] != rest[:-1]))
            pairs = zip((start + rows[firsts]).tolist(), rest[firsts].tolist(), strict=True)
            parsed = np.array([parse(row, cell.decode()) for row, cell in pairs])
            parsed = parsed.repeat(np.diff(firsts, append=len(rows)), axis=0)
            seconds[rows] += parsed[:, 0]
            days[rows] = parsed[:, 1]
        yield seconds, days


def _take_seconds(cells: Piece, shape: bytes) -> Array | float:
    """Zero what `_SECONDS` finds in cells of one shape, and give its value."""
    if not (match := _SECONDS.search(shape[:100])):
        return 0.0
    places = [place for place in range(*match.span("digits")) if shape[place] == ord("0")]
    characters = cells.view(np.uint8).reshape(len(cells), -1)
    powers = 10.0 ** np.arange(len(places))[::-1]
    value: Array = (characters[:, places] - ord("0")) @ powers / powers[0]
    characters[:, places] = ord("0")
    return value


def _counted_past_midnight(seconds: LongArray) -> Iterator[Array]:
    """A time of day that goes back by over half a day is on the next one."""
    before, days = np.array([-np.inf]), 0
    for piece in seconds.pieces():
        known = ~np.isnan(piece)
        before = np.append(before[-1], piece[known])
        next_day = np.diff(before) < -_DAY_S / 2
        piece[known] += _DAY_S * (days + next_day.cumsum())
        days += int(next_day.sum())
        yield piece


def _with_colons(cell: str) -> str:
    """`20261225_120005`, `2026-12-25t12.00.05.250` and `12:00:05:250` with the usual marks."""
    cell = re.sub(r"^(\d{8})[ t_]?(\d\d)(\d\d)(\d\d)(?!\d)", r"\1 \2:\3:\4", cell)
    cell = re.sub(r"(?<=\d\d)[ t_](\d\d?)([._-])(\d\d)\2(\d\d)(?!\d)", r" \1:\3:\4", cell)
    return re.sub(r"(:\d\d:\d\d)[:_](\d{3})\b", r"\1.\2", cell)


def _split(column: Column, row: int, cell: str, form: str) -> tuple[str, float]:
    """A cell's date, still as text, and its seconds from that date's midnight in UTC."""
    cell = _with_colons(cell)
    clock = _CLOCK.search(cell)
    if clock is None:
        return cell, 0.0
    day = f"{cell[: clock.start()]} {cell[clock.end() :]}".strip()
    hours, minutes, seconds = int(clock["h"]), int(clock["m"]), int(clock["s"] or 0)
    if not (day or clock["s"] or clock["half"]):
        if form not in CLOCK_FORMS and not clock["part"]:
            raise column.error(row, f"which may be hh:mm or mm:ss; {column.unit_fix('t', 'hh:mm')}")
        if form != "hh:mm":
            hours, minutes, seconds = 0, hours, minutes
    elif hours > (12 if clock["half"] else 24 if day else 999):
        raise column.error(row, "not a time of day")
    if clock["half"]:
        hours = hours % 12 + (12 if clock["half"] == "p" else 0)
    if clock["sign"]:
        hours -= int(clock["sign"] + clock["zone_h"])
        minutes -= int(clock["sign"] + (clock["zone_m"] or "0"))
    return day, hours * 3600 + minutes * 60 + seconds + float(f"0.{clock['part'] or 0}")


def _midnights(column: Column, first_rows: dict[str, int], form: str) -> list[float]:
    """The whole column is read in one order, and only if no other order would do."""
    orders = {form} if form in DATE_ORDERS else set(DATE_ORDERS)
    readings = [_readings(day, told=form in DATE_ORDERS) for day in first_rows]
    by_row = sorted(zip(first_rows.values(), readings, strict=True), key=lambda it: it[0])
    for row, reading in by_row:
        if not (orders := orders & reading.keys()):
            raise column.error(row, "but the rows above have day and month in the other order")
    for row, reading in by_row:
        if len({reading[order] for order in orders}) > 1:
            first, *others = sorted(orders)
            raise column.error(
                row,
                f"where the order of day and month is unclear; {column.unit_fix('t', first)} "
                f"(or {', '.join(others)})",
            )
    return [reading[min(orders)] for reading in readings]


def _readings(day: str, *, told: bool) -> dict[str, float]:
    """A date's midnight, under each order in which it can be read."""
    parts = re.findall(r"\d+|[^\W\d_]+", _FILLER.sub(" ", day))
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) != 3:
        return {}
    if len(parts[0]) == 4 and parts[0].isdigit():
        return _in_any_order(parts, "ymd")
    if not all(map(str.isdigit, parts)):
        return _in_any_order(parts, "dmy" if parts[0].isdigit() else "mdy")
    orders: tuple[str, ...] = DATE_ORDERS
    if not told and "-" not in day:  # nobody writes 26/12/25 for the 25th, or dots month first
        orders = ("dmy",) if "." in day else ("dmy", "mdy")
    return {order: s for order in orders if (s := _midnight(parts, order)) is not None}


def _in_any_order(parts: list[str], order: str) -> dict[str, float]:
    midnight = _midnight(parts, order)
    return {} if midnight is None else dict.fromkeys(DATE_ORDERS, midnight)


def _midnight(parts: list[str], order: str) -> float | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    named = [i for i, name in enumerate(_MONTHS, 1) if len(month) > 2 and name.startswith(month)]
    try:
        century = {2: 2000, 4: 0}[len(year)]
        number = named[0] if named else int(month)
        return datetime(century + int(year), number, int(day), tzinfo=UTC).timestamp()
    except (KeyError, ValueError, OverflowError):
        return None
