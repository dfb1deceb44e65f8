"""Daily and Sports Activities: five minutes each of 19 activities, at full range. Nobody falls."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.samples import Samples
from sensegate_export.datasets.recording import Recording, find_files

CREDIT = "DSADS: Barshan and Altun, doi:10.24432/C5C59F, CC BY 4.0 (as reported by others)"

ACTIVITIES = (
    "sitting", "standing", "lying on back", "lying on side", "upstairs", "downstairs",
    "standing in lift", "moving in lift", "walking", "treadmill", "inclined treadmill", "running",
    "stepper", "cross trainer", "cycling level", "cycling upright", "rowing", "jumping",
    "basketball",
)  # fmt: skip

_RATE_HZ = 25
_FIRST_COLUMNS = {"wrist": {"right": 9, "left": 18}, "chest": {"torso": 0}}


def read_dsads(
    data: Path, subjects: Collection[str] | None = None, placement: str = "wrist"
) -> list[Recording]:
    """A recording for each person, activity and sensor: the publishers' 5 s pieces, rejoined."""
    recordings = []
    for first_piece in find_files(data, "dsads", "a??/p*/s01.txt"):
        code, subject = first_piece.parts[-3:-1]
        if subjects is not None and subject not in subjects:
            continue
        pieces = sorted(first_piece.parent.glob("s??.txt"))
        rows = [row for piece in pieces for row in piece.read_text().split()]
        for sensor, first in _FIRST_COLUMNS[placement].items():
            values = np.loadtxt(rows, delimiter=",", usecols=range(first, first + 3), ndmin=2)
            samples = Samples(dict(zip(AXES, values.T, strict=True)), t=0.0, rate_hz=_RATE_HZ)
            name, activity = f"{code}/{subject}/{sensor}", ACTIVITIES[int(code[1:]) - 1]
            recordings.append(Recording(name, subject, samples, np.zeros(len(samples)), activity))
    return recordings
