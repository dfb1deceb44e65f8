"""Samples to CSV that reads back exactly."""

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sensegate.core.samples import Samples
from sensegate.formats.recordings.cells import escape_formula


def write_csv(path: Path, samples: Samples, labels: Iterable[float | str] | None = None) -> None:
    """Write a recording, with a column `label` if there are labels."""
    header, rows = csv_header(samples.channels), csv_rows(samples, samples.channels)
    if labels is not None:
        header.append("label")
        rows = ([*row, _cell(label)] for row, label in zip(rows, labels, strict=True))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def csv_header(channels: Sequence[str]) -> list[str]:
    # A bare cadence that is low enough to be one leg's would be refused on reading.
    return ["t", *("cadence (spm)" if name == "cadence" else _cell(name) for name in channels)]


def csv_rows(samples: Samples, channels: Sequence[str]) -> Iterator[list[str]]:
    """Rows to go under `csv_header(channels)`, for a file that is written bit by bit."""
    for t, values in zip(samples.stamps().tolist(), samples.select(channels), strict=True):
        yield [repr(t), *map(_cell, values.tolist())]


def _cell(value: float | str) -> str:
    if isinstance(value, str):
        return escape_formula(value)
    return "" if math.isnan(value) else str(value)
