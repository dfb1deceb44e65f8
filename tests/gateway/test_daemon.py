"""`sensegate run` against a real broker, when nothing crashes."""

import json
import shutil
import signal
import socket
import time

import pytest

from sensegate.formats.recordings import write_csv
from sensegate.model.bundle import SHIPPED
from tests import excerpts
from tests.broker import free_port, until
from tests.command import sensegate
from tests.gateway_process import get
from tests.wrist import falling, send

STATE = "sensegate/state/fall/w1"


def state(client):
    return (client.json(STATE) or [{}])[-1]


@pytest.mark.parametrize("protocol", [5, "3.1.1"])
def test_real_recordings_give_the_events_that_replay_prints(
    data, mosquitto, gateway, tmp_path, protocol
):
    models = ("fall", "occupancy", "pace")
    pipelines = {model: {"model": model} for model in models}
    gateway.configure(mosquitto.port, pipelines, mqtt={"protocol": protocol}).start()
    client, expected = mosquitto.client("sensegate/event/#"), {}
    recordings = {
        "fall": excerpts.falls(data)[:4],
        "occupancy": [excerpts.room(data)],
        "pace": [excerpts.run(data)],
    }
    for model in models:
        paths = [tmp_path / f"{model}{n}.csv" for n in range(len(recordings[model]))]
        for path, samples in zip(paths, recordings[model], strict=True):
            write_csv(path, excerpts.dated(samples, round(time.time()) - 86400))
        for line in sensegate("replay", *paths, "--model", model).stdout.splitlines():
            expected.setdefault(json.loads(line)["device"], []).append(json.loads(line))
        url = f"mqtt://127.0.0.1:{mosquitto.port}"
        sensegate("replay", *paths, "--model", model, "--publish", url, "--speed", 0)

    def heard(device):
        """Without what a live gateway makes of a recording's end."""
        own = [event for event in client.events() if event["device"] == device]
        return [event for event in own if event.get("reason") not in ("silence", "silent")]

    until(lambda: all(len(heard(device)) >= len(events) for device, events in expected.items()))
    gateway.stop()
    assert {e["device"] for e in client.events() if e["event_type"] != "silent"} == set(expected)
    for device, events in expected.items():
        excerpts.assert_same_events(heard(device), events)
    assert {"fall", "occupied", "vacant", "pace"} <= {e["event_type"] for e in client.events()}


def test_status_is_online_then_stopped_or_offline(mosquitto, gateway):
    client = mosquitto.client("sensegate/status")
    gateway.configure(mosquitto.port).start()
    until(lambda: client.payloads("#") == [b"online"])
    gateway.stop()
    gateway.start()
    until(lambda: client.payloads("#") == [b"online", b"stopped", b"online"])
    gateway.kill()
    until(lambda: client.payloads("#")[-1] == b"offline")


def test_an_alarm_is_latched_answered_listed_and_exported(mosquitto, gateway, tmp_path):
    gateway.configure(mosquitto.port).start()
    client = mosquitto.client("sensegate/#")
    send(client, "w1", falling(time.time()))
    send(client, "=1-1", falling(time.time()))
    alarm = until(lambda: state(client).get("alarm"))
    assert until(lambda: state(mosquitto.client(STATE)) or None)["alarm"] == alarm
    client.publish("sensegate/command/fall/w1", {"command": "false_alarm", "id": alarm["id"]})
    until(lambda: state(client)["alarm"] is None)

    listed = sensegate(
        "history", gateway.config, "--device", "w1", "--type", "fall", "--json"
    ).stdout
    assert json.loads(listed.splitlines()[0]) == alarm
    assert alarm["id"] in sensegate("history", gateway.config).stdout
    assert ",fall,'=1-1,fall," in sensegate("history", gateway.config, "--csv").stdout
    assert "only one" in sensegate("history", gateway.config, "--csv", "--json", code=2).stderr
    sensegate("examples", gateway.config, "--out", tmp_path / "examples")
    [example] = (tmp_path / "examples").rglob("*.csv")
    assert example.read_text().startswith("t,x,y,z,label")


