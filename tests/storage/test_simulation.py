"""Seeded histories of crashes, repeats and disorder, through the real engines and store."""

import random
from collections import deque
from contextlib import suppress
from functools import cache

import numpy as np
import pytest

from sensegate import Command, Engine, RefusedError, Samples
from sensegate.core.incidents import OPEN
from sensegate.storage import snapshot_schedule
from sensegate.storage.durable import DurablePipelines
from tests import excerpts
from tests.core import stories
from tests.toy import T0, toy
from tests.wrist import falling

BLOCKS, HISTORIES = 10, 100


@cache
def adder():
    """Each of its events shows the sum of all samples so far, so one lost or doubled shows."""
    return toy(running_sum=True, hop=25, detector={"every_s": 1})


def engines():
    return {
        "fall": Engine(
            excerpts.bundle("fall"), max_devices=4, detector={"unwatched_after_s": 86400}
        ),
        "sum": Engine(adder(), pipeline="sum", max_devices=4),
    }


@cache
def traffic():
    messages = [(m.t[0], "fall", "wrist", m) for m in falling(T0 - 4, 13)[4:]]
    for device, seconds in (("a", range(8)), ("b", [0, 1, 2, 50, 51])):
        for s in seconds:
            samples = Samples({"a": np.full(25, s + 1)}, t=T0 + s, rate_hz=25)
            messages.append((T0 + s % 46, "sum", device, samples))
    return [message[1:] for message in sorted(messages, key=lambda message: message[0])]


@cache
def uninterrupted():
    running = engines()
    for pipeline, device, samples in traffic():
        running[pipeline].push(device, samples, T0 + 60)
    return in_order(event for engine in running.values() for event in engine.poll(T0 + 1000))


def in_order(events):
    return sorted((event.to_dict() for event in events), key=lambda event: event["id"])


class Crash(Exception):  # noqa: N818
    pass


class World:
    """A broker that keeps what is unacknowledged, and a gateway that may die between any steps."""

    def __init__(self, folder, seed):
        self.folder, self.random, self.now = folder, random.Random(seed), T0 + 60
        places = [(i + self.random.uniform(0, 6), m) for i, m in enumerate(traffic())]
        places += [(i + self.random.uniform(0, 20), m) for i, m in places[:: 3 + seed % 5]]
        self.queue = deque(message for _, message in sorted(places, key=lambda place: place[0]))
        self.unacknowledged, self.heard, self.crashes = [], {}, 0

    def run(self):
        while True:
            self.pipelines = DurablePipelines(self.folder, engines(), history_s=1e9)
            assert self.pipelines.trouble is None
            try:
                self.pipelines.excuse(self.now)
                return self.serve()
            except Crash:
                self.pipelines._store.close()
                self.queue.extendleft(reversed(self.unacknowledged))
                self.unacknowledged.clear()
                self.now += self.random.choice([0.1, 5, 3600])

    def maybe_crash(self):
        if self.crashes < 4 and self.random.random() < 0.035:
            self.crashes += 1
            raise Crash

    def serve(self):
        while self.queue:
            self.now += self.random.choice([0, 0.01, 0.1])
            self.unacknowledged.append(self.queue.popleft())
            self.pipelines.push(*self.unacknowledged[-1], self.now)
            self.maybe_crash()
            if self.random.random() < 0.3 or not self.queue:
                self.settle()
        for _ in range(4):  # the timers: holes, stalls and silences
            self.now += 10
            self.settle()

    def settle(self):
        self.pipelines.poll(self.now)
        self.maybe_crash()
        self.pipelines.commit()
        self.maybe_crash()
        self.unacknowledged.clear()
        for event in self.pipelines.outbox:
            assert self.heard.setdefault(event.id, event) == event
            if self.random.random() < 0.2:
                self.maybe_crash()
            self.pipelines.outbox.confirm(event.id)


@pytest.mark.parametrize("block", range(BLOCKS))
def test_every_history_matches_an_uninterrupted_run(tmp_path, monkeypatch, block):
    # Small limits, so that crashes also land in the middle of rolling snapshots.
    monkeypatch.setattr(snapshot_schedule, "JOURNAL_BYTES", 2000 * (1 + block))
    monkeypatch.setattr(snapshot_schedule, "JOURNAL_BYTES_A_STREAM", 1500)
    monkeypatch.setattr(snapshot_schedule, "STREAMS_A_COMMIT", 1)
    monkeypatch.setattr(snapshot_schedule, "LEAST_TRIM_BYTES", 500)
    monkeypatch.setattr(snapshot_schedule, "MOST_TRIM_BYTES", 1500)
    crashes = 0
    for seed in range(block * HISTORIES, (block + 1) * HISTORIES):
        (folder := tmp_path / str(seed)).mkdir()
        world = World(folder, seed)
        world.run()
        excerpts.assert_same_events(in_order(world.heard.values()), uninterrupted())
        assert world.pipelines.engines["fall"].status("wrist")["alarm"]
        world.pipelines._store.close()
        crashes += world.crashes
    assert crashes > HISTORIES


