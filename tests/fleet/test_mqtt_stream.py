"""QoS 1 through NATS's listener reaches every subscriber, whenever it came."""

import json
import time
from contextlib import suppress

import pytest

from sensegate.errors import SensegateError
from sensegate.fleet import mqtt_stream
from sensegate.fleet.cluster import UNAVAILABLE, prepare
from sensegate.fleet.config import load_fleet
from tests.broker import until
from tests.fleet.cluster import Cluster
from tests.fleet.conftest import PIPELINES
from tests.wrist import falling, send


@pytest.fixture
def unused(tmp_path, server):
    """Three nodes that have never seen a worker."""
    cluster = Cluster(tmp_path, PIPELINES, server)
    try:
        for node in cluster.nodes:
            node.start()
        yield cluster
    finally:
        cluster.close()


@pytest.mark.both_servers
def test_one_subscribers_acknowledgement_costs_the_others_nothing(fleet):
    """On the listener's own stream, about one message in a thousand is lost to someone."""
    clients = [fleet.client("sensegate/burst", node=node) for node in fleet.nodes]
    payloads = [b"%d" % number for number in range(6000)]
    for number, payload in enumerate(payloads):
        clients[number % len(clients)].paho.publish("sensegate/burst", payload, qos=1)
    for client in clients:
        until(lambda c=client: {m.payload for m in list(c.messages)} == set(payloads), "them all")


@pytest.mark.both_servers
def test_a_subscriber_that_came_before_the_first_worker_is_kept(unused, monkeypatch):
    """An old server has its stream replaced, if its version was tested; the worker dies halfway."""
    carer = unused.client("sensegate/event/#", user="operator")

    def stream_created():
        info = unused.call(
            lambda client: client.request(f"$JS.API.STREAM.INFO.{mqtt_stream.NAME}", timeout=30)
        )
        return json.loads(info.data)["created"]

    def set_up():
        with suppress(*UNAVAILABLE):
            return unused.call(lambda client: prepare(client, load_fleet(unused.config)))

    async def die(*_):
        raise InterruptedError

    created = stream_created()
    if unused.version >= (2, 10):
        until(set_up)
    else:
        with monkeypatch.context() as patch, pytest.raises(SensegateError, match="Upgrade the"):
            patch.setattr(mqtt_stream, "REPLACEABLE_ON", "2.9.0")
            until(set_up)
    assert stream_created() == created
    if unused.version < (2, 10):
        monkeypatch.setattr(mqtt_stream, "CLAIM_S", 0.0)
        monkeypatch.setattr(mqtt_stream, "_resubscribe", die)
        with pytest.raises(InterruptedError):
            until(set_up)
    unused.run(workers=2)
    send(unused.client(), "w1", falling(round(time.time()) - 60))
    assert until(lambda: carer.events("fall"), "a fall")[0]["device"] == "w1"
