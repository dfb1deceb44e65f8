"""An accelerometer and a gyroscope that report apart, with their own stamps and rates."""

import time

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sensegate import Engine, Samples
from sensegate.core.channels import AXES, GYRO_AXES
from sensegate.core.merging import Merger, merge_recording
from sensegate.formats import native
from sensegate.formats.recordings import write_csv
from tests.broker import until
from tests.command import sensegate
from tests.toy import T0, Rig, toy, toy_onnx

CHANNELS = AXES + GYRO_AXES
MODEL = toy(channels=CHANNELS)


def signal(names, t):
    """Straight lines, so that the right value is known at any time."""
    return {name: (CHANNELS.index(name) + 1) * (t / 100 + 0.1) for name in names}


def messages(names, rate_hz, size, seconds=12, offset_s=0.0, start=T0):
    """Each with the time at which it is complete."""
    t = np.arange(round(seconds * rate_hz)) / rate_hz + offset_s
    parts = np.split(t, range(size, len(t), size))
    return [
        (start + part[-1], Samples(signal(names, part), t=start + part[0], rate_hz=rate_hz))
        for part in parts
    ]


def both(acc_size=50, gyro_size=26, gyro_late_s=0.0, **options):
    gyro = messages(GYRO_AXES, 104, gyro_size, offset_s=-0.003, **options)
    late = [(now + gyro_late_s, samples) for now, samples in gyro]
    return sorted(messages(AXES, 50, acc_size, **options) + late, key=lambda pair: pair[0])


def check_whole(rig, seconds=12):
    t = rig.t() - T0
    np.testing.assert_allclose(t, np.arange(25 * seconds) / 25, atol=1e-3)
    right = np.column_stack(list(signal(CHANNELS, t).values()))
    np.testing.assert_allclose(rig.y()[2:-2], right[2:-2], atol=1e-4)
    assert not rig.health()


@example(5, 5, -1.5, True)
@given(st.integers(5, 120), st.integers(5, 200), st.sampled_from([-1.5, 0, 0.7, 2]), st.booleans())
def test_the_model_gets_both_however_they_are_cut_delayed_or_repeated(acc, gyro, late_s, twice):
    rig = Rig(MODEL)
    for now, samples in both(acc, gyro, late_s):
        for _ in range(1 + twice):
            rig.push(samples, now + 2)
    rig.finish()
    check_whole(rig)


def test_a_restart_loses_no_waiting_sample():
    rig = Rig(MODEL)
    for now, samples in both(gyro_late_s=1.2):
        rig.push(samples, now)
        snapshot = rig.engine.snapshot("d")
        rig.restart(Engine(MODEL))
        rig.engine.restore("d", snapshot)
    rig.finish()
    check_whole(rig)


def test_messages_without_stamps_are_merged_by_arrival():
    rig = Rig(MODEL)
    for now, samples in both():
        channels = dict(zip(samples.channels, samples.values.T, strict=True))
        rig.push(Samples(channels, rate_hz=samples.rate_hz), now)
    rig.finish()
    check_whole(rig)


def test_a_sensor_that_stops_is_named_and_never_passes_for_health():
    rig = Rig(MODEL)
    for now, samples in both(seconds=90):
        if samples.channels == AXES or now < T0 + 10:
            rig.push(samples, now)
    assert rig.t().max() < T0 + 10
    status = rig.engine.status("d")
    assert status["health"] == "silent"
    assert "gx, gy, gz" in status["cause"]


def test_a_steady_stream_holds_only_what_waits():
    merger = Merger()
    for now, samples in both(seconds=50):
        merger.push(samples, now, MODEL.manifest)
    assert sum(len(held.t) for held in merger.held.values()) < 20


def test_a_hole_in_one_sensor_is_no_rows_and_a_slow_sensor_is_no_hole():
    t = np.arange(500) / 50
    gx = np.where((t > 4) & (t < 5), np.nan, t)
    pressure = np.where(np.arange(500) % 50 == 0, t, np.nan)
    samples = Samples({"x": t, "gx": gx, "pressure": pressure}, t=t)
    rows = merge_recording(samples, ("pressure", "gx", "x"))
    np.testing.assert_allclose(rows.t, t[~np.isnan(gx) & (t <= 9)])
    np.testing.assert_allclose(rows.column("pressure"), rows.t, atol=1e-5)


def test_replay_takes_a_file_for_each_sensor(tmp_path):
    (tmp_path / "toy.onnx").write_bytes(toy_onnx(channels=CHANNELS))
    (tmp_path / "walk").mkdir()
    for name, names, rate_hz in (("acc", AXES, 25), ("gyro", GYRO_AXES, 104)):
        t = np.arange(4 * rate_hz) / rate_hz
        values = dict(zip(AXES, signal(names, t).values(), strict=True))
        write_csv(tmp_path / f"walk/{name}.csv", Samples(values, t=T0 + t))
    sensegate("replay", "walk", "--model", "toy.onnx", "--scores", "scores.csv", cwd=tmp_path)
    t, *y = np.loadtxt(tmp_path / "scores.csv", delimiter=",", skiprows=1, usecols=range(1, 8)).T
    assert len(t) == 100
    np.testing.assert_allclose(y, list(signal(CHANNELS, t - T0).values()), atol=1e-4)


def test_two_topics_feed_one_device(mosquitto, gateway):
    (gateway.config.parent / "toy.onnx").write_bytes(toy_onnx(channels=CHANNELS))
    sources = [{"topic": "imu/+/acc"}, {"topic": "imu/+/gyro"}]
    gateway.configure(mosquitto.port, {"p": {"model": "toy.onnx", "sources": sources}}).start()
    client, start = mosquitto.client("sensegate/event/p/w1"), round(time.time()) - 12.0
    for _, samples in both(start=start):
        topic = "imu/w1/acc" if samples.channels == AXES else "imu/w1/gyro"
        client.publish(topic, native.encode(samples))
    until(lambda: len(client.events("value")) == 3, "three values")
    gateway.stop()
    event = client.events("value")[1]
    right = signal(CHANNELS, event["t"] - start)
    assert {name: event[f"value_{name}"] for name in right} == pytest.approx(right, abs=1e-4)
