"""Which of a table's columns gives its times, judged by their values as well as their names."""

import logging
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate.formats.meanings import Match, Meaning, words
from sensegate.formats.recordings.cells import HEAD_ROWS, Column, Table
from sensegate.formats.recordings.columns import told_column
from sensegate.formats.recordings.dates import (
    CLOCK_FORMS,
    DATE_ORDERS,
    has_clock,
    has_zone,
    is_date,
)
from sensegate.formats.recordings.spool import LongArray
from sensegate.formats.recordings.stamps import (
    UNIX_S,
    UnclearUnitError,
    holds_numbers,
    unix_unit,
    zone_in_header,
)
from sensegate.formats.vocabulary import conversion, unit_names

log = logging.getLogger(__name__)

_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(?!(:\w\w){4}).*")  # which a MAC address is not
_MIDNIGHT = re.compile(r"[ T]0?0:00(:00)?$")  # a spreadsheet adds it to a date
_UNNAMED = Meaning("t", Match.DOUBTFUL)


class Kind(IntEnum):
    """The best first."""

    ABSOLUTE = 0  # Unix time, or a date with its zone
    LOCAL_DATE = 1
    COUNT = 2  # since boot, since the start, or since midnight


class Clock(NamedTuple):
    column: Column
    unit: str
    meaning: Meaning
    kind: Kind
    ticks: int  # how often it changes in the table's first rows


Read = Callable[[Column, str], LongArray]  # a column and its unit, to seconds


def find_clocks(table: Table, told: str | None, taken: Collection[Column]) -> list[Clock]:
    """The columns that could give the times, the best first. `told` is from `--column t=`."""
    if told == "":
        return []
    pairs = zip(table.columns, table.head().columns, strict=True)
    found = [it for column, head in pairs if column not in taken and (it := _clock(column, head))]
    found.sort(key=lambda clock: (clock.meaning.match, clock.meaning.order))
    if told:
        return _date_and_time(found, _told_clock(table, told))[:1]
    found = _date_and_time(found)
    # The start of a query or of a session is a date too, but the same one on every row.
    found = [it for it in found if it.ticks or not it.meaning.match or len(table.lines) == 1]
    return sorted(found, key=lambda clock: (_is_coarse(clock, found), clock.kind))


def read_clock(clocks: list[Clock], read: Read) -> tuple[Column, LongArray] | None:
    """The first clock that can be read. Raises the error of the best named one if none can."""
    errors: list[SensegateError] = []
    for clock in clocks:
        if errors and _is_coarse(clock, clocks):
            break
        try:
            t = read(clock.column, clock.unit)
            clock.column.refuse(np.isnan(t), "but each row needs a time")
        except SensegateError as error:
            if not clock.meaning.match or not holds_numbers(clock.column):
                errors.append(error)
            continue
        if clock.kind is Kind.ABSOLUTE and _is_outpaced(clock, t, clocks, read):
            continue
        if errors and not isinstance(errors[0], UnclearUnitError):
            log.warning("%s; the times are taken from %r instead", errors[0], clock.column.header)
        return clock.column, _dated(clock, t, clocks, read)
    if errors:
        raise errors[0]
    return None


def _clock(column: Column, head: Column) -> Clock | None:
    meaning = column.meaning if column.meaning and column.meaning.channel == "t" else _UNNAMED
    first, unit = head.first()[1], meaning.unit or meaning.usual_unit or column.unit
    if not first:
        return None
    exact = meaning.match is Match.EXACT
    if holds_numbers(head):
        kind, steady = _kind_of_numbers(head, unit)
        hinted = meaning is not _UNNAMED or conversion("t", unit) is not None  # as in `Zeit (s)`
        possible = exact or (steady and (hinted or kind is Kind.ABSOLUTE))
    else:
        kind = _kind_of_date(column, unit)
        possible = exact or is_date(first) or bool(_TIME_OF_DAY.fullmatch(first))
    return Clock(column, unit, meaning, kind, _ticks(head)) if possible else None


def _kind_of_numbers(head: Column, unit: str) -> tuple[Kind, bool]:
    """And whether they run one way, as a clock's do and a reading's don't."""
    try:
        values = head.numbers()
    except SensegateError:
        return Kind.COUNT, False
    convert = conversion("t", unit)
    dated = (values.map(convert) >= UNIX_S[0]).any() if convert else unix_unit(values)
    rises, falls = (values.diff() > 0).count(), (values.diff() < 0).count()
    return Kind.ABSOLUTE if dated else Kind.COUNT, min(rises, falls) <= 0.1 * max(rises, falls)


