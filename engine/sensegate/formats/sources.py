"""Where samples come from: an MQTT filter, a payload format, and a way to name the device."""

from collections import abc
from collections.abc import Sequence
from functools import lru_cache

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
        try:
            message, parts = self._parts(topic, payload, now)
        except RefusedError as refusal:
            return [], [refusal]
        found, refusals = [], []
        for part in parts:
            try:
                if isinstance(part, RefusedError):
                    raise part
                sender = topic if part.name is None or not self.device else f"{topic} ({part.name})"
                found.append(
                    DeviceSamples(self._device(part, message), part.samples, sender, part.sensors)
                )
            except RefusedError as refusal:
                refusals.append(refusal)
        return found, refusals

    def _parts(self, topic: str, payload: bytes, now: float) -> tuple[Message, Sequence[Part]]:
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise RefusedError("size", f"the payload is over {MAX_PAYLOAD_BYTES} bytes")
        decode, usual = self._preset()
        message = Message(topic, payload, now, _levels(topic, usual, self.topic))
        return message, decode(message)

    def _preset(self) -> Preset:
        return PRESETS[self.format] if isinstance(self.format, str) else Preset(self.format.decode)

    def _device(self, reading: Reading, message: Message) -> str:
        device = self.device or (
            message.device() if reading.name is None else device_from_name(reading.name)
        )
        return check_device(device + reading.suffix) if reading.suffix else device


@lru_cache(maxsize=1 << 14)
def _levels(topic: str, usual: str | None, own: str | None) -> tuple[str, ...]:
    """The usual filter goes first, so that narrowing the topic doesn't rename a device."""
    levels = wildcards(usual, topic) if usual else None
    if levels is None and own:
        levels = wildcards(own, topic)
    return tuple(levels or ())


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
