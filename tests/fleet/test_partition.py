"""A partition's events depend on its log alone. No network."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensegate.fleet.leases import Position
from sensegate.fleet.log import Entry
from sensegate.fleet.partition import Partition
from sensegate.formats import native
from sensegate.mqtt.packets import Delivery
from sensegate.pipelines.config import Config, Pipeline, build_engines
from sensegate.pipelines.counters import Counters
from tests.excerpts import assert_same_events, bundle
from tests.toy import T0
from tests.wrist import falling

START = Position()


def partition(published=START, name="fall", counters=None, **settings):
    config = Config(pipelines={name: Pipeline(model="fall", **settings)})
    return Partition(config, build_engines(config, bundle), counters or Counters(), published)


def wearer(device, start=T0, stamped=True, seconds=15):
    for second, samples in enumerate(falling(start, seconds), 1):
        samples.t = samples.t if stamped else None
        yield start + second + 0.1, Delivery(f"sensegate/in/fall/{device}", native.encode(samples))


def ticks(start_s, end_s):
    return [(T0 + second, None) for second in range(start_s, end_s)]


def log(*parts):
    items = sorted((item for part in parts for item in part), key=lambda item: item[0])
    return [Entry(seq, *item) for seq, item in enumerate(items, 1)]


def publish(partition, entries):
    partition.apply(entries)
    events = [event.to_dict() for event in partition.outbox]
    for event in events:
        partition.outbox.confirm(event["id"])
    partition.settle()
    return events


def by_device(events):
    return sorted(events, key=lambda event: event["device"])


@cache
def history():
    answer = [(T0 + 16.5, Delivery("sensegate/command/fall/stamped", b"false_alarm"))]
    parts = wearer("stamped"), wearer("clockless", stamped=False), answer
    entries, owner = log(*parts, ticks(0, 20), ticks(30, 70)), partition()
    return entries, [event for entry in entries for event in publish(owner, [entry])]


@settings(max_examples=20)
@given(st.lists(st.integers(0, 90), min_size=2, max_size=2).map(sorted))
def test_a_takeover_anywhere_gives_each_event_once_with_its_id(cuts):
    (entries, expected), (saved, crashed) = history(), cuts
    old = partition()
    events = publish(old, entries[:saved])
    checkpoint = old.position, old.snapshot()
    events += publish(old, entries[saved:crashed])

    new = partition(old.published)
    new.restore(*checkpoint)
    events += publish(new, entries[saved:])
    assert {"fall", "silent"} <= {e["event_type"] for e in events if e["device"] == "clockless"}
    assert_same_events(by_device(events), by_device(expected))
    assert new.engines["fall"].status("stamped")["alarm"] is None
    assert new.engines["fall"].status("clockless")["alarm"]


def test_the_position_waits_for_the_broker():
    owner, entries = partition(), log(wearer("w"))
    owner.apply(entries)
    assert owner.outbox
    assert owner.published == START
    publish(owner, [])
    assert owner.published == Position(entries[-1].time, len(entries))


@pytest.mark.parametrize(("ticking", "silences"), [(True, 1), (False, 0)])
def test_a_gap_is_silence_only_if_the_log_was_known_to_work(ticking, silences):
    quiet = ticks(3, 100) if ticking else ticks(99, 100)
    events = publish(partition(), log(wearer("w", seconds=3), quiet))
    assert [event["event_type"] for event in events] == ["silent"] * silences


def test_a_log_that_was_made_anew_is_not_taken_for_a_repeat():
    events = publish(partition(Position(T0 - 60, 1_000_000)), log(wearer("w")))
    assert "fall" in [event["event_type"] for event in events]


def test_an_alarm_outlasts_an_owner_that_lacks_its_pipeline():
    first, between, last = partition(), partition(name="other"), partition()
    publish(first, log(wearer("w")))
    between.restore(first.position, first.snapshot())
    last.restore(between.position, between.snapshot())
    assert last.engines["fall"].status("w")["alarm"]["event_type"] == "fall"


def test_bad_messages_are_counted_and_skipped():
    counters = Counters()
    bad = [
        (T0, Delivery("sensegate/in/fall/w", b"{")),
        (T0, Delivery("sensegate/command/nowhere/w", b"reset")),
    ]
    parts = bad, wearer("*", seconds=1), wearer("stranger", seconds=1), wearer("w")
    events = publish(partition(counters=counters, allow=frozenset("w*")), log(*parts))
    assert counters.refused == {"json": 1, "command": 1, "device": 1, "not_allowed": 1}
    assert {event["device"] for event in events} == {"w"}
