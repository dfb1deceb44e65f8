"""notify's process: one loop owns the decisions, and threads do all that can block."""

import logging
import os
import queue
import secrets
import signal
import stat
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec

from sensegate.errors import SensegateError
from sensegate.mqtt.broker import Broker
from sensegate.notify.broker_link import BrokerLink, BrokerMessage, Connected, Lost
from sensegate.notify.dead_mans_switch import DeadMansSwitch
from sensegate.notify.decisions.buttons import reply_topic
from sensegate.notify.decisions.dispatch import Attempt
from sensegate.notify.decisions.notifier import Notifier, SharedMemory
from sensegate.notify.decisions.wearer_watch import WearerMemory
from sensegate.notify.memory_files import MemoryFiles
from sensegate.notify.replies import Replies
from sensegate.notify.services import destinations
from sensegate.pipelines.config import Config
from sensegate.pipelines.wearers import Wearer
from sensegate.process import notify_systemd, sole_owner

TURN_S = 0.25
SENDING_S = 6.0  # to finish messages; the gateway kills a child 10 s after asking it to stop
HANDOVER_S = 10.0  # how long a new notify waits for an old one to give up the folder
HANDOVER_POLL_S = 0.05
SHARED = "shared"

log = logging.getLogger(__name__)


def run(config: Config, brokers: Sequence[Broker], gateway_pid: int | None = None) -> None:
    """Serve until SIGINT or SIGTERM. `gateway_pid` is the parent's, if that is the gateway."""

    def gateway_crashed() -> bool:
        return gateway_pid not in (None, os.getppid())

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    folder = config.notify.state_dir or config.state_dir / "notify"
    with _taken_over(folder):
        process = NotifyProcess(config, brokers, MemoryFiles(folder))
        notify_systemd("READY=1")
        while not (stop.is_set() or gateway_crashed()):
            process.turn()
            notify_systemd("WATCHDOG=1")
        if not gateway_crashed():
            process.close()
            return
    _outlive_gateway(process, folder, stop)


def _outlive_gateway(process: "NotifyProcess", folder: Path, stop: threading.Event) -> None:
    """Tell the contacts, and go on ringing until someone answers or a new notify takes over."""
    log.error("the gateway has crashed: notify goes on while it has someone to tell")
    _release_output_pipes()
    process.note_gateway_crash()
    with suppress(SensegateError):  # a new notify has the folder
        while True:
            with sole_owner(folder):
                process.turn_until_sent()
                if stop.is_set() or not process.has_someone_to_tell():
                    process.close()
                    return
            time.sleep(TURN_S)  # with the folder free


def _release_output_pipes() -> None:
    """Whatever restarts the gateway may first wait for the end of its output, as `| tee` does."""
    with Path(os.devnull).open("w") as nowhere:
        for descriptor in (1, 2):
            if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                os.dup2(nowhere.fileno(), descriptor)


@contextmanager
def _taken_over(folder: Path) -> Iterator[None]:
    deadline = time.monotonic() + HANDOVER_S
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(sole_owner(folder))
                break
            except SensegateError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(HANDOVER_POLL_S)
        yield


def _former_devices(
    wearers: dict[str, Wearer], shared: SharedMemory, files: MemoryFiles
) -> list[tuple[str, Wearer]]:
    """A renamed pipeline or a replaced device must not end the ringing for an open incident."""
    in_use = {wearer.device for wearer in wearers.values()}
    return [
        (name, msgspec.structs.replace(wearers[name], device=device))
        for device, name in shared.worn_by.items()
        if name in wearers
        and device not in in_use
        and any(case.open for case in files.load(device, WearerMemory()).cases.values())
    ]


