"""The daemon's life: start, stay connected, reload, report and stop."""

import gc
import hashlib
import logging
import time
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec

from sensegate.core.engine import Engine
from sensegate.errors import SensegateError
from sensegate.gateway.children import Children
from sensegate.gateway.embedded import start_broker
from sensegate.gateway.hearing import Hearing
from sensegate.gateway.programs import programs
from sensegate.gateway.session import Session
from sensegate.gateway.workers import WorkerPool
from sensegate.logs import start_logging
from sensegate.mqtt.connection import DisconnectedError, wait
from sensegate.pipelines.config import Config, build_engines, load_config
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.metrics import serve_metrics
from sensegate.pipelines.publisher import Publisher
from sensegate.process import Signals, notify_systemd, sole_owner
from sensegate.storage.durable import DurablePipelines

FIRST_RETRY_S, LAST_RETRY_S = 0.1, 5.0
REPORT_EVERY_S = 5.0
REPEAT_EVERY_S = 15.0  # an unchanged report, as a sign of life: a broker may have saved `online`
CHECK_HEARING_EVERY_S = 1.0
OVERLOAD = 0.95
FIXED_KEYS = ("mqtt", "state_dir", "prefix", "workers", "metrics")
DAY_S = 86400

log = logging.getLogger(__name__)


def run(path: Path) -> None:
    """Serve until SIGINT or SIGTERM."""
    signals, config = Signals(), load_config(path)
    start_logging(config.log_format)
    # A full collection walks every stream, which holds alarms up for 0.1 s at 3,000 of them.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    config.mqtt.check()
    engines = build_engines(config)
    with ExitStack() as stack:
        stack.enter_context(sole_owner(config.state_dir))
        broker = stack.enter_context(Children())  # apart, so that it outlasts the others
        if config.mqtt.embedded:
            start_broker(config.mqtt, config.state_dir / "broker", broker)
        children = stack.enter_context(Children())
        children.run(programs(path, config))
        pipelines = DurablePipelines(config.state_dir, engines, config.history_days * DAY_S)
        workers = stack.enter_context(closing(WorkerPool(config.workers)))
        daemon = Daemon(path, config, pipelines, signals, workers, broker, children)
        if config.metrics:
            stack.enter_context(serve_metrics(config.metrics, daemon.counters, lambda: [pipelines]))
        daemon.serve()
        pipelines.close()  # not after a crash, when the journal is safer than the engines
    log.info("stopped")


