import json
import re
import subprocess

import msgspec
import numpy as np
import pytest
import yaml

from sensegate.core.channels import GRAVITY
from sensegate.core.samples import Samples
from sensegate.formats import native
from sensegate.formats.topic_filters import wildcards
from sensegate.mqtt.broker import Broker
from sensegate.mqtt.listening import Heard
from sensegate.pipelines.config import Config
from sensegate.tools.doctor import traffic
from sensegate.tools.doctor.report import report
from tests import excerpts, senders
from tests.broker import free_port, until
from tests.command import SENSEGATE, sensegate
from tests.fuzz.targets import TARGETS
from tests.fuzz.test_payloads import variations

NOW = 1_798_200_000.0
ROOM = {"temperature": 21.5, "humidity": 40.0, "light": 300.0, "co2": 640.0}


def resting(rate_hz=50, g=GRAVITY, t=NOW):
    count = int(4 * rate_hz)
    axes = {"x": np.zeros(count), "y": np.zeros(count), "z": np.full(count, g)}
    return Samples(axes, t=t, rate_hz=rate_hz)


def seconds(samples, topic="sensegate/in/fall/w1"):
    step = len(samples) // 4
    return [(topic, native.encode(samples[i : i + step])) for i in range(0, len(samples), step)]


def heard(messages, every_s=1.0, retained=False):
    """Arriving steadily, from a second after NOW."""
    texts = [(t, p if isinstance(p, str | bytes) else json.dumps(p)) for t, p in messages]
    return [
        Heard(topic, p.encode() if isinstance(p, str) else p, NOW + 1 + i * every_s, retained)
        for i, (topic, p) in enumerate(texts)
    ]


def examine(messages, config=None, broker=None):
    sample = traffic.Traffic(ignored=())
    for message in messages:
        sample.add(message)
    config = config and msgspec.convert({"pipelines": config}, Config)
    return report(sample, broker or Broker(), config)


def loaded(text):
    return msgspec.convert(yaml.safe_load(text), Config, dec_hook=lambda kind, value: kind(value))


def through(text, pipeline, messages):
    """What a pipeline of the printed config reads: {device: [Samples]}."""
    config, devices = loaded(text), {}
    for source in config.pipelines[pipeline].all_sources():
        for topic, payload, at, _ in messages:
            if wildcards(source.topic_filter(f"sensegate/in/{pipeline}"), topic) is not None:
                for device, samples in source.decode(topic, payload, at):
                    devices.setdefault(device, []).append(samples)
    return devices


@pytest.mark.parametrize("preset", ["zigbee2mqtt", "esphome", "tasmota", "airgradient", "senml"])
def test_a_room_is_recognised(preset):
    messages = heard(getattr(senders, preset)(ROOM))
    text = examine(messages)
    assert f"format   {preset}\n" in text
    parts = through(text, "occupancy", messages)["office"]
    assert np.nanmax([part.column("co2") for part in parts]) == 640


@pytest.mark.parametrize(
    ("messages", "device", "words"),
    [
        (heard(seconds(resting())), "w1", "clock    0.0 s behind"),
        (heard(seconds(resting(t=NOW + 3600))), "w1", "3,600.0 s ahead"),
        (heard(seconds(resting(g=1))), "w1", "z (g)"),
        (heard(seconds(resting(), "lab/w1")), "w1", "format   native"),
        (heard(senders.sensor_logger(resting())), "p7", "format   sensor-logger"),
        (heard([("a", p) for _, p in senders.sensor_logger(resting())]), "p7", "topic: a"),
        (heard(senders.sensor_spot(resting()), 0.02), "sensor", "counts from boot"),
        (heard([("imu/w1", {"ax": 0, "ay": 0, "az": 1})] * 99, 0.02), "w1", "no stamps"),
        (
            heard([("w1", {"accX": [0] * 50, "accY": [0] * 50, "accZ": [1000] * 50})] * 3),
            "w1",
            "mg",
        ),
        (
            heard(
                [("w1", {"t": NOW * 1e3 + i * 20, "x": 0, "y": 0, "z": 1}) for i in range(99)], 0.02
            ),
            "w1",
            "unit: ms",
        ),
        (
            heard(
                [
                    ("imu", {"device": "w2", "millis": i * 20, "gyro": {"x": 7}, "acc": axes})
                    for i, axes in enumerate([{"x": 0, "y": 0, "z": GRAVITY}] * 99)
                ],
                0.02,
            ),
            "w2",
            "x: acc.x",
        ),
    ],
)
def test_the_printed_config_gives_true_acceleration(messages, device, words):
    text = examine(messages)
    assert words in text
    assert "rate     50 Hz" in text
    assert "gravity  present" in text
    parts = through(text, "fall", messages)[device]
    assert len(parts) == len(messages)
    np.testing.assert_allclose(parts[-1].select("xyz")[-1], [0, 0, GRAVITY], atol=1e-9)


