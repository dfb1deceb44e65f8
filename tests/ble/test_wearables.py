import asyncio
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensegate.ble import bridge, movesense, polar
from sensegate.ble.backlog import MAX_SAMPLES, Backlog
from sensegate.ble.clock import SensorClock
from sensegate.ble.reader import acceleration
from sensegate.core.channels import AXES, GRAVITY
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError
from tests.ble.scenes import eventually, logged, play_scene, sensor
from tests.ble.wearables import Movesense, Polar
from tests.excerpts import IMPACT_S, bundle, hard_fall
from tests.toy import T0, Rig

KINDS = {
    "H10": lambda device: Polar(device, "H10"),
    "Verity Sense": lambda device: Polar(device, "Sense"),
    "360": lambda device: Polar(device, "360"),
    "Movesense": Movesense,
}
WORN = sensor("fall/ann", "Worn")


@pytest.mark.parametrize("kind", KINDS)
def test_a_real_impact_arrives_whole_with_its_spacing_and_the_battery(monkeypatch, data, kind):
    fall = hard_fall(data, start=0)
    xyz = fall.values[fall.t > IMPACT_S - 0.5][:60].clip(-7.9 * GRAVITY, 7.9 * GRAVITY)
    worn = None

    async def scene(radio, uplink):
        nonlocal worn
        worn = await radio.add(KINDS[kind](radio.device("Worn")))
        await eventually(lambda: worn.streaming and uplink.having("battery"))
        await eventually(lambda: kind == "Movesense" or uplink.having("charging"))
        for start in range(0, 60, worn.frame):
            rows = np.arange(start, start + worn.frame)
            worn.feel(rows / worn.rate_hz, xyz[rows])
        await eventually(lambda: len(uplink.column("x")) == 60)

    uplink = play_scene(monkeypatch, scene, WORN)
    t = np.concatenate([each.t for each in uplink.having("x")])
    assert np.column_stack([*map(uplink.column, AXES)]) == pytest.approx(xyz, abs=0.015)
    assert np.abs(xyz).max() > 4 * GRAVITY
    assert np.diff(t) == pytest.approx(1 / worn.rate_hz, abs=0.003)
    assert abs(t[0] - time.time()) < 90
    assert uplink.column("battery")[0] == (72 if kind == "Movesense" else 81)
    assert kind == "Movesense" or (worn.asked[0], worn.asked[2]) == (worn.rate_hz, 8)


