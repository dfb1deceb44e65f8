"""A simulated fall over each kind of bad link, through the shipped model."""

import numpy as np
import pytest

from sensegate import Command, Engine, Samples
from sensegate.core import backfill, links
from sensegate.demo.devices import FALL_AT_S, wrist_story
from tests import excerpts
from tests.toy import T0

WALK_S = 24
IMPACT = T0 + WALK_S + FALL_AT_S
DOWN_S = 8  # of the story that follows the impact, in which the wearer lies still


def story(seed=0, seconds=50):
    """A walk, a fall, and a wearer who stays down."""
    t = np.arange(seconds * 50) / 50 - WALK_S
    after = FALL_AT_S + 4 + (t - FALL_AT_S - 4) % (DOWN_S - 4)
    t = np.where(t < 0, t % 4, np.where(t < FALL_AT_S + DOWN_S, t, after))
    return links.as_messages(wrist_story(t, np.random.default_rng(seed)), T0, 50)


def run(messages, engine=None, until_s=10):
    engine = Engine(excerpts.bundle("fall")) if engine is None else engine
    return engine, links.deliver(engine, {"d": messages}, until_s)


def named(events, *kinds):
    return [event for event in events if event.event_type in kinds]


def over(link, seed=0, **options):
    return link(story(seed, **options), IMPACT, np.random.default_rng(seed))


