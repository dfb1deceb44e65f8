"""A file of labelled intervals, `file,start,end,label`, to a label for each sample."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from sensegate.core.samples import Array
from sensegate.formats.recordings import read_seconds, read_table
from sensegate.formats.recordings.cells import Column
from sensegate_export.labelled.spelling import Words, listed, spell_all

_DATED_S = 1e8  # an earlier time, before 1973, is a count of seconds and no date
_SLACK_S = 1e-4  # absorbs the rounding of Unix stamps


def is_dated(t: float) -> bool:
    return t >= _DATED_S


class Intervals:
    """The intervals of the recordings called `names`. With no labels, each is a "1"."""

    def __init__(self, path: Path, names: Sequence[str], label: str, *, needed: bool) -> None:
        table = read_table(path)
        self._start = table.column("start", "begin", "start_time", "from")
        self._end = table.column("end", "stop", "end_time", "to")
        self._times = np.column_stack([_seconds(self._start), _seconds(self._end)])
        column = table.column(label) if needed else table.find(label)
        self._words = spell_all(column.labels() if column else np.ones(len(self._times)))
        if column and (blank := self._words == "").any():
            raise column.error(int(blank.argmax()), "but each interval needs a label")
        if (backwards := self._times[:, 1] < self._times[:, 0]).any():
            raise self._end.error(int(backwards.argmax()), "which is before its start")

        find = table.find if len(names) == 1 else table.column
        files = find("file", "filename", "recording")
        owners = _owners(files, names) if files else [names[0]] * len(self._times)
        self._rows = defaultdict(list)
        for row in self._times[:, 0].argsort(kind="stable").tolist():
            self._rows[owners[row]].append(row)

    def words(self, name: str, t: Array) -> Words:
        """The label at each of a recording's times. Where intervals touch, the later one's."""
        words = np.full(len(t), "", dtype=object)
        reach, reach_word = -np.inf, ""
        for row in self._rows[name]:
            start, end = self._times[row]
            if is_dated(t[0]) and not is_dated(start):
                start, end = start + t[0], end + t[0]
            if start < reach - _SLACK_S and self._words[row] != reach_word:
                raise self._start.error(row, f"inside an interval labelled {reach_word[:40]!r}")
            first, last = t.searchsorted([start - _SLACK_S, end + _SLACK_S])
            if first == last:
                span = f"{name!r}, which runs from {t[0]:.3f} to {t[-1]:.3f} s"
                raise self._start.error(row, f"but this interval holds no sample of {span}")
            words[first:last] = self._words[row]
            reach, reach_word = max((reach, reach_word), (end, self._words[row]))
        return words


def _seconds(column: Column) -> Array:
    seconds = read_seconds(column)
    if np.isnan(seconds).any():
        raise column.error(int(np.isnan(seconds).argmax()), "but each interval needs a time")
    return seconds


def _owners(files: Column, names: Sequence[str]) -> list[str]:
    """Each row's recording. It may be named without its folder or suffix, where that is clear."""
    by_path, by_stem = defaultdict(list), defaultdict(list)
    for name in names:
        by_path[_key(name)].append(name)
        by_stem[_key(name).rpartition("/")[2]].append(name)
    owners = []
    for row, text in enumerate(files.texts().tolist()):
        found = by_path.get(_key(text)) or by_stem.get(_key(text), [])
        if len(found) != 1:
            raise files.error(row, f"not one of the recordings {listed(found or names)}")
        owners.append(found[0])
    return owners


def _key(name: str) -> str:
    return PureWindowsPath(name).as_posix().casefold().removesuffix(".csv")