def test_bad_messages_are_counted_logged_sparingly_and_harm_nobody(mosquitto, gateway):
    port = free_port()
    client = mosquitto.client("sensegate/event/#")
    client.publish("sensegate/in/fall/w1", {"x": 0, "y": 9.8, "z": 0}, retain=True)
    client.publish("sensegate/command/fall/w1", "reset", retain=True)
    pipelines = {"fall": {"model": "fall", "allow": ["w1", "bad"]}}
    gateway.configure(mosquitto.port, pipelines, metrics={"port": port}, log_format="json").start()
    bad = {
        "json": b"\xff{",
        "nesting": b"[" * 5000,
        "size": b" " * 1_050_000,
        "rate": {"t": 0, "rate": 1e-9, "x": [1, 2]},
        "shape": {"rate": 50, "x": [1, 2], "y\nERROR forged": [1]},
        "stamp": {"t": 1e18, "x": 1},
        "channels": {"co2": 400},
    }
    for message in falling(time.time()):
        send(client, "w1", [message])
        send(client, "stranger", [message])
        for payload in bad.values():
            client.publish("sensegate/in/fall/bad", payload)
        client.publish("sensegate/command/fall/w1", "explode")
    until(lambda: 'refused_total{reason="command"} 15' in get(port, "/metrics")[1])
    until(lambda: client.events("fall"))
    metrics = get(port, "/metrics")[1]
    for reason in (*bad, "not_allowed"):
        assert f'sensegate_refused_total{{reason="{reason}"}} 15' in metrics
        assert 1 <= gateway.log.count(f"refused ({reason})") < 8
    assert 'sensegate_refused_total{reason="retained"} 2' in metrics
    assert 'sensegate_messages_total{pipeline="fall"} 15' in metrics
    for name in (
        "coverage",
        "least_coverage",
        "lag_seconds",
        "batch_size_count",
        "latency_seconds_count",
        "outbox_depth",
    ):
        assert f"\nsensegate_{name}" in metrics
    assert {json.loads(line)["level"] for line in gateway.log.splitlines()} == {"info", "warning"}


def test_a_flood_is_shed_and_reported_while_a_fall_gets_through(mosquitto, gateway):
    gateway.configure(mosquitto.port, {"fall": {"model": "fall", "max_messages_per_s": 2}}).start()
    client = mosquitto.client("sensegate/event/#", "sensegate/status/report")
    messages = falling(time.time())
    for message in messages:
        send(client, "flood", [messages[0]] * 40, qos=0)
        send(client, "w1", [message])
    assert until(lambda: client.events("fall"))[0]["device"] == "w1"
    until(lambda: "flood" in client.json("sensegate/status/report")[-1]["refused"])


def test_health_and_systemd_follow_the_broker(mosquitto, gateway, tmp_path, monkeypatch):
    port = free_port()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0sensegate-test-{port}")
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@sensegate-test-{port}")
        gateway.configure(mosquitto.port, metrics={"port": port}).start()
        assert systemd.recv(999) == b"READY=1"
        until(lambda: get(port, "/health")[0] == 200)
        mosquitto.stop()
        until(lambda: get(port, "/health")[0] == 503)
        assert "broker" in get(port, "/health")[1]
        mosquitto.start()
        until(lambda: get(port, "/health")[0] == 200)
        until(lambda: systemd.recv(999) == b"WATCHDOG=1")


def test_a_reload_swaps_the_model_in_mid_fall_and_a_bad_file_changes_nothing(mosquitto, gateway):
    model = gateway.config.with_name("model.onnx")
    shutil.copy(SHIPPED / "fall.onnx", model)
    gateway.configure(mosquitto.port, {"fall": {"model": "model.onnx"}}).start()
    client, messages = mosquitto.client("sensegate/#"), falling(time.time())
    send(client, "w1", messages[:6])
    old = until(lambda: state(client))["model"]
    model.write_bytes(b"half a file")
    gateway.signal(signal.SIGHUP)
    gateway.logs("not reloaded")
    send(client, "w1", messages[6:8])
    model.write_bytes((SHIPPED / "fall.onnx").read_bytes() + b"\x1a\x01v")  # a producer's version
    gateway.configure(mosquitto.port, {"fall": {"model": "model.onnx"}, "pace": {"model": "pace"}})
    gateway.signal(signal.SIGHUP)
    send(client, "w1", messages[8:9])
    gateway.logs("INFO    reloaded")
    send(client, "w1", messages[9:])
    [fall] = until(lambda: client.events("fall"))
    assert fall["model"] != old
    until(lambda: client.publish("sensegate/in/pace/r", {"speed": 3}) or client.events("pace"))


def test_a_second_daemon_on_one_folder_is_refused(mosquitto, gateway):
    gateway.configure(mosquitto.port).start()
    assert "already using" in sensegate("run", gateway.config, code=2).stderr
