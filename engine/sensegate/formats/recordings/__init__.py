"""Recording files to samples, and back. docs/recordings.md describes what is read."""

from collections.abc import Collection, Mapping
from pathlib import Path

from sensegate.core.samples import Samples
from sensegate.formats.recordings.archives import Folder, read_bytes
from sensegate.formats.recordings.cells import Labels, Table
from sensegate.formats.recordings.csv_file import to_samples
from sensegate.formats.recordings.kinds import SUFFIXES, parse_csv, parse_recording, read_folder
from sensegate.formats.recordings.options import Options
from sensegate.formats.recordings.stamps import read_seconds
from sensegate.formats.recordings.table import Progress
from sensegate.formats.recordings.writing import csv_header, csv_rows, write_csv

__all__ = [
    "SUFFIXES",
    "csv_header",
    "csv_rows",
    "read_labelled",
    "read_recording",
    "read_seconds",
    "read_table",
    "recordings_in",
    "write_csv",
]


def read_recording(
    path: Path,
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    columns: Mapping[str, str] | None = None,
    wanted: Collection[str] | None = None,
    progress: Progress | None = None,
) -> Samples:
    """A file's or folder's samples in standard channels and units, with a stamp each, in order.

    `rate_hz` is for a table with no stamps, and `unit` for acceleration whose header names none.
    `columns` maps a channel, or `t`, to `header` or `header:unit`. `progress` is called with
    the fraction read so far.

    `wanted` is the channels that a model reads, and a table's other columns are then skipped.
    None reads every column. So does an empty one, which is for a model that is yet to be trained:
    a column such as `bearing_temp` then keeps its own name, and isn't taken for `temperature`.
    """
    options = Options(rate_hz, unit, columns, wanted)
    if path.is_dir():
        return read_folder(path, options, progress)
    return parse_recording(read_bytes(path), str(path), options, progress)


def read_labelled(
    path: Path,
    label: str,
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    columns: Mapping[str, str] | None = None,
    wanted: Collection[str] | None = (),
    progress: Progress | None = None,
) -> tuple[Samples, Labels]:
    """A CSV recording, and its column `label` apart from the channels, [samples].

    The labels are floats (NaN where absent) if all are numbers, and else str ("" where absent).
    """
    table = read_table(path, progress)
    column = table.column(label)
    options = Options(rate_hz, unit, columns, wanted)
    samples, lines = to_samples([table], table.source, options, column.header)
    return samples, column.labels()[table.lines.searchsorted(lines)]


def recordings_in(folder: Path) -> list[Path]:
    """The files at any depth that have a recording's suffix, for when each is a recording."""
    return [folder / name for name in Folder(folder).names if name.lower().endswith(SUFFIXES)]


def read_table(path: Path, progress: Progress | None = None) -> Table:
    """Any CSV file with a header, such as one of labelled intervals."""
    return parse_csv(read_bytes(path), str(path), progress)
