"""Raw scores as CSV."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from sensegate.core.scores import Scores
from sensegate.formats.recordings.cells import escape_formula


def write_scores(path: Path, outputs: Sequence[str], parts: Iterable[Scores]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["device", "t", *map(escape_formula, outputs)])
        for part in parts:
            rows = zip(part.t.round(6).tolist(), part.y.astype(str).tolist(), strict=True)
            writer.writerows([escape_formula(part.device), t, *y] for t, y in rows)


def is_scores_file(path: Path) -> bool:
    """Whether writing scores over this file would lose nothing else."""
    if not path.is_file():
        return not path.is_dir()  # such as /dev/stdout
    with path.open("rb") as file:
        return file.read(len("device,t,")) in (b"", b"device,t,")
