"""A real Mosquitto for tests, and a client that remembers what it hears."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

import paho.mqtt.client as mqtt

DEPLOY = Path(__file__).parents[1] / "deploy/mosquitto"
PATIENCE_S = 90  # only ever waited out by a failing test


def find_mosquitto():
    return shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, what="a condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    """It runs the shipped config, but on a free port and open to all."""

    def __init__(self, program, folder):
        self.program, self.folder, self.port = program, folder, free_port()
        access = ("#", "listener", "allow_anonymous", "password_file", "acl_file")
        shipped = (DEPLOY / "sensegate.conf").read_text().splitlines(keepends=True)
        self.settings = "".join(line for line in shipped if not line.startswith(access))
        self.settings += f"persistence_location {folder}/\n"
        self.settings += f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
        self.clients = []
        folder.mkdir()

    def start(self):
        config = self.folder / "mosquitto.conf"
        config.write_text(f"user {getpass.getuser()}\n{self.settings}")
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([self.program, "-c", config], stdout=log, stderr=log)
        until(lambda: listening(self.port) or self.process.poll() is not None, "Mosquitto")
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def client(self, *topics, **options):
        self.clients.append(Client(self.port, *topics, **options))
        return self.clients[-1]

    def close(self):
        for client in self.clients:
            client.close()
        self.stop()


class Client:
    """With a `name`, its session outlasts a broker's restart."""

    def __init__(self, port, *topics, name="", login=None, keepalive=60):
        self.messages = []
        ready = threading.Event()
        self.paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, clean_session=not name)
        if login:
            self.paho.username_pw_set(*login)

        def subscribe(*_):
            return self.paho.subscribe([(topic, 1) for topic in topics]) if topics else ready.set()

        def on_subscribe(_client, _data, _mid, codes, _properties):
            # While one of its nodes is down, NATS refuses a third of them: see docs/fleet.md.
            return subscribe() if any(code.is_failure for code in codes) else ready.set()

        self.paho.on_connect, self.paho.on_subscribe = subscribe, on_subscribe
        self.paho.on_message = lambda _client, _data, message: self.messages.append(message)
        self.paho.reconnect_delay_set(0.1, 0.5)
        self.paho.connect("127.0.0.1", port, keepalive)
        self.paho.loop_start()
        assert ready.wait(PATIENCE_S), f"the broker did not grant {topics or 'a session'}"

    def publish(self, topic, payload, qos=1, retain=False):
        if not isinstance(payload, str | bytes):
            payload = json.dumps(payload)
        self.paho.publish(topic, payload, qos, retain).wait_for_publish(PATIENCE_S)

    def payloads(self, topic):
        return [m.payload for m in list(self.messages) if mqtt.topic_matches_sub(topic, m.topic)]

    def json(self, topic):
        return [json.loads(payload) for payload in self.payloads(topic) if payload]

    def events(self, event_type=None):
        events = self.json("+/event/#")
        return [event for event in events if event_type in (None, event["event_type"])]

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()
