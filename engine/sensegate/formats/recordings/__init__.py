"""Recording files to samples, and back. docs/recordings.md describes what is read."""

from collections.abc import Collection, Mapping
from pathlib import Path

from sensegate.core.samples import Samples
from sensegate.formats.recordings.archives import Folder, Progress, no_progress, open_file
from sensegate.formats.recordings.cells import Labels, Table
from sensegate.formats.recordings.csv_file import to_samples
from sensegate.formats.recordings.kinds import SUFFIXES, parse_archive, parse_csv, parse_recording
from sensegate.formats.recordings.options import Options
from sensegate.formats.recordings.spool import Spool, SpooledSamples
from sensegate.formats.recordings.stamps import read_seconds
from sensegate.formats.recordings.writing import csv_header, csv_rows, write_csv

__all__ = [
    "SUFFIXES",
    "Options",
    "Spool",
    "SpooledSamples",
    "csv_header",
    "csv_rows",
    "read_labelled",
    "read_recording",
    "read_seconds",
    "read_table",
    "recordings_in",
    "spool_recording",
    "write_csv",
]


def read_recording(
    path: Path,
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    columns: Mapping[str, str] | None = None,
    wanted: Collection[str] | None = None,
    progress: Progress = no_progress,
) -> Samples:
    """A file's or folder's samples in standard channels and units, with a stamp each, in order.

    `rate_hz` is for a table with no stamps, and `unit` for acceleration whose header names none.
    `columns` maps a channel, or `t`, to `header` or `header:unit`. `progress` is given the
    file or column that is being read, and the fraction of it that is done.

    `wanted` is the channels that a model reads, and a table's other columns are then skipped.
    None reads every column. So does an empty one, which is for a model that is yet to be trained:
    a column such as `bearing_temp` then keeps its own name, and isn't taken for `temperature`.
    """
    return spool_recording(path, Options(rate_hz, unit, columns, wanted), Spool(), progress)[:]


def spool_recording(
    path: Path, options: Options, spool: Spool, progress: Progress = no_progress
) -> SpooledSamples:
    """As `read_recording`, but the samples stay in the spool until a slice of them is taken.

    The whole file is read and checked first, so an error near its end comes before any sample.
    """
    if path.is_dir():
        return parse_archive(Folder(path, progress), options, spool)
    with open_file(path, progress) as content:
        return parse_recording(content, options, spool)


def read_labelled(
    path: Path,
    label: str,
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    columns: Mapping[str, str] | None = None,
    wanted: Collection[str] | None = (),
    progress: Progress = no_progress,
) -> tuple[Samples, Labels]:
    """A CSV recording, and its column `label` apart from the channels, [samples].

    The labels are floats (NaN where absent) if all are numbers, and else str ("" where absent).
    """
    table = read_table(path, progress)
    column = table.column(label)
    options = Options(rate_hz, unit, columns, wanted)
    samples, lines = to_samples([table], table.source, options, column.header)
    return samples[:], column.labels_at(lines)


def recordings_in(folder: Path) -> list[Path]:
    """The files at any depth that have a recording's suffix, for when each is a recording."""
    return [folder / name for name in Folder(folder).names if name.lower().endswith(SUFFIXES)]


def read_table(path: Path, progress: Progress = no_progress) -> Table:
    """Any CSV file with a header, such as one of labelled intervals."""
    with open_file(path, progress) as content:
        return parse_csv(content, Spool())
