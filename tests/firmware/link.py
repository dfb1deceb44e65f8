"""A sender and the real engine, joined both ways: messages go up, and the state comes back."""

import asyncio
import json
import subprocess
from dataclasses import dataclass, field
from types import SimpleNamespace

import msgspec
import numpy as np

from sensegate import Engine
from sensegate.ble.bangle import FROM_WATCH, Bangle
from sensegate.ble.uplink import read_prompt
from sensegate.formats import binary
from sensegate_export.firmware.running import pack_samples, pack_state, read_records
from tests.ble.watch import Watch

START = 1_798_200_000.0  # the gateway's time when the device's own is zero
MQTT_BYTES = 27  # of a QoS 1 PUBLISH to sensegate/in/fall/w1, besides its payload


class CompiledSender:
    def __init__(self, program):
        pipe = subprocess.PIPE
        self.process, self.bytes = subprocess.Popen(program, stdin=pipe, stdout=pipe), 0

    def feel(self, t, xyz, state):
        """Gives its messages, each with the time on its own clock at which it was sent."""
        return [(each.t, binary.decode(each.data)) for each in self.records(t, xyz, state)]

    def records(self, t, xyz, state):
        news = pack_state(state) if state else b""
        self.process.stdin.write(news + pack_samples(t, xyz) + pack_state(b""))
        self.process.stdin.flush()
        if state:
            assert not list(read_records(self.process.stdout))
        records = list(read_records(self.process.stdout))
        self.bytes += sum(len(each.data) + MQTT_BYTES for each in records)
        return records

    def close(self):
        self.process.communicate()
        assert self.process.returncode == 0


class BangleSender:
    """The app in Node, and the bridge's reader. Its bytes are those on Bluetooth."""

    def __init__(self, **settings):
        self.watch, self.bytes, self.published = (
            Watch({"sensegate.json": json.dumps(settings)}),
            0,
            [],
        )
        self.reader = Bangle(SimpleNamespace(publish=self.published.append))
        self.watch.do(["acknowledge", True], ["link", True], ["time", 2])
        self.loop = asyncio.new_event_loop()

    async def write_gatt_char(self, *_, **__):
        """The watch's stand-ins have already acknowledged the line."""

    def feel(self, t, xyz, state):
        text, messages = "", []
        if state:
            prompt = read_prompt(state)._replace(watched=True)._asdict()
            text += self.watch.do(["data", json.dumps({"prompt": prompt}) + "\n"])
        text += self.watch.feel(t, xyz)
        self.bytes += len(text)
        for line in text.encode().splitlines(keepends=True):
            sent = json.loads(line)[1] / 1000
            self.loop.run_until_complete(self.reader.read(self, FROM_WATCH, line, START + sent))
            messages += [(sent, each) for each in self.published]
            self.published.clear()
        return messages

    def close(self):
        self.watch.close()
        self.loop.close()


@dataclass
class Outcome:
    events: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    status: dict = field(default_factory=dict)  # the last
    bytes: int = 0

    def times(self, event_type):
        return [event.t - START for event in self.events if event.event_type == event_type]


def play_through(sender, bundle, t, xyz, *, lost=lambda sent_s, samples: False, turn_s=2.0):
    """`t` is on the device's clock, from 2 s on. The state reaches the device once a turn."""
    engine, outcome, state, told = Engine(bundle), Outcome(), b"", b""
    cuts = t.searchsorted(np.arange(t[0] + turn_s, t[-1], turn_s))
    for part_t, part in zip(np.split(t, cuts), np.split(xyz, cuts), strict=True):
        if not len(part_t):
            continue
        news, told = state if state != told else b"", state
        for sent_s, samples in sender.feel(part_t, part, news):
            if not lost(sent_s, samples) and engine.wants("w1", samples):
                outcome.messages.append(samples)
                outcome.events += engine.poll(START + sent_s)
                engine.push("w1", samples, START + sent_s)
        outcome.events += engine.poll(START + part_t[-1])
        if "w1" in engine:
            outcome.status = engine.status("w1")
            state = msgspec.json.encode(outcome.status)
    sender.close()
    outcome.bytes = sender.bytes
    return outcome


def with_rest(t, xyz, before_s, after_s):
    """A recording between spells of keeping still, in its first and last postures."""
    period_s, random = float(np.median(np.diff(t))), np.random.default_rng(0)
    before, after = (np.arange(period_s, span_s, period_s) for span_s in (before_s, after_s))
    postures = xyz[t < t[0] + 0.5].mean(axis=0), xyz[t > t[-1] - 0.5].mean(axis=0)
    first, last = (
        posture + random.normal(0, 0.03, (len(times), 3))
        for posture, times in zip(postures, (before, after), strict=True)
    )
    t = t - t[0] + before_s
    return 2 + np.concatenate((before, t, t[-1] + after)), np.vstack((first, xyz, last))