@pytest.mark.parametrize("kind", ["Verity Sense", "Movesense"])
def test_time_out_of_range_costs_only_its_own_samples_and_shows_in_coverage(monkeypatch, kind):
    felt, random = [], np.random.default_rng(0)

    async def scene(radio, uplink):
        worn = await radio.add(KINDS[kind](radio.device("Worn")))
        for start_s in (0, 30):
            await eventually(lambda: worn.streaming and uplink.having("battery"))
            await eventually(
                lambda: kind == "Movesense" or len(uplink.having("charging")) > bool(felt)
            )
            for t in np.split(start_s + np.arange(520) / worn.rate_hz, 520 // worn.frame):
                monkeypatch.setattr(bridge, "time", Frozen(T0 + t[-1]))
                worn.feel(t, random.normal([0, 0, GRAVITY], 0.2, (len(t), 3)))
                felt.extend(t)
                await eventually(lambda: len(uplink.column("x")) == len(felt))
            await worn.sleep()
            await worn.wake()

    messages = play_scene(monkeypatch, scene, WORN).having("x")
    assert np.concatenate([each.t for each in messages]) - T0 == pytest.approx(felt, abs=0.01)
    rig = Rig(bundle("fall"))
    for message in messages:
        rig.push(message, message.t[-1])
    assert rig.engine.status("d")["coverage"] == pytest.approx(0.5, abs=0.06)


class Frozen:
    """For the bridge's `time`, so that half a minute needn't be waited out."""

    monotonic = staticmethod(time.monotonic)

    def __init__(self, now):
        self.time = lambda: now


def test_a_polar_on_its_charger_says_so_and_resumes_off_it(monkeypatch, caplog):
    async def scene(radio, uplink):
        worn = Polar(radio.device("Worn"), "Sense")
        worn.on_charger = True
        await radio.add(worn)
        await logged(caplog, "on its charger")
        await eventually(lambda: not worn.device.connections)
        worn.on_charger, worn.streaming = False, True  # and with a stream left over
        await worn.wake()
        await eventually(lambda: 0 in uplink.column("charging"))

    assert play_scene(monkeypatch, scene, WORN).column("charging").tolist() == [1, 0]


def test_a_movesense_set_to_a_small_range_is_named(monkeypatch, caplog):
    async def scene(radio, _):
        await radio.add(Movesense(radio.device("Worn"), range_g=2))
        await logged(caplog, "range is")

    play_scene(monkeypatch, scene, WORN)
    assert "Worn: its range is 2 g" in caplog.text


def test_a_wearable_sent_to_the_pace_pipeline_says_where_it_belongs(monkeypatch, caplog):
    async def scene(radio, _):
        await radio.add(Movesense(radio.device("Worn")))
        await logged(caplog, "`fall` a Polar, a Movesense")

    assert not play_scene(monkeypatch, scene, sensor("pace/ann", "Worn")).published


class Collector(list):
    publish = list.append


@given(st.binary(min_size=8, max_size=8), st.sampled_from([0, 1, 2, 0x80, 0x81]), st.binary())
def test_any_frame_is_read_or_refused(stamp, frame_type, body):
    published = Collector()
    strap, pod = polar.Polar(published), movesense.Movesense(published)

    async def feed():
        await strap.read(None, polar.CONTROL, bytes([0xF0, 2, 2, 0]), 1.8e9)
        frames = (
            (strap, polar.DATA, b"\2" + stamp + bytes([frame_type]) + body),
            (pod, movesense.RESPONSES, bytes([2, 101]) + stamp[:4] + body),
        )
        for reader, uuid, frame in frames:
            try:
                await reader.read(None, uuid, frame, 1.8e9)
            except RefusedError:
                continue

    asyncio.run(feed())
    assert all(1.8e9 - 60 < each.t[0] <= each.t[-1] < 1.8e9 + 0.01 for each in published)


def follow(stamps, arrivals):
    clock = SensorClock()
    return np.array(
        [clock.observe(s, a) or clock.unix(s) for s, a in zip(stamps, arrivals, strict=True)]
    )


@pytest.mark.parametrize("drift", [-1e-4, 0, 1e-4])
def test_a_drifting_clock_is_followed_all_day_without_the_radios_jitter(drift):
    true = 1.8e9 + np.arange(0, 86400, 2.0)
    delay = np.random.default_rng(0).exponential(0.1, len(true)).clip(0, 1.5)
    delay[1000:1003] += [6, 4, 2]  # a stalled link, which then catches up
    t = follow((true - true[0]) * (1 + drift), true + delay)
    assert np.abs(t - true)[100:].max() < 0.05
    assert np.diff(t) == pytest.approx(2, rel=0.006)


@pytest.mark.parametrize(("sensor_step", "host_step"), [(-500, 0), (3600, 0), (0, 3600), (0, -60)])
def test_a_clock_that_is_set_on_either_side_is_followed(sensor_step, host_step):
    seconds = np.arange(100.0)
    arrivals = 1.8e9 + seconds + host_step * (seconds >= 50)
    t = follow(1000 + seconds + sensor_step * (seconds >= 50), arrivals)
    assert t[62:] == pytest.approx(arrivals[62:], abs=0.01)


def test_a_backlog_is_bounded_and_keeps_the_newest_in_few_messages():
    backlog, total = Backlog(), 300_000
    for start in range(0, total, 20):
        backlog.add(acceleration(np.arange(start, start + 20.0), np.ones((20, 3))))
        if start % 3000 == 0:
            backlog.add(Samples({"battery": 50}, t=float(start)))
    messages = []
    while backlog:
        messages.append(backlog.take())
    t = np.concatenate([each.t for each in messages if each.channels == AXES])
    assert 0.9 * MAX_SAMPLES < len(t) < MAX_SAMPLES and len(messages) < 600
    assert t.tolist() == list(range(total - len(t), total))
