"""What Home Assistant is sent. tests/home_assistant/run tries it on the real thing."""

import json
import re

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensegate import Command, Engine, load_bundle
from sensegate.formats.native import encode
from sensegate.pipelines.home_assistant import discovery
from tests import excerpts
from tests.broker import until

CONFIGS = "homeassistant/device/+/config"


def describe(device, kind="fall"):
    topic, payload = discovery(
        prefix="sensegate",
        discovery_prefix="homeassistant",
        pipeline="p",
        device=device,
        kind=kind,
        event_types=["fall"],
        has_alarms=kind == "fall",
    )
    return topic, json.loads(payload)["components"]


@given(st.lists(st.text("a_ é%{}'", min_size=1, max_size=3), min_size=2, max_size=2, unique=True))
def test_any_two_devices_get_valid_ids_of_their_own(devices):
    (topic, components), (other_topic, others) = map(describe, devices)
    assert re.fullmatch(r"homeassistant/device/[A-Za-z0-9_-]+/config", topic)
    assert topic != other_topic
    ids = [each["unique_id"] for each in [*components.values(), *others.values()]]
    assert len(set(ids)) == len(ids)


def test_a_name_never_reaches_a_template():
    for kind in ("fall", "presence", "activity", "pace", "value"):
        text = json.dumps(describe("{{ marker }}", kind)[1])
        templates = re.findall(r'_template": "(.*?)"', text)
        assert templates
        assert "marker" not in "".join(templates)


def rendered(template, state):
    """Home Assistant leaves `value_json` undefined for an empty payload."""
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined)
    environment.filters["to_json"] = json.dumps
    return environment.from_string(template).render({"value_json": state} if state else {})


def test_needs_help_lists_the_open_incidents_and_where_to_answer_them():
    engine, help_ = Engine(load_bundle("fall"), pipeline="p"), describe("d")[1]["help"]
    for second, command in enumerate(["test", "ok", "sos"]):
        engine.command("d", Command(command), 1e9 + second)
    state = engine.status("d")
    assert rendered(help_["value_template"], state) == "ON"
    attributes = json.loads(rendered(help_["json_attributes_template"], state))
    assert attributes["command_topic"] == "sensegate/command/p/d"
    (incident,) = attributes["incidents"]
    assert (incident["event_type"], incident["answer_to"]) == ("sos", state["alarm"]["id"])

    assert rendered(help_["value_template"], {"health": "ok", "incidents": []}) == "OFF"
    assert rendered(help_["value_template"], None) == "None"
    assert json.loads(rendered(help_["json_attributes_template"], None))["incidents"] == []


@pytest.mark.parametrize(
    ("changes", "flags"),
    [
        ({}, []),
        ({"battery": 20}, ["battery_low"]),
        ({"battery": 20, "charging": True}, ["put_down"]),
        ({"charging": True, "worn": True}, []),
        ({"worn": False, "unwatched": True}, ["put_down", "unwatched"]),
        ({"paused_until": 1e9}, ["put_down"]),
    ],
)
def test_problem_tells_a_charger_from_a_fault(changes, flags):
    problem, state = describe("d")[1]["problem"], {"health": "ok", "worn": None} | changes
    attributes = json.loads(rendered(problem["json_attributes_template"], state))
    assert [name for name, value in attributes.items() if value is True] == flags
    assert rendered(problem["value_template"], state) == ("ON" if "unwatched" in flags else "OFF")


def test_a_fall_outlasts_a_restart_and_is_not_repeated(data, mosquitto, gateway):
    gateway.configure(mosquitto.port, home_assistant=True).start()
    wearer = mosquitto.client("sensegate/#", CONFIGS)
    wearer.publish("sensegate/in/fall/ann", encode(excerpts.hard_fall(data)))
    until(lambda: any(state["alarm"] for state in wearer.json("sensegate/state/#")), "the alarm")

    # Home Assistant connects clean, learns its topics from discovery, and announces itself.
    starting = mosquitto.client(CONFIGS)
    components = until(lambda: starting.json(CONFIGS), "discovery")[0]["components"]
    state_topic, button = components["alarm"]["state_topic"], components["acknowledge"]
    started = mosquitto.client(state_topic, components["event"]["state_topic"])
    alarm = until(lambda: started.json(state_topic), "the retained state")[0]["alarm"]
    assert alarm["id"] == wearer.events("fall")[0]["id"]
    starting.publish("homeassistant/status", "online")
    until(lambda: len(starting.json(CONFIGS)) > 1 < len(started.json(state_topic)), "a resend")
    assert not started.events("fall")

    started.publish(button["command_topic"], button["payload_press"])
    until(lambda: started.json(state_topic)[-1]["alarm"] is None, "the alarm to clear")
    restarted = mosquitto.client(state_topic)
    assert until(lambda: restarted.json(state_topic))[0]["alarm"] is None


@pytest.mark.parametrize(("state", "shown"), [({"coverage": 0.87}, "87.0"), ({}, "None")])
def test_coverage_is_a_percentage_that_shows_for_a_faulty_device_too(state, shown):
    coverage = describe("d")[1]["coverage"]
    assert rendered(coverage["value_template"], state | {"health": "fault"}) == shown
    assert "availability" not in coverage
