"""Pebble's step-counter recordings: watch wearers' own walks and other moments, clipped at 4 g.

They are taken to hold no fall. The wearers are unknown, so a group of files stands for a person.
"""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.samples import Samples
from sensegate_export.datasets.recording import Recording, find_files

CREDIT = "Pebble step-counter recordings: github.com/google/pebble, Apache-2.0"

_RATE_HZ = 25


def read_pebble(data: Path, subjects: Collection[str] | None = None) -> list[Recording]:
    files = find_files(data, "pebble", "*-*.csv")
    return [_read(path) for path in files if subjects is None or path.parent.name in subjects]


def _read(path: Path) -> Recording:
    g = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2) / 1000
    samples = Samples(dict(zip(AXES, g.T, strict=True)), t=0.0, rate_hz=_RATE_HZ, unit="g")
    activity = path.stem.partition("-")[0]
    return Recording(path.stem, path.parent.name, samples, np.zeros(len(samples)), activity)
