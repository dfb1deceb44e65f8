"""The engine's own duties: batching, limits, alarms, and changing the model under a stream."""

import re
from pathlib import Path

import msgspec
import numpy as np
import pytest

from sensegate import Bundle, Command, Engine, RefusedError, Samples, SensegateError
from sensegate.demo.devices import FALL_AT_S
from sensegate.model.bundle import SHIPPED
from tests import excerpts
from tests.toy import T0, Rig, toy
from tests.wrist import falling


def ones(second):
    return Samples({"a": np.ones(25)}, t=T0 + second, rate_hz=25)


def fall(rig, start=T0, seconds=15):
    events = [e for each in falling(start, seconds) for e in rig.push(each, each.t[-1])]
    [event] = [event for event in events if event.event_type == "fall"]
    return event


@pytest.fixture
def wrist():
    return Rig(excerpts.bundle("fall"))


def test_ready_devices_share_model_calls():
    engine, sizes = Engine(toy(), reorder_s=0), []
    engine.table.on_batch = sizes.append
    for device in range(200):
        engine.push(str(device), ones(0), T0 + 1)
    engine.poll(T0 + 1)
    assert sizes == [100, 100]


def test_a_lower_cap_keeps_every_restored_device_and_only_refuses_newcomers():
    before, after = Rig(toy(running_sum=True)), Rig(toy(running_sum=True), max_devices=1)
    for device in "abcde":
        before.push(ones(0), T0 + 1, device)
        after.engine.restore(device, before.engine.snapshot(device))
    with pytest.raises(RefusedError, match="limit of 1 devices"):
        after.push(ones(0), T0 + 1, "newcomer")
    for device in "abcde":
        for rig in (before, after):
            rig.push(ones(1), T0 + 2, device)
            rig.finish()
        assert after.y(device)[-1] == before.y(device)[-1]


def test_at_the_cap_a_newcomer_is_refused_until_someone_is_silent():
    rig = Rig(toy(running_sum=True), max_devices=2)
    rig.push(ones(0), T0 + 1, "a")
    rig.push(ones(0), T0 + 1, "b")
    with pytest.raises(RefusedError, match="limit of 2 devices"):
        rig.push(ones(0), T0 + 1, "c")
    for second in range(1, 40):
        rig.push(ones(second), T0 + second + 1, "b")
    rig.push(ones(40), T0 + 41, "c")
    rig.finish()
    assert rig.engine.devices() == ["b", "c"]
    assert rig.y("c")[0] == 1, "a reused row must start from zero"


def test_an_idle_device_is_evicted_but_not_with_a_latched_alarm():
    rig = Rig(excerpts.bundle("fall"), evict_after_s=100)
    fall(rig)
    rig.push(falling(T0)[0], T0 + 15, "walker")
    rig.poll(T0 + 1000)
    assert rig.engine.devices() == ["d"]
    rig.engine.command("d", Command("acknowledge"))
    rig.poll(T0 + 1001)
    assert rig.engine.devices() == []


def test_scores_that_overflow_are_one_devices_fault():
    rig = Rig(toy(running_sum=True, limits=(-3e38, 3e38)), reorder_s=0)
    rig.engine.push("bad", Samples({"a": np.full(25, 3e38)}, t=T0, rate_hz=25), T0 + 1)
    with np.errstate(all="ignore"):
        rig.push(ones(0), T0 + 1, "good")
    assert [(e.device, e.details["reason"]) for e in rig.health()] == [("bad", "model")]
    assert rig.engine.status("good")["health"] == "ok"


def test_a_fall_is_one_event_dated_at_its_impact_with_its_moments(wrist):
    event = fall(wrist)
    assert event.t == pytest.approx(T0 + FALL_AT_S, abs=0.1)
    assert all(abs(t - event.t) < 5 for t in event.details["attention_t"])
    assert wrist.engine.status("d")["alarm"] == event.to_dict()


def test_a_watch_that_breaks_in_the_fall_still_raises_it_once(wrist):
    messages = falling(T0)
    for message in messages[:9]:
        assert not wrist.push(message, message.t[-1])
    [event] = wrist.poll(T0 + 15)
    assert event.event_type == "fall"
    assert not [e for message in messages[9:] for e in wrist.push(message, T0 + 16)]


