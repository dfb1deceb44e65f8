"""Seeded histories of a bad link, with pauses and crashes, through a gateway or a partition.

`check_gateway` and `check_partition` raise `AssertionError` if a history breaks a property.
"""

from collections import deque
from functools import cache
from typing import NamedTuple

import numpy as np

from sensegate import Engine
from sensegate.core import links
from sensegate.core.device_clock import AHEAD_S
from sensegate.fleet.leases import Position
from sensegate.fleet.log import Entry
from sensegate.fleet.partition import Partition
from sensegate.formats import native
from sensegate.mqtt.packets import Delivery
from sensegate.pipelines.config import Config, Pipeline
from sensegate.pipelines.counters import Counters
from sensegate.storage.durable import DurablePipelines
from tests.toy import T0, toy

SECONDS, RATE_HZ, LOOKAHEAD = 64, 50, 50
FALLS = {0.7: 22.0, 0.9: 44.0}  # each fall is known by its score
END = T0 + SECONDS + 27  # all but repeats have come, and the device is not yet silent
AROUND_S = 5  # a fall's samples
LOSS = ("loss", "a burst of loss")
WITH_LIES = {
    "no stamps": (*LOSS, "a stall"),
    "a clock step": (*LOSS, "a stall", "repeats"),
    "a wrong rate": (*LOSS, "a stall", "repeats"),
    "a backlog stamped when sent": LOSS,
}


@cache
def model():
    """Its score is the z axis, so a history's right events are plain. A hole scores -1."""
    timing = {"hop": 25, "lookahead": LOOKAHEAD, "max_gap_s": 4, "min_rate_hz": 15, "gravity": True}
    detector = {"kind": "fall"}
    return toy(channels=("x", "y", "z"), optional=True, task="binary", detector=detector, **timing)


def engines():
    return {"fall": Engine(model(), pipeline="fall", max_devices=1)}


@cache
def sent():
    t = np.arange(SECONDS * RATE_HZ) / RATE_HZ
    sway = 2 * np.sin(2 * np.pi * 1.73 * t) + np.random.default_rng(0).normal(0, 0.05, len(t))
    xyz = np.column_stack((sway, 9.8 + sway, np.zeros(len(t))))
    for score, at in FALLS.items():
        xyz[np.abs(t - at) < 0.05, 0] = 50
        xyz[np.abs(t - at - LOOKAHEAD / 25 - 0.3) < 0.6, 2] = score
    return links.as_messages(xyz, T0, RATE_HZ)


class History(NamedTuple):
    troubles: list[str]
    messages: list[links.Message]  # by arrival
    outages: list[
        tuple[float, float, bool]
    ]  # the gateway's: when, how long, and whether it crashed
    true_stamps: bool


def history(seed):
    random = np.random.default_rng(seed)
    network = {
        "loss": links.lose(random.uniform(0.02, 0.2)),
        "a burst of loss": links.lose_for(random.uniform(2, 12)),
        "a stall": links.stall(random.uniform(3, 15)),
    }
    stamped = {
        "delay": links.delay(random.uniform(0.05, 0.3), random.uniform(1, 8)),
        "repeats": links.repeat(0.3, 20),
        "live before the backlog": links.stall(15, backlog_after_s=random.uniform(1, 12)),
    }
    lies = {
        "no stamps": links.unstamp,
        "a clock step": links.step_clock(random.choice([-3600, -15, -2, 5, 600, 3600])),
        "a wrong rate": links.misdeclare(random.choice([0.5, 2])),
        "a backlog stamped when sent": links.stall(random.uniform(3, 15), restamp=True),
    }
    lie = [str(random.choice(list(lies)))] if random.random() < 0.5 else []
    possible = network | stamped
    if lie:  # where a stamp lies, a message that is out of order can't be told from a new one
        possible = {name: possible[name] for name in WITH_LIES[lie[0]]}
    troubles = lie + random.permutation(list(possible))[: random.integers(3)].tolist()
    messages = sent()
    for name in troubles:
        moment = T0 + random.choice(list(FALLS.values())) + random.uniform(-3, 3)
        messages = (lies | network | stamped)[name](messages, moment, random)
    starts = np.sort(random.uniform(5, SECONDS, random.integers(4)))
    outages = [(T0 + at, random.uniform(0.5, 10), random.random() < 0.5) for at in starts]
    return History(troubles, sorted(messages, key=lambda each: each.arrives), outages, not lie)