def test_bare_numbers_join_as_a_room_in_the_right_unit():
    messages = heard(
        [("home/den/temperature", "68"), ("home/den/co2", "700"), ("home/hall/co2", "500")]
    )
    rooms = through(examine(messages), "occupancy", messages)
    assert sorted(part.values.item() for part in rooms["den"]) == [20, 700]
    assert [part.values.item() for part in rooms["hall"]] == [500]


@pytest.mark.parametrize("one_g", [1, GRAVITY])
@pytest.mark.parametrize("topic", ["lab/{}/imu", "{}/imu", "lab/{}", "sensegate/in/fall/{}"])
def test_each_device_is_read_once_and_in_its_own_unit(topic, one_g):
    a, b = seconds(resting(), topic.format("a")), seconds(resting(g=one_g), topic.format("b"))
    messages = heard(a) + heard(b)
    devices = through(examine(messages), "fall", messages)
    assert {name: [part.column("z")[0] for part in parts] for name, parts in devices.items()} == {
        "a": [GRAVITY] * 4,
        "b": [GRAVITY] * 4,
    }


def test_an_id_that_repeats_names_the_device():
    def sent(ids):
        rows = ({"id": name, "ms": 9e6 * (i % 2) + i * 10} for i, name in enumerate(ids))
        return heard([("imu", row | {"ax": 0, "ay": 0, "az": 1}) for row in rows], 0.01)

    two = sent(["a", "b"] * 50)
    assert set(through(examine(two), "fall", two)) == {"a", "b"}
    assert "t: {path: ms, unit: ms}" in examine(two)
    assert "path: id" not in examine(sent(range(100)))


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        (heard(seconds(resting(rate_hz=5))), "PROBLEM: 5 Hz; falls need 15"),
        (heard(seconds(resting(g=0.05))), "gravity is missing"),
        (heard([("zigbee2mqtt/a", {"co2": 3})]), "co2 is about 3, outside"),
        (heard(senders.esphome(ROOM), retained=True), "only a retained message"),
        (heard([("sensegate/in/fall/w1", "{'x': 1}")] * 2), "2 messages: not valid JSON"),
        (heard([("lab/w1", {"x": [1, 2], "y": [1], "z": [1], "rate": 50})]), "differ in length"),
        (heard([("door", "open")]), "door: open"),
        ([], "Nothing was heard"),
    ],
)
def test_trouble_is_named(messages, words):
    assert words in examine(messages)


@pytest.mark.parametrize(
    ("pipeline", "words"),
    [
        ({"topic": "lab/+"}, "PROBLEM: fall gets x in g"),
        ({"topic": "lab/+", "format": "senml"}, "PROBLEM: fall refuses 4 messages"),
        ({"topic": "lab/+", "allow": ["w2"]}, "w1 is not on the allow-list"),
        ({}, "no pipeline in your config subscribes"),
    ],
)
def test_a_config_is_held_against_the_traffic(pipeline, words):
    messages = heard(seconds(resting(g=1), "lab/w1"))
    assert words in examine(messages, {"fall": {"model": "fall", **pipeline}})


