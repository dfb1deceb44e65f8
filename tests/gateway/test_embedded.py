"""The embedded broker. Each test runs on Mosquitto, and on the amqtt that serves without it."""

import asyncio
import gc
import getpass
import logging
import os
import signal
import socket
import struct
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from sensegate.gateway import amqtt_broker, embedded
from sensegate.gateway.children import Children
from sensegate.mqtt.broker import Broker
from sensegate.mqtt.embedded import hash_password
from tests.broker import PATIENCE_S, Client, find_mosquitto, free_port, listening, until
from tests.command import sensegate
from tests.needs import need
from tests.wrist import falling, send

LOGIN = ("home", "hünter2")
KINDS = ["mosquitto", "amqtt"]
DISCONNECT = b"\xe0\0"


def text(string):
    return struct.pack("!H", len(string.encode())) + string.encode()


def packet(first_byte, body):
    length, rest = b"", len(body)
    while rest > 127:
        length, rest = length + bytes([rest & 127 | 128]), rest >> 7
    return bytes([first_byte]) + length + bytes([rest]) + body


def publish(topic, payload):
    return packet(0x30, text(topic) + payload)


class Running:
    def __init__(self, port):
        self.port, self.stack = port, ExitStack()

    def client(self, *topics, **options):
        return self.stack.enter_context(closing(Client(self.port, *topics, login=LOGIN, **options)))

    def device(self, name="", *, keepalive_s=60, will=None, login=LOGIN, answer=0):
        """A bare socket, which sends only what it is told to."""
        flags = 0xC2 | (0x04 if will else 0)
        fields = b"".join(map(text, [name, *(will or ()), *login]))
        device = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
        device.sendall(
            packet(0x10, text("MQTT") + struct.pack("!BBH", 4, flags, keepalive_s) + fields)
        )
        assert device.recv(4, socket.MSG_WAITALL) == bytes([0x20, 2, 0, answer])
        return self.stack.enter_context(device)

    def sync(self, client):
        """Wait until all that the broker had for this client has arrived."""
        before = len(client.payloads("sync"))
        client.publish("sync", "x")
        until(lambda: len(client.payloads("sync")) > before)


@pytest.fixture(scope="module", params=KINDS)
def running(request, tmp_path_factory):
    need(request.param == "amqtt" or find_mosquitto(), "Mosquitto")
    settings = Broker(embedded=True, port=free_port(), username=LOGIN[0], password=LOGIN[1])
    with closing(Children()) as children, pytest.MonkeyPatch.context() as patch:
        if request.param == "amqtt":
            patch.setattr(embedded.shutil, "which", lambda *_, **__: None)
        embedded.start_broker(settings, tmp_path_factory.mktemp("with space") / "broker", children)
        patch.undo()
        yield settings.port


@pytest.fixture
def broker(running):
    broker = Running(running)
    with broker.stack:
        yield broker


@pytest.mark.parametrize("goodbye", [DISCONNECT, b""], ids=["disconnects", "hangs up"])
def test_nothing_is_lost_from_a_sensor_that_publishes_and_sleeps(broker, goodbye):
    client = broker.client("readings/#", "wills")
    for number in range(30):
        with broker.device(f"sensor{number % 3}", will=("wills", "gone")) as device:
            readings = [publish(f"readings/{number}", b"%d" % each) for each in range(5)]
            device.sendall(b"".join(readings) + goodbye)
        until(lambda n=number: len(client.payloads(f"readings/{n}")) == 5)
        assert client.payloads(f"readings/{number}") == [b"0", b"1", b"2", b"3", b"4"]
    until(lambda: len(client.payloads("wills")) == (0 if goodbye else 30))


def test_a_silent_client_is_dropped_and_its_will_published(broker):
    client = broker.client("hung")
    device = broker.device("hung", keepalive_s=1, will=("hung", "offline"))
    until(lambda: client.payloads("hung") == [b"offline"])
    assert device.recv(1) == b""


def test_retained_messages_go_only_to_their_subscribers_and_can_be_cleared(broker):
    owner = broker.client("private/#", "sync")
    owner.publish("private/kept", "1", retain=True)
    owner.publish("private/cleared", "1", retain=True)
    owner.publish("private/cleared", "", retain=True)
    broker.sync(owner)
    stranger, late = broker.client("sync"), broker.client("private/#", "sync")
    broker.sync(late)
    broker.sync(stranger)
    assert {message.topic for message in stranger.messages} == {"sync"}
    assert [m.topic for m in late.messages if m.retain] == ["private/kept"]


def test_a_returning_client_gets_its_queue_in_order_and_not_as_retained(broker):
    broker.client("queued", name="away").close()
    sender = broker.client()
    for number in range(50):
        sender.publish("queued", str(number))
    back = broker.client(name="away")
    until(lambda: len(back.messages) == 50)
    assert [(int(m.payload), m.retain) for m in back.messages] == [(n, False) for n in range(50)]


