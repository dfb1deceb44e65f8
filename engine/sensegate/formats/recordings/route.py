"""A table with positions, as a GPS logger writes it, is a track as a GPX file is."""

import numpy as np

from sensegate.core.samples import Array, Samples
from sensegate.formats.meanings import is_position
from sensegate.formats.recordings.cells import Column, Table
from sensegate.formats.recordings.spool import SpooledSamples
from sensegate.formats.recordings.timing import Clocks
from sensegate.formats.recordings.track import GAP_S, with_speed_and_distance
from sensegate.formats.recordings.values import numbers_or_none

_SEMICIRCLE = 180 / 2**31  # FIT's unit, which its CSV exports keep


def position_columns(table: Table) -> tuple[Column, Column] | None:
    """Latitude and longitude."""
    positions = [column for column in table.columns if is_position(column.name)]
    north = next((column for column in positions if "lat" in column.name.lower()), None)
    east = next((column for column in positions if "lat" not in column.name.lower()), None)
    return (north, east) if north and east else None


def with_route(
    samples: SpooledSamples | None, table: Table, clocks: Clocks
) -> SpooledSamples | None:
    """Speed from the positions where there is none, also between rows that are far apart.

    This works in memory, as a run is a few hours long.
    """
    columns = position_columns(table)
    north, east = map(numbers_or_none, columns) if columns else (None, None)
    if north is None or east is None:
        return samples
    latitude, longitude, t = north.load(), east.load(), clocks.of(table).load()
    scale = _SEMICIRCLE if (np.abs(latitude) > 1e4).any() else 1.0
    fixes = np.flatnonzero((np.abs(latitude * scale) <= 90) & (np.abs(longitude * scale) <= 360))
    stamps, first = np.unique(t[fixes], return_index=True)
    if len(stamps) < 2:
        return samples
    rows = fixes[first]
    points = {"t": stamps, "latitude": latitude[rows] * scale, "longitude": longitude[rows] * scale}
    track = with_speed_and_distance(points)
    given = {name: values.load() for name, values in samples.columns.items()} if samples else {}
    run = _with_speed(samples.t.load() if samples else t[:0], given, track["t"], track["speed"])
    return SpooledSamples.of(run, table.spool) if run else None


def _with_speed(t: Array, given: dict[str, Array], track_t: Array, speed: Array) -> Samples | None:
    """The table's own speeds stand. The track's are added at other times, or if it has none."""
    if "speed" in given and not np.isnan(given["speed"]).all():
        stated_t = t[~np.isnan(given["speed"])]
        after = stated_t.searchsorted(track_t).clip(1, max(len(stated_t) - 1, 1)) % len(stated_t)
        in_gap = (stated_t[after] - stated_t[after - 1] > GAP_S) & ~np.isin(track_t, stated_t)
        speed = np.where(in_gap, speed, np.nan)
    track_t, speed = track_t[~np.isnan(speed)], speed[~np.isnan(speed)]
    if not len(speed):
        return Samples(given, t=t) if given else None
    every = np.concatenate([t, np.setdiff1d(track_t, t)])
    order = np.argsort(every, kind="stable")
    padding = np.full(len(every) - len(t), np.nan)
    given = {"speed": t * np.nan} | given
    channels = {name: np.append(values, padding)[order] for name, values in given.items()}
    channels["speed"][every[order].searchsorted(track_t)] = speed
    return Samples(channels, t=every[order])
