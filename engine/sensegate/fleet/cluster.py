"""Reaching NATS, and making what a fleet keeps there."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import nats
from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.errors import BucketNotFoundError, NotFoundError
from nats.js.kv import KeyValue

from sensegate.errors import SensegateError
from sensegate.fleet import checkpoints, leases, mqtt_stream
from sensegate.fleet.client import SteadyClient
from sensegate.fleet.config import FleetConfig
from sensegate.fleet.subjects import CONFIRMED, check_mappings, log_name
from sensegate.mqtt.broker import Tls

REQUEST_S = 2.0

# What a node's death or an election looks like. Whoever meets one tries again.
UNAVAILABLE = (nats.errors.Error, TimeoutError, ConnectionError)

log = logging.getLogger(__name__)


class Cluster(NamedTuple):
    client: Client
    streams: JetStreamContext
    leases: KeyValue
    states: KeyValue


@asynccontextmanager
async def reach(config: FleetConfig, *, patient: bool) -> AsyncIterator[Client]:
    """A connection to any node. If `patient`, it is tried for ever, now and after a loss."""
    failures: list[str] = []

    async def on_error(error: Exception) -> None:
        if (why := explain(error)) not in failures:
            failures.append(why)
            if patient:
                log.warning("NATS: %s; trying again", why)

    async def on_reconnected() -> None:
        failures.clear()
        log.info("back in touch with NATS")

    login = config.mqtt
    tls = Tls() if login.tls is True else login.tls or None
    hosts = ((f"[{n.host}]" if ":" in n.host else n.host, n.port) for n in config.fleet.nodes)
    client = SteadyClient()
    try:
        await client.connect(
            [f"{'tls' if tls else 'nats'}://{host}:{port}" for host, port in hosts],
            user=login.username,
            password=login.secret(),
            tls=tls.context() if tls else None,
            error_cb=on_error,
            reconnected_cb=on_reconnected,
            max_reconnect_attempts=-1 if patient else 1,
            reconnect_time_wait=1,
            ping_interval=2,
        )
    except UNAVAILABLE as error:
        raise SensegateError(f"can't connect to NATS: {'; '.join(failures) or error}") from error
    try:
        yield client
    finally:
        with suppress(*UNAVAILABLE):
            await client.close()


def explain(error: Exception) -> str:
    if "authorization violation" in str(error).lower():
        return "it refused the user name or password"
    return str(error).removeprefix("nats: ") or "no answer"


async def prepare(client: Client, config: FleetConfig) -> Cluster:
    """Make whatever is missing. Any number of workers may do so at once."""
    fleet, streams = config.fleet, client.jetstream(timeout=REQUEST_S)
    await check_mappings(client, config.filters(), fleet.partitions)
    buckets = [
        await _bucket(streams, name, fleet.replicas) for name in (leases.BUCKET, checkpoints.BUCKET)
    ]
    await leases.fix_layout(buckets[0], fleet.partitions)
    await mqtt_stream.adopt(streams, buckets[0], config, client.connected_server_version)
    await asyncio.gather(*(_log(streams, number, config) for number in range(fleet.partitions)))
    return Cluster(client, streams, *buckets)


async def _bucket(streams: JetStreamContext, name: str, replicas: int) -> KeyValue:
    try:
        return await streams.key_value(name)
    except BucketNotFoundError:
        # A direct read may be answered by a replica that is behind.
        return await streams.create_key_value(bucket=name, replicas=replicas, direct=False)


async def _log(streams: JetStreamContext, number: int, config: FleetConfig) -> None:
    name, age_s = log_name(number), config.fleet.log_hours * 3600
    try:
        found = (await streams.stream_info(name)).config
    except NotFoundError:
        root = log_name(number, ".")
        subjects = [f"{root}.>", f"{CONFIRMED}{root}.>"]
        await streams.add_stream(
            name=name, subjects=subjects, num_replicas=config.fleet.replicas, max_age=age_s
        )
    else:
        if round(found.max_age or 0) != round(age_s):
            await streams.update_stream(found, max_age=age_s)