class Record:
    """All that a history's subscriber hears, and when."""

    def __init__(self, story):
        self.story, self.events, self.early_t = story, {}, []

    def watch(self, owner):
        def note(_, trace):
            if trace.first + len(trace.y) == len(trace.t):  # answered without its lookahead
                self.early_t.append(trace.t[-1])

        owner.engines["fall"].on_trace = note
        return owner

    def hear(self, owner, now):
        for event in list(owner.outbox):
            assert event.t <= now + AHEAD_S + self.slack_s, f"dated in the future: {event}"
            self.events[event.id] = event
            owner.outbox.confirm(event.id)

    @property
    def slack_s(self):
        """Until a wrong rate has been measured, each message is laid out too long."""
        return 3 if "a wrong rate" in self.story.troubles else 0

    def check(self, coverage):
        story = self.story
        arrived = {round(each.t - T0) for each in story.messages}
        falls = [each for each in self.events.values() if each.event_type == "fall"]
        scores = [round(each.details["score"], 1) for each in falls]
        for score, at in FALLS.items():
            if arrived >= set(range(int(at) - AROUND_S, int(at) + AROUND_S)):
                assert scores.count(score) == 1, (
                    f"the fall at {at} s came {scores.count(score)} times"
                )
        if story.true_stamps:
            assert all(
                abs(each.t - T0 - FALLS[0.7 if each.t < T0 + 33 else 0.9]) < 3 for each in falls
            )
        assert len(falls) <= len(FALLS), f"invented: {falls}"
        if not set(story.troubles) - {"repeats"}:
            assert all(t > T0 + SECONDS - 1 for t in self.early_t), "decided early"
            assert not {"fault", "recovered"} & {each.event_type for each in self.events.values()}
        share = len(arrived) / (max(arrived) - min(arrived) + 1)
        assert coverage <= share + (0.04 if story.true_stamps else 0.15), f"{coverage} of {share}"
        if story.true_stamps:
            assert coverage >= share - 0.04, f"coverage is {coverage}, and {share} arrived"


def check_gateway(seed, folder):
    story = history(seed)
    record, queue, outages = Record(story), deque(story.messages), deque(story.outages)
    owner, unacknowledged, now = record.watch(DurablePipelines(folder, engines(), 1e9)), [], T0
    while now < END or (queue and queue[0].arrives < END):
        now = min(now + 1, max(queue[0].arrives, now + 0.002)) if queue else now + 2
        if outages and outages[0][0] <= now:
            _, away_s, crashes = outages.popleft()
            now += away_s
            if crashes:
                owner._store.close()
                queue.extendleft(reversed(unacknowledged))
                owner, unacknowledged = record.watch(DurablePipelines(folder, engines(), 1e9)), []
            owner.excuse(now, busy_s=0.0 if crashes else away_s)
            owner.poll(now)  # the worst case: before any of the backlog is read
        if queue and queue[0].arrives <= now:
            unacknowledged.append(queue.popleft())
            owner.push("fall", "d", unacknowledged[-1].samples(), now)
        if owner.poll(now) or len(unacknowledged) >= 4 or owner.urgent:
            owner.commit()
            unacknowledged = []
            record.hear(owner, now)
    coverage = owner.engines["fall"].status("d")["coverage"]
    owner._store.close()
    record.check(coverage)


def check_partition(seed):
    """A crash is a new owner that starts from the last checkpoint. In a pause, the log is down."""
    story, config = history(seed), Config(pipelines={"fall": Pipeline(model="fall")})
    record = Record(story)
    items = [(t, None) for t in np.arange(T0, END).tolist()]
    items += [
        (each.arrives, Delivery("sensegate/in/fall/d", native.encode(each.samples())))
        for each in story.messages
        if each.arrives < END
    ]
    items.sort(key=lambda item: item[0])
    for start, away_s, crashes in story.outages:
        if not crashes:
            items = [(start + away_s if 0 < t - start < away_s else t, m) for t, m in items]
    entries = [Entry(seq, *item) for seq, item in enumerate(items, 1)]
    crashes = deque(start for start, _, crashed in story.outages if crashed)

    def take_over(published):
        return record.watch(Partition(config, engines(), Counters(), published))

    owner = take_over(Position())
    checkpoint = owner.position, owner.snapshot()
    while owner.position.seq < len(entries):
        owner.apply(entries[owner.position.seq :][:2])
        record.hear(owner, max(owner.position.time, owner.published.time))
        owner.settle()
        if owner.position.seq % 30 == 0:
            checkpoint = owner.position, owner.snapshot()
        if crashes and crashes[0] <= owner.position.time:
            crashes.popleft()
            owner = take_over(owner.published)
            owner.restore(*checkpoint)
    record.check(owner.engines["fall"].status("d")["coverage"])
