"""Whether the gateway can hear its devices, and the likely cause if a pipeline hears nothing.

Mosquitto grants a subscription that its ACL forbids, and then sends nothing. So when one of our own
topics is quiet, we publish an empty message to it and wait for the echo. Other programs' topics are
not ours to write to, so there only a device's message proves the path.
"""

import logging
import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

from sensegate.mqtt.topics import PROBE
from sensegate.pipelines.config import Config
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.owner import Pipelines
from sensegate.pipelines.publisher import Publisher

QUIET_S = 20.0  # before a topic is tested
ECHO_WITHIN_S = 5.0  # of the broker's acknowledgement
RETEST_S = 60.0

Verdict = Literal[
    "unknown",
    "works",
    "deaf",  # an MQTT 5 broker said that it took the probe, and never sent it back
    "untestable",  # we may not publish there, and some brokers disconnect a client that tries
]

log = logging.getLogger(__name__)


@dataclass
class _Path:
    verdict: Verdict = "unknown"
    sent_at: float = -math.inf
    pending: bool = False
    taken_at: float | None = None
    echoes: int = 0  # counted before this probe


@dataclass
class _Quiet:
    """A time in which a pipeline has accepted nothing, and its counts when that began."""

    since: float
    accepted: int
    arrived: int


class Hearing:
    """Times are from a monotonic clock."""

    def __init__(self, config: Config, pipelines: Pipelines, counters: Counters) -> None:
        self.problems: list[str] = []
        self.causes: dict[str, str] = {}  # by pipeline, for each that hears nothing
        self._config, self._pipelines, self._counters = config, pipelines, counters
        self._filters: dict[str, list[str]] = {name: [] for name in config.pipelines}
        for route in config.routes():
            self._filters[route.pipeline].append(route.topic_filter)
        self._commands = _Path()
        self._paths = {
            name: _Path()
            for name, filters in self._filters.items()
            if config.topics.samples(name) in filters
        }
        self._quiet: dict[str, _Quiet] = {}
        self._online_at: float | None = None
        self._now = 0.0

    def disconnected(self) -> None:
        self.problems, self.causes, self._quiet, self._online_at = [], {}, {}, None
        for path in (self._commands, *self._paths.values()):
            if path.pending:
                path.verdict, path.pending = "untestable", False

    def check(self, publisher: Publisher, now: float) -> None:
        """Call it about once a second while online."""
        topics, problems, causes = self._config.topics, [], {}
        self._now, self._online_at = now, self._online_at or now
        if now - self._online_at >= QUIET_S:
            self._test(self._commands, topics.command(PROBE, PROBE), publisher)
        if self._commands.verdict == "deaf":
            problems.append(f"no alarm can be answered: {self._forbidden(topics.command())}")
        for name in self._filters:
            quiet = self._quiet_time(name, now)
            if (path := self._paths.get(name)) and now - quiet.since >= QUIET_S:
                self._test(path, topics.samples(name, PROBE), publisher)
            if explanation := self._explain(name, quiet, now):
                causes[name], is_problem = explanation
                said = f"pipeline {name} hears nothing: {causes[name]}"
                problems += [said] if is_problem else []
                if causes[name] != self.causes.get(name):
                    log.log(logging.WARNING if is_problem else logging.INFO, "%s", said)
        self.problems, self.causes = problems, causes

    def _quiet_time(self, name: str, now: float) -> _Quiet:
        accepted, quiet = self._counters.accepted[name], self._quiet.get(name)
        if quiet is None or quiet.accepted != accepted:
            if quiet and name in self._paths and self._paths[name].verdict == "deaf":
                self._paths[name] = _Path()
            quiet = self._quiet[name] = _Quiet(now, accepted, self._counters.arrived[name])
        return quiet

    def _test(self, path: _Path, topic: str, publisher: Publisher) -> None:
        echoes = self._counters.echoes[topic]
        if path.pending:
            late = path.taken_at is not None and self._now - path.taken_at > ECHO_WITHIN_S
            if echoes > path.echoes:
                path.verdict, path.pending = "works", False
            elif late and self._counters.load < 0.5:  # or it may be behind a backlog
                path.verdict, path.pending = "deaf" if publisher.told_refusals else "unknown", False
        elif path.verdict != "untestable" and self._now - path.sent_at >= RETEST_S:
            path.pending, path.sent_at, path.taken_at, path.echoes = True, self._now, None, echoes
            publisher.probe(topic, partial(self._on_answer, path))

    def _on_answer(self, path: _Path, refusal: str | None) -> None:
        path.taken_at = self._now
        if refusal:
            path.verdict, path.pending = "untestable", False

    def _explain(self, name: str, quiet: _Quiet, now: float) -> tuple[str, bool] | None:
        """The cause, and whether it makes the gateway unhealthy.

        If the path works, or has worked, it is for the devices' own health to say they are silent.
        """
        engine, path = self._pipelines.engines[name], self._paths.get(name)
        filters, never = " or ".join(self._filters[name]), not quiet.accepted
        if path and path.verdict == "deaf":
            return self._forbidden(self._config.topics.samples(name)), True
        patience_s = max(QUIET_S + 2 * ECHO_WITHIN_S, engine.settings.silence_s * bool(len(engine)))
        if now - quiet.since < patience_s:
            return None
        if self._counters.arrived[name] > quiet.arrived:
            channels = ", ".join(engine.bundle.manifest.channels)
            cause = f"messages arrive on {filters}, but are refused or have none of {channels}"
            return f"{cause}. `sensegate doctor` shows what they hold", never
        if path and path.verdict == "works" and len(self._filters[name]) == 1:
            return f"the path from {filters} works, so no device is sending there", False
        return f"either no device sends to {filters}, or {self._forbidden(filters)}", never

    def _forbidden(self, topic_filter: str) -> str:
        user = self._config.mqtt.username or "the gateway"
        return f"the broker's ACL doesn't let {user} read {topic_filter}"
