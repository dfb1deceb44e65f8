"""A partition's log: its messages in order, each with the time at which NATS stored it."""

import asyncio
import logging
from contextlib import suppress
from typing import NamedTuple

import msgspec
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.api import AckPolicy, DeliverPolicy

from sensegate.fleet.cluster import UNAVAILABLE, Cluster
from sensegate.fleet.subjects import CONFIRMED, log_name, topic_of
from sensegate.mqtt.packets import Delivery

TICK_S = 1.0
STALLED_S = 2.5 * TICK_S
BATCH = 512  # entries
QOS_HEADER = "Nmqtt-Pub"

_PULL = msgspec.json.encode({"batch": BATCH, "max_bytes": 8 << 20})

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    seq: int
    time: float
    message: Delivery | None  # None only says that this time has come


class Log:
    """Reads on from `seq`. The position is ours to keep, so the consumer is a throwaway."""

    def __init__(self, cluster: Cluster, partition: int, seq: int) -> None:
        self.caught_up = False  # whether it has ever given the newest entry
        self._cluster, self._partition, self._seq = cluster, partition, seq
        self._inbox: Subscription | None = None
        self._pull_subject = ""
        self._delivered = self._asked = 0
        self._arrived: list[Msg] = []
        self._waiting = asyncio.Event()

    async def tick(self) -> None:
        """Keep time passing in the log while its devices are quiet."""
        while True:
            with suppress(*UNAVAILABLE):
                await self._cluster.client.publish(f"{log_name(self._partition, '.')}.tick")
            await asyncio.sleep(TICK_S)

    async def read(self) -> list[Entry]:
        """The next entries, however long they take."""
        while True:
            try:
                if entries := await self._pull():
                    return entries
            except UNAVAILABLE:
                await self.close()
                await asyncio.sleep(0.1)

    async def close(self) -> None:
        inbox, self._inbox = self._inbox, None
        if inbox:
            with suppress(*UNAVAILABLE):
                await inbox.unsubscribe()

    async def _open(self) -> Subscription:
        client, name = self._cluster.client, log_name(self._partition)
        consumer = await self._cluster.streams.add_consumer(
            name,
            deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=self._seq + 1,
            ack_policy=AckPolicy.NONE,
            inactive_threshold=10,
            mem_storage=True,
            num_replicas=1,
        )
        self._pull_subject = f"$JS.API.CONSUMER.MSG.NEXT.{name}.{consumer.name}"
        self._delivered = self._asked = 0
        self._arrived.clear()
        return await client.subscribe(client.new_inbox(), cb=self._on_message)

    async def _on_message(self, message: Msg) -> None:
        self._arrived.append(message)
        self._waiting.set()

    async def _pull(self) -> list[Entry]:
        self._inbox = self._inbox or await self._open()
        if self._asked - self._delivered <= BATCH // 2:
            self._asked += BATCH
            await self._cluster.client.publish(self._pull_subject, _PULL, self._inbox.subject)
        if not self._arrived:
            self._waiting.clear()
            async with asyncio.timeout(STALLED_S):  # not even a tick: the consumer's node is gone
                await self._waiting.wait()
        arrived, self._arrived = self._arrived, []
        entries = []
        for message in arrived:
            if not (entry := self._entry(message)):
                await self.close()
                break
            entries.append(entry)
        return entries

    def _entry(self, message: Msg) -> Entry | None:
        """None if the consumer has skipped a delivery, or has ended a request early."""
        if not message.reply:
            return None
        # $JS.ACK.[<domain>.<account>.]<stream>.<consumer>.<attempt>.<seq>.<delivery>.<ns>.<pending>
        # The longer form may gain tokens at its end. The client's parser costs several times this.
        tokens = message.reply.split(".")
        seq, delivery, time_ns, pending = map(int, tokens[5:] if len(tokens) == 9 else tokens[7:11])
        if delivery != self._delivered + 1:
            return None
        if self._seq and seq != self._seq + 1:
            log.error(
                "partition %d: messages are lost, as its log goes from entry %d to %d",
                *(self._partition, self._seq, seq),
            )
        self._seq, self._delivered = seq, delivery
        self.caught_up |= not pending
        qos = message.headers and message.headers.get(QOS_HEADER)
        # A QoS 1 message is here twice. Only the copy that earned its PUBACK is sure to be.
        wanted = qos and (qos[0] == "0" or message.subject.startswith(CONFIRMED))
        sent = Delivery(topic_of(message.subject), message.data) if wanted else None
        return Entry(seq, time_ns / 1e9, sent)