def _kind_of_date(column: Column, unit: str) -> Kind:
    first = column.first()[1]
    if _TIME_OF_DAY.fullmatch(first) and not is_date(first.partition(" ")[2]):
        return Kind.COUNT
    zoned = has_zone(first) or zone_in_header(column, unit) is not None
    in_utc = not {"utc", "gmt"}.isdisjoint(words(column.header))
    return Kind.ABSOLUTE if zoned or in_utc else Kind.LOCAL_DATE


def _ticks(column: Column) -> int:
    cells = column.cells[:HEAD_ROWS].load()
    return int((cells[1:] != cells[:-1]).sum())


def _is_coarse(clock: Clock, clocks: list[Clock]) -> bool:
    return clock.ticks < max(other.ticks for other in clocks) / 2


def _told_clock(table: Table, text: str) -> Clock:
    choice = told_column([table], "t", text)
    forms, unit = (*DATE_ORDERS, *CLOCK_FORMS), choice.unit
    stated_by_user = text.endswith(f":{unit}") and unit != choice.column.unit
    if stated_by_user and not conversion("t", unit) and unit not in forms:
        known = ", ".join((unit_names("t"), *forms))
        raise SensegateError(f"the units of t are {known}, not {unit!r}")
    return Clock(choice.column, unit, choice.meaning, Kind.COUNT, _ticks(choice.column))


def _date_and_time(found: list[Clock], told: Clock | None = None) -> list[Clock]:
    """The clocks, with a column of dates and one of times of day joined into the first."""
    clocks = [told, *found] if told else found
    date = next(filter(_is_bare_date, clocks), None)
    time = next((it for it in clocks if _TIME_OF_DAY.fullmatch(it.column.first()[1])), None)
    if not date or not time or (told and told is not date and told is not time):
        return clocks
    days = date.column.rewritten(lambda day: f"{_MIDNIGHT.sub('', day)} ").cells
    cells = days.map(lambda day, hour: np.where(hour == "", "", day + hour), time.column.cells)
    column = replace(date.column, cells=cells)
    zone = zone_in_header(time.column, "")
    unit = f"{(told and told.unit) or date.unit} {zone or ''}"
    meaning = min(date.meaning, time.meaning, key=lambda it: it.match)
    joined = Clock(column, unit, meaning, _kind_of_date(column, unit), _ticks(column))
    return [joined, *clocks]


def _is_bare_date(clock: Clock) -> bool:
    first = clock.column.first()[1]
    if not is_date(first) and not (re.fullmatch(r"20\d{6}", first) and not clock.meaning.match):
        return False
    days = set(clock.column.cells[:HEAD_ROWS].load())
    return not any(has_clock(_MIDNIGHT.sub("", day)) for day in days)


def _is_outpaced(clock: Clock, t: LongArray, clocks: list[Clock], read: Read) -> bool:
    """A counter can be as large as Unix time, but it doesn't advance with the dates beside it."""
    dates = [it for it in clocks if it.kind is not Kind.COUNT and not holds_numbers(it.column)]
    if not holds_numbers(clock.column) or not dates or dates[0].ticks < 3:
        return False
    with suppress(SensegateError):
        beside = _head_seconds(dates[0], read)
        steps, other_steps = np.abs(t[: len(beside)].diff().load()), np.abs(np.diff(beside))
        usual = other_steps != other_steps.max()  # all but a change to summer time
        usual = usual if other_steps[usual].any() else np.ones_like(usual)
        return not other_steps[usual].sum() / 5 < steps[usual].sum() < other_steps[usual].sum() * 5
    return False


def _dated(clock: Clock, t: LongArray, clocks: list[Clock], read: Read) -> LongArray:
    """A fine count beside dates that were rounded to the second keeps their start."""
    if clock.kind is Kind.COUNT:
        for other in clocks:
            if other.kind is not Kind.COUNT and other.ticks and _is_coarse(other, clocks):
                with suppress(SensegateError):
                    start = _head_seconds(other, read)[0]
                    return t - t.item(0) + start if np.isfinite(start) else t
    return t


def _head_seconds(clock: Clock, read: Read) -> Array:
    column = clock.column
    return read(replace(column, cells=column.cells[:HEAD_ROWS]), clock.unit).load()
