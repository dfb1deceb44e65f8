"""A blind device is never healthy, a sound one is never silent, and a cause says what holds now."""

import numpy as np
import pytest

from sensegate import Engine, Samples
from tests.toy import T0, Rig, toy

WRIST = toy(channels=("x", "y", "z"), gravity=True, min_rate_hz=15, hop=50)
ROOM = toy(
    channels=("temperature", "humidity", "co2"),
    hop=1,
    rate_hz=1 / 60,
    resampling="hold",
    optional=True,
    max_gap_s=4500,
)


@pytest.fixture
def wrist():
    return Rig(WRIST)


def worn(second, count=25, scale=1.0, gravity=9.8):
    xyz = (
        np.random.default_rng(second).normal(0, 0.3, (count, 3)) + np.array([0, gravity, 0])
    ) * scale
    return dict(zip("xyz", xyz.T, strict=True))


def wear(rig, seconds, rate_hz=25, **wrong):
    for second in seconds:
        rig.send(T0 + second, T0 + second + 1, rate_hz, **worn(second, rate_hz, **wrong))


def story(rig):
    return [event.details.get("reason", "recovered") for event in rig.health()]


def state(rig, *keys):
    status = rig.engine.status("d")
    return tuple(status[key] for key in keys) if len(keys) > 1 else status[keys[0]]


def restart(rig, now):
    snapshot = rig.engine.snapshot("d")
    rig.restart(Engine(rig.engine.bundle))
    rig.engine.restore("d", snapshot)
    rig.engine.excuse(now)


@pytest.mark.parametrize(
    ("lost", "health"), [(0, "ok"), (0.02, "ok"), (0.2, "fault"), (0.3, "fault")]
)
def test_coverage_is_the_share_that_arrived_and_seldom_changes(wrist, lost, health):
    arrived, shown = np.random.default_rng(1).random(600) >= lost, []
    for second in np.flatnonzero(arrived).tolist():
        wear(wrist, [second])
        shown.append(state(wrist, "coverage"))
    assert shown[-1] == pytest.approx(arrived[-300:].mean(), abs=0.04)
    assert np.count_nonzero(np.diff(shown[-200:])) <= 3
    assert story(wrist) == ["gaps"] * (health == "fault")


@pytest.mark.parametrize("every", [2, 5, 35])
def test_a_device_that_is_heard_now_and_then_never_reads_ok(wrist, every):
    wear(wrist, range(0, 700, every))
    assert "recovered" not in story(wrist)
    assert state(wrist, "health") != "ok"
    assert state(wrist, "coverage") == pytest.approx(1 / every, abs=0.04)


def test_coverage_outlasts_a_restart_and_then_recovers(wrist):
    wear(wrist, [*range(100), *range(160, 170)])
    restart(wrist, T0 + 170)
    wear(wrist, range(170, 300))
    assert state(wrist, "health", "coverage") == ("fault", pytest.approx(0.8, abs=0.03))
    assert f"only {state(wrist, 'coverage'):.0%} of" in state(wrist, "cause")
    wear(wrist, range(300, 470))
    assert story(wrist) == ["silence", "gaps", "recovered"]
    assert state(wrist, "coverage") == 1


def test_what_the_broker_dropped_while_the_gateway_was_away_is_lost_coverage(wrist):
    wear(wrist, range(200))
    restart(wrist, T0 + 260)
    for second in range(200, 235):
        wrist.send(T0 + second, T0 + 260, 25, **worn(second))
    wear(wrist, range(260, 270))
    assert state(wrist, "coverage") == pytest.approx(1 - 25 / 270, abs=0.03)


def test_a_silent_devices_coverage_falls_as_time_passes(wrist):
    wear(wrist, range(300))
    wrist.poll(T0 + 455)
    assert state(wrist, "coverage") == pytest.approx(0.5, abs=0.03)
    wrist.poll(T0 + 640)
    assert state(wrist, "coverage") == 0
    assert wrist.engine.next_due() > T0 + 86400


@pytest.mark.parametrize("size", [10, 25, 250])
def test_one_buffer_under_new_stamps_is_a_fault_until_new_values_come(wrist, size):
    for start in range(0, 25 * 100, size):
        wrist.send(T0 + start / 25, T0 + (start + size) / 25, 25, **worn(0, size))
    assert story(wrist) == ["stuck"]
    assert state(wrist, "coverage") < 0.9
    wear(wrist, range(100, 440))
    assert state(wrist, "health") == "ok"


