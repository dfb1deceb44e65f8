"""What the leases say, for someone who is not a worker."""

import asyncio

from nats.js.errors import BucketNotFoundError

from sensegate.errors import SensegateError
from sensegate.fleet import leases
from sensegate.fleet.cluster import UNAVAILABLE, explain, reach
from sensegate.fleet.config import FleetConfig


def read_records(config: FleetConfig) -> list[leases.LeaseRecord]:
    """Each partition's record. It changes nothing."""
    return asyncio.run(_read(config))


async def _read(config: FleetConfig) -> list[leases.LeaseRecord]:
    async with reach(config, patient=False) as client:
        try:
            bucket = await client.jetstream().key_value(leases.BUCKET)
            await leases.check_layout(bucket, config.fleet.partitions)
            return [each.record for each in await leases.survey(bucket, config.fleet.partitions)]
        except BucketNotFoundError:
            raise SensegateError("no worker has run on this cluster yet") from None
        except UNAVAILABLE as error:
            raise SensegateError(f"JetStream is not ready: {explain(error)}") from error
