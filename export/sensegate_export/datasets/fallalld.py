"""FallAllD: staged falls and daily activities, 20 s a trial, from the wrist, neck and waist."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.samples import Samples
from sensegate_export.datasets.impacts import FALL, FALL_WITH_RECOVERY, impact_labels
from sensegate_export.datasets.recording import Recording, find_files

CREDIT = (
    "FallAllD: Saleh, Abbas and Le Bouquin Jeannès, doi:10.21227/bnya-mn34, "
    "CC BY 4.0 (as reported by others)"
)

_RATE_HZ = 238
_G_PER_COUNT = 0.000244
_IMPACT_S = (9.0, 11.5)  # trials are centred on the fall; harder blows elsewhere are other things
_WITH_RECOVERY = {102, 104, 106, 108, 110, 116, 118, 120, 122, 124, 126, 128}
_LOGGERS = {
    "neck": ("fallalld-body", "D1"),
    "wrist": ("fallalld", "D2"),
    "waist": ("fallalld-body", "D3"),
}


def read_fallalld(
    data: Path, subjects: Collection[str] | None = None, placement: str = "wrist"
) -> list[Recording]:
    """A daily activity is named by the publishers' code, such as A024."""
    folder, logger = _LOGGERS[placement]
    files = find_files(data, folder, f"S*_{logger}_A*_T*_A.dat")  # _A is the accelerometer
    return [_read_trial(path) for path in files if subjects is None or path.name[:3] in subjects]


def _read_trial(path: Path) -> Recording:
    subject, _, code, *_ = path.stem.split("_")
    counts = np.loadtxt(path, delimiter=",", ndmin=2)
    channels = dict(zip(AXES, counts.T * _G_PER_COUNT, strict=True))
    samples = Samples(channels, t=0.0, rate_hz=_RATE_HZ, unit="g")
    number = int(code[1:])
    if number <= 100:
        return Recording(path.stem, subject, samples, np.zeros(len(samples)), code)
    activity = FALL_WITH_RECOVERY if number in _WITH_RECOVERY else FALL
    labels = impact_labels(samples, between_s=_IMPACT_S)
    return Recording(path.stem, subject, samples, labels, activity)
