"""Brokers that take less than Mosquitto does by default.

Mosquitto is set to each limit that it has. It doesn't enforce Receive Maximum or a number of
filters, so a relay in front of it does, as the MQTT 5 spec and AWS IoT's quotas describe.
"""

import asyncio
import threading
import time

import pytest

from tests.broker import free_port, until
from tests.wrist import falling, send, standing

PUBLISH, PUBACK, SUBSCRIBE, PINGREQ = 3, 4, 8, 12


def limit(mosquitto, *settings):
    mosquitto.stop()
    mosquitto.settings += "".join(f"{line}\n" for line in settings)
    mosquitto.start()


class StrictRelay:
    """Notes the most that a client ever had in flight, or put in one SUBSCRIBE."""

    def __init__(self, broker_port):
        self.port, self._broker_port = free_port(), broker_port
        self.most_in_flight = self.most_filters = self.pings = 0
        self._stop = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(),))
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()

    async def _serve(self):
        await asyncio.start_server(self._relay, "127.0.0.1", self.port)
        await asyncio.to_thread(self._stop.wait)

    async def _relay(self, from_client, to_client):
        from_broker, to_broker = await asyncio.open_connection("127.0.0.1", self._broker_port)
        in_flight = 0

        def sent(first, body):
            nonlocal in_flight
            in_flight += first >> 4 == PUBLISH and bool(first & 6)
            self.most_in_flight = max(self.most_in_flight, in_flight)
            self.pings += first >> 4 == PINGREQ
            if first >> 4 == SUBSCRIBE:
                self.most_filters = max(self.most_filters, body.count(b"sensegate/"))

        def answered(first, _body):
            nonlocal in_flight
            in_flight -= first >> 4 == PUBACK

        await asyncio.gather(
            self._copy(from_client, to_broker, sent, 0),
            self._copy(from_broker, to_client, answered, 0.002),
            return_exceptions=True,
        )

    async def _copy(self, source, sink, note, delay_s):
        try:
            while True:
                header = await source.readexactly(2)
                while header[-1] & 0x80:
                    header += await source.readexactly(1)
                size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[1:]))
                body = await source.readexactly(size)
                await asyncio.sleep(delay_s)
                note(header[0], body)
                sink.write(header + body)
        finally:
            sink.close()


@pytest.fixture
def relay(mosquitto):
    relay = StrictRelay(mosquitto.port)
    yield relay
    relay.close()


def test_receive_maximum_eight_filters_and_the_servers_keep_alive(mosquitto, gateway, relay):
    limit(mosquitto, "max_inflight_messages 3", "max_keepalive 10")
    pipelines = {f"fall{number}": {"model": "fall"} for number in range(9)}
    pipelines["fall"] = {"model": "fall"}
    gateway.configure(relay.port, pipelines, mqtt={"keepalive_s": 3600}, home_assistant=True)
    gateway.start()
    client = mosquitto.client("sensegate/state/#", "sensegate/event/#", keepalive=10)
    for device in range(40):
        send(client, f"w{device}", [standing(time.time() - 3)])
    send(client, "fallen", falling(time.time()))
    until(lambda: client.events("fall"))
    until(lambda: len({m.topic for m in client.messages if "/state/" in m.topic}) == 41)
    until(lambda: relay.pings, "a ping on the idle connection")
    assert relay.most_in_flight == 3
    assert 0 < relay.most_filters <= 8
    assert "lost the broker" not in gateway.log


def test_a_broker_with_no_qos_1_and_no_retain_still_gets_falls_and_the_will(mosquitto, gateway):
    limit(mosquitto, "max_qos 0", "retain_available false")
    client = mosquitto.client("sensegate/#")
    gateway.configure(mosquitto.port).start()
    send(client, "w1", falling(time.time()), qos=0)
    until(lambda: client.events("fall"))
    until(lambda: any(state["alarm"] for state in client.json("sensegate/state/fall/w1")))
    gateway.logs("takes only QoS 0")
    gateway.logs("retains nothing")
    late = mosquitto.client("sensegate/status")
    until(lambda: late.payloads("#") == [b"online"], "the repeated status")
    gateway.kill()
    until(lambda: client.payloads("sensegate/status")[-1] == b"offline")
    assert "lost the broker" not in gateway.log


def test_a_small_packet_limit_costs_old_incidents_but_no_alarm_or_connection(mosquitto, gateway):
    limit(mosquitto, "max_packet_size 1500")
    gateway.configure(mosquitto.port, home_assistant=True).start()
    client = mosquitto.client("sensegate/#")
    for command in ["test"] * 12 + ["sos"]:
        client.publish("sensegate/command/fall/w1", command)
    [call] = until(lambda: [e for e in client.events("needs_help") if e["reason"] == "sos"])
    states = lambda: client.json("sensegate/state/fall/w1")  # noqa: E731
    until(lambda: states() and states()[-1]["alarm"] == call)
    assert states()[-1]["incidents"][-1]["id"] == call["incident"]
    gateway.logs("over its limit of 1500")  # Home Assistant's discovery
    assert "lost the broker" not in gateway.log
