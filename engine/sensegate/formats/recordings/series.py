"""A table with a row for each sensor and time, as databases export it, to a table a sensor."""

import unicodedata
from collections import defaultdict
from dataclasses import replace

from sensegate.core.channels import AXES
from sensegate.errors import SensegateError
from sensegate.formats.meanings import channel_named, motion_named, plain, words
from sensegate.formats.recordings.cells import Column, Table
from sensegate.formats.recordings.options import Options
from sensegate.formats.vocabulary import SERIES_KEYS, UNIT_KEYS, VALUE_KEYS, is_unit

MAX_SERIES = 10_000

_ALWAYS_SERIES = ("entityid", "field")  # Home Assistant's and InfluxDB's


def split_series(table: Table, options: Options, label: str | None = None) -> list[Table]:
    """Any other table comes back alone. `label` is the header of a column that is no key."""
    columns = [column for column in table.columns if column.header != label]
    value = _named(columns, VALUE_KEYS)
    if value and options.names(value.name.lower()):
        value = None
    if not value and not any(plain(column.name) in AXES for column in columns):
        return [table]
    others = [column for column in columns if column is not value]
    naming = _naming_column(others, of_axes=value is None)
    if naming is None:
        return [table]
    keys = [c for c in others if plain(c.name) in SERIES_KEYS and c is not naming] + [naming]
    rows_of: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for row, key in enumerate(zip(*(column.cells.tolist() for column in keys), strict=True)):
        rows_of[key].append(row)
    # A column that differs on most rows, such as `id`, numbers the rows and not the series.
    counts = [len(set(map(_folded, set(cells)))) for cells in zip(*rows_of, strict=True)]
    kept = [i for i, n in enumerate(counts[:-1]) if n <= max(len(table.lines) / 2, 2)]
    series: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    spellings: dict[tuple[str, ...], tuple[str, ...]] = {}
    for key, rows in rows_of.items():
        key = (*(key[index] for index in kept), key[-1])
        series[spellings.setdefault(tuple(map(_folded, key)), key)] += rows
    if len(series) > MAX_SERIES:
        raise SensegateError(f"{table.source} is over the limit of {MAX_SERIES} series")
    varies = [counts[index] > 1 for index in kept] + [True]
    rest = [column for column in table.columns if column is not value and column not in keys]
    return [_part(table, value, rest, key, varies, sorted(rows)) for key, rows in series.items()]


def _folded(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold()


def _named(columns: list[Column], names: tuple[str, ...]) -> Column | None:
    return next((c for name in names for c in columns if plain(c.name) == name), None)


def _naming_column(columns: list[Column], *, of_axes: bool) -> Column | None:
    """The column whose cells name the most sensors. One is enough if its header says the same."""
    names_sensor = _names_motion_sensor if of_axes else channel_named
    best, most = None, 0.0
    for column in columns:
        if not column.first()[1].lstrip("_/")[:1].isalpha():
            continue
        name, cells = plain(column.name), set(column.cells.tolist())
        count = sum(bool(names_sensor(cell)) for cell in cells) if len(cells) <= MAX_SERIES else 0
        merit = count + 0.5 * (name in _ALWAYS_SERIES and not of_axes)
        # Beside x, y and z, a `type` is more often a label, and one class may be `acceleration`.
        is_key = "sensor" in name if of_axes else name in SERIES_KEYS
        if merit > most and (count > 1 or is_key):
            best, most = column, merit
    return best


def _names_motion_sensor(cell: str) -> bool:
    return any(motion_named(word) not in (None, "linear") for word in words(cell[:200]))


def _part(
    table: Table,
    value: Column | None,
    rest: list[Column],
    key: tuple[str, ...],
    varies: list[bool],
    rows: list[int],
) -> Table:
    """The keys that vary name the series. The others, such as `cpu`, may still say what it is."""
    texts = [(cell, v) for cell, v in zip(key[:-1], varies, strict=False) if not is_unit(cell)]
    name = " ".join(filter(None, [*(cell for cell, varying in texts if varying), key[-1]]))
    context = " ".join([table.context, *(cell for cell, varying in texts if not varying)])
    headers, cells = [c.header for c in rest], [c.cells[rows] for c in rest]
    part = replace(table, lines=table.lines[rows], part=name or "-")
    if value is None:
        return replace(part, headers=headers, cells=cells, context=f"{context} {name}")
    units = _named(rest, UNIT_KEYS)
    unit = units.cells[rows[0]] if units else next(filter(is_unit, key[:-1]), value.unit)
    return replace(
        part,
        headers=[f"{name} ({unit})" if unit else name, *headers],
        cells=[value.cells[rows], *cells],
        context=context,
        series=(value.header, *key),
    )
