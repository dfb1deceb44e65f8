"""A gateway's or a worker's counts and health, for its log, its metrics and its retained report."""

import logging
import math
import time
from collections import Counter, defaultdict

from prometheus_client import CollectorRegistry, Histogram

from sensegate.errors import RefusedError
from sensegate.pipelines.owner import Pipelines

LOG_EVERY_S = 10.0  # for each reason
STUCK_S = 30.0

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)

log = logging.getLogger(__name__)


class Counters:
    def __init__(self) -> None:
        self.accepted: Counter[str] = Counter()  # messages, by pipeline
        self.arrived: Counter[str] = Counter()  # likewise, whether or not they could be used
        self.echoes: Counter[str] = Counter()  # of the gateway's own probes, by topic
        self.refused: Counter[str] = Counter()  # messages, by reason
        self.events: Counter[tuple[str, str]] = Counter()  # by pipeline and type
        self.dropped: defaultdict[str, Counter[str]] = defaultdict(Counter)  # samples, by reason
        self.causes: dict[str, str] = {}  # the latest of each reason
        self.lag_s: dict[str, float] = {}
        self.load = 0.0  # the share of the time that the loop is busy
        self.troubles: list[str] = ["starting"]
        self.progressed = time.monotonic()
        self._logged: dict[str, tuple[float, int]] = {}

        self.registry = registry = CollectorRegistry()
        self.batch_size = Histogram(
            "sensegate_batch_size",
            "Devices in a model call",
            buckets=(1, 2, 4, 8, 16, 32, 64),
            registry=registry,
        )
        self.latency = Histogram(
            "sensegate_latency_seconds",
            "From reading a burst of messages to publishing its events",
            buckets=_SECONDS,
            registry=registry,
        )

    def attach(self, pipelines: Pipelines) -> None:
        """Have them count here, so that no total falls at a reload or when a partition moves."""
        pipelines.outbox.found = self.events
        for name, engine in pipelines.engines.items():
            engine.dropped, engine.table.on_batch = self.dropped[name], self.batch_size.observe

    def accept(self, pipeline: str, lag_s: float) -> None:
        self.accepted[pipeline] += 1
        if abs(lag_s) < 86400:  # else it is the device's clock that is off
            self.lag_s[pipeline] = lag_s

    def refuse(self, topic: str, refusal: RefusedError) -> None:
        reason, now = refusal.reason, time.monotonic()
        self.refused[reason] += 1
        logged_at, logged = self._logged.get(reason, (-math.inf, 0))
        if now - logged_at >= LOG_EVERY_S:
            self._logged[reason] = now, self.refused[reason]
            self.causes[reason] = cause = f"{topic[:200]}: {str(refusal)[:400]}"
            unlogged = self.refused[reason] - logged - 1
            more = f" (and {unlogged} more since the last line)" if unlogged else ""
            log.warning("refused (%s) %s%s", reason, cause, more)

    def problems(self) -> list[str]:
        """Why the gateway is not healthy. Safe to call from any thread."""
        stuck = time.monotonic() - self.progressed > STUCK_S
        return ["the main loop is stuck"] if stuck else self.troubles