@pytest.mark.parametrize("dies_after_s", [1.0, 1.5, 2.0, 2.5])
def test_a_sensor_that_reads_zero_after_the_fall_still_raises_it(wrist, dies_after_s):
    for message in falling(T0):
        message.values[message.t > T0 + FALL_AT_S + dies_after_s] = 0
        wrist.push(message, message.t[-1])
    assert sorted(event.event_type for event in wrist.events) == ["fall", "fault"]


def test_an_answer_to_an_older_fall_leaves_the_newer_alarm(wrist):
    first, second = fall(wrist), fall(wrist, T0 + 100)
    [call] = [e for e in wrist.events if e.event_type == "needs_help" and e.t < second.t]
    assert call.details["incident"] == first.id
    for command in ("acknowledge", "false_alarm"):
        wrist.engine.command("d", Command(command, call.id))
        assert wrist.engine.status("d")["alarm"]["id"] == second.id
    with pytest.raises(RefusedError, match="no open incident"):
        wrist.engine.command("d", Command("acknowledge", "0123"))
    wrist.engine.command("d", Command("acknowledge", second.id))
    assert wrist.engine.status("d")["alarm"] is None


def test_a_repeated_answer_teaches_once(wrist):
    event = fall(wrist)
    example = wrist.engine.command("d", Command("false_alarm"))
    assert (example.event, example.confirmed) == (event, False)
    assert example.t[0] < event.t < example.t[-1]
    assert wrist.engine.command("d", Command("false_alarm")) is None


@pytest.mark.parametrize("second", range(5, 14))
def test_a_new_model_in_mid_fall_neither_loses_nor_repeats_it(wrist, second):
    manifest = msgspec.structs.replace(wrist.engine.bundle.manifest, name="other")
    other = Bundle((SHIPPED / "fall.onnx").read_bytes(), manifest)
    for index, message in enumerate(falling(T0, 18)):
        if index == second:
            snapshot = wrist.engine.snapshot("d")
            wrist.restart(Engine(other))
            wrist.engine.restore("d", snapshot)
        wrist.push(message, message.t[-1])
    assert [event.t for event in wrist.events] == [pytest.approx(T0 + FALL_AT_S, abs=0.1)]


def test_state_is_rebuilt_for_a_model_with_another_rate_and_hop():
    rig = Rig(toy(running_sum=True))
    for second in range(8):
        if second == 4:
            snapshot = rig.engine.snapshot("d")
            rig.restart(Engine(toy(running_sum=True, rate_hz=10.0, hop=2)))
            rig.engine.restore("d", snapshot)
        rig.push(ones(second), T0 + second + 1)
    rig.finish()
    assert rig.y()[-1] == pytest.approx(80)
    assert 0 < np.diff(rig.t()).min() <= np.diff(rig.t()).max() < 0.101


def test_a_damaged_or_newer_snapshot_is_refused():
    engine = Engine(toy())
    with pytest.raises(SensegateError, match="damaged"):
        engine.restore("d", b"junk")
    with pytest.raises(SensegateError, match="newer sensegate"):
        engine.restore("d", msgspec.msgpack.encode({"format": 99}))


def test_the_readmes_python_runs(capsys):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    [code] = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    x, y, z = np.concatenate([message.values for message in falling(T0)]).T
    exec(code, {"x": x, "y": y, "z": z})
    assert capsys.readouterr().out.startswith("fall ")


def test_lessons_outlast_a_change_to_another_kind_of_model_and_back():
    first, other, last = (Engine(excerpts.bundle(name)) for name in ("fall", "activity", "fall"))
    for message in falling(T0):
        first.push("w", message, message.t[-1])
    first.poll(T0 + 15)
    first.command("w", Command("false_alarm"))
    other.restore("w", first.snapshot("w"))
    other.poll(T0 + 30 * 86400)  # long enough for any other device to be forgotten
    last.restore("w", other.snapshot("w"))
    assert last.status("w")["learned"] == first.status("w")["learned"]
    assert last.status("w")["learned"]["false_alarms"] == 1
