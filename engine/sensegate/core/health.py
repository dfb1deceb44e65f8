"""Whether a device's samples can be right, judged from the samples alone."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from sensegate.core.channels import AXES, GRAVITY
from sensegate.core.samples import Array, energy
from sensegate.core.settings import StreamSettings

SLACK_S = 3e-4  # keeps a limit off the stamps of common rates, where rounding would decide
BLOCK_S = 2.0 - SLACK_S
BLOCK_SAMPLES = 8
RECOVERY_BLOCKS = 3
TALLY_S = 60.0
WAVEFORM_STUCK_S = 15 * 60.0
REPORTS_STUCK_S = 48 * 3600.0
REPORTS_STOPPED_S = 6 * 3600.0
IMPOSSIBLE_REPORTS = 3
NEVER_AT_REST = ("temperature", "humidity")  # any other channel may stay at zero, as light does

_ONES = np.ones(3, np.float32)


class Fault(Struct, frozen=True):
    reason: str  # one fixed word
    cause: str  # a sentence for a person
    may_hide_fall: bool = False  # a sensor that died in a fall would look like this

    @property
    def mutes(self) -> bool:
        """Whether scores would be nonsense. A slow or patchy stream may still show a fall."""
        return self.reason in ("units", "gravity")


Verdict = tuple[int, Fault | None]  # holds from this many samples in


def gravity_fault(xyz: Array) -> Fault | None:
    """Over two seconds, anything short of a parachutist feels about 1 g on average."""
    felt = float(np.add.reduce(np.sqrt((xyz * xyz).dot(_ONES)))) / len(xyz)
    if felt > 6 * GRAVITY:
        return Fault("units", f"acceleration averages {felt:.0f} m/s²: m/s² may be marked as g")
    if felt > GRAVITY / 2:
        return None
    average = f"acceleration averages {felt:.1f} m/s²"
    if 0.7 < felt < 2 and _pull(xyz) > 0.6 * felt:
        return Fault("units", f"{average}: g may be sent as m/s²", may_hide_fall=True)
    return Fault("gravity", f"{average}: gravity is missing", may_hide_fall=True)


def rate_fault(t: Array, min_rate_hz: float) -> Fault | None:
    if len(t) - 1 >= (t.item(-1) - t.item(0)) * min_rate_hz:
        return None
    rate_hz = 1 / float(np.median(np.diff(t)))
    if rate_hz >= 0.98 * min_rate_hz:
        return None
    return Fault("rate", f"the rate is {rate_hz:.2g} Hz; the model needs {min_rate_hz:g} or more")


def _pull(xyz: Array) -> float:
    return float(np.linalg.norm(xyz.mean(axis=0)))


def _impossible(column: int, settings: StreamSettings) -> Fault:
    name, low, high = settings.columns[column], settings.low[column], settings.high[column]
    cause = f"{name} is missing or outside {low:g} to {high:g}: check its unit"
    if settings.derives_cadence and name == "cadence":
        cause += ". To count it, acceleration must be in m/s² and include gravity"
    return Fault("values", cause)


class WaveformHealth(Struct, tag="waveform"):
    """Judges blocks of about two seconds. One bad block is a fault; several good ones end it."""

    fault: Fault | None = None
    good_blocks: int = 0
    t: list[Array] = []  # the open block
    values: list[Array] = []
    count: int = 0
    moved_t: float = math.nan
    tally_t: float = math.nan
    tally: int = 0
    patchy: bool = False

    def judge(self, t: Array, values: Array, settings: StreamSettings) -> Iterator[Verdict]:
        """Each change of health. In `values`, NaN is absent and infinity is impossible."""
        start, size = 0, len(t)
        while start < size:
            closes = (self.t[0].item(0) if self.t else t.item(start)) + BLOCK_S
            last = size if t.item(-1) < closes else int(t.searchsorted(closes))
            end = max(last + 1, start + BLOCK_SAMPLES - self.count)
            whole = not start and end >= size
            self.t.append(t if whole else t[start:end])
            self.values.append(values if whole else values[start:end])
            self.count += min(end, size) - start
            if end <= size and self._close_block(settings):
                yield end, self.fault
            start = end

    def _close_block(self, settings: StreamSettings) -> bool:
        t, values = np.concatenate(self.t), np.concatenate(self.values)
        self.t, self.values, self.count = [], [], 0
        before = self.fault
        signal = self._signal_fault(t, values, settings)
        timing = self._timing_fault(t, settings)
        if fault := signal or timing:
            if not self.good_blocks:
                fault = Fault(fault.reason, fault.cause)  # it never worked, so it didn't just die
            self.good_blocks = 0
            # Wrong units and missing gravity can look alike: the first verdict stands.
            if not before or (fault.reason != before.reason and not (fault.mutes and before.mutes)):
                self.fault = fault
        else:
            self.good_blocks += 1
            if self.good_blocks >= RECOVERY_BLOCKS:
                self.fault = None
        return self.fault is not before

    def _signal_fault(self, t: Array, values: Array, settings: StreamSettings) -> Fault | None:
        if not math.isfinite(energy(values)):
            finite = np.isfinite(values)
            values = values[finite.all(axis=1)]
            if len(values) <= len(t) / 2:
                return _impossible(int(finite.sum(axis=0).argmin()), settings)
        if settings.manifest.gravity:
            xyz = (
                values
                if settings.columns == AXES
                else values[:, [*map(settings.columns.index, AXES)]]
            )
            if fault := gravity_fault(xyz):
                return fault
            if self.fault and self.fault.reason == "gravity" and _pull(xyz) < GRAVITY / 4:
                return self.fault  # hard motion averages 1 g even without gravity
        moved = values.item(0) != values.item(-1, 0) or (values != values[0]).any()
        if moved or math.isnan(self.moved_t):
            self.moved_t = t.item(-1)
        if t.item(-1) - self.moved_t > WAVEFORM_STUCK_S:
            return Fault("stuck", "the values have not changed for 15 minutes")
        return None

    def _timing_fault(self, t: Array, settings: StreamSettings) -> Fault | None:
        min_rate_hz = settings.manifest.min_rate_hz
        if math.isnan(self.tally_t):
            self.tally_t = float(t[0])
        self.tally += len(t)
        if (elapsed_s := t.item(-1) - self.tally_t) > TALLY_S + SLACK_S:
            self.patchy = self.tally / elapsed_s < min_rate_hz / 2
            self.tally_t, self.tally = float(t[-1]), 0
        slow = rate_fault(t, min_rate_hz)
        if self.patchy and not slow:
            return Fault("gaps", "most of the last minute's samples never arrived")
        return slow


class ChannelLog(Struct, array_like=True):
    changed_t: float
    seen_t: float
    value: float = math.nan
    impossible: int = 0  # reports in a row


class ReportHealth(Struct, tag="reports"):
    """Judges each channel of a slow device, since one sensor of a room can die alone."""

    fault: Fault | None = None
    channels: list[ChannelLog] = []

    def judge(self, t: Array, values: Array, settings: StreamSettings) -> Iterator[Verdict]:
        if not self.channels:
            self.channels = [ChannelLog(float(t[0]), float(t[0])) for _ in values[0]]
        for index, (moment, row) in enumerate(zip(t.tolist(), values.tolist(), strict=True)):
            fault = None
            for column, (log, value) in enumerate(zip(self.channels, row, strict=True)):
                fault = _note(log, moment, value, column, settings) or fault
            if fault != self.fault and not (fault and self.fault):
                self.fault = fault
                yield index + 1, fault


def _note(
    log: ChannelLog, t: float, value: float, column: int, settings: StreamSettings
) -> Fault | None:
    if math.isinf(value):
        log.impossible += 1
    elif not math.isnan(value):
        log.seen_t, log.impossible = t, 0
        if value != log.value:
            log.changed_t, log.value = t, value
    missing = column in settings.required and t - log.seen_t > settings.gap_s + SLACK_S
    if missing or log.impossible >= IMPOSSIBLE_REPORTS:
        return _impossible(column, settings)
    name = settings.columns[column]
    if math.isnan(log.value) or (not log.value and name not in NEVER_AT_REST):
        return None
    if t - log.seen_t > REPORTS_STOPPED_S + SLACK_S:
        return Fault("stuck", f"{name} has not been reported for six hours")
    if t - log.changed_t > REPORTS_STUCK_S + SLACK_S:
        return Fault("stuck", f"{name} has not changed for two days")
    return None


Health = WaveformHealth | ReportHealth


def start_health(settings: StreamSettings) -> Health:
    return ReportHealth() if settings.slow else WaveformHealth()
