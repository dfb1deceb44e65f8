"""Raw scores as CSV."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from sensegate.core.scores import Scores
from sensegate.formats.recordings.cells import escape_formula
from sensegate.formats.recordings.spool import Spool


class ScoresFile:
    """Takes the devices' scores in any order, and holds them in a spool until they are saved."""

    def __init__(self, outputs: Sequence[str], spool: Spool) -> None:
        self._outputs, self._spool = outputs, spool
        self._parts: dict[str, list[tuple[int, int]]] = defaultdict(list)  # offsets and sizes

    def add(self, scores: Scores) -> None:
        if len(scores.t):
            rows = _rows(scores).encode()
            self._parts[scores.device].append((self._spool.write(rows), len(rows)))

    def save(self, path: Path, devices: Iterable[str]) -> None:
        with path.open("wb") as file:
            file.write(f"{_row(['device', 't', *self._outputs])}\n".encode())
            for device in devices:
                file.writelines(self._spool.read(*part) for part in self._parts[device])


def _row(texts: Sequence[str]) -> str:
    csv.writer(row := io.StringIO()).writerow(map(escape_formula, texts))
    return row.getvalue().removesuffix("\r\n")


def _rows(scores: Scores) -> str:
    # Spelling a number is the cost here, and a model often repeats an answer for several steps.
    y, device = scores.y, _row([scores.device])
    is_new = np.append(True, (y[1:] != y[:-1]).any(axis=1))
    answers = np.array([*map(",".join, y[is_new].astype(str).tolist())], object)
    times = msgspec.json.encode(scores.t.round(6).tolist()).decode()[1:-1].split(",")
    rows = zip(times, answers[is_new.cumsum() - 1].tolist(), strict=True)
    return "".join([f"{device},{t},{answer}\n" for t, answer in rows])


def is_scores_file(path: Path) -> bool:
    """Whether writing scores over this file would lose nothing else."""
    if not path.is_file():
        return not path.is_dir()  # such as /dev/stdout
    with path.open("rb") as file:
        return file.read(len("device,t,")) in (b"", b"device,t,")
