"""What a fleet stores in NATS, what it relies on there, and what an operator sees."""

import asyncio
import random
import signal
import subprocess
import time

import pytest
from nats.js.errors import KeyNotFoundError

from sensegate.errors import SensegateError
from sensegate.fleet import checkpoints, leases
from sensegate.fleet.leases import FencedError, Lease, Position
from sensegate.formats import native
from tests.broker import PATIENCE_S, free_port, until
from tests.command import SENSEGATE, sensegate
from tests.fleet.cluster import PARTITIONS, device_in
from tests.fleet.conftest import PIPELINES
from tests.gateway_process import get
from tests.wrist import falling, send

SPARE = 100  # a partition that no worker knows of


def test_state_over_a_values_limit_is_committed_whole_and_an_old_owner_spoils_nothing(fleet):
    data = random.Random(0).randbytes(1_500_000)

    async def scenario(client):
        streams = client.jetstream(timeout=PATIENCE_S)
        bucket = await streams.key_value(leases.BUCKET)
        states = await streams.key_value(checkpoints.BUCKET)
        assert len(data) > client.max_payload

        old = Lease(bucket, SPARE, await leases.read(bucket, SPARE), "old", PATIENCE_S)
        older, older_first = await checkpoints.store(states, SPARE, Position(1, 1), b"older")
        await old.write(checkpoint=older)
        new = Lease(bucket, SPARE, await leases.read(bucket, SPARE), "new", PATIENCE_S)
        newer, first = await checkpoints.store(states, SPARE, Position(3, 3), data)
        await new.write(checkpoint=newer)

        await checkpoints.prune(streams, SPARE, older_first)
        late, _ = await checkpoints.store(states, SPARE, Position(2, 2), b"late")
        with pytest.raises(FencedError):
            await old.write(checkpoint=late)
        assert not old.fresh
        await checkpoints.prune(streams, SPARE, first)

        assert (await leases.read(bucket, SPARE)).record.checkpoint == newer
        assert await checkpoints.load(states, newer) == data
        with pytest.raises(KeyNotFoundError):
            await states.get(f"{older.key}.0")
        await states.put(f"{newer.key}.1", b"damage")
        assert await checkpoints.load(states, newer) is None

        # A write whose answer was lost doesn't make the owner fence itself.
        await Lease(bucket, SPARE, await leases.read(bucket, SPARE), "new", 1).write()
        await new.write(devices=7)
        assert (await leases.read(bucket, SPARE)).record.devices == 7

        with pytest.raises(SensegateError, match=f"made with {PARTITIONS} partitions, not 4"):
            await leases.fix_layout(bucket, 4)
        await bucket.put(f"partition.{SPARE}", b'{"format": 2, "owner": []}')
        with pytest.raises(SensegateError, match="format 2 needs a newer sensegate"):
            await leases.read(bucket, SPARE)

    fleet.call(scenario)


def test_a_client_id_cuts_off_its_last_user_on_another_node(fleet):
    old, cut_off = fleet.client(node=fleet.nodes[0], name="shared"), []
    old.paho.on_disconnect = lambda *_: cut_off.append(True)
    fleet.client(node=fleet.nodes[1], name="shared")
    assert until(lambda: cut_off, "the old connection to end")


@pytest.mark.both_servers
def test_a_device_may_send_only_its_own_samples_and_qos_0_is_heard(fleet):
    carer = fleet.client("sensegate/event/fall/w1", "sensegate/event/fall/w2", user="operator")
    watch = fleet.client(user="w1")
    messages = falling(round(time.time()) - 60)
    send(watch, "w2", messages)
    send(watch, "w1", messages, qos=0)
    until(lambda: carer.events("fall"), "a fall")
    watch.publish("sensegate/command/fall/w1", "acknowledge")
    fleet.settle(fleet.workers)
    assert {event["device"] for event in carer.events()} == {"w1"}
    assert b'"alarm":{' in fleet.retained("sensegate/state/fall/w1")


def test_a_device_that_stops_falls_silent_with_no_other_traffic(fleet):
    carer = fleet.client("sensegate/event/brief/+")
    carer.publish("sensegate/in/brief/küche", native.encode(falling(round(time.time()))[0]))
    assert until(lambda: carer.events("silent"), "silence")[0]["device"] == "küche"


