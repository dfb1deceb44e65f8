"""Real recordings through real nodes and workers, while one of them fails."""

import json
import signal
import time
from functools import cache

import pytest

from sensegate.core.playback import chunks, play
from sensegate.fleet.subjects import log_name
from sensegate.formats import native
from tests.broker import until
from tests.excerpts import assert_same_events, bundle, dated, falls, room
from tests.fleet.cluster import PARTITIONS, device_in

NOT_FROM_SAMPLES = ("answered", "needs_help")


@cache
def found_falls(data):
    trials = dict(enumerate(falls(data)))
    played = play(bundle("fall"), {str(number): trial for number, trial in trials.items()})
    return [trial for number, trial in trials.items() if played[str(number)].events]


class Story:
    """In each partition: a wearer who has fallen, one who is about to, and a room."""

    def __init__(self, fleet, data, name, node=None):
        self.fleet, self.expected, self._acts = fleet, {}, ([], [], [])
        self.carer = fleet.client("sensegate/event/#", user="operator", node=node, name=name)
        self._devices = fleet.client(node=node)
        self.fallen = [device_in(number, f"{name}-fallen") for number in range(PARTITIONS)]
        start = round(time.time()) - 86400
        trials = [dated(trial, start) for trial in found_falls(data)]
        for number in range(PARTITIONS):
            trial = trials[number % len(trials)]
            self._cast("fall", self.fallen[number], trial, lambda _: (None, None))
            # Cut just before each event, so that its score rests on the state that is handed over.
            self._cast(
                "fall", device_in(number, f"{name}-falling"), trial, lambda t: (t - 3, t - 1)
            )
            office = dated(room(data), start)
            self._cast("occupancy", device_in(number, name), office, lambda t: (t - 3600, t - 600))

    def _cast(self, model, device, samples, cuts):
        events = play(bundle(model), {device: samples})[device].events
        self.expected[device] = [
            e.to_dict() for e in events if e.event_type not in NOT_FROM_SAMPLES
        ]
        moment = events[0 if model == "fall" else -1].t
        for message in chunks(samples, 1 if model == "fall" else 1200):
            act = sum(cut is not None and message.t[-1] > cut for cut in cuts(moment))
            self._acts[act].append((f"sensegate/in/{model}/{device}", native.encode(message)))

    def _send(self, act):
        sent = [self._devices.paho.publish(*message, qos=1) for message in self._acts[act]]
        until(lambda: all(each.rc or each.is_published() for each in sent), "PUBACKs")

    def begin(self):
        """Some of it goes into checkpoints, and some only into the logs."""
        self._send(0)
        self._hear(self.fallen)
        self.fleet.saved()
        self._send(1)

    def end(self):
        self._send(2)
        self._hear(self.expected)

    def _heard(self, device):
        """Without the events of answers and timers, which a replay of the samples doesn't have."""
        events = [e for e in self.carer.events() if e["event_type"] not in NOT_FROM_SAMPLES]
        return list({e["id"]: e for e in events if e["device"] == device}.values())

    def _hear(self, devices):
        for device in devices:
            until(lambda d=device: len(self._heard(d)) >= len(self.expected[d]), device)
            assert_same_events(self._heard(device), self.expected[device])

    def answer_alarms(self):
        """The new owners know each alarm, show it, and clear it when told to."""
        states = self.fleet.client("sensegate/state/fall/+", user="operator")
        for device in self.fallen:
            topic = f"sensegate/state/fall/{device}"
            alarm = until(lambda topic=topic: states.json(topic), topic)[-1]["alarm"]
            assert alarm.get("incident", alarm["id"]) in [e["id"] for e in self.expected[device]]
            while alarm:  # a call for help may overtake the answer, and need its own
                answer = {"command": "confirmed", "id": alarm["id"]}
                states.publish(f"sensegate/command/fall/{device}", answer)
                until(lambda t=topic, a=alarm: states.json(t)[-1]["alarm"] != a, "a cleared alarm")
                alarm = states.json(topic)[-1]["alarm"]

    def check(self):
        self._hear(self.expected)  # again, in case something has been invented since
        until(lambda: self.fleet.retained("sensegate/status") == b"online", "online")


@pytest.fixture
def story(fleet, data, request):
    return Story(fleet, data, request.node.name.split("_")[2])


def test_a_killed_worker_is_replaced_with_nothing_lost(fleet, story):
    status = fleet.client("sensegate/status")
    story.begin()
    next(worker for worker in fleet.workers if 0 in fleet.held(worker)).kill()
    until(lambda: b"offline" in status.payloads("#"), "the will")
    story.end()
    fleet.settle(fleet.workers)
    story.answer_alarms()
    story.check()


def test_a_paused_worker_wakes_to_find_itself_fenced(fleet, story):
    sleeper, other = fleet.workers
    story.begin()
    sleeper.signal(signal.SIGSTOP)
    try:
        fenced = sleeper.log.count("another worker has taken it")
        story.end()
        fleet.settle([other])
        story.answer_alarms()
        states = fleet.client("sensegate/state/fall/+")
        before = fleet.records()
    finally:
        sleeper.signal(signal.SIGCONT)
    until(lambda: sleeper.log.count("another worker has taken it") > fenced, "the fence")
    for old, new in zip(before, fleet.records(), strict=True):
        assert new.checkpoint.position >= old.checkpoint.position
    fleet.settle([sleeper, other])
    for device in story.fallen:  # the sleeper still had these latched
        topic = f"sensegate/state/fall/{device}"
        assert {state["alarm"] is None for state in states.json(topic)} == {True}
    story.check()


def test_a_joining_worker_takes_a_share_and_a_leaving_one_hands_over(fleet, story):
    first = fleet.workers[0]
    story.begin()
    fleet.add_worker()
    fleet.settle(fleet.workers)
    first.stop()
    assert not fleet.held(first)
    story.end()
    story.answer_alarms()
    story.check()
    assert json.loads(fleet.retained("homeassistant/device/+/config"))["components"]


@pytest.mark.both_servers
def test_a_killed_node_loses_no_acknowledged_message(fleet, data):
    victim = fleet.leader(log_name(0))
    survivor = next(node for node in fleet.nodes if node is not victim)
    story = Story(fleet, data, "node", survivor)
    stranded = fleet.client("sensegate/event/#", user="operator", node=victim, name="moving")
    story.begin()
    victim.kill()
    story.end()  # at once, while partition 0's log has no leader
    fleet.settle(fleet.workers)
    story.answer_alarms()
    story.check()

    moved = fleet.client(user="operator", node=survivor, name="moving")  # doesn't subscribe again
    owed = {event["id"] for events in story.expected.values() for event in events}
    until(lambda: owed <= {e["id"] for e in stranded.events() + moved.events()}, "queued events")
