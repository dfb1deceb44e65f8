"""Recordings that have a CSV file for each sensor."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate.formats.recordings.archives import Folder, Progress
from sensegate.formats.recordings.cells import Labels
from sensegate.formats.recordings.csv_file import to_samples
from sensegate.formats.recordings.options import Options
from sensegate.formats.recordings.sensor_files import sensor_tables
from sensegate.formats.recordings.spool import Spool
from sensegate.formats.vocabulary import MOTION_WORDS

_KINDS = {word: kind for kind, words in MOTION_WORDS.items() for word in words}


def group_by_recording(files: Mapping[str, Path]) -> dict[str, list[Path]]:
    """Files whose names differ only in the sensor are one recording, under the rest of the name.

    `ann/monday_acc.csv` and `ann/monday_gyro.csv` are `ann/monday`. So is all of a folder
    `ann/monday` that holds `acc.csv` and `gyro.csv`.
    """
    kinds: defaultdict[PurePosixPath, set[str]] = defaultdict(set)
    owners = {}
    for name in files:
        path = PurePosixPath(name)
        pieces = re.findall(r"[^\W\d_]+|\d+|[\W_]+", path.stem)
        if named := {_KINDS[piece.lower()] for piece in pieces if piece.lower() in _KINDS}:
            rest = "".join(piece for piece in pieces if piece.lower() not in _KINDS)
            owners[name] = path.parent / rest.strip("_-. ")
            kinds[owners[name]].add(" ".join(sorted(named)))
    recordings = defaultdict(list)
    for name, file in files.items():
        owner = owners.get(name, PurePosixPath(name).parent)
        recordings[str(owner) if len(kinds[owner]) > 1 else name].append(file)
    return recordings


def read_sensor_files(
    files: Sequence[Path], options: Options, label: str | None, progress: Progress
) -> tuple[Samples, Labels | None]:
    """The samples of all the files, and for each the nearest label of the first that has labels."""
    folder = files[0].parent
    tables = sensor_tables(
        Folder(folder, progress), [file.name for file in files], options, Spool()
    )
    if label is None:
        return to_samples(tables, str(folder), options)[0][:], None
    for table in tables:
        if column := table.find(label):
            samples, _ = to_samples(tables, str(folder), options, column.header)
            own, lines = to_samples([table], table.source, options, column.header)
            nearest = np.interp(samples.t.load(), own.t.load(), np.arange(len(own))).round()
            return samples[:], column.labels_at(lines)[nearest.astype(int)]
    names = " nor ".join(file.name for file in files)
    raise SensegateError(f"{folder}: neither {names} has the column {label!r}")
