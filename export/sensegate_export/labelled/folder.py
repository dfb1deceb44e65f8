"""A folder of CSV files, with a label column or a file of intervals, to recordings."""

import logging
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate.formats.recordings import read_labelled, read_recording
from sensegate.formats.recordings.archives import Progress, no_progress
from sensegate.formats.recordings.cells import Labels
from sensegate.formats.recordings.options import Options
from sensegate_export.datasets.recording import Recording
from sensegate_export.labelled import spelling
from sensegate_export.labelled.intervals import Intervals
from sensegate_export.labelled.sensor_files import group_by_recording, read_sensor_files

log = logging.getLogger(__name__)


class LabelledFolder(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Where the recordings are, and how to read them and their labels."""

    folder: Path
    label: str = "label"  # a column of each recording, or of `intervals`
    intervals: Path | None = None
    positive: str | int | tuple[str | int, ...] = ()
    classes: tuple[str | int, ...] = ()
    unlabelled: str | int | None = None  # the label of a sample that has none
    person: str | None = None  # a regular expression that finds the person in a file's path
    rate_hz: float | None = None
    unit: str | None = None
    columns: dict[str, str] = {}

    def __post_init__(self) -> None:
        try:
            re.compile(self.person or "")
        except re.error as error:
            raise ValueError(f"`person` is not a regular expression: {error}") from error


class Labelled(NamedTuple):
    recordings: list[Recording]
    classes: tuple[str, ...]  # what each label of a multiclass task stands for


def read_folder(
    source: LabelledFolder,
    task: str,
    progress: Progress = no_progress,
    channels: Collection[str] = (),
) -> Labelled:
    """Every CSV recording at any depth, named by its path there.

    `progress` is as for `read_recording`. `channels` are the model's, if known.
    """
    files = group_by_recording(_files(source))
    options = Options(source.rate_hz, source.unit, source.columns, channels)
    intervals = None
    if source.intervals:
        needed = task != "binary" or source.positive != ()
        intervals = Intervals(source.intervals, list(files), source.label, needed=needed)
    read = {}
    for name, paths in files.items():
        samples, labels = _read(paths, options, None if intervals else source.label, progress)
        if intervals:
            read[name] = samples, intervals.words(name, samples.stamps())
        elif labels is not None:
            read[name] = samples, spelling.spell_all(labels)

    seen = {word for _, words in read.values() for word in set(words.tolist())}
    filler = (
        spelling.spell(source.unlabelled) if "" in seen and source.unlabelled is not None else ""
    )
    codes = _codes((seen | {filler}) - {""}, source, task)
    classes = tuple(codes) if task == "multiclass" else ()
    codes[""] = codes.get(filler, 0.0 if intervals and task == "binary" else np.nan)
    if "" in seen and np.isnan(codes[""]):
        blank = sum(int((words == "").sum()) for _, words in read.values())
        log.warning("%d samples have no label, and are neither learned from nor scored", blank)
    recordings = [
        Recording(name, _person(name, source.person), samples, spelling.encode(words, codes))
        for name, (samples, words) in read.items()
    ]
    return Labelled(recordings, classes)


def _files(source: LabelledFolder) -> dict[str, Path]:
    if source.folder.is_file():
        return {source.folder.name: source.folder}
    if not source.folder.is_dir():
        raise SensegateError(f"there is no folder {source.folder}")
    files = {}
    for path in sorted(source.folder.rglob("*.[cC][sS][vV]")):
        name = path.relative_to(source.folder)
        hidden = any(part.startswith(".") for part in name.parts)
        if (
            path.is_file()
            and not hidden
            and not (source.intervals and path.samefile(source.intervals))
        ):
            files[name.as_posix()] = path
    if not files:
        raise SensegateError(f"there is no CSV recording under {source.folder}")
    return files


def _read(
    paths: list[Path], options: Options, label: str | None, progress: Progress
) -> tuple[Samples, Labels | None]:
    if len(paths) > 1:
        return read_sensor_files(paths, options, label, progress)
    settings: dict[str, Any] = {
        "rate_hz": options.rate_hz,
        "unit": options.unit,
        "columns": options.columns,
        "wanted": options.wanted,
        "progress": progress,
    }
    if label is None:
        return read_recording(paths[0], **settings), None
    return read_labelled(paths[0], label, **settings)


def _codes(seen: set[str], source: LabelledFolder, task: str) -> dict[str, float]:
    if not seen:
        raise SensegateError(f"no sample under {source.folder} has a label")
    if task == "binary":
        positive = source.positive if isinstance(source.positive, tuple) else (source.positive,)
        return spelling.binary_codes(seen, positive)
    if task == "multiclass":
        return spelling.class_codes(seen, source.classes)
    return spelling.value_codes(seen)


def _person(name: str, pattern: str | None) -> str:
    """By default a file's top folder, and for a file outside any, the file itself."""
    if pattern is None:
        return name.partition("/")[0] if "/" in name else Path(name).stem
    match = re.search(pattern, name)
    if not match:
        raise SensegateError(f"`person` ({pattern}) finds nothing in {name!r}")
    return match[1 if match.lastindex else 0] or ""
