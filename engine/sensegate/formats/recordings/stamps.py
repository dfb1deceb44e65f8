"""A column of times to seconds. Its unit is inferred only where just one unit is possible."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from sensegate.core.samples import MAX_STAMP_S, Array
from sensegate.errors import SensegateError
from sensegate.formats.recordings.cells import Column, is_number
from sensegate.formats.recordings.dates import CLOCK_FORMS, has_zone, read_dates
from sensegate.formats.recordings.sorting import sorted_by
from sensegate.formats.recordings.spool import LongArray, Spool
from sensegate.formats.vocabulary import conversion, unit_names

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
UNIX_S = (946_684_800, 4_102_444_800)  # the years 2000 to 2100
_EXCEL_DAYS = (36_526, 73_051)  # the same
_ZONE_NAME = re.compile(r"[A-Z][a-z]+(?:/[A-Z][A-Za-z_-]+){1,2}")
_OFFSET = re.compile(
    r"(?:(?:UTC|GMT) ?(?=[+-])|\((?=[+-]?\d\d:?\d\d\)))"
    r"(?P<sign>[+-]?)(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?"
)
_COMPACT_DATE = re.compile(r"20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d")


class UnclearUnitError(SensegateError):
    """Bare numbers that could be times in several units."""


def read_seconds(column: Column, unit: str = "s") -> Array:
    """Dates or numbers to seconds, [rows], NaN where absent.

    Numbers are in the header's unit; failing that Unix time in any unit; failing that `unit`.
    """
    if not holds_numbers(column):
        return read_stamps(column, column.unit).load()
    stated = column.unit if conversion("t", column.unit) else ""
    return read_stamps(column, stated or unix_unit(column.numbers()) or unit).load()


def read_stamps(
    column: Column, unit: str, *, motion: bool = False, slow: bool = False
) -> LongArray:
    """As `read_seconds`, but bare numbers that may be in several units are refused.

    `motion` and `slow` say that the rows hold acceleration, or only room and run channels.
    """
    if not holds_numbers(column):
        local, zone = read_dates(column, _form(unit)), zone_in_header(column, unit)
        return column.table.spool.keep(_from_zone(local, zone)) if zone else local
    values = column.numbers()
    convert = conversion("t", unit) or conversion("t", _evident_unit(column, values, motion, slow))
    assert convert is not None
    seconds = values.map(convert)
    column.refuse(np.abs(seconds) >= MAX_STAMP_S, "too far off to be a time")
    return seconds


def holds_numbers(column: Column) -> bool:
    cell = column.first()[1] or "0"
    return is_number(cell) and not _COMPACT_DATE.fullmatch(cell)


def _form(unit: str) -> str:
    """A hint such as `dd/mm/yyyy` as `dmy`."""
    unit = _ZONE_NAME.sub("", unit).lower().strip()
    return unit if unit in CLOCK_FORMS else "".join(dict.fromkeys(re.findall("[dmy]", unit)))


def zone_in_header(column: Column, unit: str) -> tzinfo | None:
    """The zone that a header gives to dates with none: `(UTC+01:00)`, or `(Europe/Oslo)`."""
    text = f"{column.header} ({unit.strip()})"
    if has_zone(column.first()[1]):
        return None
    if offset := _OFFSET.search(text.upper()):
        ahead = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"] or 0))
        return timezone(-ahead if offset["sign"] == "-" else ahead)
    for name in _ZONE_NAME.findall(text):
        with suppress(ZoneInfoNotFoundError, OSError, ValueError):  # such as `Date/Time`
            return ZoneInfo(name)
    return None


def _from_zone(dates: LongArray, zone: tzinfo) -> Iterator[Array]:
    """Unix seconds. The hour that winter time repeats is the second once the rows go back."""
    before, went_back_at = 0.0, np.array([-np.inf])
    for local in dates.pieces():
        dated = (local >= UNIX_S[0]) & (local < UNIX_S[1])
        went_back = np.where(np.diff(local, prepend=before) < 0, local, went_back_at[-1])
        before, went_back_at = local[-1], np.fmax.accumulate(went_back).clip(went_back_at[-1])
        is_second = local - went_back_at < 3600
        keys, index = np.unique((local // 900 * 2 + is_second)[dated], return_inverse=True)
        offsets = [_offset_s(key // 2 * 900, int(key % 2), zone) for key in keys.tolist()]
        local[dated] -= np.array(offsets)[index]
        yield local


def _offset_s(local: float, fold: int, zone: tzinfo) -> float:
    moment = datetime.fromtimestamp(local, UTC).replace(tzinfo=zone, fold=fold)
    return (moment.utcoffset() or timedelta()).total_seconds()


def unix_unit(values: LongArray) -> str | None:
    middle = _middle(values)
    units = (u for u, count in _PER_SECOND.items() if UNIX_S[0] <= middle / count < UNIX_S[1])
    return next(units, None)


def _middle(values: LongArray, above: float = -np.inf) -> float:
    finite = np.sort(values.sample(lambda piece: piece[(piece > above) & (piece < np.inf)]))
    return float(finite[len(finite) // 2]) if len(finite) else 0.0


def _evident_unit(column: Column, values: LongArray, motion: bool, slow: bool) -> str:
    finite = values.where(np.isfinite(values))
    step = _middle(sorted_by(finite, [finite], Spool())[0].diff(), above=0.0)
    unix = unix_unit(values)
    # A count since boot can look like Unix time in a coarser unit, but motion is never that slow.
    if unix and not (motion and step / _PER_SECOND[unix] > 600):
        return unix
    excel = _EXCEL_DAYS[0] <= _middle(values) < _EXCEL_DAYS[1] and 0 < step < 0.05
    if excel and (slow or step < 1e-4):
        likely = "excel"
    elif (column.name.lower() == "t" and not (motion and step >= 2)) or (step < 0.25 and not slow):
        return "s"
    else:
        longest_s = 1.0 if motion else 900.0
        likely = next((u for u, count in _PER_SECOND.items() if step / count < longest_s), "ns")
    problem = f"in no clear unit of time; {column.unit_fix('t', likely)} ({unit_names('t')})"
    raise UnclearUnitError(str(column.error(column.first()[0], problem)))
