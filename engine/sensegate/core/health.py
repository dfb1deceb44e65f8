"""Whether a device's samples can be right, judged from the samples alone."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field

from sensegate.core import faults
from sensegate.core.buffer import SampleBuffer
from sensegate.core.channels import AXES, GRAVITY
from sensegate.core.coverage import WINDOW_S, Coverage
from sensegate.core.faults import Fault
from sensegate.core.loop_check import LONGEST_LOOP_S, LoopCheck
from sensegate.core.one_leg import OneLegCheck
from sensegate.core.samples import Array, column_sums, energy
from sensegate.core.settings import StreamSettings

SLACK_S = 3e-4  # keeps a limit off the stamps of common rates, where rounding would decide
BLOCK_S = 2.0 - SLACK_S
BLOCK_SAMPLES = 8
RECOVERY_BLOCKS = 3
MISSED_S = 0.1  # a shorter pause between samples misses nothing
EVEN_S = 1e-6
WAVEFORM_STUCK_S = 15 * 60.0
REPORTS_STUCK_S = 48 * 3600.0
REPORTS_STOPPED_S = 6 * 3600.0
IMPOSSIBLE_REPORTS = 3
NEVER_AT_REST = ("temperature", "humidity")  # any other channel may stay at zero, as light does
# Speeds that no runner holds in m/s: by the step that they imply, or else by themselves.
LONGEST_STEP_M, LEAST_CADENCE, TOO_LONG_STEPS_S = 2.5, 100.0, 15.0
FASTEST_RUN, TOO_FAST_S = 7.5, 120.0


class WaveformHealth(Struct, tag="waveform"):
    """Judges blocks of about two seconds. One bad block is a fault; several alike change it."""

    fault: Fault | None = None
    latest: Fault | None = None  # the verdict on the latest blocks
    alike: int = 0  # how many of them it holds for
    block: SampleBuffer = field(default_factory=SampleBuffer)  # the one that is open
    closed_t: float = -math.inf  # the last sample before it
    moved_t: float = math.nan
    loop: LoopCheck = field(default_factory=LoopCheck)

    def judge(
        self, t: Array, values: Array, coverage: Coverage, settings: StreamSettings
    ) -> Iterator[int]:
        """After how many of the samples `fault` or `coverage` has changed its verdict."""
        block, newest = self.block, t.item(-1)
        if (long := newest - t.item(0) > LONGEST_LOOP_S - 1) or self.loop.checksum:
            self.loop.note_message(values if long else None)
        block.add(t, values)
        while block.t and newest >= (closes := block.time(0) + BLOCK_S):
            count = max(block.count_before(closes) + 1, BLOCK_SAMPLES)
            if count > len(block):
                break
            fault, low = self.fault, coverage.low
            self._judge_block(*block.pop(count, values.shape[1]), coverage, settings)
            if self.fault is not fault or coverage.low != low:
                yield len(t) - len(block)

    def pause(self, coverage: Coverage) -> None:
        """No sample follows for now. The open block is too short to judge, but was watched."""
        if self.block.t and not self.fault:
            self.closed_t = mark_watched(np.frombuffer(self.block.t), self.closed_t, coverage)
        self.block = SampleBuffer()

    def _judge_block(
        self, t: Array, values: Array, coverage: Coverage, settings: StreamSettings
    ) -> None:
        verdict = self._signal_fault(t, values, settings)
        verdict = verdict or faults.rate_fault(t, settings.manifest.min_rate_hz)
        if verdict and not self.fault:
            self.fault = verdict if self.alike else faults.without_warning(verdict)
        same = verdict.is_like(self.latest) if verdict else self.latest is None
        self.latest, self.alike = verdict, self.alike + 1 if same else 1
        if self.fault and not self.fault.is_like(verdict):
            worse = verdict and verdict.mutes and not self.fault.mutes
            self.fault = verdict if worse or self.alike >= RECOVERY_BLOCKS else self.fault
        if not (verdict or (self.fault and self.fault.mutes)):
            mark_watched(t, self.closed_t, coverage)
        self.closed_t = t.item(-1)
        coverage.judge(self.closed_t)

    def _signal_fault(self, t: Array, values: Array, settings: StreamSettings) -> Fault | None:
        if not (size := energy(values)) < settings.safe_energy:
            possible = settings.possible(values)
            usable = possible.all(axis=1)
            if usable.sum() <= len(t) / 2:
                column = int(possible.sum(axis=0).argmin())
                wrong = values[~possible[:, column] & ~np.isnan(values[:, column]), column]
                if not len(wrong):
                    return faults.missing_fault(column, settings)
                return faults.value_fault(column, np.sort(wrong).item(len(wrong) // 2), settings)
            values = values[usable]
        if settings.manifest.gravity and not (
            settings.columns == AXES and _shows_gravity(values, size)
        ):
            same_order = settings.columns == AXES
            xyz = values if same_order else values[:, [*map(settings.columns.index, AXES)]]
            if fault := faults.gravity_fault(xyz):
                return fault
            if self.fault and self.fault.reason == "gravity" and faults.pull(xyz) < GRAVITY / 4:
                return self.fault  # hard motion averages 1 g even without gravity
        return self._stuck_fault(t.item(-1), values)

    def _stuck_fault(self, t: float, values: Array) -> Fault | None:
        moved = values.item(0) != values.item(-1, 0) or (values != values[0]).any()
        if moved or math.isnan(self.moved_t):
            self.moved_t = t
        if t - self.moved_t > WAVEFORM_STUCK_S:
            return faults.stuck_fault("the values have not changed for 15 minutes", "constant")
        if self.loop.is_looping(t, values):
            return faults.stuck_fault("the same samples come again under new stamps", "loop")
        return None


def _shows_gravity(xyz: Array, squares: float) -> bool:
    """A quick proof that the mean acceleration is about 1 g: it lies between the size of the mean
    vector and the root mean square."""
    x, y, z = column_sums(xyz)
    least, most = len(xyz) * 0.6 * GRAVITY, 2.5 * GRAVITY
    return bool(x * x + y * y + z * z > least * least and squares < len(xyz) * most * most)


def mark_watched(t: Array, before: float, coverage: Coverage) -> float:
    """Count a waveform's samples, less their holes. Gives the last time."""
    first, last = t.item(0), t.item(-1)
    period_s = (last - first) / (len(t) - 1) if len(t) > 1 else 0.0
    if period_s and max(abs(first - before - period_s), abs(last - t.item(-2) - period_s)) < EVEN_S:
        coverage.add(before, last)  # a hole would have raised the mean
        return last
    spacing = t[1:] - t[:-1]
    holes: list[int] = []
    if len(spacing) and spacing.max() > MISSED_S:
        period_s = float(np.median(spacing))
        holes = np.flatnonzero(spacing > max(MISSED_S, 3 * period_s) + SLACK_S).tolist()
    joined = 0 <= first - before <= max(MISSED_S, 3 * period_s) + SLACK_S
    start = before if joined else first - period_s
    for index in holes:
        coverage.add(start, t.item(index))
        start = t.item(index + 1) - period_s
    coverage.add(start, last)
    return last


