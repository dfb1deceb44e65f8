"""The daemon's side of live traces, and what the dashboard makes of it."""

import json

import msgspec
import numpy as np
import pytest

from sensegate import Engine, Samples
from sensegate.errors import RefusedError
from sensegate.pipelines.live_traces import LEASE_S, MAX_STEPS, MAX_STREAMS, ROSTER_PAGE, LiveTraces
from sensegate.web.mirror import Mirror
from tests.toy import T0, toy


@pytest.fixture
def engine():
    return Engine(toy(resampling="hold", rate_hz=1.0, max_gap_s=5.0), pipeline="p", reorder_s=0)


@pytest.fixture
def watch(engine):
    return LiveTraces("s", {"p": engine})


def push(engine, first, count, device="d"):
    """Each value is its own second."""
    seconds = np.arange(first, first + count, dtype=float)
    engine.push(device, Samples({"a": seconds}, t=T0 + seconds), T0 + seconds[-1])
    engine.poll(T0 + seconds[-1])


def ask(watch, now, *devices):
    watch.request(json.dumps({"streams": [["p", each] for each in devices]}).encode(), now)


def heard(watch, now):
    return {topic: json.loads(payload) for topic, payload in watch.messages(now)}


@pytest.mark.parametrize("later_s", [LEASE_S, -3600])
def test_it_works_only_under_a_lease(engine, watch, later_s):
    push(engine, 0, 10)
    push(engine, 0, 10, "other")
    assert (watch.messages(T0), engine.on_trace) == ([], None)
    ask(watch, T0 + 10, "d", "unknown")
    push(engine, 10, 10)
    push(engine, 10, 10, "other")
    assert list(heard(watch, T0 + 19)) == ["s/trace/roster", "s/trace/stream/p/d"]
    assert (watch.messages(T0 + 10 + later_s), engine.on_trace) == ([], None)


def test_a_page_shows_each_step_once_through_a_stall_and_breaks_at_a_gap(engine, watch):
    mirror = Mirror("s")
    mirror.hear("s/status", b"online", True, 0.0)

    def exchange(second):
        mirror.note_viewer(second)
        following = mirror.follow(("p", "d"), 0.0)
        watch.request(msgspec.json.encode(mirror.request(0.0)), T0 + second)
        for topic, payload in watch.messages(T0 + second):
            mirror.hear(topic, payload, False, second)
        return following.live(mirror.models["p"]).panels

    push(engine, 0, 10)
    exchange(10)
    push(engine, 10, 3)
    engine.finish()  # decides steps that will come again
    exchange(13)
    push(engine, 13, 7)
    engine.finish()
    exchange(19)
    push(engine, 100, 5)
    engine.poll(T0 + 110)
    engine.finish()
    [score], [signal] = (panel.lines for panel in exchange(20))
    np.testing.assert_array_equal(signal.values, [*range(20), np.nan, *range(100, 105)])
    known = np.isfinite(score.values)
    np.testing.assert_array_equal(score.values[known], score.t[known] - T0)
    assert set(range(10, 20)) <= set(score.values)


def test_a_backlog_is_cut_to_its_newest_steps(engine, watch):
    push(engine, 0, 5)
    ask(watch, T0, "d")
    push(engine, 5, 3 * MAX_STEPS)
    rows = heard(watch, T0)["s/trace/stream/p/d"]["steps"]["rows"]
    assert len(rows) == MAX_STEPS
    assert rows[-1][0] >= 3 * MAX_STEPS - 1


def test_a_large_fleet_takes_turns_in_the_roster(engine, watch):
    for number in range(ROSTER_PAGE + 7):
        engine.push(str(number), Samples({"a": [1.0, 1.0]}, t=T0 - 1, rate_hz=1.0), T0)
    ask(watch, T0)
    pages = [heard(watch, T0 + second)["s/trace/roster"]["devices"] for second in (1, 2)]
    assert [len(page) for page in pages] == [ROSTER_PAGE, 7]
    assert pages[1][-1] == ["p", str(ROSTER_PAGE + 6), 2.0, 1.0]
    assert heard(watch, T0 + 2.5) == {}


def test_watchers_are_bounded_and_keep_their_places(engine, watch):
    names = [str(number) for number in range(MAX_STREAMS + 1)]
    for name in names:
        push(engine, 0, 5, name)
    ask(watch, T0, *names[:-1])
    with pytest.raises(RefusedError, match="at most"):
        ask(watch, T0 + 1, names[-1])
    ask(watch, T0 + LEASE_S, names[-1])
    push(engine, 5, 10, names[-1])
    assert f"s/trace/stream/p/{names[-1]}" in heard(watch, T0 + LEASE_S)


@pytest.mark.parametrize(
    "payload", [b"", b"\xff", b'{"streams": ["p/d"]}', b'{"a":' + b"[" * 16_000, b" " * 20_000]
)
def test_a_bad_request_is_refused_and_starts_nothing(watch, payload):
    with pytest.raises(RefusedError):
        watch.request(payload, T0)
    assert watch.messages(T0) == []
