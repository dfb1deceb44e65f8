"""Pinging an outside service that raises its own alarm when the pings stop, as in a power cut."""

import logging
import threading
from urllib.parse import urlsplit

import requests

EVERY_S = 60.0  # healthchecks.io takes five a minute
TIMEOUT_S = 10.0

log = logging.getLogger(__name__)


class DeadMansSwitch:
    """It is driven from notify's own loop, so the pings also stop if that loop hangs."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._urls = {
            True: url,
            False: parts._replace(path=f"{parts.path.rstrip('/')}/fail").geturl(),
        }
        self._pinged_at = -EVERY_S
        self._healthy, self._failing = True, False

    def tick(self, healthy: bool | None, now: float) -> None:
        if healthy is None:
            return
        # A change is sent sooner, but still within the service's limit.
        if now - self._pinged_at >= (EVERY_S if healthy == self._healthy else EVERY_S / 4):
            self._pinged_at, self._healthy = now, healthy
            threading.Thread(target=self._ping, args=[self._urls[healthy]], daemon=True).start()

    def _ping(self, url: str) -> None:
        try:
            with requests.get(url, timeout=TIMEOUT_S, stream=True) as response:
                failure = None if response.ok else f"it answered HTTP {response.status_code}"
        except (requests.RequestException, ValueError):
            failure = "no connection"
        if failure and not self._failing:
            log.warning("can't ping the dead man's switch: %s", failure)
        self._failing = bool(failure)
