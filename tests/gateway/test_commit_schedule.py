"""A wearable that sends each second, through a broker with a limit on unacknowledged messages."""

import pytest

from sensegate.gateway.commit_schedule import CommitSchedule
from sensegate.mqtt.packets import Delivery

TICKS_A_SECOND, SECONDS = 20, 1200


def run(broker_limit, qos=1):
    """The number of commits, each message's wait at the broker, and the longest for a commit."""
    schedule, queued, read, commits, delays, longest_s = CommitSchedule(1), [], [], 0, [], 0
    for tick in range(SECONDS * TICKS_A_SECOND):
        now = tick / TICKS_A_SECOND
        queued += [now] * (tick % TICKS_A_SECOND == 0)
        while queued and len(read) < broker_limit:
            delays.append(now - queued.pop(0))
            read.append(now)
            schedule.received(0, [Delivery("t", b"", mid=qos)], now)
            schedule.dirtied(now)
        if now >= schedule.due():
            schedule.committed(now)
            commits, longest_s, read = commits + 1, max(longest_s, now - read[0]), []
    return commits, delays, longest_s


def test_fifteen_messages_share_a_commit_and_none_is_held_up():
    commits, delays, longest_s = run(broker_limit=20)
    assert (commits, max(delays), longest_s) == (SECONDS // 15, 0, 14)


@pytest.mark.parametrize("broker_limit", [1, 2, 5, 9])
def test_a_broker_with_a_low_limit_is_rarely_kept_waiting_and_never_long(broker_limit):
    _, delays, _ = run(broker_limit)
    assert max(delays) < 1.2
    assert sum(delay > 0.1 for delay in delays) <= 4


def test_a_crash_can_cost_two_seconds_of_qos_0():
    assert run(broker_limit=20, qos=0)[2] == 2