def test_a_still_sensor_with_coarse_steps_is_no_loop(wrist):
    random = np.random.default_rng(0)
    for second in range(200):
        x, z = (random.random((2, 25)) < 0.1) * 0.15
        wrist.send(T0 + second, T0 + second + 1, 25, x=x, y=np.full(25, 9.8), z=z)
    assert not story(wrist)


@pytest.mark.parametrize("away_s", [0, 20])
def test_a_slow_unstamped_device_stays_at_fault_through_a_restart(wrist, away_s):
    for second in range(200):
        if second == 60:
            restart(wrist, T0 + 60 + away_s)
        wrist.send(
            None, T0 + max(second, 60 + away_s if second >= 60 else 0), 50, **worn(second, 5)
        )
    assert state(wrist, "health") == "fault"
    assert "recovered" not in story(wrist)
    assert "rate is 5 Hz" in state(wrist, "cause")
    assert wrist.engine.recent("d").rate_hz == pytest.approx(5, abs=0.2)
    assert wrist.t()[-1] == pytest.approx(T0 + 200, abs=4)


def test_a_test_message_long_before_an_unstamped_stream_is_not_its_period(wrist):
    wrist.send(None, T0, **worn(0, 1))
    for index in range(25 * 30):
        now = T0 + 45 + index / 25
        wrist.send(None, now, **worn(index, 1))
        assert all(event.t <= now for event in wrist.events)
    assert story(wrist) in (["silence", "recovered"], ["silence", "gaps"])
    assert wrist.engine.recent("d").rate_hz == pytest.approx(25, abs=1)


def test_a_device_that_returns_in_the_wrong_units_has_not_recovered(wrist):
    wear(wrist, [*range(10), *range(100, 110)], scale=1 / 9.8)
    assert story(wrist) == ["units", "silence", "units"]


