"""Live samples to CSV recordings, a file for each device."""

import csv
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.rate_meter import RateMeter
from sensegate.core.samples import Array, Samples
from sensegate.errors import RefusedError
from sensegate.formats.limits import MAX_CHANNELS
from sensegate.formats.recordings.writing import csv_header, csv_rows
from sensegate.formats.rival_sensors import SensorChoice
from sensegate.formats.sources import Source
from sensegate.formats.topic_filters import wildcards
from sensegate.mqtt.listening import Heard

STALL_S = 8.0
MAX_FILES = 10_000


class RecordedSource(NamedTuple):
    source: Source
    topic_filter: str
    folder: Path


class RecordingFile:
    """A file that is whole after each write, and gains a column when a new channel appears."""

    def __init__(self, path: Path) -> None:
        self.path, self.count = path, 0
        self._channels: list[str] = []
        self._meter, self._last_t = RateMeter(), -math.inf
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)

    def stamped(self, samples: Samples, now: float) -> Samples:
        """A report is dated by its arrival; a waveform is spaced evenly, as the engine would."""
        if samples.t is None and (len(samples) > 1 or AXES[0] in samples.channels):
            samples.t = self._spaced(len(samples), samples.rate_hz, now)
        elif samples.t is None:
            samples.t = np.array([now])
        return samples

    def _spaced(self, count: int, rate_hz: float | None, now: float) -> Array:
        """Rows are written as they come, so a pause is first taken for the network's."""
        period_s = self._meter.by_arrival(now, count, 1 / rate_hz if rate_hz else 0.0, False)
        end = self._last_t + count * period_s
        if not period_s or now - end > STALL_S:
            end = max(now, end + 1e-4)
        self._last_t = end
        return end - np.arange(count - 1, -1, -1) * period_s

    def append(self, parts: list[Samples]) -> None:
        heard = (name for part in parts for name in part.channels)
        channels = list(dict.fromkeys([*self._channels, *heard]))[:MAX_CHANNELS]
        if channels != self._channels:
            self._widen(channels)
        _write(self.path, "a", (row for part in parts for row in csv_rows(part, channels)))
        self.count += sum(map(len, parts))

    def _widen(self, channels: list[str]) -> None:
        padding = [""] * (len(channels) - len(self._channels))
        wider = self.path.with_suffix(".part")
        with self.path.open(encoding="utf-8", newline="") as file:
            rows = csv.reader(file)
            next(rows, None)
            _write(wider, "w", [csv_header(channels)])
            _write(wider, "a", (row + padding for row in rows))
        wider.replace(self.path)
        self._channels = channels


class Recorder:
    def __init__(self, taps: list[RecordedSource]) -> None:
        self.recordings: dict[Path, RecordingFile] = {}
        self.refusals: Counter[str] = Counter()
        self.causes: dict[str, str] = {}  # an example of each reason
        self._taps = taps
        self._sensor_choices = {tap.folder: SensorChoice() for tap in taps}

    def write(self, messages: list[Heard]) -> None:
        parts: defaultdict[RecordingFile, list[Samples]] = defaultdict(list)
        for message in messages:
            refusals: list[RefusedError] = []
            for place, tap in enumerate(self._taps):
                for recording, samples in self._read(tap, place, message, refusals):
                    parts[recording].append(recording.stamped(samples, message.at))
            for refusal in refusals:
                self.refusals[refusal.reason] += 1
                self.causes[refusal.reason] = f"{message.topic[:200]!r}: {refusal}"
        for recording, batch in parts.items():
            recording.append(batch)

    def _read(
        self, tap: RecordedSource, place: int, message: Heard, refusals: list[RefusedError]
    ) -> Iterator[tuple[RecordingFile, Samples]]:
        """Adds to `refusals`."""
        if message.retained or wildcards(tap.topic_filter, message.topic) is None:
            return
        parts, refused = tap.source.read(message.topic, message.payload, message.at)
        refusals += refused
        for part in parts:
            path = tap.folder / f"{part.device}.csv"
            if path not in self.recordings:
                if len(self.recordings) >= MAX_FILES:
                    refusals.append(RefusedError("devices", f"there are over {MAX_FILES} devices"))
                    continue
                self.recordings[path] = RecordingFile(path)
            choice = self._sensor_choices[tap.folder]
            if (samples := choice.keep(part, place, message.at, refusals.append)) is not None:
                yield self.recordings[path], samples


def _write(path: Path, mode: str, rows: Iterable[list[str]]) -> None:
    with path.open(mode, encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
