"""`/metrics` for Prometheus, and `/health` for whatever restarts things."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import fmean
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sensegate.errors import SensegateError
from sensegate.pipelines.config import Metrics
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.owner import Pipelines

Counts = CounterMetricFamily
Levels = GaugeMetricFamily
Owners = Callable[[], list[Pipelines]]  # a gateway has one, and a worker one for each partition


class _Readings(Collector):
    """Read at each scrape, so that the hot path only adds to plain counters."""

    def __init__(self, counters: Counters, owners: Owners) -> None:
        self._counters, self._owners = counters, owners

    def collect(self) -> Iterable[Metric]:
        counters, owners = self._counters, self._owners()
        devices: Counter[str] = Counter()
        coverage: dict[str, list[float]] = defaultdict(list)
        for owner in owners:
            for name, engine in owner.engines.items():
                coverage[name] += engine.coverage()
            devices.update({name: len(engine) for name, engine in owner.engines.items()})
        dropped = {
            (name, reason): count
            for name, reasons in dict(counters.dropped).items()
            for reason, count in dict(reasons).items()
        }
        means = {name: fmean(shares) for name, shares in coverage.items() if shares}
        least = {name: min(shares) for name, shares in coverage.items() if shares}
        shed = sum(owner.outbox.shed for owner in owners)
        waiting = sum(len(owner.outbox) for owner in owners)
        return [
            _family(Counts, "messages", "Messages taken", counters.accepted, "pipeline"),
            _family(Counts, "refused", "Messages refused", counters.refused, "reason"),
            _family(Counts, "dropped_samples", "Samples dropped", dropped, "pipeline", "reason"),
            _family(Counts, "events", "Events found", counters.events, "pipeline", "event_type"),
            _family(Counts, "shed_events", "Events that a full outbox shed", {(): shed}),
            _family(Levels, "devices", "Devices known", devices, "pipeline"),
            _family(Levels, "coverage", "Mean share of five minutes watched", means, "pipeline"),
            _family(
                Levels, "least_coverage", "That of the least watched device", least, "pipeline"
            ),
            _family(Levels, "lag_seconds", "Age of the latest sample", counters.lag_s, "pipeline"),
            _family(Levels, "outbox_depth", "Events that the broker lacks", {(): waiting}),
            _family(Levels, "load", "Share of the time spent working", {(): counters.load}),
            _family(Levels, "healthy", "1 if /health says so", {(): not counters.problems()}),
        ]


def _family(
    kind: type[Counts | Levels], name: str, text: str, values: Mapping[Any, float], *labels: str
) -> Metric:
    family = kind(f"sensegate_{name}", text, labels=labels)
    for key, value in dict(values).items():
        family.add_metric(key if isinstance(key, tuple) else [key], value)
    return family


@contextmanager
def serve_metrics(settings: Metrics, counters: Counters, owners: Owners) -> Iterator[None]:
    counters.registry.register(_Readings(counters, owners))
    ProcessCollector(registry=counters.registry)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._send(200, CONTENT_TYPE_LATEST, generate_latest(counters.registry))
            elif path == "/health":
                problems = counters.problems()
                body = msgspec.json.encode({"healthy": not problems, "problems": problems})
                self._send(503 if problems else 200, "application/json", body)
            else:
                self._send(404, "text/plain", b"try /metrics or /health\n")

        def _send(self, status: int, content_type: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    try:
        server = ThreadingHTTPServer((settings.host, settings.port), Handler)
    except OSError as error:
        address = f"{settings.host}:{settings.port}"
        raise SensegateError(f"can't serve metrics on {address}: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
