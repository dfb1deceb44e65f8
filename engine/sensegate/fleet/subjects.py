"""Where a device's messages go in NATS, and a check that the nodes really send them there."""

import re

from nats.aio.client import Client

from sensegate.errors import SensegateError

ROOT = "sensegate-log"  # a mapped subject is ROOT.<partition>.<the subject as it was sent>
CONFIRMED = "$MQTT.msgs."  # the listener stores a QoS 1 message again, under this prefix
PROBES = 32

# How NATS spells a topic as a subject: a slash is a dot, a dot is `//`, and an empty level is `/`.
_IN_TOPIC = {".": "/", "//": ".", "/.": "/", "/": ""}
_SPELLINGS = re.compile(r"//|/\.|[./]")


def log_name(partition: int, separator: str = "-") -> str:
    return f"{ROOT}{separator}{partition}"


def partition_of(device: str, partitions: int) -> int:
    """As NATS's `partition()`: the 32-bit FNV-1a hash of the level."""
    digest = 0x811C9DC5
    for byte in device.replace(".", "//").encode():
        digest = (digest ^ byte) * 0x01000193 & 0xFFFFFFFF
    return digest % partitions


def topic_of(subject: str) -> str:
    """The MQTT topic that a message in a log was sent to."""
    sent = subject.removeprefix(CONFIRMED).split(".", 2)[2]
    if "/" not in sent:
        return sent.replace(".", "/")
    return _SPELLINGS.sub(lambda match: _IN_TOPIC[match[0]], sent)


async def check_mappings(client: Client, filters: list[str], partitions: int) -> None:
    """A missing mapping, or one for more partitions, would leave devices unheard in silence."""
    for topic_filter in filters:
        if not await _is_mapped(client, topic_filter, partitions):
            pattern = topic_filter.replace("/", ".").replace("+", "*")
            rest = pattern.replace("*", "{{wildcard(1)}}")
            raise SensegateError(
                f"NATS doesn't map {topic_filter} into {partitions} partitions. Correct "
                "`fleet.partitions`, or give every node this mapping: "
                f'"{pattern}": "{ROOT}.{{{{partition({partitions},1)}}}}.{rest}"'
            )


async def _is_mapped(client: Client, topic_filter: str, partitions: int) -> bool:
    for number in range(PROBES):
        device = f"sensegate-probe-{number}"
        subject = topic_filter.replace("/", ".").replace("+", device)
        mapped = f"{log_name(partition_of(device, partitions), '.')}.{subject}"
        listener = await client.subscribe(mapped)
        await client.publish(subject)
        # A flush may overtake commands that the client still holds, but never a second one.
        await client.flush()
        await client.flush()
        heard = listener.pending_msgs
        await listener.unsubscribe()
        if not heard:
            return False
    return True