def test_only_the_right_password_takes_over_a_client_id(broker):
    client, first = broker.client("twin"), broker.device("twin")
    broker.device("twin", login=("home", "wrong"), answer=5)
    first.sendall(publish("twin", b"first"))
    until(lambda: client.payloads("twin"))
    broker.device("twin").sendall(publish("twin", b"second"))
    assert first.recv(1) == b""
    until(lambda: client.payloads("twin") == [b"first", b"second"])


@pytest.mark.parametrize(
    "bad", [b"\x30\xff\xff\xff\x7f", publish("wild/#", b"x")], ids=["too large", "wildcard"]
)
def test_a_bad_packet_ends_that_connection_alone(broker, bad):
    client, device = broker.client("sync"), broker.device("bad")
    device.sendall(bad)
    with suppress(ConnectionResetError):
        assert device.recv(1) == b""
    broker.device("bad")
    broker.sync(client)


def test_amqtt_keeps_nothing_of_the_clients_that_have_left():
    def visit(port, count):
        for number in range(count):
            broker = Running(port)
            with broker.stack:
                device = broker.device(f"visitor{number}")
                subscription = packet(0x82, b"\0\1" + text(f"own/{number}") + b"\1")
                ending = [DISCONNECT, b"", publish("$forbidden", b"x"), b"\x30"][number % 4]
                device.sendall(subscription + publish(f"own/{number}", b"x") + ending)

    async def main(port):
        server = asyncio.create_task(amqtt_broker.serve("127.0.0.1", port, *LOGIN))
        await asyncio.to_thread(until, lambda: listening(port))
        await asyncio.to_thread(visit, port, 40)
        while sum(type(each) is amqtt_broker.Session for each in gc.get_objects()) > 2:
            await asyncio.to_thread(visit, port, 1)  # it tidies up at the next message
            await asyncio.sleep(1)
            gc.collect()
        assert not server.done()

    logging.disable()  # or pytest would keep each logged traceback's objects
    try:
        asyncio.run(asyncio.wait_for(main(free_port()), PATIENCE_S))
    finally:
        logging.disable(logging.NOTSET)


@pytest.fixture(params=KINDS)
def kind(request, tmp_path, monkeypatch):
    """For amqtt, the daemon finds a Mosquitto that won't start."""
    need(request.param == "amqtt" or find_mosquitto(), "Mosquitto")
    if request.param == "amqtt":
        (tmp_path / "mosquitto").write_text("#!/bin/sh\necho Unable to open config file; exit 3\n")
        (tmp_path / "mosquitto").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return request.param


def test_the_daemon_restarts_its_broker_and_takes_it_along_when_killed(gateway, kind, monkeypatch):
    port = free_port()
    monkeypatch.setenv("SECRET", LOGIN[1])
    login = {"embedded": True, "username": LOGIN[0], "password_env": "SECRET"}
    gateway.configure(port, mqtt=login).start()
    assert kind in gateway.log.partition("the embedded broker is ")[2].splitlines()[0]
    pid = gateway.process.pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        if kind in Path(f"/proc/{child}/cmdline").read_text():
            os.kill(int(child), signal.SIGKILL)
    gateway.logs("online at", 2)
    with closing(Client(port, "sensegate/#", login=LOGIN)) as client:
        send(client, "w1", falling(time.time()), qos=0)
        until(lambda: client.events("fall"))
        assert client.payloads("sensegate/status") == [b"online"]
    gateway.kill()
    until(lambda: not listening(port))
    assert LOGIN[1] not in gateway.log


def test_a_port_that_is_taken_is_explained(mosquitto, gateway):
    gateway.configure(mosquitto.port, mqtt={"embedded": True})
    assert "address already in use" in sensegate("run", gateway.config, code=2).stderr.lower()


def test_mosquitto_can_run_with_the_users_own_config(gateway):
    need(find_mosquitto(), "Mosquitto")
    port, other, passwords = free_port(), free_port(), gateway.config.with_name("passwords")
    passwords.write_text(f"home:{hash_password('one')}\nwatch:{hash_password('two')}\n")
    gateway.config.with_name("own.conf").write_text(
        f"user {getpass.getuser()}\npassword_file {passwords}\n"
        f"listener {port} 127.0.0.1\nlistener {other} 127.0.0.1\n"
    )
    mqtt = {"embedded": True, "embedded_config": "own.conf", "username": "home", "password": "one"}
    gateway.configure(port, mqtt=mqtt).start()
    with closing(Client(other, "sensegate/status", login=("watch", "two"))) as client:
        until(lambda: client.payloads("#") == [b"online"])
