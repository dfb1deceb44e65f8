"""Lines up the columns of tables that each have their own times, a piece at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate.formats.recordings.spool import LongArray, Piece, Spool

MAX_VALUES = 2**27  # rows times columns, absent ones included
MAX_GROWTH = 50  # past MAX_VALUES: how many there may be for each one that the tables give


class Stamped(NamedTuple):
    """A table's rows, in order of time."""

    t: LongArray
    lines: LongArray
    columns: list[LongArray]
    holds: bool = False  # a value stands until the next


def merged(tables: list[Stamped], spool: Spool, source: str) -> Stamped:
    """One row for each time of any table. A column is absent at the times of the others."""
    if len(tables) == 1:
        return tables[0]
    t, lines, *columns = spool.keep_columns(_merged_pieces(tables, source))
    return Stamped(t, lines, columns)


def _merged_pieces(tables: list[Stamped], source: str) -> Iterator[list[Piece]]:
    given = sum(len(table.t) * len(table.columns) for table in tables)
    rows_left = max(MAX_VALUES, MAX_GROWTH * given) // sum(len(it.columns) for it in tables)
    for start_t, stop_t in _stretches(tables):
        # The row before the stretch is taken too, since its value may still stand.
        slices = [slice(max(it.t.search(start_t) - 1, 0), it.t.search(stop_t)) for it in tables]
        keys = [_row_keys(it.t[own].load()) for it, own in zip(tables, slices, strict=True)]
        rows = np.unique(np.concatenate(keys))
        rows = rows[rows.real >= start_t]
        if (rows_left := rows_left - len(rows)) < 0:
            raise SensegateError(f"{source} has too many series with times of their own; split it")
        lines, columns = np.zeros(len(rows), np.int64), []
        for table, own, own_keys in zip(tables, slices, keys, strict=True):
            latest = own_keys.searchsorted(rows, side="right") - 1  # -1 picks the appended NaN
            exact = np.append(own_keys, np.nan)[latest] == rows
            lines[exact] = table.lines[own].load()[latest[exact]]
            taken = np.where(exact | table.holds, latest, -1)
            columns += [np.append(column[own].load(), np.nan)[taken] for column in table.columns]
        yield [rows.real, lines, *columns]


def _stretches(tables: list[Stamped]) -> Iterator[tuple[float, float]]:
    """Spans of time in which all the tables together have about a piece's rows."""
    stride = max(LongArray.piece_rows // len(tables), 1)
    sample = [piece[::stride].copy() for table in tables for piece in table.t.pieces()]
    return pairwise([*np.unique(np.sort(np.concatenate(sample))[:: len(tables)]), np.inf])


def _row_keys(t: Array) -> Piece:
    """Each row's time. The imaginary part counts rows that share one, so that none is lost."""
    return np.asarray(t + 1j * (np.arange(len(t)) - t.searchsorted(t)))


def interpolated(at: LongArray, t: LongArray, values: LongArray) -> Iterator[Array]:
    """The pieces of `np.interp(at, t, values)`."""
    for times in at.pieces():
        result = np.full(len(times), values.item(0))
        near = slice(max(t.search(times.min()) - 1, 0), t.search(np.nextafter(times.max(), np.inf)))
        for start, stop in t[near].spans():
            rows = slice(near.start + start, near.start + stop + 1)
            known_t = t[rows].load()
            later = times >= known_t[0]
            with np.errstate(all="ignore"):
                result[later] = np.interp(times[later], known_t, values[rows].load())
        yield result
