"""A pipeline that is renamed or removed, by a reload and by a restart, against a real broker."""

import signal
import time

import pytest

from sensegate.formats import native
from tests.broker import until
from tests.wrist import falling, send, standing

BEFORE = {"fall": {"model": "fall"}, "room": {"model": "occupancy"}}


def retained(client, topic):
    """What the broker now holds, as far as this client has heard."""
    latest = {m.topic: m.payload for m in list(client.messages) if m.topic.startswith(topic)}
    return sorted(name.removeprefix(topic) for name, payload in latest.items() if payload)


def state(client, stream):
    return (client.json(f"sensegate/state/{stream}") or [{}])[-1]


@pytest.mark.parametrize("how", ["reload", "restart", "crash"])
def test_nothing_dead_reads_as_healthy_and_the_alarm_can_be_answered(mosquitto, gateway, how):
    gateway.configure(mosquitto.port, BEFORE, home_assistant=True).start()
    client = mosquitto.client("sensegate/#", "homeassistant/#")
    client.publish("sensegate/in/room/hall", {"co2": 500, "light": 10})
    send(client, "well", [standing(time.time() - 3)])
    for device in ("taught", "fallen"):
        send(client, device, falling(time.time() - 15))
        until(lambda d=device: state(client, f"fall/{d}").get("alarm"))
    client.publish("sensegate/command/fall/taught", "false_alarm")
    until(lambda: not state(client, "fall/taught")["alarm"])
    until(lambda: len(retained(client, "sensegate/state/")) == 4)
    learned = state(client, "fall/taught")["learned"]

    gateway.configure(mosquitto.port, {"wrist": {"model": "fall"}}, home_assistant=True)
    if how == "reload":
        gateway.signal(signal.SIGHUP)
    else:
        (gateway.stop if how == "restart" else gateway.kill)()
        gateway.start()
    until(lambda: retained(client, "sensegate/state/") == ["fall/fallen"])
    until(lambda: len(retained(client, "homeassistant/")) == 1)
    until(lambda: state(client, "fall/fallen")["health"] == "fault")
    assert "no longer in the config" in state(client, "fall/fallen")["cause"]
    assert state(client, "fall/fallen")["alarm"]

    client.publish("sensegate/command/fall/fallen", {"command": "acknowledge", "by": "Bob"})
    until(lambda: retained(client, "sensegate/state/") == retained(client, "homeassistant/") == [])
    assert state(client, "fall/fallen")["incidents"][-1]["answers"][-1]["by"] == "Bob"

    client.publish("sensegate/in/wrist/taught", native.encode(standing(time.time() - 3)))
    assert until(lambda: state(client, "wrist/taught"))["learned"] == learned
    gateway.stop()


def test_a_new_prefix_leaves_nothing_under_the_old_one(mosquitto, gateway):
    gateway.configure(mosquitto.port, home_assistant=True).start()
    client = mosquitto.client("#")
    send(client, "w1", falling(time.time() - 15))
    until(lambda: state(client, "fall/w1").get("alarm"))
    gateway.stop()
    gateway.configure(mosquitto.port, prefix="home").start()
    until(lambda: retained(client, "sensegate/state/") == retained(client, "homeassistant/") == [])
    assert until(lambda: client.json("home/state/fall/w1"))[-1]["alarm"]
