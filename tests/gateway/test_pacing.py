import pytest

from sensegate import Engine, load_bundle
from sensegate.gateway.commit_schedule import CommitSchedule
from sensegate.gateway.pacing import DONE_WITHIN_S, PATIENCE_S, Pacing
from sensegate.mqtt.packets import Delivery
from tests.toy import T0
from tests.wrist import falling

TURN_S, MESSAGE_S, ROUND_TRIP_S = 0.001, 0.0001, 0.0003


def serve(per_s, broker_limit=1000, seconds=20):
    """The number of turns, and the longest wait of a message after the first two seconds."""
    pacing, commits = Pacing(), CommitSchedule(1)
    now, read, unacknowledged, turns, longest_s = 0.0, 0, 0, 0, 0.0
    while now < seconds:
        now = max(now + pacing.rest_s(now), read / per_s + 1e-9) + ROUND_TRIP_S
        count = min(int(now * per_s) + 1 - read, broker_limit - unacknowledged)
        if commits.received(0, [Delivery("t", b"", mid=1)] * count, now):
            pacing.hurry(now)
        pacing.note_read(count, now)
        now += TURN_S + count * MESSAGE_S
        longest_s = max(longest_s, (now - read / per_s) * (now > 2))
        read, unacknowledged, turns = read + count, unacknowledged + count, turns + 1
        if now >= commits.due():
            commits.committed(now)
            unacknowledged = 0
        pacing.note_done(now)
    return turns, longest_s


def test_a_few_devices_are_read_at_once():
    assert serve(per_s=50)[1] < 0.002


@pytest.mark.parametrize("per_s", [200, 3000, 7000])
def test_a_crowd_shares_turns_and_none_of_it_waits_long(per_s):
    turns, longest_s = serve(per_s)
    assert turns < 20 * 80
    assert longest_s < DONE_WITHIN_S


@pytest.mark.parametrize("per_s", [200, 600, 1500, 4000])
def test_a_broker_that_sends_only_twenty_at_a_time_is_not_starved(per_s):
    assert serve(per_s, broker_limit=20)[1] < 0.1


@pytest.mark.parametrize(("per_s", "wait_s"), [(1, 0), (20, PATIENCE_S)])
def test_quiet_samples_wait_only_if_others_are_coming(per_s, wait_s):
    pacing = Pacing()
    for number in range(5 * per_s + 1):
        pacing.note_run()
        pacing.note_read(1, number / per_s)
    assert max(pacing.run_due() - 5, 0) == wait_s


def test_a_wrist_presses_from_its_blow_until_its_alarm_and_not_before():
    engine, pressing, alarms = Engine(load_bundle("fall"), reorder_s=0), [], []
    for second, message in enumerate(falling(T0)):
        engine.push("w", message, T0 + second + 1)
        pressing.append(engine.pressing)
        alarms += [(second, event.t - T0) for event in engine.poll(T0 + second + 1) if event.alarm]
    [(decided, blow_s)] = alarms
    assert all(pressing[int(blow_s) + 1 : decided + 1])
    assert not any(pressing[1 : int(blow_s) - 1])
