"""What Home Assistant is sent. tests/home_assistant/run tries it on the real thing."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st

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
