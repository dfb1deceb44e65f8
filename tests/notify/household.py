"""The real engine and notify's decisions on a simulated clock, with phones that remember."""

from collections import defaultdict
from typing import NamedTuple

import msgspec

from sensegate import Command, Engine, RefusedError, Samples
from sensegate.notify.decisions.notifier import Notifier, SharedMemory
from sensegate.notify.decisions.quota import Service
from sensegate.notify.decisions.wearer_watch import WearerMemory
from sensegate.pipelines.wearers import Contact, Wearer
from tests.core.stories import BUNDLE, RATE_HZ, G, Story
from tests.toy import T0

DEVICE = "fall/w1"
NTFY = Service("ntfy", has_buttons=True)


def stays_down():
    return Story(100).fall(5)


def gets_up():
    return Story(100).fall(5).move(7, 100, (0, -G, 0), hz=1.8)


class Received(NamedTuple):
    second: float
    to: str
    urgency: str
    title: str
    body: str
    buttons: dict


class Household:
    """Ann wears the device, and her contacts are Bob and Carol. Each one's URL is their name."""

    def __init__(self, story=None, service=NTFY, contacts=("Bob", "Carol"), **settings):
        self.engine = Engine(BUNDLE, pipeline="fall", silent_after_s=1e6 if story else None)
        self.samples = story and story.samples()
        people = [c if isinstance(c, Contact) else Contact(name=c, url=c) for c in contacts]
        self.wearers = {"Ann": Wearer(device=DEVICE, ask="Ann", contacts=people, **settings)}
        self.services = defaultdict(lambda: service)
        self.second, self.inbox, self.attempts, self.commands = 0, [], [], []
        self.failing, self.hanging = set(), set()
        self.gateway_up = self.takes_commands = self.notify_up = True
        self.state, self.replies = {}, []  # `state` overrides the engine's; None is no state
        self._saved = msgspec.json.encode([SharedMemory("secret"), WearerMemory()])
        self.start()

    @property
    def now(self):
        return T0 + self.second

    def start(self, connect=True):
        """As after `kill -9`: from what was last saved."""
        shared, memory = msgspec.json.decode(self._saved, type=tuple[SharedMemory, WearerMemory])
        memories = defaultdict(WearerMemory, {DEVICE: memory})
        self.notifier = Notifier(self.wearers, self.services, 60, shared, memories, self.now)
        self.notify_up, self.connected = True, connect
        if connect:
            self.notifier.connected(self.now)
            for reply in self.replies:
                self.notifier.hear_reply(*reply, self.now)
            self.notifier.replies_read()
        return self

    def until(self, second, step=1):
        while self.second < second:
            rows = slice(self.second * RATE_HZ, (self.second + step) * RATE_HZ)
            self.second += step
            if self.gateway_up:
                if self.samples and len(message := self.samples[rows]):
                    self.engine.push("w1", message, self.now)
                self.engine.poll(self.now)
            if self.notify_up:
                self._turn()
        return self

    def say(self, command, by=None, event_id=None):
        """As the dashboard would."""
        self.engine.command("w1", Command(command, event_id, by), self.now)
        return self

    def reports(self, **channels):
        self.engine.push("w1", Samples(channels), self.now)
        return self

    def tap(self, received, label):
        self.replies.append((f"reply {len(self.replies)}", received.buttons[label]))
        if self.notify_up:
            self.notifier.hear_reply(*self.replies[-1], self.now)
        return self

    def got(self, to=None, urgency=None, title=""):
        return [
            each
            for each in self.inbox
            if to in (None, each.to) and urgency in (None, each.urgency) and title in each.title
        ]

    def rings(self):
        return [(each.to, each.second) for each in self.got(urgency="ring")]

    def incidents(self):
        return self.engine.status("w1")["incidents"]

    def _turn(self):
        notifier, now = self.notifier, self.now
        if self.connected:
            notifier.hear_status("online" if self.gateway_up else "offline")
            notifier.hear_gateway(now)
            if self.state is not None and (self.state or "w1" in self.engine):
                state = self.engine.status("w1") if "w1" in self.engine else {}
                notifier.watches[DEVICE].hear(msgspec.json.encode(state | self.state), now)
        while attempts := notifier.due(now):
            for attempt in attempts:
                self._deliver(attempt)
        for _, command in notifier.commands(now):
            self.commands.append(command)
            if self.takes_commands:
                try:
                    self.engine.command("w1", command, now)
                except RefusedError:
                    self.commands.append("refused")
        self._saved = msgspec.json.encode([notifier.shared, notifier.watches[DEVICE].memory])

    def _deliver(self, attempt):
        _, to, urgency, words, *_ = attempt.message
        self.attempts.append((to.name, self.second))
        if to.name in self.hanging:
            return
        failure = "it is down" if to.name in self.failing else None
        if not failure:
            buttons = {each.label: each.token for each in words.buttons}
            self.inbox.append(Received(self.second, to.name, urgency, *words[:2], buttons))
        self.notifier.finish(attempt, failure, self.now)
