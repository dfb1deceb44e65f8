"""A table with a row for each sensor and time, as databases export it, to a table a sensor."""

import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from sensegate.core.channels import AXES
from sensegate.errors import SensegateError
from sensegate.formats.meanings import channel_named, motion_named, plain, words
from sensegate.formats.recordings.cells import MAX_WORDS, Column, Table, numbered
from sensegate.formats.recordings.options import Options
from sensegate.formats.recordings.sorting import sorted_by
from sensegate.formats.recordings.spool import Piece, Spool
from sensegate.formats.vocabulary import SERIES_KEYS, UNIT_KEYS, VALUE_KEYS, is_unit

MAX_SERIES = MAX_WORDS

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
    keys = [c for c in others if plain(c.name) in SERIES_KEYS and c is not naming]
    rest = [c for c in table.columns if c is not value and c is not naming and c not in keys]
    # A column that differs on most rows, such as `id`, numbers the rows and not the series.
    counts = {key: _count_names(key) for key in keys}
    keys = [key for key in keys if counts[key] <= max(len(table.lines) / 2, 2)]
    varies = [counts[key] > 1 for key in keys] + [True]

    series: dict[tuple[str, ...], tuple[str, ...]] = {}  # by its folded key: as first spelt
    numbers = Spool().keep(_series_numbers([*keys, naming], series))
    columns = [value, *rest] if value else rest
    arrays = [numbers, table.lines, *(column.cells for column in columns)]
    numbers, lines, *cells = sorted_by(numbers, arrays, table.spool)
    parts = []
    for number, key in enumerate(series.values()):
        rows = slice(numbers.search(number), numbers.search(number + 1))
        own = [each[rows] for each in cells]
        part = replace(table, headers=[c.header for c in columns], cells=own, lines=lines[rows])
        parts.append(_named_part(part, key, varies, has_value=value is not None))
    return parts


def _count_names(column: Column) -> int:
    names = column.words()
    return len(set(map(_folded, names))) if names else column.count_different()


def _series_numbers(
    keys: list[Column], series: dict[tuple[str, ...], tuple[str, ...]]
) -> Iterator[Piece]:
    """Each row's place in `series`, which is filled as they are found."""
    numbers: dict[tuple[str, ...], int] = {}
    for piece in zip(*(key.cells.pieces() for key in keys), strict=True):
        spellings: dict[tuple[str, ...], int] = {}
        index = numbered(zip(*piece, strict=True), spellings)
        folded = [tuple(map(_folded, spelling)) for spelling in spellings]
        for key, spelling in zip(folded, spellings, strict=True):
            series.setdefault(key, spelling)
        if len(series) > MAX_SERIES:
            raise SensegateError(f"{keys[0].table.source} is over the limit of {MAX_SERIES} series")
        yield numbered(folded, numbers)[index]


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
        name = plain(column.name)
        count = sum(bool(names_sensor(cell)) for cell in column.words() or ())
        merit = count + 0.5 * (name in _ALWAYS_SERIES and not of_axes)
        # Beside x, y and z, a `type` is more often a label, and one class may be `acceleration`.
        is_key = "sensor" in name if of_axes else name in SERIES_KEYS
        if merit > most and (count > 1 or is_key):
            best, most = column, merit
    return best


def _names_motion_sensor(cell: str) -> bool:
    return any(motion_named(word) not in (None, "linear") for word in words(cell[:200]))


def _named_part(
    table: Table, key: tuple[str, ...], varies: list[bool], *, has_value: bool
) -> Table:
    """The keys that vary name the series. The others, such as `cpu`, may still say what it is."""
    texts = [(cell, v) for cell, v in zip(key[:-1], varies, strict=False) if not is_unit(cell)]
    name = " ".join(filter(None, [*(cell for cell, varying in texts if varying), key[-1]]))
    context = " ".join([table.context, *(cell for cell, varying in texts if not varying)])
    if not has_value:
        return replace(table, part=name or "-", context=f"{context} {name}")
    value, *rest = table.columns
    units = _named(rest, UNIT_KEYS)
    unit = units.cells.item(0) if units else next(filter(is_unit, key[:-1]), value.unit)
    headers = [f"{name} ({unit})" if unit else name, *table.headers[1:]]
    series = (value.header, *key)
    return replace(table, headers=headers, context=context, part=name or "-", series=series)