class ChannelLog(Struct, array_like=True):
    changed_t: float
    seen_t: float
    value: float = math.nan
    impossible: int = 0  # reports in a row
    wrong: float = math.nan  # the latest of them


class ReportHealth(Struct, tag="reports"):
    """Judges each channel of a slow device, since one sensor of a room can die alone."""

    fault: Fault | None = None
    channels: list[ChannelLog] = []
    too_fast_since: float = math.inf
    in_kmh: bool = False
    plausible_since: float = math.inf
    one_leg: OneLegCheck = field(default_factory=OneLegCheck)

    def judge(
        self,
        t: Array,
        values: Array,
        coverage: Coverage,
        settings: StreamSettings,
        own_cadence: Array | None = None,
    ) -> Iterator[int]:
        """`own_cadence` is each row's cadence if the device counted it, and not the pedometer."""
        if not self.channels:
            self.channels = [ChannelLog(t.item(0), t.item(0)) for _ in values[0]]
        possible = settings.possible(values).tolist()
        for index, (moment, row) in enumerate(zip(t.tolist(), values.tolist(), strict=True)):
            found = [
                _note(log, moment, row[column], possible[index][column], column, settings)
                for column, log in enumerate(self.channels)
            ]
            if settings.speed_column is not None:
                found.append(self._speed_fault(moment, row, settings))
            if own_cadence is not None:
                found.append(self._cadence_fault(moment, own_cadence.item(index), settings))
            if any(possible[index]):
                coverage.add(moment, moment + settings.report_lasts_s)
            fault = faults.combined([each for each in found if each])
            if (fault or self.fault) and not (fault and fault.is_like(self.fault)):
                self.fault = fault
                yield index + 1
        coverage.measure(t.item(-1) + min(settings.report_lasts_s, WINDOW_S))

    def pause(self, coverage: Coverage) -> None:
        """Each report has been judged as it came."""

    def skip(self, silence_s: float) -> None:
        """A silence of the whole device is no fault of any one channel."""
        for log in self.channels:
            log.seen_t, log.changed_t = log.seen_t + silence_s, log.changed_t + silence_s

    def _cadence_fault(self, t: float, cadence: float, settings: StreamSettings) -> Fault | None:
        if 0 <= cadence <= settings.high[settings.columns.index("cadence")]:
            log = None if settings.speed_column is None else self.channels[settings.speed_column]
            self.one_leg.note(t, cadence, log.value if log and t - log.seen_t < 10 else math.nan)
        return self.one_leg.fault()

    def _speed_fault(self, t: float, row: list[float], settings: StreamSettings) -> Fault | None:
        """A jog in km/h is a possible number in m/s, but not for long, nor at that cadence."""
        speed, cadence = (
            row[settings.speed_column or 0],
            self.channels[settings.columns.index("cadence")],
        )
        if speed >= 1:
            stepping = cadence.value >= LEAST_CADENCE and t - cadence.seen_t < 10
            too_fast = (
                speed * 60 > LONGEST_STEP_M * cadence.value if stepping else speed > FASTEST_RUN
            )
            self.too_fast_since = min(self.too_fast_since, t) if too_fast else math.inf
            self.plausible_since = math.inf if too_fast else min(self.plausible_since, t)
            limit_s = (TOO_LONG_STEPS_S if stepping else TOO_FAST_S) + SLACK_S
            if t - (self.plausible_since if self.in_kmh else self.too_fast_since) > limit_s:
                self.in_kmh = not self.in_kmh
        return faults.speed_fault(speed) if self.in_kmh else None


def _note(
    log: ChannelLog, t: float, value: float, possible: bool, column: int, settings: StreamSettings
) -> Fault | None:
    if possible:
        log.seen_t, log.impossible = t, 0
        if value != log.value:
            log.changed_t, log.value = t, value
    elif not math.isnan(value):
        log.impossible, log.wrong = log.impossible + 1, value
    if log.impossible >= IMPOSSIBLE_REPORTS:
        return faults.value_fault(column, log.wrong, settings)
    if column in settings.required and t - log.seen_t > settings.gap_s + SLACK_S:
        return faults.missing_fault(column, settings)
    name = settings.columns[column]
    if math.isnan(log.value) or (not log.value and name not in NEVER_AT_REST):
        return None
    if t - log.seen_t > REPORTS_STOPPED_S + SLACK_S:
        return faults.stuck_fault(f"{name} has not been reported for six hours", f"no {name}")
    if t - log.changed_t > REPORTS_STUCK_S + SLACK_S:
        return faults.stuck_fault(f"{name} has read {log.value:.4g} for two days", name)
    return None


Health = WaveformHealth | ReportHealth


def start_health(settings: StreamSettings) -> Health:
    return ReportHealth() if settings.slow else WaveformHealth()
