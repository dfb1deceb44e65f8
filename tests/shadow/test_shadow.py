"""Shadow runs and published scores, through the real daemon."""

import json
import time

import numpy as np
import pytest

from sensegate import Engine
from sensegate.shadow.comparison import Side, compare
from tests.broker import until
from tests.command import sensegate
from tests.toy import toy, toy_onnx


def test_a_shadow_raises_nothing_and_its_disagreements_are_shown(mosquitto, gateway):
    (gateway.config.parent / "toy.onnx").write_bytes(toy_onnx(task="binary"))
    shadow = {"model": "toy.onnx", "detector": {"on_above": 0.8, "alarm": True}}
    pipeline = {"model": "toy.onnx", "detector": {"alarm": True}, "shadow": shadow}
    gateway.configure(mosquitto.port, {"p": pipeline | {"publish_scores": True}})
    client = mosquitto.client("sensegate/event/#", "sensegate/scores/#")
    gateway.start().logs("shadowing p")

    start, levels = round(time.time()) - 25.0, np.repeat([0, 0.9, 0, 0.7, 0], 125)
    client.publish("sensegate/in/p/d", {"t": start, "rate": 25, "a": levels.tolist()})
    until(lambda: len(client.events("a")) == 2, "both alarms")
    weak = client.events("a")[1]
    client.publish("sensegate/command/p/d", {"command": "false_alarm", "id": weak["id"]})
    until(lambda: client.events("answered"), "the answer")

    def scores():
        messages = client.json("sensegate/scores/p/d")
        rows = {t: y for m in messages for t, y in zip(m["t"], m["scores"]["a"], strict=True)}
        return len(rows) == len(levels) and list(rows.values())

    assert until(scores, "all the scores") == pytest.approx(levels, abs=1e-3)

    def report():
        found = json.loads(sensegate("shadow", gateway.config, "--json").stdout)
        return found["seconds"] > 20 and found

    found = until(report, "the shadow's results")
    gateway.stop()
    assert (len(client.events("a")), found["shared_events"]) == (2, 1)
    [only] = found["disagreements"]
    assert (only["first"]["id"], only["answer"]) == (weak["id"], "false_alarm")
    assert "Only the first: 1 (1 false_alarm)" in sensegate("shadow", gateway.config).stdout


def test_a_broken_shadow_leaves_the_gateway_healthy(mosquitto, gateway):
    (gateway.config.parent / "toy.onnx").write_bytes(toy_onnx(task="binary"))
    gateway.configure(mosquitto.port, {"p": {"model": "toy.onnx", "shadow": "absent.onnx"}})
    assert "absent.onnx" in sensegate("check", gateway.config, code=2).stderr
    client = mosquitto.client("sensegate/event/#", "sensegate/status/report")
    gateway.start().logs("shadow ended with exit code 1")
    client.publish("sensegate/in/p/d", {"t": time.time(), "rate": 25, "a": [1] * 25})
    until(lambda: client.events("a"), "the event")
    gateway.stop()
    assert not any(report["problems"] for report in client.json("sensegate/status/report"))


def side(events, task="binary", **detector):
    published = [{"event_type": name, "t": t, **dict(rest)} for name, t, *rest in events]
    return Side(published, Engine(toy(task=task), detector=detector).settings)


def test_states_are_compared_whatever_their_names_and_only_where_the_shadow_scored():
    first = side([("a_ended", 0), ("a", 100), ("a_ended", 200), ("a", 300), ("a_ended", 400)])
    shadow = side([("b_ended", 10), ("b", 102), ("b_ended", 260)], on_event="b")
    found = compare(first, shadow, [(10, 280), (390, 500)]).disagreements
    assert [(each.t, each.seconds) for each in found] == [(200, 60), (390, 10)]


def test_values_may_differ_by_a_tenth():
    def values(*numbers):
        return side([("value", 5 * n, ("value", v)) for n, v in enumerate(numbers)], "regression")

    [found] = compare(values(10, 10, 10, 10), values(10.5, 12, 13, 10), [(0, 20)]).disagreements
    assert (found.t, found.seconds) == (5, 10)


def test_an_alarm_that_the_shadow_never_saw_is_no_disagreement():
    first = side([("a", 10), ("a", 50), ("a", 500)], alarm=True)
    found = compare(first, side([("a", 11), ("a", 80)], alarm=True), [(0, 100)])
    assert found.shared == 1
    assert [(each.t, bool(each.first)) for each in found.disagreements] == [(50, True), (80, False)]
