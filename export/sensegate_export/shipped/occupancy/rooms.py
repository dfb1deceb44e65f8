"""The real rooms that the model learns from, and the grid on which it sees them."""

from pathlib import Path

import numpy as np

from sensegate.core import channels
from sensegate.core.resampling import onto_grid
from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate.model.manifest import Timing
from sensegate_export.datasets import rooms
from sensegate_export.datasets.recording import Recording

CHANNELS = ("temperature", "humidity", "light", "co2", "motion")
TEMPERATURE, HUMIDITY, LIGHT, CO2, MOTION = range(len(CHANNELS))

# Battery sensors report on change, so a still room can be quiet for an hour.
# What a room has learned of itself outlasts a week without reports.
TIMING = Timing(
    rate_hz=1 / 60, resampling="hold", max_gap_s=4500, silent_after_s=4500, keep_state_s=7 * 86400
)

# Named, so that the full downloads, which hold more rooms, build the same model.
ROOMS = ("uci-office", "uci-lab", "robod-1", "robod-2", "b4b-917810", "b4b-999169")

Stretch = tuple[Array, Array]  # readings [steps, channels] and labels [steps], a step a minute


def read_rooms(data: Path) -> dict[str, list[Recording]]:
    """Each room's recordings. The UCI office's two test parts are not among them."""
    recordings = [
        rooms.read_uci_occupancy(data)["train"],
        *rooms.read_uci_estimation(data),
        *rooms.read_robod(data),
        *rooms.read_b4b(data),
    ]
    found = {room: [one for one in recordings if one.subject == room] for room in ROOMS}
    if missing := [room for room in ROOMS if not found[room]]:
        raise SensegateError(f"{data} lacks {', '.join(missing)}; see docs/datasets.md")
    return found


def steps_of(recording: Recording) -> Stretch:
    """The steps that the engine would make of a recording, each with the latest label."""
    assert recording.labels is not None
    t, values = recording.samples.stamps(), recording.samples.select(CHANNELS)
    _, low, high = zip(*(channels.CHANNELS[name] for name in CHANNELS), strict=True)
    possible = np.where((values >= low) & (values <= high), values, np.nan)
    step_t, x = map(np.concatenate, zip(*onto_grid(t, possible, TIMING), strict=True))
    return x.astype(np.float64), recording.labels[t.searchsorted(step_t, side="right") - 1]
