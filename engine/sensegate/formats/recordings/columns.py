"""Which columns of a recording's tables could feed each channel, and which is the best."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from sensegate.core.channels import CHANNELS, DEVICE_CHANNELS
from sensegate.errors import SensegateError
from sensegate.formats.meanings import Match, Meaning, plain
from sensegate.formats.recordings.cells import Column, Table
from sensegate.formats.recordings.options import Options
from sensegate.formats.status_channels import STATUS_CHANNELS
from sensegate.formats.vocabulary import FLAG_CHANNELS, FLAGS, LABEL_WORDS, conversion

STANDARD = frozenset({*CHANNELS, *DEVICE_CHANNELS})


class Choice(NamedTuple):
    column: Column
    meaning: Meaning
    told: bool = False  # by `--column`

    @property
    def unit(self) -> str:
        return self.meaning.unit or self.meaning.usual_unit

    @property
    def rank(self) -> tuple[int, ...]:
        """Of two for one channel, the lower is used."""
        quantity, unit = self.meaning.channel.split()[-1], self.meaning.unit
        odd_unit = bool(unit) and not conversion(quantity, unit)
        return not self.column.first()[1], odd_unit, *self.meaning.rank


class Candidates(NamedTuple):
    found: dict[str, list[Choice]]  # by their names, the best first
    told: dict[str, Choice | None]  # None for a channel that the user leaves out
    doubtful: list[Choice]

    def best(self, channel: str) -> Choice | None:
        if channel in self.told:
            return self.told[channel]
        best, *others = self.found[channel]
        if others and channel not in STATUS_CHANNELS:
            check_no_tie(channel, best, others[0])
        return best


def find_candidates(tables: Sequence[Table], options: Options, label: str | None) -> Candidates:
    told = {
        channel.lower(): told_column(tables, channel.lower(), text) if text else None
        for channel, text in (options.columns or {}).items()
        if channel.lower() != "t"
    }
    taken = {choice.column: channel for channel, choice in told.items() if choice}
    found: defaultdict[str, list[Choice]] = defaultdict(list)
    doubtful = []
    for column in (column for table in tables for column in table.columns):
        meaning = column.meaning
        if not meaning or meaning.channel == "t" or options.skips(meaning.channel):
            continue
        if meaning.channel == "motion" and _is_label(column):
            continue
        own_name = column.name.lower()
        if column.header == label or (options.names(own_name) and own_name not in STANDARD):
            continue
        choice = Choice(column, meaning)
        if taken.get(column, meaning.channel) != meaning.channel:
            continue
        if _is_usable(choice, options):
            found[meaning.channel].append(choice)
        else:
            doubtful.append(choice)
    for rivals in found.values():
        rivals.sort(key=lambda choice: (choice.rank, choice.meaning.order))
    return Candidates(dict(found), told, doubtful)


def _is_label(column: Column) -> bool:
    """`Occupancy` is the true answer, which no model may see. `binary_sensor.occupancy` is not."""
    name = plain(f"{column.table.context} {column.header}")
    return any(word in name for word in LABEL_WORDS) and "binarysensor" not in name


def _is_usable(choice: Choice, options: Options) -> bool:
    """A loosely named column must hold numbers: `light.office` is a lamp, on or off."""
    column, meaning, _ = choice
    if meaning.match is Match.DOUBTFUL:
        return False
    if meaning.match is Match.EXACT and not column.is_series:
        return True
    cells = [cell.lower() for _, cell in islice(column.filled(), 10)]
    is_flag = meaning.channel in FLAG_CHANNELS and not FLAGS.keys().isdisjoint(cells)
    is_number = any(re.match(r"[-+−]?[.,]?\d", cell) for cell in cells)
    return (is_flag or is_number) and (options.seeks(meaning.channel) or bool(column.table.part))


def check_no_tie(channel: str, best: Choice, second: Choice) -> None:
    """Of two exact names in one table, the more usual one wins. Otherwise the user must choose."""
    one, other = best.column, second.column
    exact_neighbours = one.table is other.table and best.meaning.match is Match.EXACT
    if best.rank != second.rank or (exact_neighbours and best.meaning.order < second.meaning.order):
        return
    if len(one.cells) != len(other.cells) or (one.cells != other.cells).any():
        source = one.table.source.removesuffix(f"/{one.table.part}")
        apart = "give each file alone" if one.table.source != other.table.source else "rename one"
        option = f"{channel}={one.title}"
        raise SensegateError(
            f"{source}: both {one.title!r} and {other.title!r} could be {channel}; "
            f"{apart}, or choose with --column {option!r}"
        )


def told_column(tables: Sequence[Table], channel: str, text: str) -> Choice:
    """The column that `--column channel=text` names. Both a header and a unit may hold a colon."""
    cuts = [len(text), *(index for index, character in enumerate(text) if character == ":")]
    cut = next((cut for cut in cuts if _matching(tables, text[:cut])), cuts[-1])
    name, unit = text[:cut], text[cut + 1 :]
    matching = _matching(tables, name)
    columns = [c for c in matching if _means(c, channel)] if len(matching) > 1 else matching
    if len(columns) != 1:
        problem = f"has {len(matching)} columns or series named" if matching else "has no column"
        among = matching or [column for table in tables for column in table.columns]
        advice = "; name one of" if matching else ", only"
        raise SensegateError(f"{tables[0].source} {problem} {name!r}{advice} {titles(among)}")
    if unit and channel != "t" and channel not in STANDARD:
        raise SensegateError(f"{channel!r} is not a standard channel, so it can't take a unit")
    column = columns[0]
    meaning = column.meaning or Meaning(channel, Match.EXACT, column.unit)
    meaning = meaning._replace(channel=channel, match=Match.EXACT, unit=unit or meaning.unit)
    return Choice(column, meaning, told=True)


def titles(columns: Sequence[Column]) -> str:
    """For a message. Of a series, only the values are worth naming."""
    names = [c.title for c in columns if c.is_series or not c.table.series]
    return ", ".join(map(repr, names[:24])) + (f" and {len(names) - 24} more" * (len(names) > 24))


def _matching(tables: Sequence[Table], name: str) -> list[Column]:
    if by_header := [column for table in tables if (column := table.find(name))]:
        return by_header
    return [
        column
        for table in tables
        for column in table.columns
        if plain(name) in map(plain, table.series if column.is_series else [column.title])
    ]


def _means(column: Column, channel: str) -> bool:
    meaning = column.meaning
    return bool(meaning and meaning.channel == channel and meaning.match is not Match.DOUBTFUL)