class Daemon:
    def __init__(
        self,
        path: Path,
        config: Config,
        pipelines: DurablePipelines,
        signals: Signals,
        workers: WorkerPool,
        broker: Children,
        children: Children,
    ) -> None:
        self.counters = Counters()
        self._path, self._config, self._pipelines = path, config, pipelines
        self._signals, self._workers = signals, workers
        self._broker, self._children = broker, children
        self._session: Session | None = None
        self._v5 = config.mqtt.protocol != "3.1.1"
        self._offline: str | None = "not connected yet"
        self._logged: set[str] = set()
        self._retry_s = FIRST_RETRY_S
        self._report, self._repeat_at, self._hearing_due = b"", 0.0, 0.0
        self._reported_at, self._idle_s = time.monotonic(), 0.0
        self._adopt(pipelines.engines)

    def serve(self) -> None:
        # Ready even without a broker: its absence is no reason for systemd to give up on us.
        notify_systemd("READY=1")
        while not self._signals.stop:
            if self._signals.reload:
                self._signals.reload = False
                self._reload()
            try:
                self._turn()
            except DisconnectedError as error:
                self._lose(error)
            self._watch()
        notify_systemd("STOPPING=1")
        if self._session:
            self._session.close()

    def _turn(self) -> None:
        if self._session is None:
            self._session, self._report = self._connect(), b""
        began = time.monotonic()
        self._session.wait(1.0, self._signals.wake_fd)
        self._idle_s += time.monotonic() - began
        self._session.turn()
        if self._session.online and self._offline:
            self._offline, self._retry_s = None, FIRST_RETRY_S
            self._logged.clear()
            for drawback in self._session.publisher.limits.drawbacks():
                log.warning("%s", drawback)

    def _connect(self) -> Session:
        config = self._config
        # Stable, so that the broker keeps our queue; and short enough for any broker.
        place = hashlib.sha256(f"{config.prefix} {config.state_dir.resolve()}".encode())
        client_id = config.mqtt.client_id or f"sensegate{place.hexdigest()[:12]}"
        try:
            return Session(config, self._pipelines, self.counters, client_id, self._v5)
        except (SensegateError, OSError) as error:
            raise DisconnectedError(str(error)) from error

    def _lose(self, error: DisconnectedError) -> None:
        """The engines stand still meanwhile, since no device can be heard."""
        if self._session:
            self._session.abort()
            if self._pipelines.dirty or self._pipelines.urgent:
                self._pipelines.commit()
        self._session, self._offline = None, str(error)
        self._hearing.disconnected()
        free = self._config.mqtt.protocol is None
        trying_older = free and error.try_other_protocol and self._v5
        if free:  # each new try starts from MQTT 5, in case the broker was only restarting
            self._v5 = not trying_older
        if not trying_older:
            if self._offline not in self._logged:
                self._logged.add(self._offline)
                log.warning("%s; trying again", self._offline)
            self._assess()
            wait([], self._retry_s, self._signals.wake_fd)
            self._idle_s += self._retry_s
            self._retry_s = min(2 * self._retry_s, LAST_RETRY_S)

    def _reload(self) -> None:
        try:
            config = load_config(self._path)
            for key in FIXED_KEYS:
                if getattr(config, key) != getattr(self._config, key):
                    raise SensegateError(f"a change of `{key}` needs a restart")
            children = programs(self._path, config)
            self._pipelines.replace(build_engines(config))
        except (SensegateError, OSError) as error:
            log.error("not reloaded, so the old config runs on: %s", error)
            return
        self._config, self._pipelines.history_s = config, config.history_days * DAY_S
        start_logging(config.log_format)
        self._adopt(self._pipelines.engines)
        self._children.run(children)
        if self._session:
            self._session.reconfigure(config)
        log.info("reloaded")

    def _adopt(self, engines: dict[str, Engine]) -> None:
        self.counters.attach(self._pipelines)
        self._hearing = Hearing(self._config, self._pipelines, self.counters)
        for name, engine in engines.items():
            engine.table.workers = self._workers
            log.info("pipeline %s: %s, %d devices", name, engine.bundle.id, len(engine))

    def _watch(self) -> None:
        now = self.counters.progressed = time.monotonic()
        elapsed_s = now - self._reported_at
        if elapsed_s >= REPORT_EVERY_S:
            load = max(1 - self._idle_s / elapsed_s, 0.0)
            if load > OVERLOAD >= self.counters.load:
                log.warning("at full load: falls go first, and the rest waits at the broker")
            self.counters.load, self._reported_at, self._idle_s = load, now, 0.0
            notify_systemd("WATCHDOG=1")
        self._broker.supervise()
        self._children.supervise()
        publisher = self._session.publisher if self._session and self._session.online else None
        if publisher and now >= self._hearing_due:
            self._hearing_due = now + CHECK_HEARING_EVERY_S
            self._hearing.check(publisher, now)
        changed = self._assess()
        if publisher and (changed or self._reported_at == now or not self._report):
            self._publish_report(publisher, now)

    def _publish_report(self, publisher: Publisher, now: float) -> None:
        report, topics = msgspec.json.encode(self._summary()), self._config.topics
        if report != self._report or now >= self._repeat_at:
            self._report, self._repeat_at = report, now + REPEAT_EVERY_S
            publisher.retain(topics.report, report)
            if not publisher.limits.retain:
                publisher.retain(topics.status, "online")

    def _assess(self) -> bool:
        """Bring the list of troubles up to date, and say whether it changed."""
        troubles = [each for each in (self._offline, self._pipelines.trouble) if each]
        troubles += self._session.publisher.problems if self._session else []
        troubles += self._broker.problems + self._children.problems + self._hearing.problems
        if troubles == self.counters.troubles:
            return False
        self.counters.troubles = troubles
        notify_systemd(f"STATUS={'; '.join(troubles) or 'online'}".replace("\n", " "))
        return True

    def _summary(self) -> dict[str, object]:
        counters, pipelines = self.counters, self._pipelines
        return {
            "problems": counters.troubles,
            "damaged_store": pipelines.set_aside and pipelines.set_aside.name,
            "load": round(counters.load, 2),
            "pipelines": {
                name: {
                    "model": engine.bundle.id,
                    "devices": len(engine),
                    "messages": counters.accepted[name],
                    "lag_s": round(float(counters.lag_s[name]), 2)
                    if name in counters.lag_s
                    else None,
                    "dropped_samples": engine.dropped,
                    "hears_nothing": self._hearing.causes.get(name),
                }
                for name, engine in pipelines.engines.items()
            },
            "refused": {
                reason: {"count": count, "latest": counters.causes[reason]}
                for reason, count in counters.refused.items()
            },
            "shed_events": pipelines.outbox.shed,
            "unheard_wearers": [
                wearer.device
                for wearer in self._config.wearers.values()
                if wearer.key[1] not in pipelines.engines[wearer.key[0]]
            ],
        }
