"""Keeps the mirror up to date with the config's wearers and, in an outage, the store's alarms."""

import logging
import math
import time
from contextlib import suppress
from pathlib import Path

from starlette.concurrency import run_in_threadpool

from sensegate.errors import SensegateError
from sensegate.pipelines.config import Config, load_config
from sensegate.pipelines.wearers import wearer_names
from sensegate.web import stored
from sensegate.web.mirror import Mirror

READ_EVERY_S = 2.0

log = logging.getLogger(__name__)


class LocalFiles:
    def __init__(self, config: Config, config_file: Path, mirror: Mirror) -> None:
        self.config, self.config_file, self._mirror = config, config_file, mirror
        self._config_modified = config_file.stat().st_mtime_ns
        self._read_at = -math.inf
        mirror.wearers = wearer_names(config.wearers)

    async def refresh(self) -> None:
        if time.monotonic() - self._read_at < READ_EVERY_S:
            return
        self._read_at = time.monotonic()
        self._reload_config()
        if self._mirror.link(time.monotonic()).level != "online":
            await self._recall_incidents()

    def _reload_config(self) -> None:
        """A watch can pass to another wearer, and an alarm must then show the new name."""
        try:
            modified = self.config_file.stat().st_mtime_ns
        except OSError:
            return
        if modified == self._config_modified:
            return
        self._config_modified = modified
        try:
            self.config = load_config(self.config_file)
        except (SensegateError, OSError) as error:
            log.warning("the config has changed but can't be read, so the old one stays: %s", error)
        self._mirror.wearers = wearer_names(self.config.wearers)

    async def _recall_incidents(self) -> None:
        incidents = self._mirror.incidents
        known = [incident.id for incident in incidents.open()]
        with suppress(SensegateError):  # the store may be on another machine
            found = await run_in_threadpool(stored.read_incidents, self.config.state_dir, known)
            current = [each for each in found if each.key[0] in self.config.pipelines]
            incidents.recall(current, time.monotonic())
