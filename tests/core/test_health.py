import numpy as np
import pytest

from sensegate import Command
from tests.toy import ABSENT, T0, Rig, toy

DAY_S = 86400


@pytest.fixture
def wrist():
    return Rig(toy(channels=("x", "y", "z"), gravity=True, min_rate_hz=15, running_sum=True))


@pytest.fixture
def room():
    options = {"hop": 1, "rate_hz": 1 / 600, "resampling": "hold", "optional": True}
    return Rig(toy(channels=("co2", "light"), **options))


def wear(rig, start, seconds, rate_hz=50, scale=1.0, gravity=9.8, noise=0.3):
    random = np.random.default_rng(start)
    for index in range(start, start + seconds):
        xyz = (random.normal(0, noise, (rate_hz, 3)) + np.array([0, gravity, 0])) * scale
        rig.send(T0 + index, T0 + index + 1, rate_hz, **dict(zip("xyz", xyz.T, strict=True)))


def story(rig):
    return [(event.event_type, event.details.get("reason")) for event in rig.health()]


@pytest.mark.parametrize(
    ("wrong", "reason", "words"),
    [
        ({"rate_hz": 5}, "rate", "5 Hz"),
        ({"scale": 1 / 9.8}, "units", 'probably in g. Add `"unit": "g"`'),
        ({"scale": 9.8}, "units", "marked as g"),
        ({"scale": 102}, "values", "probably in milli-g"),
        ({"gravity": 0}, "gravity", "gravity is missing"),
        ({"scale": 0}, "gravity", "0.0 m/s²"),
        ({"scale": np.inf}, "values", "outside"),
    ],
)
def test_a_fault_names_its_cause_once_and_recovers(wrist, wrong, reason, words):
    wear(wrist, 0, 20, **wrong)
    assert story(wrist) == [("fault", reason)]
    assert words in wrist.engine.status("d")["cause"]
    assert wrist.health()[0].t < T0 + 2.1
    wear(wrist, 20, 20)
    assert story(wrist) == [("fault", reason), ("recovered", None)]
    assert wrist.engine.status("d")["health"] == "ok"


def test_hard_motion_without_gravity_is_no_recovery(wrist):
    wear(wrist, 0, 10, gravity=0)
    wear(wrist, 10, 30, gravity=0, noise=6)
    assert story(wrist) == [("fault", "gravity")]


def test_impossible_values_never_reach_the_state(wrist):
    x = np.zeros(250)
    x[[30, 60, 90, 120]] = np.nan, np.inf, -1e30, 5000
    wrist.send(T0, T0 + 5, 50, x=x, y=np.full(250, 9.8), z=x)
    wrist.finish()
    assert np.abs(wrist.y()[:, 0]).max() == 0
    assert wrist.engine.dropped["impossible"] == 3
    assert not wrist.health()


def test_a_frozen_sensor_does_not_look_healthy(wrist):
    wear(wrist, 0, 16 * 60, rate_hz=20, noise=0)
    assert story(wrist) == [("fault", "stuck")]


def test_a_stream_that_mostly_never_arrives_is_a_fault(wrist):
    for start in range(0, 100, 10):
        wear(wrist, start, 1)
    assert story(wrist) == [("fault", "gaps")]


@pytest.mark.parametrize("polled", [True, False])
def test_silence_is_dated_by_the_samples_however_it_is_noticed(wrist, polled):
    wear(wrist, 0, 5)
    if polled:
        wrist.poll(T0 + 34)
        assert not wrist.health()
        wrist.poll(T0 + 36)
        assert wrist.engine.status("d")["health"] == "silent"
    wear(wrist, 100, 5)
    assert [(e.event_type, e.t - T0) for e in wrist.health()] == [
        ("silent", pytest.approx(4.98)),
        ("fault", 100),
    ]


def test_the_gateways_own_absence_is_no_silence(wrist):
    wear(wrist, 0, 5)
    wrist.engine.excuse(T0 + 3600)
    wrist.poll(T0 + 3620)
    assert not wrist.health()
    wrist.poll(T0 + 3631)
    assert story(wrist) == [("silent", "silence")]


def test_a_device_that_sends_only_nulls_is_silent(room):
    for minute in range(0, 300, 10):
        room.send(None, T0 + 60 * minute, co2=None)
    assert "no values" in room.engine.status("d")["cause"]


def test_one_dead_sensor_of_a_room_is_named_but_darkness_is_not(room):
    for t in range(0, 3 * DAY_S, 600):
        room.send(T0 + t, T0 + t, light=0, co2=400 + t % 7)
    assert not room.health()
    for t in range(3 * DAY_S, 6 * DAY_S, 600):
        room.send(T0 + t, T0 + t, light=t % 7)
    assert story(room) == [("fault", "stuck")]
    assert "co2" in room.engine.status("d")["cause"]
    room.engine.command("d", Command("reset"))
    room.poll(T0 + 6 * DAY_S)
    assert room.engine.status("d")["health"] == "ok"


def test_a_rooms_impossible_channel_is_absent_and_then_a_fault(room):
    for index, co2 in enumerate([0, 0, 0, 0, 450]):
        room.send(T0 + 600 * index, T0 + 600 * index, light=5, co2=co2)
    room.finish()
    np.testing.assert_array_equal(room.y()[:, 0], [ABSENT] * 4 + [450])
    assert story(room) == [("fault", "values"), ("recovered", None)]


def test_a_step_without_a_required_channel_never_reaches_the_model():
    rig = Rig(toy(channels=("co2", "light"), hop=1, rate_hz=1, resampling="hold"))
    for index in range(30):
        rig.send(T0 + index, T0 + index, co2=500)
    rig.send(T0 + 30, T0 + 30, co2=500, light=1)
    assert rig.y().tolist() == [[500, 1]]
    assert story(rig) == [("fault", "values"), ("recovered", None)]


def test_a_reset_does_not_revive_a_dead_device(wrist):
    wear(wrist, 0, 5, gravity=0)
    wrist.poll(T0 + 100)
    wrist.engine.command("d", Command("reset"))
    wrist.poll(T0 + 101)
    assert wrist.engine.status("d")["health"] == "silent"


def test_frequent_reconnections_do_not_hide_a_dead_room(room):
    room.send(T0, T0, co2=500)
    for t in range(600, 4 * 3600, 600):
        room.poll(T0 + t)
        room.engine.excuse(T0 + t + 5)
    assert story(room) == [("silent", "silence")]


def test_a_thermometer_that_reads_zero_for_days_is_stuck():
    rig = Rig(toy(channels=("temperature",), hop=1, rate_hz=1 / 3600, resampling="hold"))
    for t in range(0, 3 * DAY_S, 3600):
        rig.send(T0 + t, T0 + t, temperature=0)
    assert story(rig) == [("fault", "stuck")]
