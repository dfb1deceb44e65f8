"""Dates and times of day, in the spellings that people use, to Unix seconds."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from sensegate.core.samples import Array
from sensegate.formats.recordings.cells import Column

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


def read_dates(column: Column, form: str = "") -> Array:
    """[rows], NaN where absent. `form` is one of DATE_ORDERS or CLOCK_FORMS, if it is known."""
    with suppress(ValueError):
        return np.fromiter(map(iso_seconds, column.cells), np.float64)
    seconds = np.full(len(column.cells), np.nan)
    rows_of_day: dict[str, list[int]] = {}
    for row, cell in column.filled():
        day, seconds[row] = _split(column, row, cell[:100].lower(), form)
        rows_of_day.setdefault(day, []).append(row)
    if "" not in rows_of_day:
        for rows, midnight in zip(
            rows_of_day.values(), _midnights(column, rows_of_day, form), strict=True
        ):
            seconds[rows] += midnight
    elif len(rows_of_day) > 1:
        raise column.error(rows_of_day[""][0], "which lacks the date that other rows have")
    else:
        rows = rows_of_day[""]
        seconds[rows[1:]] += _DAY_S * np.cumsum(np.diff(seconds[rows]) < -_DAY_S / 2)
    return seconds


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


def _midnights(column: Column, rows_of_day: dict[str, list[int]], form: str) -> list[float]:
    """The whole column is read in one order, and only if no other order would do."""
    orders = {form} if form in DATE_ORDERS else set(DATE_ORDERS)
    readings = []
    for day, rows in rows_of_day.items():
        readings.append(_readings(day, told=form in DATE_ORDERS))
        if not readings[-1]:
            raise column.error(
                rows[0], "not a date; write it like 2026-12-25 09:30:00, with any zone like +01:00"
            )
        orders &= readings[-1].keys()
        if not orders:
            raise column.error(rows[0], "but the rows above have day and month in the other order")
    for rows, reading in zip(rows_of_day.values(), readings, strict=True):
        if len({reading[order] for order in orders}) > 1:
            first, *others = sorted(orders)
            raise column.error(
                rows[0],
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
