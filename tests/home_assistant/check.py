"""The gateway, Mosquitto and the real Home Assistant together. Start it with `run`, beside this."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from sensegate.formats.native import encode
from tests import excerpts
from tests.broker import PATIENCE_S, until
from tests.docs import ROOT
from tests.wrist import standing

ALARM, PROBLEM = "binary_sensor.ann_fall_alarm", "binary_sensor.ann_fall_problem"
HELP, BATTERY = "binary_sensor.ann_fall_needs_help", "sensor.ann_fall_battery"
PATIENT = {"silent_after_s": 3600}  # the recordings end, while Home Assistant takes its time


class HomeAssistant:
    def __init__(self, folder, port):
        shutil.copytree(ROOT / "deploy/home-assistant", folder / "blueprints/automation")
        (folder / "configuration.yaml").touch()
        self.log = folder / "log"
        script = Path(__file__).with_name("instance.py")
        self.command = [os.environ["HOME_ASSISTANT_PYTHON"], script, folder, str(port)]

    def start(self):
        with self.log.open("a") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(self.command, text=True, **pipes)
        self.ask()

    def stop(self):
        self.process.communicate(timeout=PATIENCE_S)

    def ask(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        time.sleep(0.1)
        return json.loads(line)

    def entity(self, name):
        return self.ask()["states"].get(name, {})

    def shows(self, name, **expected):
        try:
            until(lambda: expected.items() <= self.entity(name).items())
        except AssertionError:
            pytest.fail(f"{name} is {self.entity(name)}, not {expected}\n{self.log.read_text()}")

    def notifications(self, words):
        return [each for each in self.ask()["notifications"] if words in json.dumps(each)]

    def awaits(self, words):
        """The first notification that has these words."""
        try:
            return until(lambda: self.notifications(words))[0]
        except AssertionError:
            pytest.fail(f"no {words!r} in {self.ask()}\n{self.log.read_text()}")

    def tap(self, notification, title):
        (action,) = [each for each in notification["data"]["actions"] if each["title"] == title]
        self.ask("fire", "mobile_app_notification_action", {"action": action["action"]})


@pytest.fixture
def home(mosquitto, tmp_path):
    home = HomeAssistant(tmp_path / "home", mosquitto.port)
    home.start()
    yield home
    home.process.kill()
    home.process.wait()


def test_a_call_for_help_outlasts_a_restart_and_a_lost_push_until_answered(
    data, mosquitto, gateway, home
):
    pipelines = {"fall": {"model": "fall", "detector": {"help_after_s": 5}, **PATIENT}}
    gateway.configure(mosquitto.port, pipelines, home_assistant=True).start()
    client, start = mosquitto.client("sensegate/#"), time.time()
    client.publish("sensegate/in/fall/ann", encode(standing(start)))
    home.shows(HELP, state="off")

    home.stop()
    client.publish("sensegate/in/fall/ann", encode(excerpts.hard_fall(data, start + 4)))
    until(lambda: client.events("needs_help"), "the call")
    home.start()
    home.shows(ALARM, state="on", id=client.events("needs_help")[0]["id"])
    first = home.awaits("ann fall needs help")
    assert (first["to"], first["data"]["priority"]) == ("carer", "high")
    assert home.log.read_text() == ""

    home.ask("reachable", False)
    home.ask("call", "button", "press", {"entity_id": "button.ann_fall_call_for_help"})
    home.shows("event.ann_fall_event", event_type="needs_help", reason="sos")
    until(lambda: "out of reach" in home.log.read_text(), "the first push to be lost")
    home.ask("reachable", True)
    second = home.awaits("asked for help")

    home.tap(first, "I'm on it")
    assert home.awaits("clear_notification")["data"]["tag"] == first["data"]["tag"]
    home.shows(HELP, state="on")
    home.tap(second, "False alarm")
    home.shows(HELP, state="off")
    incidents = client.json("sensegate/state/fall/ann")[-1]["incidents"]
    assert [each["stage"] for each in incidents] == ["closed", "cancelled"]
    assert incidents[0]["answers"][0]["by"] == "Home Assistant"


def test_the_wearer_is_asked_and_can_pause(mosquitto, gateway, home):
    pipelines = {"fall": {"model": "fall", "detector": {"help_after_s": 600}, **PATIENT}}
    gateway.configure(mosquitto.port, pipelines, home_assistant=True).start()
    client = mosquitto.client("sensegate/#")
    client.publish("sensegate/in/fall/ann", encode(standing(time.time())))
    home.shows(HELP, state="off")
    home.ask("call", "button", "press", {"entity_id": "button.ann_fall_test_alarm"})
    question = home.awaits("TEST: Are you OK?")
    assert question["to"] == "wearer"
    home.tap(question, "I'm OK")
    home.awaits("clear_notification")
    assert home.notifications("needs help") == []

    home.ask("call", "button", "press", {"entity_id": "button.ann_fall_pause"})
    home.shows("binary_sensor.ann_fall_paused", state="on")
    client.publish("sensegate/in/fall/ann", {"battery": 15})
    home.awaits("needs charging")
    assert float(home.entity(BATTERY)["state"]) == 15
    assert home.log.read_text() == ""


def test_a_dead_sensor_or_gateway_never_looks_safe(mosquitto, gateway, home):
    pipelines = {"fall": {"model": "fall", "silent_after_s": 5}}
    gateway.configure(mosquitto.port, pipelines, home_assistant=True).start()
    client = mosquitto.client()
    client.publish("sensegate/in/fall/ann", encode(standing(time.time())))
    home.shows(PROBLEM, state="on", health="silent", put_down=False)
    home.shows(ALARM, state="unavailable")
    home.shows(HELP, state="unknown")
    home.awaits("no usable sample")
    client.publish("sensegate/command/fall/ann", "sos")
    home.shows(HELP, state="on")
    gateway.kill()
    home.awaits("ann fall: the gateway is offline")
    home.shows(HELP, state="on")
    assert home.log.read_text() == ""


def test_the_other_kinds_show_their_readings(data, mosquitto, gateway, home):
    pipelines = {name: {"model": name, **PATIENT} for name in ("occupancy", "activity", "pace")}
    pipelines["tempo"] = {"model": "pace", "detector": {"kind": "value"}}
    gateway.configure(mosquitto.port, pipelines, home_assistant=True).start()
    client, start = mosquitto.client("sensegate/#"), time.time() - 60
    run = {"t": start, "rate": 1, "cadence": [170] * 60, "speed": [3.0] * 60}
    client.publish("sensegate/in/occupancy/Büro {{ 1 }}", excerpts.morning(data)[0])
    client.publish("sensegate/in/activity/ann", encode(excerpts.hard_fall(data)))
    client.publish("sensegate/in/pace/ann", run)
    client.publish("sensegate/in/tempo/ann", run)

    home.shows("binary_sensor.buro_1_occupancy_occupancy", state="off")
    home.shows("sensor.ann_pace_pace", source="measured", unit_of_measurement="min/km")
    assert float(home.entity("sensor.ann_pace_pace")["state"]) == pytest.approx(5.56, abs=0.1)
    assert float(home.entity("sensor.ann_pace_speed")["state"]) == pytest.approx(3, abs=0.1)
    for pipeline, key in (("activity", "activity"), ("tempo", "value")):
        topic = f"sensegate/state/{pipeline}/ann"
        until(lambda: any(state[key] for state in client.json(topic)))  # noqa: B023
        entity = f"sensor.ann_{pipeline}_{key}"
        until(lambda: home.entity(entity).get("state") == str(client.json(topic)[-1][key]))  # noqa: B023

    client.publish("sensegate/state/pace/ann", b"", retain=True)  # as when a device is evicted
    home.shows("sensor.ann_pace_pace", state="unavailable")
    assert home.log.read_text() == ""
