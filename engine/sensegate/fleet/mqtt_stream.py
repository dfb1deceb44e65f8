"""The stream behind QoS 1 in NATS's MQTT listener. As the listener makes it, it loses messages.

It takes every subject, so PUBACK is sent even for what a log without a leader has just missed.
And it drops a message once all subscribers have it, but on NATS 2.9 a replica that hears of one
subscriber's acknowledgement before the message itself drops it for the others too.

From NATS 2.10 both are settings that can be updated. Before that, the stream has to be replaced.
"""

import asyncio
import logging
import time
from contextlib import suppress

import msgspec
from msgspec import Struct
from nats.aio.client import ServerVersion
from nats.js import JetStreamContext
from nats.js.api import ConsumerConfig, RetentionPolicy, StreamConfig
from nats.js.errors import BadRequestError, KeyNotFoundError, NotFoundError
from nats.js.kv import KeyValue

from sensegate.errors import SensegateError
from sensegate.fleet.config import FleetConfig
from sensegate.fleet.subjects import CONFIRMED
from sensegate.mqtt.broker import connected

NAME = "$MQTT_msgs"
KEY = "mqtt-stream"
CLAIM_S = 10.0
REPLACEABLE_ON = "2.9.10"  # the one version on which deleting it has been tested

log = logging.getLogger(__name__)


class _Claim(Struct):
    """One worker's turn to replace the stream, with all that another needs to finish the job."""

    until: float
    subscriptions: list[ConsumerConfig]


async def adopt(
    streams: JetStreamContext, bucket: KeyValue, config: FleetConfig, server: ServerVersion
) -> None:
    """Have it keep only what the fleet publishes, and that by age."""
    claim, revision = await _read_claim(bucket)
    found, wanted = await _find(streams), _wanted(config)
    if claim and time.time() < claim.until:
        raise TimeoutError("the stream for QoS 1 is being replaced")
    unsuited = found and found.retention != RetentionPolicy.LIMITS  # a client came before us
    if unsuited and (server.major, server.minor) >= (2, 10):
        changes = {key: getattr(wanted, key) for key in ("subjects", "retention", "max_age")}
        await streams.update_stream(found, **changes)
    elif claim or unsuited:
        if unsuited:
            _check_replaceable(f"{server.major}.{server.minor}.{server.patch}")
        subscriptions = claim.subscriptions if claim else await _subscriptions(streams)
        claim = _Claim(time.time() + CLAIM_S, subscriptions)
        revision = await bucket.update(KEY, msgspec.json.encode(claim), last=revision)
        if unsuited:
            with suppress(NotFoundError):
                await streams.delete_stream(NAME)
        if unsuited or not found:
            await streams.add_stream(wanted)
        await asyncio.gather(*(_resubscribe(streams, each) for each in subscriptions))
        await bucket.delete(KEY, last=revision)
    elif found is None:
        await streams.add_stream(wanted)
        await asyncio.to_thread(_visit, config)
    else:
        subjects = sorted({*(found.subjects or ()), *(wanted.subjects or ())})
        if (subjects, round(wanted.max_age or 0)) != (found.subjects, round(found.max_age or 0)):
            await streams.update_stream(found, subjects=subjects, max_age=wanted.max_age)


def _check_replaceable(version: str) -> None:
    if version != REPLACEABLE_ON:
        raise SensegateError(
            f"an MQTT client came before the first worker, so NATS has made {NAME} with settings "
            f"that version {version} can't change. Upgrade the nodes to 2.10 or later, or start "
            "them on empty stores and start a worker before any client"
        )


def _wanted(config: FleetConfig) -> StreamConfig:
    roots = {each.partition("/")[0] for each in (config.prefix, config.discovery_prefix) if each}
    return StreamConfig(
        name=NAME,
        subjects=sorted(f"{CONFIRMED}{root}{rest}" for root in roots for rest in ("", ".>")),
        retention=RetentionPolicy.LIMITS,
        max_age=config.fleet.log_hours * 3600,
        num_replicas=config.fleet.replicas,
    )


async def _find(streams: JetStreamContext) -> StreamConfig | None:
    try:
        return (await streams.stream_info(NAME)).config
    except NotFoundError:
        return None


async def _read_claim(bucket: KeyValue) -> tuple[_Claim | None, int]:
    try:
        entry = await bucket.get(KEY)
    except KeyNotFoundError as error:  # a deleted key still has a revision
        return None, error.entry.revision if error.entry else 0
    return msgspec.json.decode(entry.value or b"", type=_Claim), entry.revision or 0


async def _subscriptions(streams: JetStreamContext) -> list[ConsumerConfig]:
    found: list[ConsumerConfig] = []
    while page := await streams.consumers_info(NAME, offset=len(found)):
        found += [each.config for each in page]
    return found


async def _resubscribe(streams: JetStreamContext, subscription: ConsumerConfig) -> None:
    try:
        await streams.add_consumer(NAME, subscription)
    except BadRequestError as error:
        log.warning("a QoS 1 subscription to %s is dropped: %s", subscription.filter_subject, error)


def _visit(config: FleetConfig) -> None:
    """The listener makes its other streams for its first client. Many at once would time out."""
    with suppress(SensegateError), connected(config.brokers()[0]):
        pass
