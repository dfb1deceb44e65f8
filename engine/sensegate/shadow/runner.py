"""Runs the shadow models on a subscription of their own, and publishes nothing."""

import logging
import math
import signal
import time
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import chain

from sensegate.core.detectors.base import Trace
from sensegate.core.events import Command
from sensegate.mqtt.listening import Heard, listen
from sensegate.mqtt.packets import Delivery
from sensegate.pipelines.config import Config, build_engines
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.owner import Key, Pipelines
from sensegate.pipelines.router import Router
from sensegate.shadow.store import ShadowStore, Span, run_name
from sensegate.storage.history_clock import SETTLE_S

MAX_LAG_S = 20.0  # older messages are skipped, so a slow model can't fill the memory
HUNG_S = 120  # the kernel ends a process whose turn takes this long, and the daemon restarts it
SAVE_EVERY_S = 30.0  # and at each event
WARN_EVERY_S = 600.0
MESSAGES_A_POLL = 256
DAY_S = 86400

log = logging.getLogger(__name__)


def shadow_config(config: Config) -> Config:
    """A config whose pipelines are the shadows, under the names of those that they shadow."""
    return Config(pipelines=config.shadows(), mqtt=config.mqtt, prefix=config.prefix)


def serve(config: Config) -> None:
    """Until SIGINT."""
    with closing(ShadowStore(config.state_dir)) as store:
        runner = ShadowRunner(config, store)
        # At QoS 0 and with no session, the broker holds nothing back for a shadow that is slow.
        for turn, messages in enumerate(listen(config.mqtt, runner.filters, qos=0)):
            if not turn:
                log.info("shadowing %s", ", ".join(config.shadows()))
            signal.alarm(HUNG_S)
            runner.hear(messages, time.time())
        runner.save()


class _ShadowPipelines(Pipelines):
    def command(self, pipeline: str, device: str, command: Command, now: float) -> None:
        """Answers are about the first model's alarms, but a pause holds for both."""
        if command.command in ("pause", "resume"):
            super().command(pipeline, device, command, now)


class ShadowRunner:
    def __init__(self, config: Config, store: ShadowStore) -> None:
        shadows = shadow_config(config)
        self.filters = {route.topic_filter for route in shadows.routes()}
        self.filters |= {config.topics.command(name) for name in shadows.pipelines}
        self._store, self._history_s = store, config.history_days * DAY_S
        self._pipelines = _ShadowPipelines(engines := build_engines(shadows))
        self._router = Router(shadows, self._pipelines, Counters())
        self._runs = {name: run_name(engine) for name, engine in engines.items()}
        self._spans: dict[Key, list[Span]] = {}  # scored since the last save
        self._saved_at = self._warned_at = -math.inf
        self._began, self._oldest = time.monotonic(), store.oldest() or time.time()
        for name, engine in engines.items():
            engine.on_trace = partial(self._note_scored, name)

    def hear(self, messages: Iterable[Heard], now: float) -> None:
        """Take the messages that arrived before `now`."""
        for count, message in enumerate(messages, 1):
            if time.time() - message.at <= MAX_LAG_S:
                delivery = Delivery(message.topic, message.payload, retain=message.retained)
                self._router.route(delivery, message.at)
            elif now - self._warned_at > WARN_EVERY_S:
                self._warned_at = now
                log.warning("the shadow is over %g s behind, and skips samples", MAX_LAG_S)
            if count % MESSAGES_A_POLL == 0:
                self._pipelines.poll(message.at)
        self._pipelines.poll(now)
        if self._pipelines.urgent or abs(now - self._saved_at) > SAVE_EVERY_S:
            self.save()

    def save(self) -> None:
        self._saved_at = now = time.time()
        self._pipelines.take_touched()
        self._pipelines.take_commanded()
        events = self._pipelines.take_changes().events
        spans, self._spans = self._spans, {}
        self._store.add(self._runs, events, chain(*spans.values()), now)
        # The clock may have jumped, so old rows go at no more than twice the pace of real time.
        running_s = time.monotonic() - self._began - SETTLE_S
        self._store.prune(min(now - self._history_s, self._oldest + 2 * running_s))

    def _note_scored(self, pipeline: str, device: str, trace: Trace) -> None:
        if not len(trace.y):
            return
        start, end = trace.t.item(trace.first), trace.t.item(trace.first + len(trace.y) - 1)
        spans, reach_s = self._spans.setdefault((pipeline, device), []), trace.manifest.gap_s
        if spans and spans[-1].start <= start <= spans[-1].end + reach_s:
            spans[-1] = spans[-1]._replace(end=max(end, spans[-1].end))
        else:
            spans.append(Span(pipeline, device, start, end, reach_s))
