"""Where samples come from: an MQTT filter, a payload format, and a way to name the device."""

from collections import abc
from collections.abc import Callable, Sequence

from msgspec import Struct

from sensegate.core.samples import Samples
from sensegate.errors import RefusedError, SensegateError
from sensegate.formats.device_ids import check_device, device_from_name
from sensegate.formats.limits import MAX_PAYLOAD_BYTES
from sensegate.formats.mapping import Mapping
from sensegate.formats.message import Message, Part, Reading
from sensegate.formats.presets import PRESETS, Preset
from sensegate.formats.topic_filters import check_filter, wildcards


class DeviceSamples(Struct, frozen=True, gc=False):
    device: str
    samples: Samples
    sender: str  # tells apart the senders that feed one device
    sensors: abc.Mapping[str, str]  # as in `Reading`

    def sensor(self, channel: str) -> str:
        """What measured this channel."""
        name = self.sensors.get(channel)
        return f"{self.sender}/{name}" if name else self.sender


Decoded = tuple[list[DeviceSamples], list[RefusedError]]


class Source(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """`device` is a fixed id, under which several sources can join as one room."""

    topic: str | None = None
    format: str | Mapping = "native"
    device: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.format, str) and self.format not in PRESETS:
            known = ", ".join(PRESETS)
            raise SensegateError(f"unknown format {self.format!r}: use {known}, or a mapping")
        if self.topic is not None:
            check_filter(self.topic)
        if self.device is not None:
            check_device(self.device)

    def topic_filter(self, native_root: str) -> str:
        """What to subscribe to. `native_root` is such as `sensegate/in/fall`."""
        return self.topic or self._preset().topic or f"{native_root}/+"

    def decode(self, topic: str, payload: bytes, now: float) -> list[tuple[str, Samples]]:
        """Each device's samples. Raises `RefusedError` only if no part of the message is good."""
        parts, refusals = self.read(topic, payload, now)
        if refusals and not parts:
            raise refusals[0]
        return [(part.device, part.samples) for part in parts]

    def read(self, topic: str, payload: bytes, now: float) -> Decoded:
        """Each device's samples, and why any part of the message was refused.

        Both are empty for traffic that holds no samples, such as a lamp's state.
        """
        return self.reader(topic).read(payload, now)

    def reader(self, topic: str) -> "TopicReader":
        """For a caller that reads many messages of one topic."""
        decode, usual = self._preset()
        # The usual filter goes first, so that narrowing the topic doesn't rename a device.
        levels = wildcards(usual, topic) if usual else None
        if levels is None and self.topic:
            levels = wildcards(self.topic, topic)
        return TopicReader(topic, tuple(levels or ()), decode, self.device)

    def _preset(self) -> Preset:
        return PRESETS[self.format] if isinstance(self.format, str) else Preset(self.format.decode)


class TopicReader(Struct):
    """A source, with all that its topic alone decides."""

    topic: str
    levels: tuple[str, ...]
    decode: Callable[[Message], Sequence[Part]]
    fixed_device: str | None
    own_device: str | None = None  # the topic's, once a message has needed it

    def read(self, payload: bytes, now: float) -> Decoded:
        message, found, refusals = Message(self.topic, payload, now, self.levels), [], []
        try:
            if len(payload) > MAX_PAYLOAD_BYTES:
                raise RefusedError("size", f"the payload is over {MAX_PAYLOAD_BYTES} bytes")
            parts = self.decode(message)
        except RefusedError as refusal:
            return [], [refusal]
        for part in parts:
            try:
                if isinstance(part, RefusedError):
                    raise part
                found.append(self._address(part, message))
            except RefusedError as refusal:
                refusals.append(refusal)
        return found, refusals

    def _address(self, reading: Reading, message: Message) -> DeviceSamples:
        sender, name = self.topic, reading.name
        if device := self.fixed_device:
            sender = sender if name is None else f"{sender} ({name})"
        elif name is None:
            device = self.own_device = self.own_device or message.device()
        else:
            device = device_from_name(name)
        if reading.suffix:
            device = check_device(device + reading.suffix)
        return DeviceSamples(device, reading.samples, sender, reading.sensors)


def check_apart(sources: list[Source]) -> None:
    """Refuse sources that would be one device by accident, as `ann/imu` and `bob/imu` would."""
    topics: dict[str, str] = {}
    for source in sources:
        named = source.device or (isinstance(source.format, Mapping) and source.format.device)
        by_topic = source.format == "native" or isinstance(source.format, Mapping)
        if by_topic and not named and (topic := source.topic) and not {"+", "#"} & set(topic):
            device = topic.rpartition("/")[2]
            if (other := topics.setdefault(device, topic)) != topic:
                raise SensegateError(
                    f"{other} and {topic} would both be the device {device!r}: "
                    "give each source a `device`, the same one if they belong together"
                )
