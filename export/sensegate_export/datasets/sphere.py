"""The SPHERE Challenge: scripted half hours in a real house, from the wrist. Nobody falls.

Its terms are unconfirmed, so it is for evaluation only.
"""

from pathlib import Path

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.samples import Samples
from sensegate_export.datasets.recording import Recording, find_files

CREDIT = "The SPHERE Challenge: Twomey et al., 2016 (evaluation only)"


def read_sphere(data: Path) -> list[Recording]:
    """The long recordings, with their radio gaps and corrupt samples left in."""
    return [_read(path) for path in find_files(data, "sphere", "train/*/acceleration.csv")]


def _read(path: Path) -> Recording:
    table = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(4), ndmin=2)
    t, first = np.unique(table[:, 0], return_index=True)
    samples = Samples(dict(zip(AXES, table[first, 1:].T, strict=True)), t=t, unit="g")
    return Recording(path.parent.name, path.parent.name, samples, np.zeros(len(samples)))