WEARERS = ("ann", "bob", "cy")


def any_config(chance):
    """Each pipeline may be there or not, with another model, threshold, cap or patience."""
    names = [name for name in ("fall", "wrist") if chance.random() < 0.6]
    return {
        name: Engine(
            chance.choice([stories.BUNDLE, stories.BUNDLE, excerpts.bundle("fall")]),
            pipeline=name,
            detector={"threshold": chance.choice([0.5, 0.99])},
            max_devices=chance.choice([1, 10]),
            evict_after_s=chance.choice([60, 86400]),
        )
        for name in names
    }


@pytest.mark.parametrize("seed", range(30))
def test_no_change_of_config_loses_an_alarm_or_a_lesson(tmp_path, seed):
    chance, now = random.Random(seed), T0
    first = {"fall": Engine(stories.BUNDLE, pipeline="fall")}
    pipelines, unanswered, taught = DurablePipelines(tmp_path, first, history_s=1e9), {}, set()
    for _ in range(14):
        action = chance.choice(["fall", "fall", "answer", "wait", "reload", "crash"])
        if action == "fall" and pipelines.engines:
            key, now = (chance.choice([*pipelines.engines]), chance.choice(WEARERS)), now + 30
            with suppress(RefusedError):  # a newcomer, at the cap
                pipelines.push(*key, a_fall(now - 15), now)
        elif action == "answer" and unanswered:
            key = unanswered.pop(incident := chance.choice([*unanswered]))
            [state] = [i for i in status(pipelines, key)["incidents"] if i["id"] == incident]
            pipelines.command(*key, Command("false_alarm", id=state["answer_to"]), now)
            taught |= {key} if has_lessons(pipelines, key) else set()
        elif action == "wait":
            now += chance.choice([100, 30 * 86400])
        elif action == "reload":
            pipelines.replace(any_config(chance))
        elif action == "crash":
            pipelines._store.close()
            pipelines = DurablePipelines(tmp_path, any_config(chance), history_s=1e9)
            pipelines.excuse(now)
        pipelines.poll(now)
        pipelines.commit()
        for event in pipelines.outbox:
            pipelines.outbox.confirm(event.id)
            if event.event_type == "fall":
                unanswered[event.id] = event.pipeline, event.device
        pipelines.commit()
        for incident, key in unanswered.items():
            stages = {i["id"]: i["stage"] for i in status(pipelines, key)["incidents"]}
            assert stages[incident] in OPEN
        assert all(has_lessons(pipelines, key) for key in taught)
    pipelines._store.close()


def a_fall(start):
    story = stories.Story(15).fall(5)
    return Samples(
        {**dict(zip("xyz", story.xyz.T, strict=True)), "score": story.score},
        t=start,
        rate_hz=stories.RATE_HZ,
    )


def status(pipelines, key):
    return pipelines.all_engines[key[0]].status(key[1])


def has_lessons(pipelines, key):
    return bool(status(pipelines, key)["learned"]["false_alarms"])


def test_the_uninterrupted_run_has_a_fall_sums_and_silences():
    kinds = {event["event_type"] for event in uninterrupted()}
    assert kinds == {"fall", "needs_help", "value", "silent", "fault"}


def test_commands_and_evictions_are_redone_from_the_journal(tmp_path):
    def start():
        fall = Engine(excerpts.bundle("fall"), evict_after_s=100)
        return DurablePipelines(tmp_path, {"fall": fall}, history_s=1e9)

    pipelines = start()
    pipelines.commit(everything=True)
    for message in falling(T0):
        for device in ("kept", "taught", "gone"):
            pipelines.push("fall", device, message, message.t[-1])
    pipelines.command("fall", "taught", Command("false_alarm"), T0 + 20)
    pipelines.command("fall", "gone", Command("acknowledge"), T0 + 20)
    with pytest.raises(RefusedError):
        pipelines.command("fall", "stranger", Command("acknowledge"), T0 + 20)
    pipelines.poll(T0 + 200)
    pipelines.commit()
    before, after = pipelines.engines["fall"], start().engines["fall"]
    assert sorted(after.devices()) == ["kept", "taught"]
    assert [after.status(each) for each in ("kept", "taught")] == [
        before.status(each) for each in ("kept", "taught")
    ]
