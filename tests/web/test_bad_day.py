"""One home's bad day, with every part real: `init`, its Mosquitto, the compiled sender, the
gateway, notify, ntfy and Chromium. It runs in real time, for most of a minute."""

import json
import math
import os
import re
import signal
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml
from playwright.sync_api import expect

from sensegate.demo.devices import FALL_AT_S, UP_AT_S, wrist_story
from sensegate_export.firmware.library import make_library
from sensegate_export.firmware.running import HostBuild, host_compiler
from tests.broker import Client, find_mosquitto, free_port, until
from tests.command import sensegate
from tests.excerpts import bundle
from tests.firmware.link import CompiledSender
from tests.gateway_process import notifiers
from tests.needs import need
from tests.web.tab import button

HEAD_START_S = 15  # so that its first heartbeat is due at once
LOSE_EVERY, REPEAT_EVERY = 15, 7  # messages
PATIENT = {"help_after_s": 600, "unresponsive_after_s": 600}  # however slow the machine is


class Wearable:
    """The compiled sender on a simulated wrist and a lossy link, as in the firmware's example."""

    def __init__(self, program, port, password):
        self._sender = CompiledSender(program)
        self.client = Client(port, "sensegate/state/fall/w1", login=("w1", password))
        self._booted, self._second = time.monotonic() - HEAD_START_S, 2
        self._story_starts_s, self._story_ends_s = -2 * UP_AT_S, math.inf
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def fall(self):
        self._story_starts_s, self._story_ends_s = self._second + 3 - FALL_AT_S, UP_AT_S - 1

    def get_up(self):
        self._story_starts_s, self._story_ends_s = self._second + 1 - UP_AT_S, math.inf

    def press_ok(self):
        incidents = until(lambda: self.client.json("#")[-1]["incidents"], "the question")
        answer = {"command": "ok", "id": incidents[-1]["answer_to"], "by": "the watch"}
        self.client.publish("sensegate/command/fall/w1", answer)

    def close(self):
        self._closing.set()
        self._thread.join()
        self._sender.close()
        self.client.close()

    def _run(self):
        random, count = np.random.default_rng(0), 0
        while not self._closing.wait(self._booted + self._second + 1 - time.monotonic()):
            t = self._second + np.arange(50) / 50
            xyz = wrist_story(np.minimum(t - self._story_starts_s, self._story_ends_s), random)
            state = [b"", *self.client.payloads("#")][-1]
            for record in self._sender.records(t, xyz, state):
                count += 1
                copies = 0 if count % LOSE_EVERY == 0 else 2 if count % REPEAT_EVERY == 0 else 1
                for _ in range(copies):
                    self.client.paho.publish("sensegate/in/fall/w1", record.data, qos=1)
            self._second += 1


@pytest.fixture
def sender_program(tmp_path):
    need(host_compiler(), "a C compiler")
    (tmp_path / "c").mkdir()
    library = make_library(bundle("fall"), "auto")
    return HostBuild(library, tmp_path / "c", host_compiler()).driver("-DSENDER")


@contextmanager
def editing(path):
    config = yaml.safe_load(path.read_text())
    yield config
    path.write_text(yaml.safe_dump(config))


def broker_pid(gateway):
    pid = gateway.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return next(int(c) for c in children if "mosquitto" in Path(f"/proc/{c}/comm").read_text())


def test_a_bad_day_loses_no_alarm_and_invents_none(
    ntfy, gateway, sender_program, serve, page, tmp_path
):
    need(find_mosquitto(), "Mosquitto")
    people = ["--wearer", "Ann", "--contact", "Bob", "--contact", "Carol"]
    home = tmp_path / "home"
    setup = sensegate("init", home, *people, "--sensor", "mqtt", "--ntfy", ntfy.address).stdout
    shown = dict(re.findall(r"(?m)^  ([\w ]+): (\S+)", setup))
    ann, bob, carol = shown["Ann"], shown["Bob"], shown["Carol"]
    gateway.config, broker_config = home / "gateway.yaml", home / "broker/mosquitto.conf"
    port = free_port()  # since another test's `init` may take the usual one meanwhile
    broker_config.write_text(re.sub(r"listener \d+", f"listener {port}", broker_config.read_text()))
    with editing(gateway.config) as config:
        config["mqtt"]["port"] = port
        config["pipelines"]["fall"]["detector"] = PATIENT
    gateway.start()
    page.goto(serve(gateway.config))
    cards = page.locator(".incident:not(.answered) h2")
    expect(page.get_by_text("Not watched").first).to_be_visible()

    with closing(Wearable(sender_program, port, shown["Password"])) as wearable:
        expect(page.get_by_text("Being watched")).to_be_visible()

        # She falls, and says on the wearable that she is well.
        wearable.fall()
        ntfy.awaits(ann, "Ann, are you OK?")
        expect(cards).to_have_text(["Fall: Ann"])
        wearable.press_ok()
        wearable.get_up()
        expect(cards).to_have_count(0)

        with editing(gateway.config) as config:
            config["wearers"]["Ann"]["next_contact_s"] = 3
        gateway.signal(signal.SIGHUP)
        gateway.logs("notify is connected", 2)

        # She falls again and stays down. The page loses contact, and the gateway is killed.
        wearable.fall()
        expect(cards).to_have_text(["Fall: Ann"])
        until(lambda: len(ntfy.messages(ann, "are you OK?")) == 2, "the second question")
        assert not ntfy.messages(bob)
        page.route("**/?token=*", lambda refresh: refresh.abort())
        expect(page.get_by_text("This page has lost the dashboard")).to_be_visible()
        gateway.kill()
        ntfy.awaits(carol, "Ann needs help")

        # It comes back with a changed config, and its broker is killed. She is still not moving.
        with editing(gateway.config) as config:
            config["pipelines"]["fall"]["detector"] = {"unresponsive_after_s": 10}
        gateway.start()
        os.kill(broker_pid(gateway), signal.SIGKILL)
        gateway.logs("online at", 3)
        until(lambda: wearable.client.json("#")[-1]["incidents"][-1]["reason"], "needs_help")
        button(page.locator(".incident:not(.answered)"), "Acknowledge").click()
        page.unroute("**/?token=*")
        expect(page.get_by_role("status")).to_contain_text("Not cleared")
        expect(cards).to_have_text(["Ann needs help"])
        rings = until(lambda: [m for m in ntfy.messages(bob) if "Help was" in m["message"]])
        ntfy.tap(rings[-1], "I'm on it")
        ntfy.awaits(carol, "Bob is dealing with it")
        expect(cards).to_have_count(0)
        assert len(notifiers(gateway.config)) == 1
        gateway.stop()

    history = sensegate("history", gateway.config, "--json").stdout.splitlines()
    events = [json.loads(line) for line in history]
    types = [event["event_type"] for event in events]
    assert (types.count("fall"), types.count("needs_help")) == (2, 1)
    answers = [(e["by"], e["stage"]) for e in events if e["event_type"] == "answered"]
    assert answers == [
        ("the watch", "cancelled"),
        ("the dashboard", "needs_help"),
        ("Bob", "closed"),
    ]
    assert not notifiers(gateway.config)
