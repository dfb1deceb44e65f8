"""The split of the runs into training, validation and test, and the model's timing."""

from pathlib import Path
from typing import Literal

from sensegate.model.manifest import Timing
from sensegate_export.datasets.recording import Recording
from sensegate_export.datasets.runs import read_rikluost, read_stryder

FEATURES = ("cadence", "speed", "stride", "heart_rate", "altitude")
# Speed counts as lost after 3 s, but the runner's state outlasts a pause of 10 minutes.
TIMING = Timing(rate_hz=1.0, resampling="hold", hold_s=3.0, max_gap_s=600.0)
RUNNERS = {"rikluost": read_rikluost, "stryder": read_stryder}

Part = Literal["train", "validation", "test"]
_PART_ORDER: tuple[Part, ...] = ("train", "validation", "test", "train", "train", "test")


def read_runs(data: Path, *parts: Part) -> dict[str, list[Recording]]:
    """Each runner's runs in those parts. Runs go to the parts in turn, in order of date."""
    return {
        runner: [
            run
            for index, run in enumerate(read(data))
            if _PART_ORDER[index % len(_PART_ORDER)] in parts
        ]
        for runner, read in RUNNERS.items()
    }