def test_no_password_and_no_senders_text_gets_into_the_config():
    messages = heard([*senders.tasmota(ROOM), ("a\u2028state_dir: /etc", "\nprefix: x\x1b[2J")])
    text = examine(messages, broker=Broker.from_url("mqtts://ann:secret@broker.example"))
    assert "secret" not in text
    assert text.replace("\n", "").isprintable()
    assert yaml.safe_load(text) == {
        "mqtt": {
            "host": "broker.example",
            "port": 8883,
            "username": "ann",
            "password_env": "SENSEGATE_MQTT_PASSWORD",
            "tls": True,
        },
        "state_dir": "state",
        "pipelines": {"occupancy": {"model": "occupancy", "format": "tasmota"}},
    }


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_traffic_still_gives_a_config_that_loads():
    examples = [payload for name in ("native", "mapping") for _, payload in TARGETS[name][1]]
    examples.append('{"id": "w", "ms": 5, "rate": 9, "acc": {"x": 0, "y": 0, "z": 1}}')
    documents = [each for payload in examples for each in variations(json.loads(payload))]
    messages = heard([(f"{i}/w", json.dumps(d)) for i, d in enumerate(documents) for _ in "ab"])
    assert loaded(examine(messages)).pipelines


def test_a_busy_broker_is_sampled(monkeypatch):
    monkeypatch.setattr(traffic, "MAX_TOPICS", 2)
    monkeypatch.setattr(traffic, "MAX_MESSAGES", 3)
    text = examine(heard([(f"r/{i % 3}", ROOM) for i in range(30)]))
    assert ("r/1: 10 messages" in text, "r/2" in text, "too much" in text) == (True, False, True)


def test_the_printed_config_runs(data, mosquitto, gateway):
    fall = excerpts.hard_fall(data)
    fall.values /= GRAVITY
    messages = [
        (
            "lab/w1",
            {"ms": part.t * 1000, **dict(zip(("ax", "ay", "az"), part.values.T, strict=True))},
        )
        for part in (fall[i : i + 60] for i in range(0, len(fall), 60))
    ]
    messages = [(t, {key: value.tolist() for key, value in p.items()}) for t, p in messages]
    client = mosquitto.client("sensegate/event/#")
    command = [*SENSEGATE, "doctor", f"mqtt://127.0.0.1:{mosquitto.port}", "--seconds", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as doctor:
        assert b"Listening" in doctor.stderr.readline()
        for message in messages[:3]:
            client.publish(*message)
        gateway.config.write_bytes(doctor.stdout.read())
    gateway.start()
    for message in messages:
        client.publish(*message)
    event = until(lambda: client.events("fall"), "the fall")[0]
    assert event["t"] == pytest.approx(fall.t[0] + excerpts.IMPACT_S, abs=1, rel=0)


def test_failures_to_connect_are_in_plain_words(mosquitto, tmp_path):
    passwords = tmp_path / "passwords"
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "ann", "secret"], check=True)
    mosquitto.stop()
    mosquitto.settings = f"listener {mosquitto.port} 127.0.0.1\npassword_file {passwords}\n"
    mosquitto.start()
    for url, words in {
        f"mqtt://127.0.0.1:{free_port()}": "is a broker running",
        f"mqtt://ann:wrong@127.0.0.1:{mosquitto.port}": "refused the user name or password",
        f"mqtts://127.0.0.1:{mosquitto.port}": "is this its TLS port",
    }.items():
        assert words in sensegate("doctor", url, code=2).stderr


def test_the_gateways_and_the_dashboards_own_topics_are_not_taken_for_devices(mosquitto):
    client = mosquitto.client()
    for topic in ("trace/fall/w1", "watch", "state/fall/w1", "watch1"):
        client.publish(f"sensegate/{topic}", '{"co2": 640}', retain=True)
    found = sensegate("doctor", f"mqtt://127.0.0.1:{mosquitto.port}", "--seconds", 2).stdout
    assert "sensegate/watch1" in found
    assert re.findall(r"sensegate/(?:trace|watch|state)\b", found) == []
