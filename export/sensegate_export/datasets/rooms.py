"""Four public sets of rooms. Each label is 1 while the room is occupied."""

import csv
import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from sensegate.core.samples import Array, Samples
from sensegate.errors import SensegateError
from sensegate_export.datasets.recording import Recording, find_files

Rows = Sequence[Mapping[str, str]]

_UCI_FILES = {"train": "datatraining.txt", "test1": "datatest.txt", "test2": "datatest2.txt"}
_UCI_COLUMNS = {
    "temperature": "Temperature",
    "humidity": "Humidity",
    "light": "Light",
    "co2": "CO2",
    "humidity_ratio": "HumidityRatio",
}
_ROBOD_COLUMNS = {
    "temperature": "air_temperature",
    "humidity": "indoor_relative_humidity",
    "light": "illuminance",
    "co2": "indoor_co2",
}
_B4B_COLUMNS = {"temperature": "temp_in__degC", "humidity": "rel_humidity__0", "co2": "co2__ppm"}

# Indoor light leads the file's own solar radiation by Singapore's offset from UTC.
_ROBOD_SENSORS_EARLY_S = 8 * 3600


def read_uci_occupancy(data: Path) -> dict[str, Recording]:
    """One office's parts `train`, `test1` and `test2`, with `humidity_ratio` as a fifth channel."""
    parts = {}
    for part, name in _UCI_FILES.items():
        path = find_files(data, "uci-occupancy", name)[0]
        with _reading(path):
            header, *lines = path.read_text("utf-8").splitlines()
            rows = list(csv.DictReader([f"row,{header}", *lines]))  # the row number has no name
            samples = Samples(_channels(rows, _UCI_COLUMNS), t=_times([r["date"] for r in rows]))
            parts[part] = Recording(part, "uci-office", samples, _column(rows, "Occupancy"))
    return parts


def read_uci_estimation(data: Path) -> list[Recording]:
    """One laboratory as each of its four nodes saw it. They share its CO2 and motion sensors."""
    path = find_files(data, "uci-room-occupancy-estimation", "Occupancy_Estimation.csv")[0]
    recordings = []
    with _reading(path):
        rows = list(csv.DictReader(path.read_text("utf-8").splitlines()))
        t = _times([f"{row['Date'].replace('/', '-')} {row['Time']}" for row in rows])
        labels = np.sign(_column(rows, "Room_Occupancy_Count"))
        for node in ("S1", "S2", "S3", "S4"):
            columns = {"temperature": f"{node}_Temp", "light": f"{node}_Light", "co2": "S5_CO2"}
            samples = Samples(_channels(rows, columns | {"motion": "S6_PIR"}), t=t)
            recordings.append(Recording(node, "uci-lab", samples, labels))
    return recordings


def read_robod(data: Path) -> list[Recording]:
    """Each room, with its sensors moved to the labels' clock. Hours past a last day have none."""
    recordings = []
    for path in find_files(data, "robod", "combined_Room*.csv"):
        with _reading(path):
            rows = list(csv.DictReader(path.read_text("utf-8").splitlines()))
            labelled_t = _times([row["timestamp"].replace(" +", "+") for row in rows])
            presence = dict(zip(labelled_t, _column(rows, "occupant_presence"), strict=True))
            t = labelled_t + _ROBOD_SENSORS_EARLY_S
            samples = Samples(_channels(rows, _ROBOD_COLUMNS), t=t)
        labels = np.array([presence.get(stamp, np.nan) for stamp in t])
        room = f"robod-{path.stem.removeprefix('combined_Room')}"
        recordings.append(Recording(room, room, samples, labels))
    return recordings


def read_b4b(data: Path) -> list[Recording]:
    """Each office as its building's own system logged it. The label is a motion sensor."""
    recordings = []
    for path in find_files(data, "b4b", "[0-9]*_raw_properties.zip"):
        with _reading(path), zipfile.ZipFile(path) as archive:
            text = io.TextIOWrapper(archive.open(f"{path.stem}.csv"), "utf-8")
            rows = [row for row in csv.DictReader(text) if row["source"] == "bms"]
            if not rows or not rows[0].keys() >= {*_B4B_COLUMNS.values(), "occupancy__bool"}:
                continue  # the building doesn't log these in every office
            t = _times([row["timestamp"] for row in rows])
            order = t.argsort(kind="stable")
            channels = _channels(rows, _B4B_COLUMNS)
            channels["humidity"] *= 100
            labels = _column(rows, "occupancy__bool")
        room = f"b4b-{path.stem.partition('_')[0]}"
        recordings.append(Recording(room, room, Samples(channels, t=t)[order], labels[order]))
    return recordings


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, ValueError, TypeError, AttributeError, zipfile.BadZipFile) as error:
        raise SensegateError(f"{path} is not as its publisher wrote it: {error!r}") from error


def _channels(rows: Rows, columns: Mapping[str, str]) -> dict[str, Array]:
    return {channel: _column(rows, name) for channel, name in columns.items()}


def _column(rows: Rows, name: str) -> Array:
    return np.array([float(row[name] or "nan") for row in rows])


def _times(texts: Sequence[str]) -> Array:
    """Unix seconds. The UCI sets name no zone, and are read as UTC."""
    moments = map(datetime.fromisoformat, texts)
    return np.array([moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in moments])
