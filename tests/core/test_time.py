"""Duplicates, disorder, gaps and bad clocks, on a model that shows what reached it."""

import numpy as np
import pytest

from sensegate import RefusedError, Samples
from tests.toy import ABSENT, T0, Rig, toy


@pytest.fixture
def rig():
    return Rig(toy())


def second(rig, index, *, stamp=None, now=None, device="d"):
    """One second of a ramp whose value is the sample's number."""
    stamp = T0 + index if stamp is None else stamp
    now = T0 + index + 1 if now is None else now
    return rig.send(stamp, now, 25, device, a=index * 25 + np.arange(25))


def seen(rig):
    rig.finish()
    return np.round(rig.y()[:, 0]).astype(int).tolist()


def test_state_is_carried_from_hop_to_hop_and_cleared_by_a_long_gap():
    rig = Rig(toy(running_sum=True))
    for index in (0, 1, 2, 10, 11):
        rig.send(T0 + index, T0 + index + 1, 25, a=np.ones(25))
    assert seen(rig) == [*range(1, 76), *range(1, 51)]


def test_a_message_that_follows_on_is_answered_at_once(rig):
    for index in range(4):
        second(rig, index)
    assert rig.t()[-1] > T0 + 3.7


def test_a_stream_is_answered_within_two_seconds_of_its_first_message(rig):
    second(rig, 0)
    rig.poll(T0 + 3)
    assert rig.t()[0] == T0


def test_duplicates_are_dropped_and_disorder_is_mended(rig):
    for tick, index in enumerate([1, 0, 0, 3, 2, 1, 4, 4]):
        second(rig, index, now=T0 + 5 + tick / 10)
    assert seen(rig) == list(range(125))
    assert rig.engine.dropped["repeated_or_late"] == 75


def test_a_message_past_the_wait_leaves_the_live_stream_as_it_was(rig):
    for index in (0, 1, 2, 4, 5, 6, 7):
        second(rig, index)
    second(rig, 3, now=T0 + 8.5)
    second(rig, 8)
    assert seen(rig) == [*range(75), *range(100, 225)]
    assert not rig.engine.dropped.total()
    assert rig.engine.status("d")["health"] == "ok"


def test_a_recording_sent_twice_is_heard_once(rig):
    for tick, index in enumerate([*range(30), *range(30)]):
        second(rig, index, now=T0 + 30 + tick / 10)
    assert seen(rig) == list(range(750))


@pytest.mark.parametrize("error_s", [-1e9, -3600, 20, 600, 86400, 1e10])
def test_one_bad_stamp_costs_nothing(rig, error_s):
    for index in range(40):
        second(rig, index, stamp=T0 + index + error_s * (index == 5))
    assert seen(rig) == list(range(1000))
    assert not rig.health()


def test_one_wild_stamp_inside_a_message_costs_only_its_sample(rig):
    for index in range(10):
        t = T0 + index + np.arange(25) / 25
        t[7] += 1e9 * (index == 5)
        rig.send(t, T0 + index + 1, a=index * 25 + np.arange(25))
    assert seen(rig) == list(range(250))


@pytest.mark.parametrize("start", [12.0, 946_684_800.0, T0 - 365 * 86400, T0 + 3600, 4e9])
def test_an_unbelievable_clock_is_dated_by_arrival(rig, start):
    for index in range(5):
        second(rig, index, stamp=start + index)
    assert seen(rig) == list(range(125))
    assert rig.t()[0] == pytest.approx(T0, abs=0.1)


def test_a_backlog_keeps_its_own_dates(rig):
    for index in range(5):
        second(rig, index, now=T0 + 86400)
    rig.finish()
    assert rig.t()[0] == T0


@pytest.mark.parametrize(
    ("before", "after"),
    [(0.0, -20.0), (5000.0, -20.0), (7.0, T0), (T0, 3.0), (T0, T0 + 7200), (T0, T0 - 15)],
    ids=["reboot", "reboot after hours", "clock set", "clock lost", "zone change", "set back"],
)
def test_a_clock_that_changes_loses_no_second(rig, before, after):
    for index in range(40):
        second(rig, index, stamp=(before if index < 20 else after) + index)
    rig.finish()
    assert rig.t()[-1] == pytest.approx(T0 + 40, abs=16)
    assert rig.y()[-1, 0] == pytest.approx(999, abs=1.1)
    assert set(np.round(rig.y()[:, 0] / 25 - 0.5)) >= set(range(20, 40))
    assert not rig.health()


