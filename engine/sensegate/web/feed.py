"""The dashboard's connection to the broker. Only the server's event loop touches the mirror."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
import paho.mqtt.client as mqtt

from sensegate.core.events import Command
from sensegate.errors import SensegateError
from sensegate.mqtt.broker import connected
from sensegate.pipelines.config import Config
from sensegate.pipelines.live_traces import Key
from sensegate.web.mirror import Mirror

RENEW_EVERY_S = 2.0
RETRY_S = 1.0
LOG_EVERY_S = 10.0

log = logging.getLogger(__name__)


class Feed:
    def __init__(self, config: Config, mirror: Mirror) -> None:
        self.config, self._mirror = config, mirror
        self._client: mqtt.Client | None = None
        self._stopping, self._dropped = threading.Event(), threading.Event()
        self._log_at = 0.0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._stay_connected, daemon=True).start()
        renewing = asyncio.create_task(self._keep_renewing())
        try:
            yield
        finally:
            renewing.cancel()
            self._stopping.set()
            self._dropped.set()

    def renew_lease(self) -> None:
        """Ask the gateway to keep sending rosters, and the signals of devices with open pages."""
        if self._client and (request := self._mirror.request(time.monotonic())):
            self._client.publish(self.config.topics.trace_requests, msgspec.json.encode(request))

    def command(self, key: Key, command: Command) -> None:
        if self._client is None:
            raise SensegateError("the broker can't be reached")
        topic = self.config.topics.command(*key)
        self._client.publish(topic, msgspec.json.encode(command), qos=1)

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(RENEW_EVERY_S)
            self.renew_lease()
            if self._client and (topics := self._mirror.missing_states()):
                self._client.subscribe([(topic, 0) for topic in topics])
                self._client.unsubscribe(topics)

    def _stay_connected(self) -> None:
        with suppress(RuntimeError):  # the event loop has closed
            while not self._stopping.is_set():
                try:
                    self._listen()
                except (SensegateError, OSError) as error:
                    self._loop.call_soon_threadsafe(self._on_lost, str(error))
                self._stopping.wait(RETRY_S)

    def _listen(self) -> None:
        with connected(self.config.mqtt) as client:
            self._dropped.clear()
            # A second `on_connect` is paho's own reconnection, which has no subscriptions.
            client.on_connect = client.on_disconnect = lambda *_: self._dropped.set()
            client.on_message = lambda _client, _data, message: self._hand_to_loop(message)
            self._loop.call_soon_threadsafe(self._on_connected, client)
            if not self._stopping.is_set():
                self._dropped.wait()
        raise SensegateError(f"the connection to {self.config.mqtt!r} was lost")

    def _hand_to_loop(self, message: mqtt.MQTTMessage) -> None:
        if not self._stopping.is_set():
            self._loop.call_soon_threadsafe(self._hear, message)

    def _on_connected(self, client: mqtt.Client) -> None:
        self._client = client
        self._mirror.connected(time.monotonic())
        client.subscribe([(topic, 0) for topic in self._mirror.topics()])

    def _on_lost(self, why: str) -> None:
        self._client = None
        self._mirror.disconnected(why)

    def _hear(self, message: mqtt.MQTTMessage) -> None:
        now = time.monotonic()
        try:
            self._mirror.hear(message.topic, bytes(message.payload), message.retain, now)
        except (ValueError, RecursionError) as error:
            if now >= self._log_at:
                self._log_at = now + LOG_EVERY_S
                log.warning("ignored a message on %.200r: %.200r", message.topic, str(error))
        if message.topic == self.config.topics.status:
            self.renew_lease()