def test_an_id_with_a_dot_is_the_same_id_in_samples_events_and_answers(fleet):
    carer = fleet.client("sensegate/event/fall/+", "sensegate/state/fall/+", user="operator")
    send(fleet.client(), "ann.b", falling(round(time.time()) - 60))
    until(lambda: carer.json("sensegate/event/fall/ann.b"), "a fall")
    assert carer.json("sensegate/event/fall/ann.b")[0]["device"] == "ann.b"
    carer.publish("sensegate/command/fall/ann.b", "false_alarm")
    until(lambda: [s for s in carer.json("sensegate/state/fall/ann.b")[-1:] if not s["alarm"]])


@pytest.mark.both_servers
def test_a_topic_that_is_not_utf_8_stops_nothing(fleet):
    body = b"\x00\x17sensegate/in/fall/k\xfcche{}"  # by hand, as paho takes only text
    sender, dropped = fleet.client(), []
    sender.paho.on_disconnect = lambda *_: dropped.append(True)  # newer servers refuse it
    sender.paho.socket().sendall(bytes([0x30, len(body)]) + body)
    until(
        lambda: dropped or any("k\ufffdche" in worker.log for worker in fleet.workers),
        "the refusal",
    )
    fleet.settle(fleet.workers)


def test_a_request_that_is_cancelled_as_its_answer_comes_stays_cancelled(fleet):
    async def scenario(client):
        asking = asyncio.create_task(client.request("nobody", timeout=PATIENCE_S))
        while not client._resp_map:
            await asyncio.sleep(0)
        next(iter(client._resp_map.values())).add_done_callback(lambda _: asking.cancel())
        await asyncio.wait([asking])
        return asking.cancelled()

    assert fleet.call(scenario)


def test_status_shows_the_owners_and_the_last_worker_says_stopped(fleet):
    lines = until(lambda: _online_status(fleet), "online")
    assert lines[0].split() == ["partition", "devices", "lag_s", "saved_s", "owner"]
    owners = [line.split()[-1] for line in lines[1:-1]]
    assert len(owners) == PARTITIONS
    assert any(worker.owns(owner) for worker in fleet.workers for owner in owners)
    fleet.run(workers=1)
    fleet.workers[0].stop()
    assert fleet.retained("sensegate/status") == b"stopped"
    assert sensegate("fleet", fleet.config, "--status", code=1).stdout.endswith("-\noffline\n")


def test_a_worker_serves_metrics_and_health_on_its_own_port(fleet):
    port, config = free_port(), fleet.folder / "measured.yaml"
    config.write_text(f"{fleet.config.read_text()}metrics: {{port: {port - 3}}}\n")
    worker = fleet.add_worker(config, "--instance", "3")
    fleet.settle(fleet.workers)
    until(lambda: get(port, "/health")[0] == 200, "health")
    send(fleet.client(), device_in(fleet.held(worker)[0], "measured"), falling(round(time.time())))
    until(lambda: 'events_total{event_type="fall",pipeline="fall"}' in get(port, "/metrics")[1])
    for name in ("messages_total{", "devices{", "batch_size_count", "latency_seconds_count"):
        assert f"\nsensegate_{name}" in get(port, "/metrics")[1]
    for node in fleet.nodes:
        node.process.send_signal(signal.SIGSTOP)
    try:
        until(lambda: "JetStream" in get(port, "/health")[1], "the outage")
        assert get(port, "/health")[0] == 503
    finally:
        for node in fleet.nodes:
            node.process.send_signal(signal.SIGCONT)
    until(lambda: get(port, "/health")[0] == 200, "health again")


def _online_status(fleet):
    command = [*SENSEGATE, "fleet", fleet.config, "--status"]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode == 0 and done.stdout.splitlines()


def test_a_worker_that_would_not_hear_its_devices_says_why(fleet):
    fewer = fleet.configure("fewer", PIPELINES, partitions=4)
    assert "into 4 partitions" in sensegate("fleet", fewer, code=2).stderr
    unmapped = fleet.configure("unmapped", {"air": {"model": "occupancy", "format": "tasmota"}})
    mapping = '"tele.*.SENSOR": "sensegate-log.{{partition(8,1)}}.tele.{{wildcard(1)}}.SENSOR"'
    assert mapping in sensegate("fleet", unmapped, code=2).stderr
    locked_out = fleet.configure("locked-out", PIPELINES, password="wrong")
    assert "user name or password" in sensegate("fleet", locked_out, "--status", code=2).stderr
