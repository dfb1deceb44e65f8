"""The dashboard's line to the broker. Only the server's event loop ever touches the mirror."""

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

ASK_EVERY_S = 2.0
RETRY_S = 1.0
LOG_EVERY_S = 10.0

log = logging.getLogger(__name__)


class Feed:
    def __init__(self, config: Config, mirror: Mirror) -> None:
        self._config, self._mirror = config, mirror
        self._client: mqtt.Client | None = None
        self._stopping, self._dropped = threading.Event(), threading.Event()
        self._log_at = 0.0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._stay_connected, daemon=True).start()
        asking = asyncio.create_task(self._keep_asking())
        try:
            yield
        finally:
            asking.cancel()
            self._stopping.set()
            self._dropped.set()

    def ask(self) -> None:
        """Take or renew the lease on the roster, and on the devices that are open."""
        if self._client and (request := self._mirror.request(time.monotonic())):
            self._client.publish(self._config.topics.trace_requests, msgspec.json.encode(request))

    def command(self, key: Key, command: Command) -> None:
        if self._client is None:
            raise SensegateError("the broker can't be reached")
        topic = self._config.topics.command(*key)
        self._client.publish(topic, msgspec.json.encode(command), qos=1)

    async def _keep_asking(self) -> None:
        while True:
            await asyncio.sleep(ASK_EVERY_S)
            self.ask()
            if self._client and (topics := self._mirror.missing_states()):
                self._client.subscribe([(topic, 0) for topic in topics])
                self._client.unsubscribe(topics)

    def _stay_connected(self) -> None:
        with suppress(RuntimeError):  # the event loop has closed
            while not self._stopping.is_set():
                try:
                    self._listen()
                except (SensegateError, OSError) as error:
                    self._loop.call_soon_threadsafe(self._lose, str(error))
                self._stopping.wait(RETRY_S)

    def _listen(self) -> None:
        with connected(self._config.mqtt) as client:
            self._dropped.clear()
            # A second `on_connect` is paho's own reconnection, which has no subscriptions.
            client.on_connect = client.on_disconnect = lambda *_: self._dropped.set()
            client.on_message = lambda _client, _data, message: self._post(message)
            self._loop.call_soon_threadsafe(self._gain, client)
            if not self._stopping.is_set():
                self._dropped.wait()
        raise SensegateError(f"the connection to {self._config.mqtt!r} was lost")

    def _post(self, message: mqtt.MQTTMessage) -> None:
        if not self._stopping.is_set():
            self._loop.call_soon_threadsafe(self._hear, message)

    def _gain(self, client: mqtt.Client) -> None:
        self._client = client
        self._mirror.connected(time.monotonic())
        client.subscribe([(topic, 0) for topic in self._mirror.topics()])

    def _lose(self, why: str) -> None:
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
        if message.topic == self._config.topics.status:
            self.ask()
