"""Real kills and real broker outages. docs/durability.md has a row for each."""

import re
import time
from pathlib import Path

import pytest

from sensegate.core.playback import play
from tests import excerpts
from tests.broker import until
from tests.wrist import falling, joined, send

both_protocols = pytest.mark.parametrize("protocol", [5, "3.1.1"])


def expected(messages, device="w1"):
    events = play(excerpts.bundle("fall"), {device: joined(messages)})[device].events
    return [event.to_dict() for event in events]


def once_each(client):
    return list({event["id"]: event for event in client.events()}.values())


@both_protocols
def test_kills_in_mid_stream_lose_and_invent_nothing(mosquitto, gateway, protocol):
    gateway.configure(mosquitto.port, mqtt={"protocol": protocol}).start()
    client, messages = mosquitto.client("sensegate/event/#"), falling(time.time() - 100, 60)
    for start, end in ((0, 7), (7, 9), (9, 12)):
        send(client, "w1", messages[start:end])
        time.sleep(0.1 * start / 3)  # so that kills land before, in and after a commit
        gateway.kill()
        if end == 12:
            send(client, "w1", messages[end:])  # a backlog, larger than the broker's window
        gateway.start()
    until(lambda: len(once_each(client)) >= len(expected(messages)))
    excerpts.assert_same_events(once_each(client), expected(messages))


def test_a_latched_alarm_outlasts_a_kill_and_a_broker_that_forgot_it(mosquitto, gateway):
    gateway.configure(mosquitto.port).start()
    client = mosquitto.client("sensegate/event/#")
    send(client, "w1", falling(time.time()))
    [fall] = until(lambda: client.events("fall"))
    gateway.kill()
    mosquitto.stop()
    (mosquitto.folder / "mosquitto.db").unlink()
    mosquitto.start()
    gateway.start()
    late = mosquitto.client("sensegate/state/#")
    assert until(lambda: late.json("#"))[0]["alarm"] == fall


@both_protocols
def test_a_broker_that_is_absent_at_the_start_and_then_restarts(mosquitto, gateway, protocol):
    mosquitto.stop()
    gateway.configure(mosquitto.port, mqtt={"protocol": protocol}).start(wait=False)
    gateway.logs("connection was refused")
    mosquitto.start()
    gateway.logs("online at")
    client = mosquitto.client("sensegate/event/#", name="carer")
    messages = falling(time.time())
    send(client, "w1", messages[:9])
    mosquitto.stop()
    gateway.logs("lost the broker")
    mosquitto.start()
    send(mosquitto.client(), "w1", messages[9:])
    until(lambda: client.events("fall"))
    excerpts.assert_same_events(once_each(client), expected(messages))


def test_a_clean_stop_leaves_the_rest_queued_and_repeats_nothing(mosquitto, gateway):
    gateway.configure(mosquitto.port).start()
    client, messages = mosquitto.client("sensegate/event/#"), falling(time.time() - 100, 60)
    send(client, "w1", messages[:15])
    until(lambda: client.events("fall"))
    gateway.stop()
    send(client, "w1", messages[15:])
    gateway.start()
    until(lambda: len(client.events()) >= len(expected(messages)))
    excerpts.assert_same_events(client.events(), expected(messages))


def test_events_that_the_broker_refuses_are_kept_until_it_takes_them(mosquitto, gateway):
    acl = mosquitto.folder / "acl"
    acl.write_text("topic sensegate/#\ntopic deny sensegate/event/#\n")
    mosquitto.stop()
    mosquitto.settings += f"acl_file {acl}\n"
    mosquitto.start()
    gateway.configure(mosquitto.port).start()
    client = mosquitto.client("sensegate/#", name="carer")
    send(client, "w1", falling(time.time()))
    gateway.logs("the broker refuses events")
    gateway.kill()
    mosquitto.stop()
    acl.write_text("topic sensegate/#\n")
    mosquitto.start()
    gateway.start()
    until(lambda: client.events("fall"))


def test_a_state_dir_that_cannot_be_made_is_loud_and_falls_still_go_out(mosquitto, gateway):
    gateway.state.write_text("a file is in the way")
    gateway.configure(mosquitto.port).start()
    client = mosquitto.client("sensegate/event/#", "sensegate/status/report")
    send(client, "w1", falling(time.time()))
    until(lambda: client.events("fall"))
    assert "can't be written" in client.json("sensegate/status/report")[-1]["problems"][0]
    assert "ERROR" in gateway.log


def test_a_fall_does_not_wait_behind_a_backlog_of_rooms(mosquitto, gateway):
    pipelines = {model: {"model": model, "trust_clock": True} for model in ("fall", "occupancy")}
    gateway.configure(mosquitto.port, pipelines).start().stop()
    client = mosquitto.client("sensegate/event/#")
    hour = {"t": 0, "rate": 1 / 60, "light": [0] * 60, "padding": " " * 5000}
    for room in range(300):
        client.publish(f"sensegate/in/occupancy/r{room}", hour)
    for room in range(300):
        client.publish(f"sensegate/in/occupancy/r{room}", hour | {"t": 3600, "light": [500] * 60})
    send(client, "w1", falling(time.time()))
    gateway.start()
    until(lambda: client.events("fall"))
    order = [event["event_type"] for event in client.events()]
    assert order[: order.index("fall")].count("occupied") < 300
    until(lambda: len(client.events("occupied")) == 300)


def test_the_docs_name_only_tests_that_exist():
    folder = Path(__file__).parent
    named = re.findall(r"`(test_\w+)`", (folder.parents[1] / "docs/durability.md").read_text())
    source = "".join(path.read_text() for path in folder.parent.rglob("test_*.py"))
    assert len(named) > 15
    assert [name for name in named if f"def {name}(" not in source] == []
