"""The gateway's own pause is not the devices' stall."""

import signal
import time

import pytest

from sensegate import Samples
from sensegate.formats import native
from sensegate.gateway.pauses import LONGEST_OVERLOAD_S, Pauses
from sensegate.gateway.session import Session
from sensegate.pipelines.config import build_engines, load_config
from sensegate.pipelines.counters import Counters
from sensegate.storage.durable import DurablePipelines
from tests.broker import until
from tests.toy import toy_onnx


def test_waiting_for_messages_is_no_pause_but_a_stop_in_the_wait_is():
    pauses = Pauses(0.0)
    pauses.note_wait(0.0, 1.0, longest_s=1.0)
    assert pauses.take_busy_s(1.01) == 0
    pauses.note_wait(1.01, 9.01, longest_s=1.0)
    assert pauses.take_busy_s(9.01) == pytest.approx(7)


@pytest.mark.parametrize(("kept_up", "expected_s"), [(True, 0), (False, LONGEST_OVERLOAD_S)])
def test_an_overload_of_the_alarms_connection_holds_the_timers_for_a_minute(kept_up, expected_s):
    pauses, held_s = Pauses(0.0), 0.0
    for turn in range(1, 2000):
        held_s += pauses.take_busy_s(turn / 10)
        if kept_up:
            pauses.note_kept_up(turn / 10)
    assert held_s == pytest.approx(expected_s, abs=1.2)


@pytest.mark.parametrize("protocol", [5, "3.1.1"])
def test_a_stopped_daemon_decides_nothing_early(mosquitto, gateway, tmp_path, protocol):
    # A stream's end is padded with absent steps, which this toy answers with -1.
    detector = {"every_s": 0.2}
    (tmp_path / "m.onnx").write_bytes(toy_onnx(optional=True, lookahead=25, detector=detector))
    pipelines = {"p": {"model": str(tmp_path / "m.onnx")}}
    gateway.configure(mosquitto.port, pipelines, mqtt={"protocol": protocol}).start()
    client, start = mosquitto.client("sensegate/event/#"), time.time() - 60

    def send(seconds):
        for second in seconds:
            samples = Samples({"a": [5.0] * 25}, t=start + second, rate_hz=25)
            client.publish("sensegate/in/p/d", native.encode(samples))

    send(range(4))
    until(lambda: client.events("value"))
    send([4])
    until(lambda: client.events("value")[-1]["t"] > start + 3.2)
    gateway.signal(signal.SIGSTOP)
    stopped_after = client.events("value")[-1]["t"]
    time.sleep(6)  # the pause under test, longer than a stall
    gateway.signal(signal.SIGCONT)
    send(range(5, 10))
    until(lambda: client.events("value")[-1]["t"] > start + 7.5)
    resumed = [each for each in client.events("value") if stopped_after < each["t"] < start + 7.5]
    assert {each["value"] for each in resumed} == {5}


def test_a_large_read_that_leaves_nothing_waiting_is_keeping_up(
    mosquitto, gateway, tmp_path, monkeypatch
):
    config = load_config(gateway.configure(mosquitto.port).config)
    pipelines, counters = DurablePipelines(tmp_path, build_engines(config), 86400), Counters()
    session = Session(config, pipelines, counters, "gateway", v5=True)
    until(lambda: session.turn() or session.online)
    client, kept_up = mosquitto.client("sensegate/in/#"), []
    for device in range(60):
        client.publish(f"sensegate/in/fall/w{device}", b'{"x": 0, "y": 0, "z": 9.8}')
    until(lambda: len(client.messages) == 60)
    monkeypatch.setattr(Pauses, "note_kept_up", lambda _, now: kept_up.append(now))
    session.turn()
    session.abort()
    pipelines.close()
    assert counters.accepted["fall"] >= 20
    assert kept_up