LINKS = {
    "one in ten is late": links.delay(0.1, 3.5),
    "half are late": links.delay(0.5, 5),
    "a stall": links.stall(15),
    "live before the backlog": links.stall(15, backlog_after_s=4),
    "a backlog stamped when sent": links.stall(15, restamp=True),
    "an unstamped stall": links.chain(links.unstamp, links.stall(15)),
    "a step back": links.step_clock(-2),
    "an hour back": links.step_clock(-3600),
    "an hour ahead": links.step_clock(3600),
    "ten minutes ahead": links.step_clock(600),
    "half the declared rate": links.misdeclare(2),
    "twice the declared rate": links.misdeclare(0.5),
    "unstamped, at twice the rate": links.chain(links.misdeclare(0.5), links.unstamp),
    "repeats": links.repeat(0.5, 20),
    "repeats across a step": links.chain(links.step_clock(-2), links.repeat(0.5, 8)),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("link", LINKS)
def test_a_fall_whose_samples_arrive_is_reported_once_and_the_device_stays_ok(link, seed):
    engine, events = run(over(LINKS[link], seed))
    [fall] = named(events, "fall")
    assert fall.t == pytest.approx(IMPACT, abs=3 if "rate" in link else 1.1)
    assert not named(events, "fault", "silent")
    assert engine.status("d")["coverage"] > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_backlog_that_is_stamped_when_sent_may_come_after_live_messages(seed):
    _, events = run(over(links.stall(15, backlog_after_s=4, restamp=True), seed))
    [fall] = named(events, "fall")
    assert fall.t == pytest.approx(IMPACT, abs=3)


@pytest.mark.parametrize("size", [1, 10])
def test_a_backlog_whose_every_sample_is_stamped_when_sent_is_spread_out(size):
    engine, events = Engine(excerpts.bundle("fall")), []
    xyz = np.concatenate([each.xyz for each in story()])
    t = T0 + np.arange(len(xyz)) / 50
    held = (t > IMPACT - 3) & (t < IMPACT + 3)
    t[held] = IMPACT + 3 - np.arange(held.sum(), 0, -1) * 5e-5
    for row in range(1, len(t) - size, size):
        rows = slice(row, row + size)
        channels = dict(zip("xyz", xyz[rows].T, strict=True))
        engine.push("d", Samples(channels, t=t[rows]), t[rows][-1] + 0.01)
        events += engine.poll(t[rows][-1] + 0.01)
    assert [e.t for e in named(events, "fall", "fault")] == [pytest.approx(IMPACT, abs=0.7)]


def test_a_fall_found_late_says_so_keeps_its_id_and_is_watched_by_the_live_stream():
    [on_time] = named(run(story())[1], "fall")
    engine, events = run(over(links.stall(15, backlog_after_s=4), seconds=80))
    [fall], [call] = named(events, "fall"), named(events, "needs_help")
    assert (fall.id, fall.details["late"], fall.alarm) == (on_time.id, True, True)
    assert "late" not in on_time.details
    assert call.details["reason"] == "down"
    assert call.t < IMPACT + 45
    assert named(events, "unresponsive")
    assert engine.status("d")["coverage"] == 1


def test_a_backlog_is_judged_ten_minutes_later_and_the_wearer_is_still_asked():
    engine, events = run(over(links.stall(15, backlog_after_s=600), seconds=643), until_s=0)
    assert [event.event_type for event in named(events, "fall", "needs_help")] == ["fall"]
    assert engine.status("d")["incidents"][0]["stage"] == "asking"


@pytest.mark.parametrize("pace_s", [0.01, 1])
@pytest.mark.parametrize("answered_after_s", [45, 200])
def test_an_answered_fall_that_is_sent_again_does_not_latch_anew(answered_after_s, pace_s):
    messages = story(seconds=answered_after_s)
    engine, _ = run(messages, until_s=0)
    now = messages[-1].arrives
    engine.command("d", Command("acknowledge"), now)
    again = [m._replace(arrives=now + 1 + n * pace_s) for n, m in enumerate(messages[18:45])]
    assert not named(run(again, engine)[1], "fall")
    assert engine.status("d")["alarm"] is None


@pytest.mark.parametrize("late", [(27, 29), (29, 31), (34, 36), (36, 38)])
def test_an_answered_fall_is_not_found_again_in_a_backlog_beside_it(late):
    messages = story()
    engine, events = run(messages[: late[0]] + messages[late[1] :], until_s=0)
    assert len(named(events, "fall")) == 1
    engine.command("d", Command("acknowledge"))
    backlog = [each._replace(arrives=T0 + 51) for each in messages[slice(*late)]]
    assert not named(run(backlog, engine)[1], "fall")
    assert engine.status("d")["alarm"] is None


@pytest.mark.parametrize("ahead_s", [5, 600, 3600])
def test_no_event_is_dated_in_the_future(ahead_s):
    _, events = run([each._replace(stamp=each.t + ahead_s) for each in story()])
    assert [event.t for event in named(events, "fall")] == [pytest.approx(IMPACT, abs=0.2)]


def test_an_unstamped_backlog_at_first_contact_is_dated_in_the_past():
    backlog = [m._replace(stamp=None, arrives=T0 + 50 + n / 1000) for n, m in enumerate(story())]
    assert [e.t for e in named(run(backlog)[1], "fall")] == [pytest.approx(IMPACT, abs=0.7)]


@pytest.mark.parametrize("pace", [2, 0.5])
def test_stamps_that_are_counted_at_a_wrong_rate_give_way_to_arrival(pace):
    walk = story(seconds=WALK_S)
    before = [m._replace(t=m.t - s, arrives=m.arrives - s) for s in (72, 48, 24) for m in walk]
    noise = np.random.default_rng(0).normal
    counted = [
        m._replace(stamp=T0 - 72 + n * pace, rate_hz=50 / pace, xyz=m.xyz + noise(0, 0.01, (50, 3)))
        for n, m in enumerate(before + story())
    ]
    assert [e.t for e in named(run(counted)[1], "fall")] == [pytest.approx(IMPACT, abs=2)]


def test_a_watch_that_dozes_every_five_seconds_is_at_fault():
    engine, events = run(over(links.doze(5, 1.2), seconds=120), until_s=0)
    assert [event.details["reason"] for event in named(events, "fault")] == ["gaps"]
    assert engine.status("d")["coverage"] == pytest.approx(0.76, abs=0.03)


def test_a_pause_of_the_gateway_decides_nothing_early():
    engine, traces = Engine(excerpts.bundle("fall")), []
    messages = story()
    run(messages[:10], engine, until_s=0)
    engine.on_trace = lambda _, trace: traces.append(trace)
    engine.excuse(T0 + 17, busy_s=7)
    engine.poll(T0 + 17)
    assert not traces
    engine.poll(T0 + 22)
    assert traces, "the device's own stall still counts"


def test_frequent_pauses_do_not_hide_a_watch_that_died_in_the_fall():
    engine, events = run(story(seconds=WALK_S + 12), until_s=0)
    for second in range(WALK_S + 16, 150, 4):
        events += engine.poll(T0 + second - 2)
        engine.excuse(T0 + second, busy_s=2)
    assert named(events, "needs_help")
    assert named(events, "silent")


def test_the_memory_for_late_samples_is_bounded():
    engine, _ = run(over(links.lose(0.3), seconds=1500), until_s=0)
    kept = engine._streams["d"].intake.timeline.stream.backfill
    assert len(kept.holes) == backfill.MAX_HOLES
    assert sum(len(each.t) for each in kept.saved) <= 50 * (backfill.MAX_SAVED_S + 3)
    assert len(engine.snapshot("d")) < 200_000
