"""Erciyes: falls staged onto a mat, about 20 s a trial, from sensors in four places at once."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.samples import Samples
from sensegate_export.datasets.impacts import FALL, FALL_WITH_RECOVERY, impact_labels
from sensegate_export.datasets.recording import Recording, find_files

CREDIT = "Erciyes: Özdemir and Barshan, doi:10.24432/C52028, CC BY 4.0 (as reported by others)"

SENSORS = {"wrist": "340537", "waist": "340535", "chest": "340527", "thigh": "340539"}

_RATE_HZ = 25
_COLUMNS = ("Acc_X", "Acc_Y", "Acc_Z")
_WITH_RECOVERY = ("905", "906")


def read_erciyes(
    data: Path, subjects: Collection[str] | None = None, placement: str = "wrist"
) -> list[Recording]:
    """The falls, whose folders are numbered from 901."""
    files = find_files(data, "erciyes", f"9??-*/*/Test_*/{SENSORS[placement]}.txt")
    return [_read_trial(path) for path in files if subjects is None or path.parts[-3] in subjects]


def _read_trial(path: Path) -> Recording:
    kind, subject, test = path.parts[-4:-1]
    lines = path.read_text().splitlines()
    header, *rows = (line.split("\t") for line in lines if not line.startswith("//"))
    columns = [header.index(name) for name in _COLUMNS]
    table = np.array([[row[column] or "nan" for column in columns] for row in rows], np.float64)
    arrived = np.flatnonzero(np.isfinite(table).all(axis=1))  # a lost packet is an empty row
    samples = Samples(dict(zip(AXES, table[arrived].T, strict=True)), t=arrived / _RATE_HZ)
    activity = FALL_WITH_RECOVERY if kind.startswith(_WITH_RECOVERY) else FALL
    name = f"{kind}/{subject}/{test}/{path.stem}"
    return Recording(name, subject, samples, impact_labels(samples), activity)
