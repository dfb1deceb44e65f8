"""Kill and stop the real daemon, and restart a real Mosquitto, while lossy devices stream falls.

Run from the top of the checkout: python -m benchmarks.soak --data data

Each device loses some messages, and repeats and reorders others. Its events must be those that
replay finds in what arrived. Every other device also delivers some too late for the live stream,
which then sees a hole first: its falls must match those found with or without the late messages.
"""

import argparse
import random
import shutil
import signal
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from sensegate import Samples, load_bundle
from sensegate.bench.traffic import RATE_HZ, Crowd, public_recordings
from sensegate.core import links
from sensegate.core.playback import play
from sensegate.formats import native
from tests.broker import Mosquitto
from tests.gateway_process import Gateway

LONGEST_S, LONGEST_KILL_S = 600, 6  # of samples: for the run, and more for each kill
PAUSE_S = 7
LATE_S = 3.5
SAME_FALL_S = 3.0
ENDING_S = 40  # timers may date what follows a device's last samples, which replay has none of


def schedule(crowd, began, loss):
    """Each message and its device, by the time at which it is sent."""
    chance, sent = np.random.default_rng(0), []
    for number, name in enumerate(crowd.names):
        late = links.delay(0.05, LATE_S) if number % 2 else links.delay(0.02, 1.2)
        link = links.chain(links.lose(loss), late, links.repeat(0.02, 10))
        messages = links.as_messages(crowd.xyz(number), began, RATE_HZ)
        sent += [(each, name) for each in messages[:5] + link(messages[5:], began, chance)]
    return sorted(sent, key=lambda pair: pair[0].arrives)


def stream(client, planned, stop, sent):
    for message, name in planned:
        if stop.wait(max(message.arrives - time.time(), 0)):
            return
        client.paho.publish(f"sensegate/in/fall/{name}", native.encode(message.samples()), qos=1)
        sent.append((message, name))


def torment(gateway, broker, options, chance):
    for kill in range(options.kills):
        pauses = kill % (options.kills // options.pauses) == 1
        gateway.start(wait=pauses or chance.random() < 0.85)  # some kills land in the recovery
        time.sleep(chance.uniform(0, 1.2))
        if pauses:
            time.sleep(2)
            gateway.signal(signal.SIGSTOP)
            time.sleep(PAUSE_S)
            gateway.signal(signal.SIGCONT)
            time.sleep(2)
        if kill % (options.kills // options.restarts) == 0:
            broker.stop()
            time.sleep(chance.uniform(0, 1))
            broker.start()
            time.sleep(chance.uniform(0, 1))
        assert gateway.process.poll() is None, gateway.log
        gateway.kill()


def run(options, crowd):
    """The messages that were sent, and the events that a subscriber heard."""
    with tempfile.TemporaryDirectory() as folder:
        broker = Mosquitto(shutil.which("mosquitto") or "/usr/sbin/mosquitto", Path(folder, "b"))
        broker.start()
        gateway = Gateway(Path(folder, "g"))
        gateway.configure(broker.port, mqtt={"protocol": options.protocol}).start().stop()
        carer = broker.client("sensegate/event/#", name="carer")
        devices, stop, sent = broker.client(name="devices"), threading.Event(), []
        planned = schedule(crowd, round(time.time()) + 3, options.loss)
        sender = threading.Thread(target=stream, args=(devices, planned, stop, sent))
        sender.start()
        try:
            torment(gateway, broker, options, random.Random(0))
            gateway.start()
            time.sleep(5)
            stop.set()
            sender.join()
            silent, deadline = set(), time.monotonic() + 300
            while len(silent) < options.devices and time.monotonic() < deadline:
                time.sleep(1)
                silent = {event["device"] for event in carer.events("silent")}
        finally:
            stop.set()
            gateway.kill()
            broker.close()
    return sent, carer.events()


def replay(sent):
    by_device = {}
    for message, name in sent:
        by_device.setdefault(name, {})[message.t] = message.samples()
    recordings = {}
    for name, messages in by_device.items():
        parts = [messages[t] for t in sorted(messages)]
        xyz, t = np.concatenate([p.values for p in parts]), np.concatenate([p.t for p in parts])
        recordings[name] = Samples(dict(zip("xyz", xyz.T, strict=True)), t=t)
    played = play(load_bundle("fall"), recordings)
    return [event.to_dict() for each in played.values() for event in each.events]


def unmatched(events, others, has_late, ends):
    """The events that should be among the others, and are not."""
    ids = {each["id"] for each in others}
    falls = [each for each in others if each["event_type"] == "fall"]

    def is_matched(event):
        if event["id"] in ids:
            return True
        if event["event_type"] != "fall":
            return event["device"] in has_late or event["t"] > ends - ENDING_S
        near = (each for each in falls if abs(each["t"] - event["t"]) < SAME_FALL_S)
        return event["device"] in has_late and any(e["device"] == event["device"] for e in near)

    return [event for event in events if not is_matched(event)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--devices", type=int, default=200)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--restarts", type=int, default=10)
    parser.add_argument("--pauses", type=int, default=6)
    parser.add_argument("--loss", type=float, default=0.03)
    parser.add_argument("--protocol", default="5")
    options = parser.parse_args()
    seconds = LONGEST_S + LONGEST_KILL_S * options.kills
    crowd = Crowd(public_recordings(options.data), options.devices, seconds)
    sent, events = run(options, crowd)

    has_late, began, ends = set(crowd.names[1::2]), sent[0][0].t, sent[-1][0].arrives
    on_time = [(m, name) for m, name in sent if name in has_late and m.arrives < m.t + LATE_S]
    expected, heard = replay(sent), list({event["id"]: event for event in events}.values())
    lost = unmatched(expected, heard, has_late, ends)
    invented = unmatched(heard, expected + replay(on_time), has_late, ends)
    falls = [each for each in heard if each["event_type"] == "fall"]
    print(
        f"{options.devices} devices for {ends - began:.0f} s on MQTT {options.protocol}, losing "
        f"{options.loss:.0%}, with {options.kills} kills, {options.pauses} pauses and "
        f"{options.restarts} broker restarts: {len(falls)} falls, "
        f"{sum('late' in each for each in falls)} of them late, in {len(heard)} events; "
        f"{len(lost)} lost, {len(invented)} unexplained, {len(events) - len(heard)} repeated"
    )
    for verdict, found in (("lost", lost), ("unexplained", invented)):
        for event in found:
            print(f"{verdict}, {event['t'] - began:.2f} s in: {event}")
    raise SystemExit(bool(lost or invented))


if __name__ == "__main__":
    main()