class NotifyProcess:
    def __init__(self, config: Config, brokers: Sequence[Broker], files: MemoryFiles) -> None:
        self._topics, self._files = config.topics, files
        self._destinations = destinations(config.wearers)
        self._inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._published: dict[str, bytes] = {}
        self._lost: str | None = None
        shared = files.load(SHARED, SharedMemory(secrets.token_hex(32)))
        former = _former_devices(config.wearers, shared, files)
        self._keys = {each.device: each.key for _, each in (*config.wearers.items(), *former)}
        memories = {device: files.load(device, WearerMemory()) for device in self._keys}
        self._memories: dict[str, object] = {SHARED: shared, **memories}
        # Unix time at the start, but proof against a clock that is set later, or was set back.
        self._epoch = max(time.time(), files.latest) - time.monotonic()
        services = {url: each.service for url, each in self._destinations.items()}
        self._notifier = Notifier(
            config.wearers,
            services,
            config.notify.outage_after_s,
            shared,
            memories,
            self._now(),
            former,
        )
        self._switch = DeadMansSwitch(config.notify.ping) if config.notify.ping else None
        self._reply_topic = reply_topic(shared.secret)
        servers = {
            each.ntfy.address: each.ntfy for each in self._destinations.values() if each.ntfy
        }
        on_reply = partial(self._post, self._on_reply)
        self._replies = [Replies(each, self._reply_topic, on_reply) for each in servers.values()]
        for replies in self._replies:
            threading.Thread(target=replies.run, daemon=True).start()
        topics = self._topics
        self._devices = {topics.state(*key): device for device, key in self._keys.items()}
        filters = [*self._devices, topics.status, topics.report, topics.notify_status]
        on_broker = partial(self._post, self._on_broker)
        self._link = BrokerLink(brokers, filters, topics.notify_status, on_broker)

    def turn(self) -> None:
        # Read before the inbox, which by then holds every reply that was caught up on.
        replies_read = all(each.caught_up for each in self._replies)
        self._read_inbox()
        notifier, now = self._notifier, self._now()
        if replies_read:
            notifier.replies_read()
        attempts, commands = notifier.due(now), notifier.commands(now)
        for device, command in commands:
            topic = self._topics.command(*self._keys[device])
            self._link.publish(topic, msgspec.json.encode(command))
        for attempt in attempts:
            threading.Thread(target=self._send, args=[attempt], daemon=True).start()
        self._files.save(self._memories, now)
        self._publish_who_was_told(round(time.time() - self._now()))
        if self._switch:
            self._switch.tick(notifier.is_healthy(now), now)

    def turn_until_sent(self) -> None:
        """Take turns until no message is on its way, so that a new notify would repeat none."""
        deadline = time.monotonic() + SENDING_S
        self.turn()
        while not self._notifier.idle and time.monotonic() < deadline:
            self.turn()

    def note_gateway_crash(self) -> None:
        self._notifier.gateway_crashed(self._now())

    def has_someone_to_tell(self) -> bool:
        return self._notifier.has_someone_to_tell(self._now())

    def close(self) -> None:
        """Let the messages that are on their way finish, so that a restart doesn't repeat them."""
        deadline = time.monotonic() + SENDING_S
        while not self._notifier.idle and time.monotonic() < deadline:
            self._read_inbox()
        self._files.save(self._memories, self._now())
        self._link.close()

    def _now(self) -> float:
        return self._epoch + time.monotonic()

    def _post(self, handler: Callable[..., object], *arguments: object) -> None:
        self._inbox.put(partial(handler, *arguments))

    def _read_inbox(self) -> None:
        with suppress(queue.Empty):
            self._inbox.get(timeout=TURN_S)()
        for _ in range(self._inbox.qsize()):
            self._inbox.get()()

    def _on_broker(self, news: Connected | Lost | BrokerMessage) -> None:
        if isinstance(news, BrokerMessage):
            self._hear(news)
        elif isinstance(news, Connected):
            log.info("notify is connected to %r; wearers: %d", news.broker, len(self._keys))
            self._lost, self._published = None, {}
            self._notifier.connected(self._now())
            self._link.publish(self._topics.notify_status, "online", retain=True)
        else:
            if self._lost is None:
                log.warning("notify: %s; trying again", news.why)
            self._lost = news.why
            self._notifier.disconnected(news.why)

    def _hear(self, heard: BrokerMessage) -> None:
        notifier, now = self._notifier, self._now()
        if heard.topic == self._topics.notify_status:
            if heard.payload == b"offline":  # an earlier connection's will
                self._link.publish(heard.topic, "online", retain=True)
            return
        notifier.hear_gateway(now)
        if heard.topic == self._topics.status:
            notifier.hear_status(heard.payload.decode(errors="replace"))
        elif heard.topic == self._topics.report:
            notifier.hear_report(heard.payload)
        elif device := self._devices.get(heard.topic):
            notifier.watches[device].hear(heard.payload, now)

    def _on_reply(self, reply_id: str, token: str) -> None:
        if name := self._notifier.hear_reply(reply_id, token, self._now()):
            log.info("%s tapped %s", name, token.partition(".")[0])

    def _send(self, attempt: Attempt) -> None:
        message = attempt.message
        failure = self._destinations[message.to.url].send(message, self._reply_topic)
        self._post(self._on_sent, attempt, failure)

    def _on_sent(self, attempt: Attempt, failure: str | None) -> None:
        to, title = attempt.message.to.name, attempt.message.words.title
        if failure:
            log.warning("could not tell %s %r: %s", to, title, failure)
        else:
            log.info("told %s %r", to, title)
        self._notifier.finish(attempt, failure, self._now())

    def _publish_who_was_told(self, clock_offset_s: float) -> None:
        shared = [self._files.problem, *(each.problem for each in self._replies)]
        for device, key in self._keys.items():
            notified = self._notifier.notified(device, clock_offset_s)
            notified.problems.extend(filter(None, shared))
            if (payload := msgspec.json.encode(notified)) != self._published.get(device):
                self._published[device] = payload
                self._link.publish(self._topics.notified(*key), payload, retain=True)