def test_new_values_under_a_stuck_clock_are_one_stream(rig):
    for index in range(40):
        second(rig, index, stamp=T0)
    assert seen(rig) == list(range(1000))
    assert not rig.health()


def test_one_message_over_and_over_is_a_silence_with_its_cause(rig):
    for index in range(40):
        second(rig, 0, now=T0 + index + 1)
    [silent] = rig.health()
    assert "repeat old samples" in silent.details["cause"]


def test_unstamped_messages_with_a_rate_join_up_despite_network_delay(rig):
    delays = np.random.default_rng(0).uniform(0, 0.4, 30)
    for index, delay in enumerate(delays):
        rig.send(None, T0 + index + 1 + delay, 25, a=index * 25 + np.arange(25))
    assert seen(rig) == list(range(750))


@pytest.mark.parametrize("true_rate_hz", [22, 28])
def test_a_nominal_rate_does_not_drift_from_arrival(rig, true_rate_hz):
    for index in range(300):
        rig.send(None, T0 + (index + 1) * 25 / true_rate_hz, 25, a=np.arange(25))
    assert np.diff(rig.t()).max() < 0.05
    assert rig.t()[-1] == pytest.approx(T0 + 300 * 25 / true_rate_hz, abs=2)


def test_single_unstamped_samples_in_bursts_are_spread_evenly():
    rig = Rig(toy(min_rate_hz=15))
    for index in range(1000):
        rig.send(None, T0 + index // 10 * 0.2, a=index / 50)
    assert not rig.health()
    np.testing.assert_allclose(np.diff(rig.y()[100:, 0]), 0.04, atol=0.005)


def test_an_unstamped_backlog_is_no_gap(rig):
    for index in range(100):
        if index == 10:
            rig.engine.excuse(T0 + 70)
        now = T0 + index + 1 if index < 10 else max(T0 + 70, T0 + index + 1)
        rig.send(None, now, 25, a=index * 25 + np.arange(25))
    assert seen(rig) == list(range(2500))
    assert not rig.health()


def test_a_stall_decides_on_a_copy_and_the_stream_goes_on_unchanged():
    rig = Rig(toy(running_sum=True))
    for index in range(3):
        rig.send(T0 + index, T0 + index + 1, 25, a=np.ones(25))
    assert len(rig.t()) < 75
    rig.poll(T0 + 10)
    assert len(rig.t()) == 75
    rig.send(T0 + 3, T0 + 11, 25, a=np.ones(25))
    assert seen(rig) == list(range(1, 101))


def test_a_device_that_batches_is_not_taken_for_stalled(rig):
    rig.send(T0, T0 + 8, 25, a=np.ones(200))
    rig.poll(T0 + 17)
    assert len(rig.t()) < 200


def test_a_rooms_channels_may_come_apart_with_one_stamp():
    bundle = toy(channels=("co2", "light"), hop=1, rate_hz=1 / 60, resampling="hold", optional=True)
    rig = Rig(bundle)
    for minute in range(3):
        t = T0 + 60 * minute
        for _ in range(2):
            rig.send(t, t, co2=500 + minute)
            rig.send(t, t, light=minute)
    np.testing.assert_array_equal(rig.y(), [[500, ABSENT], [501, 0], [502, 1]])


@pytest.mark.parametrize(
    "samples",
    [
        Samples({"a": np.ones(9000)}, t=T0, rate_hz=0.05),
        Samples({"a": np.ones(9000)}, t=T0, rate_hz=1e-4),
        Samples({"a": np.ones(3)}, rate_hz=1e-4),
    ],
)
def test_a_small_message_cannot_ask_for_huge_work(rig, samples):
    with pytest.raises(RefusedError) as refusal:
        rig.push(samples, T0)
    assert refusal.value.reason == "work"
    rig.finish()
    assert not rig.answers


@pytest.mark.parametrize("size", [1, 2, 3, 4, 12])
def test_rows_with_one_stamp_and_other_channels_are_all_heard_however_they_are_cut(size):
    bundle = toy(channels=("co2", "light"), hop=1, rate_hz=1 / 60, resampling="hold", optional=True)
    rig = Rig(bundle)
    rows = [(T0 + 60 * m, *row) for m in range(4) for row in ((500, None), (None, m), (999, None))]
    for start in range(0, len(rows), size):
        t, co2, light = zip(*rows[start : start + size], strict=True)
        rig.send(t, T0 + 300, co2=co2, light=light)
    rig.finish()
    assert rig.y().tolist() == [[500, ABSENT], [500, 0], [500, 1], [500, 2]]


def test_live_messages_wait_while_a_device_fills_in_its_backlog(rig):
    for index in range(5):
        second(rig, index)
    for tick in range(6):
        second(rig, 17 + tick, now=T0 + 18 + tick)
        for index in (5 + 2 * tick, 6 + 2 * tick):
            second(rig, index, now=T0 + 18.5 + tick)
    assert seen(rig) == list(range(23 * 25))


def test_a_room_may_join_a_sensor_whose_clock_is_ahead_and_one_with_none():
    options = {"hop": 1, "rate_hz": 1 / 60, "resampling": "hold", "optional": True}
    rig = Rig(toy(channels=("co2", "light"), running_sum=True, **options))
    for minute in range(10):
        rig.send(T0 + 60 * minute + 20, T0 + 60 * minute, co2=500)
        rig.send(None, T0 + 60 * minute + 5, light=1)
    assert rig.y()[-1, 0] == 5000, "the state must never have been reset"


@pytest.mark.parametrize("size", [1, 25])
@pytest.mark.parametrize("seconds", [3, 10, 30])
def test_a_reboot_within_a_burst_is_told_from_a_repeat_by_its_values(rig, seconds, size):
    for first, length in ((0, 10), (1000, seconds)):
        for start in range(0, 25 * length, size):
            rig.send(start / 25, T0, 25, a=first + start + np.arange(size))
        rig.poll(T0 + 3)
    assert seen(rig) == [*range(250), *range(1000, 1000 + 25 * seconds)]


@pytest.mark.parametrize("size", [1, 5, 25])
def test_repeats_at_their_own_pace_are_no_new_clock(rig, size):
    for tick, start in enumerate([*range(0, 500, size), *range(75, 500, size)], 1):
        rig.send(5.0 + start / 25, T0 + tick * size / 25, 25, a=start + np.arange(size))
    assert seen(rig) == list(range(500))


@pytest.mark.parametrize("stall_s", [2.5, 4, 7])
def test_a_network_stall_does_not_cut_an_unstamped_stream(stall_s):
    rig = Rig(toy(running_sum=True))
    for index in range(40):
        now = index + 1 if index < 10 else max(index + 1, 11 + stall_s)
        rig.send(None, T0 + now, 25, a=np.ones(25))
    assert seen(rig) == list(range(1, 1001))


def test_an_unstamped_stream_makes_up_for_lost_samples(rig):
    for index in (*range(10), *range(15, 80)):
        rig.send(None, T0 + index + 1, 25, a=np.ones(25))
    assert rig.t()[-1] == pytest.approx(T0 + 80, abs=1)


@pytest.fixture
def room():
    return Rig(toy(hop=1, rate_hz=1 / 60, resampling="hold", running_sum=True))


@pytest.mark.parametrize("error_s", [-86400, 86400, -1e9])
def test_a_rooms_wild_stamp_waits_for_the_next_report_and_is_dropped(room, error_s):
    for minute in range(10):
        room.send(T0 + 60 * minute + error_s * (minute == 5), T0 + 60 * minute, a=1)
        room.poll(T0 + 60 * minute + 30)
    assert seen(room) == list(range(1, 11))
    assert not room.health()


def test_a_backlog_of_unstamped_reports_is_spread_over_the_outage(room):
    for minute in range(200):
        if minute == 10:
            room.engine.excuse(T0 + 60 * 190)
        room.send(None, T0 + 60 * (minute if minute < 10 else max(minute, 190)), a=1)
    assert seen(room) == list(range(1, 201))
    assert not room.health()


@pytest.mark.parametrize("stamped", [True, False])
def test_a_jump_of_the_gateways_clock_is_no_silence(rig, stamped):
    for index in range(20):
        if index == 10:
            rig.engine.excuse(T0 + 3610, clock_step_s=3600)
        now = T0 + index + 1 + 3600 * (index >= 10)
        rig.send(float(index) if stamped else None, now, 25, a=index + np.ones(25))
    assert not rig.health()
    assert rig.t()[-1] == pytest.approx(T0 + 3620, abs=1)


@pytest.mark.parametrize("speed", [3, 20, 200])
@pytest.mark.parametrize("period_s", [1, 60])
def test_an_old_recording_of_reports_that_is_played_fast_keeps_its_spacing(speed, period_s):
    rig = Rig(toy(hop=1, rate_hz=1 / period_s, resampling="hold"))
    speed *= period_s
    for number in range(100):
        rig.send(1.5e9 + number * period_s, T0 + number * period_s / speed, a=float(number))
    rig.finish()
    assert rig.y()[:, 0].tolist() == list(range(100))
    assert np.diff(rig.t()) == pytest.approx(period_s)
