from contextlib import suppress

import numpy as np
import pytest

from sensegate import Engine, RefusedError, Samples
from sensegate.pipelines.rate_limit import RateLimit
from tests.toy import T0, toy

ONE = Samples({"a": 1})


@pytest.fixture
def rate_limit():
    return RateLimit(10, Engine(toy()))


def taken(rate_limit, device, samples, now):
    count = 0
    with suppress(RefusedError):
        while True:
            rate_limit.spend(device, samples, now)
            count += 1
    return count


def test_a_device_gets_a_minutes_burst_and_then_its_rate(rate_limit):
    assert taken(rate_limit, "a", ONE, T0) == pytest.approx(600, abs=1)
    assert taken(rate_limit, "a", ONE, T0 + 5) == pytest.approx(50, abs=1)
    assert taken(rate_limit, "b", ONE, T0 + 5) == pytest.approx(600, abs=1)


def test_a_message_counts_by_the_work_that_it_asks_for(rate_limit):
    sparse = Samples({"a": np.ones(101)}, t=T0, rate_hz=1)
    assert taken(rate_limit, "a", sparse, T0) == pytest.approx(6, abs=1)


def test_an_hours_backlog_is_no_flood(rate_limit):
    rate_limit.expect_backlog(T0, 3600)
    assert taken(rate_limit, "a", ONE, T0) == pytest.approx(36_600, abs=2)
    assert taken(rate_limit, "a", ONE, T0 + 3601) == pytest.approx(600, abs=1)
