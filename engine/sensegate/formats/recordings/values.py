"""A column's values in its channel's standard unit. If they put the unit in doubt, it is asked."""

import logging
import re
from itertools import islice

import numpy as np

from sensegate.core.channels import AXES
from sensegate.errors import SensegateError
from sensegate.formats.meanings import battery_unit, plain
from sensegate.formats.recordings.cells import Column, is_number
from sensegate.formats.recordings.columns import STANDARD, Choice
from sensegate.formats.recordings.spool import LongArray
from sensegate.formats.recordings.track import counts_both_feet, typical
from sensegate.formats.vocabulary import FLAG_CHANNELS, FLAGS, conversion, is_pace, unit_names

log = logging.getLogger(__name__)


def typical_of(values: LongArray) -> float:
    """The median of the values that show movement, or NaN if none does."""
    return typical(values.sample(lambda piece: piece[piece > 0]))


def read_values(choice: Choice, acceleration_unit: str | None = None) -> LongArray:
    """[rows], NaN where absent. `acceleration_unit` is for an axis whose header names none."""
    choice = _with_unit_of_cells(choice)
    column, meaning, _ = choice
    quantity = meaning.channel.split()[-1]
    unit = meaning.unit or (acceleration_unit if quantity in AXES else "") or meaning.usual_unit
    if is_pace(unit):
        column = column.rewritten(lambda cell: _pace(cell, unit))
    elif quantity == "speed" and plain(column.name) == "pace" and not unit:
        raise column.error(column.first()[0], f"in no unit; {column.unit_fix('speed', 'min/km')}")
    elif quantity in FLAG_CHANNELS:
        column = column.rewritten(lambda cell: str(FLAGS.get(cell.lower(), cell)))
    values = column.numbers()
    if quantity == "speed":
        # Phones write -1 when they have no speed.
        values = values.map(lambda speed: np.where(speed == -1, np.nan, speed))
    elif quantity == "battery" and not unit:
        highest = -(-values).where(np.isfinite(values)).min()
        if not (unit := battery_unit(np.array([highest])) or ""):
            return values.map(lambda volts: volts * np.nan)
    if not unit or quantity not in STANDARD:
        return values
    if not (convert := conversion(quantity, unit)):
        raise SensegateError(
            f"{column.table.source}: column {column.header!r} is read as {meaning.channel}, whose "
            f"units are {unit_names(quantity)}, not {unit!r}; name one with --column "
            f"{quantity}=HEADER:UNIT, or leave the column out with --column {quantity}="
        )
    return values.map(convert)


def settle_units(choices: dict[str, Choice], channels: dict[str, LongArray]) -> None:
    """Check the channels of one table that state no unit. FIT's cadence is doubled, in place."""
    bare = {name: it.column for name, it in choices.items() if not _with_unit_of_cells(it).unit}
    if "cadence" in bare:
        _settle_cadence(bare["cadence"], channels)
    if "cadence" in channels and "speed" in bare:
        speed = channels["speed"]
        if 6 < typical_of(speed) < 25 and _step_m(channels) > 2.5:
            raise _doubt(bare["speed"], speed, "too fast for m/s at this cadence", "speed", "km/h")
    if "humidity" in bare:
        humidity = channels["humidity"]
        if typical_of(humidity) > 0.05 and not (humidity > 1).any():
            problem = "which may be a fraction or in %"
            raise _doubt(bare["humidity"], humidity, problem, "humidity", "fraction")


def numbers_or_none(column: Column) -> LongArray | None:
    """For a column that no channel needs: None if it is text, or has a cell that is no number."""
    try:
        return column.numbers() if column.first()[1] else None
    except SensegateError as error:
        if all(is_number(cell) for _, cell in islice(column.filled(), 2)):
            log.warning("%s; the column is left out", error)
        return None


def _with_unit_of_cells(choice: Choice) -> Choice:
    """Cells such as `21.4 °C` carry their own unit."""
    column, meaning, told = choice
    suffix = re.fullmatch(r"[-+−]?[\d.,:]+\s*(\D.*)", column.first()[1][:60])
    if not suffix or not conversion(meaning.channel.split()[-1], suffix[1]):
        return choice
    bare = column.rewritten(lambda cell: cell.removesuffix(suffix[1]).strip())
    return Choice(bare, meaning._replace(unit=suffix[1]), told)


def _pace(cell: str, unit: str) -> str:
    """`5:30` or `5'30"` as a number."""
    if not (clock := re.fullmatch(r"(?:0?0:)?(\d{1,3})[:']([0-5]\d)\"?", cell)):
        return cell
    seconds = int(clock[1]) * 60 + int(clock[2])
    return f"{seconds if unit.lower().startswith('s') else seconds / 60:.9f}"


def _settle_cadence(column: Column, channels: dict[str, LongArray]) -> None:
    table, cadence = column.table, channels["cadence"]
    fraction = table.find("fractional_cadence")
    if fraction or table.find("enhanced_speed"):  # FIT's field names: it counts one leg
        cadence = cadence + (fraction.numbers().map(np.nan_to_num) if fraction else 0.0)
        speed = typical_of(channels.get("speed", cadence * np.nan))
        channels["cadence"] = cadence * (1 if counts_both_feet(typical_of(cadence), speed) else 2)
        return
    # Walking has such a cadence too, but not with steps this long.
    step_m = _step_m(channels)
    if typical_of(cadence) < (105 if np.isnan(step_m) else 115 if step_m > 1.1 else 0):
        problem = "which may count one leg (rpm) or both (spm)"
        raise _doubt(column, cadence, problem, "cadence", "rpm")


def _step_m(channels: dict[str, LongArray]) -> float:
    return typical_of(channels.get("speed", np.nan) * 60 / channels["cadence"])


def _doubt(
    column: Column, values: LongArray, problem: str, channel: str, unit: str
) -> SensegateError:
    row = (values >= typical_of(values)).find() or 0
    return column.error(row, f"{problem}; {column.unit_fix(channel, unit)}")