@pytest.mark.parametrize("messages", [1, 60])
def test_a_device_that_uploads_once_a_minute_is_ok_until_it_stops(wrist, messages):
    for minute in range(6):
        for part in range(messages):
            start, now = minute * 60 + part, T0 + minute * 60 + 60 + part / 100
            wrist.send(T0 + start, now, 25, **worn(start, 1500 // messages))
        wrist.poll(T0 + minute * 60 + 119)
    assert (story(wrist), state(wrist, "coverage")) == ([], 1)
    wrist.poll(T0 + 360 + 95)
    assert story(wrist) == ["silence"]


def test_a_backlog_is_no_habit(wrist):
    for second in range(120):
        wrist.send(T0 + second, T0 + max(second + 1, 110), 25, **worn(second))
    wrist.poll(T0 + 151)
    assert story(wrist) == ["silence"]


def test_a_sensor_that_sleeps_for_hours_stops_flapping():
    room = Rig(ROOM)
    for hour in range(0, 24, 2):
        room.send(T0 + 3600 * hour, T0 + 3600 * hour, co2=500 + hour)
    assert story(room) == ["silence", "recovered"] * 2
    room.poll(T0 + 3600 * 25.1)
    assert state(room, "health") == "silent"


def test_silent_after_s_is_obeyed():
    room = Rig(ROOM, silent_after_s=90)
    for minute in range(5):
        room.send(T0 + 60 * minute, T0 + 60 * minute, co2=500)
    room.poll(T0 + 240 + 89)
    assert state(room, "health", "coverage") == ("ok", 1)
    room.poll(T0 + 240 + 91)
    assert "for 90 s" in state(room, "cause")


def test_a_cause_follows_the_rate(wrist):
    wear(wrist, range(20), rate_hz=2)
    assert "is 2 Hz" in state(wrist, "cause")
    wear(wrist, range(20, 35), rate_hz=10)
    assert "is 10 Hz" in state(wrist, "cause")
    wear(wrist, range(35, 45))
    assert story(wrist) == ["rate", "rate", "recovered"]


def test_a_cause_follows_from_gravity_to_units(wrist):
    wear(wrist, range(10), gravity=0)
    wear(wrist, range(10, 20), scale=1 / 9.8)
    assert story(wrist) == ["gravity", "units"]


def test_feet_are_a_fault_and_hard_motion_is_not(wrist):
    for second in range(10):
        swing = 50 * np.sin(np.arange(25) / 25 * 4 * np.pi)
        wrist.send(T0 + second, T0 + second + 1, 25, **worn(second) | {"x": swing})
    assert not story(wrist)
    wear(wrist, range(10, 20), scale=3.28)
    assert "ft/s²" in state(wrist, "cause")


def test_a_room_names_each_impossible_channel_and_what_is_left():
    room = Rig(ROOM)
    for minute in range(12):
        t, temperature = T0 + 60 * minute, 70 if minute < 4 else 21
        room.send(t, t, temperature=temperature, co2=5, humidity=0.45 if minute > 7 else 45)
    first, second, third = (event.details["cause"] for event in room.health())
    assert "temperature reads 70" in first
    assert "°F" in first
    assert "co2 reads 5, outside 100 to 40000 ppm" in first
    assert second.startswith("co2")
    assert "humidity reads 0.45" in third
    assert "a fraction" in third


@pytest.mark.parametrize("cadence", [165, None])
@pytest.mark.parametrize(("speed", "expected"), [(10, ["units", "recovered"]), (6, []), (2.8, [])])
def test_a_speed_in_km_h_is_a_fault_and_never_reaches_the_model(speed, cadence, expected):
    rig = Rig(
        toy(channels=("speed", "cadence"), hop=1, rate_hz=1, resampling="hold", optional=True)
    )
    for second in range(300):
        rig.send(T0 + second, T0 + second, speed=speed if second < 150 else 3, cadence=cadence)
    assert story(rig) == expected
    assert (rig.y()[145, 0] == pytest.approx(speed)) != bool(expected)


class Watch:
    """It watches by itself, and sends a heartbeat every 14 s, and bursts."""

    def __init__(self, rig, epoch=T0):
        self.rig, self.epoch, self.since = rig, epoch, 0

    def beat(self, start, end, lost=()):
        for second in range(start, end, 14):
            if second not in lost:
                watched = Samples(
                    {"watched_s": min(second - self.since, 300)}, t=self.epoch + second
                )
                self.rig.push(watched, T0 + second + 2.8)

    def burst(self, trigger, lost=False):
        self.beat(trigger, trigger + 1)
        for second in range(trigger - 9, trigger + 20) if not lost else ():
            self.rig.send(
                self.epoch + second, T0 + max(second + 1, trigger + 3), 25, **worn(second)
            )
        self.since = trigger + 20


@pytest.mark.parametrize("epoch", [T0, 0.0])
def test_a_device_of_heartbeats_and_bursts_is_ok_until_it_stops(wrist, epoch):
    watch = Watch(wrist, epoch)
    for start in (0, 200, 400):
        watch.beat(start + 14, start + 178, lost=(70,))
        watch.burst(start + 180)
    watch.beat(614, 700)
    assert (story(wrist), state(wrist, "coverage")) == ([], 1)
    assert len(wrist.t()) == pytest.approx(3 * 29 * 25, rel=0.02)
    wrist.poll(T0 + 750)
    assert story(wrist) == ["silence"]


def test_a_lost_burst_is_lost_coverage(wrist):
    watch = Watch(wrist)
    watch.beat(14, 400)
    watch.burst(400, lost=True)
    watch.beat(434, 500)
    assert state(wrist, "coverage") == pytest.approx(1 - 20 / 300, abs=0.01)


def test_heartbeats_go_on_through_a_reboot(wrist):
    Watch(wrist, 5000.0).beat(14, 300)
    watch = Watch(wrist, -296.0)
    watch.since = 296
    watch.beat(310, 400)
    watch.burst(400)
    assert state(wrist, "health") == "ok"
    assert wrist.t()[-1] == pytest.approx(T0 + 420, abs=4)


def test_one_heartbeat_over_and_over_is_a_silence(wrist):
    for second in range(0, 400, 10):
        wrist.push(Samples({"watched_s": 10}, t=T0), T0 + second)
    assert (story(wrist), wrist.engine.status("d")["coverage"]) == (["silence"], 0)
    wrist.push(Samples({"watched_s": 400}, t=T0 + 400), T0 + 400)
    assert wrist.engine.status("d")["health"] == "ok"
