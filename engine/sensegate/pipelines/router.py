"""From an MQTT message to the pipelines that want it, or to a counted refusal."""

import math
import zlib
from functools import lru_cache
from typing import get_args

import msgspec
from msgspec import Struct

from sensegate.core.events import Command, CommandName
from sensegate.errors import RefusedError
from sensegate.formats.device_ids import check_device
from sensegate.formats.rival_sensors import Refuse, SensorChoice
from sensegate.formats.sources import DeviceSamples, TopicReader
from sensegate.formats.topic_filters import covers, widest, wildcards
from sensegate.mqtt.packets import Delivery
from sensegate.mqtt.topics import PROBE
from sensegate.pipelines.config import Config
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.live_traces import LiveTraces
from sensegate.pipelines.owner import Pipelines
from sensegate.pipelines.rate_limit import RateLimit

MAX_COMMAND_BYTES = 1024


class _Path(Struct):
    """One way from a topic into a pipeline."""

    pipeline: str
    place: int  # of its source in the config
    reader: TopicReader
    shared: bool  # the topic also carries lamps and switches, which are nobody's mistake


class Router:
    def __init__(self, config: Config, pipelines: Pipelines, counters: Counters) -> None:
        self.traces = LiveTraces(config.prefix, pipelines.engines)
        self._pipelines, self._counters = pipelines, counters
        self._topics = config.topics
        self._birth = config.discovery_prefix and f"{config.discovery_prefix}/status"
        self._rate_limits = {
            name: RateLimit(each.max_messages_per_s, pipelines.engines[name])
            for name, each in config.pipelines.items()
        }
        self._sensor_choices = {
            name: SensorChoice(pipelines.engines[name].settings.columns)
            for name in config.pipelines
        }
        self._home_assistant_started = False
        self._routes = config.routes()
        self._allowed = {n: p.allow for n, p in config.pipelines.items() if p.allow is not None}
        self._paths = lru_cache(maxsize=1 << 15)(self._find_paths)

    def subscriptions(self) -> list[list[str]]:
        """The filters of the session for alarms and commands, and of the one for the rest."""
        urgent = {self._topics.command(), *([self._birth] if self._birth else [])}
        urgent |= {each.topic_filter for each in self._routes if self._is_urgent(each.pipeline)}
        filters = (
            urgent | {self._topics.trace_requests} | {route.topic_filter for route in self._routes}
        )
        first = [f for f in widest(filters) if any(covers(f, each) for each in urgent)]
        return [first, [f for f in widest(filters) if f not in first]]

    def excuse(self, now: float, away_s: float) -> None:
        for rate_limit in self._rate_limits.values():
            rate_limit.expect_backlog(now, away_s)

    def take_home_assistant_start(self) -> bool:
        """Whether Home Assistant has started since the last call, and so needs discovery again."""
        started, self._home_assistant_started = self._home_assistant_started, False
        return started

    def route(self, message: Delivery, now: float) -> None:
        topic = message.topic
        try:
            if (paths := self._paths(topic)) and message.payload and not message.retain:
                self._samples(paths, message, now)
            elif topic.startswith(self._topics.published):
                return
            elif not message.payload and topic.endswith(PROBE):
                self._counters.echoes[topic] += 1
            elif topic == self._birth:
                self._home_assistant_started |= message.payload == b"online"
            elif message.retain:
                raise RefusedError("retained", "a retained message may be of any age")
            elif topic == self._topics.trace_requests:
                self.traces.request(message.payload, now)
            elif key := self._topics.address("command", topic):
                self._command(*key, message, now)
            else:
                self._samples(paths, message, now)
        except RefusedError as refusal:
            self._counters.refuse(topic, refusal)
        except Exception as error:  # noqa: BLE001 - redelivery would turn a crash into a loop
            self._counters.refuse(topic, RefusedError("internal", repr(error)))

    def _is_urgent(self, pipeline: str) -> bool:
        return self._pipelines.engines[pipeline].settings.has_alarms

    def _find_paths(self, topic: str) -> list[_Path]:
        """None for a topic of the gateway's own, though a wide filter may match that too."""
        topics = self._topics
        is_request = topic in (self._birth, topics.trace_requests)
        if is_request or topic.startswith(topics.published) or topics.address("command", topic):
            return []
        return [
            _Path(pipeline, place, source.reader(topic), source.format != "native")
            for place, (pipeline, source, topic_filter) in enumerate(self._routes)
            if wildcards(topic_filter, topic) is not None
        ]

    def _samples(self, paths: list[_Path], message: Delivery, now: float) -> None:
        repeat = None
        for path in paths:
            self._counters.arrived[path.pipeline] += 1
            parts, refusals = path.reader.read(message.payload, now)
            for part in parts:
                if part.samples.t is None and repeat is None:
                    repeat = self._is_repeat(message)
                try:
                    if not repeat:
                        self._push(path, part, now, refusals.append)
                except RefusedError as refusal:
                    refusals.append(refusal)
            for each in refusals:
                self._counters.refuse(message.topic, each)

    def _push(self, path: _Path, part: DeviceSamples, now: float, refuse: Refuse) -> None:
        name, device, samples = path.pipeline, part.device, part.samples
        if path.shared and not self._pipelines.engines[name].wants(device, samples):
            return
        if self._allowed:
            self._check_allowed(name, device)
        self._rate_limits[name].spend(device, samples, now)
        if (kept := self._sensor_choices[name].keep(part, path.place, now, refuse)) is not None:
            self._pipelines.push(name, device, kept, now)
        self._counters.accept(name, math.nan if samples.t is None else now - samples.t.item(-1))

    def _command(self, pipeline: str, device: str, message: Delivery, now: float) -> None:
        if message.payload and not self._is_repeat(message):  # an empty one clears a retained one
            command = parse_command(message.payload)
            if command.command in ("sos", "test"):  # these can add a device
                self._check_allowed(pipeline, check_device(device))
            self._pipelines.command(pipeline, device, command, now)

    def _check_allowed(self, pipeline: str, device: str) -> None:
        if pipeline in self._allowed and device not in self._allowed[pipeline]:
            raise RefusedError("not_allowed", f"{device} is not on the allow-list of {pipeline}")

    def _is_repeat(self, message: Delivery) -> bool:
        if not message.mid:
            return False
        receipt = message.mid << 32 | zlib.crc32(message.topic.encode() + message.payload)
        return self._pipelines.is_repeat(receipt, message.dup)


def parse_command(payload: bytes) -> Command:
    """JSON, or the command's bare name."""
    if len(payload) > MAX_COMMAND_BYTES:
        raise RefusedError("size", f"a command is at most {MAX_COMMAND_BYTES} bytes")
    try:
        if payload.lstrip().startswith(b"{"):
            return msgspec.json.decode(payload, type=Command)
        return msgspec.convert({"command": payload.decode().strip().lower()}, Command)
    except ValueError as error:
        names = ", ".join(get_args(CommandName))
        raise RefusedError("command", f"{error}; the commands are {names}") from error
