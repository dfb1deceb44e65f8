"""A broker and a gateway with wearers, and the things that happen to them."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from sensegate import Samples
from sensegate.demo.devices import FALL_AT_S, UP_AT_S, wrist_story
from sensegate.formats import native
from tests.broker import Mosquitto, find_mosquitto, until
from tests.gateway_process import Gateway
from tests.needs import need
from tests.toy import toy_onnx

RATE_HZ = 50
PATIENT = {"silent_after_s": 900}  # so that no timer fires while a slow machine draws a page
SEIZURE = {"kind": "presence", "on_event": "seizure", "off_event": "calm", "alarm": True}
TOYS = {
    "eeg.onnx": {"channels": ("eeg",), "task": "binary"},
    # Hours of running through the shipped model would cost seconds.
    "speed.onnx": {
        "channels": ("speed", "cadence"),
        "rate_hz": 1.0,
        "resampling": "hold",
        "hop": 10,
    },
}
PIPELINES = {
    "fall": {"model": "fall", "detector": {"help_after_s": 600}, **PATIENT},
    "brain": {"model": "eeg.onnx", "detector": SEIZURE | {"help_after_s": 600}, **PATIENT},
    "hasty": {"model": "fall", "silent_after_s": 5},
    "rooms": {"model": "occupancy"},
    "pace": {"model": "speed.onnx", "detector": {"kind": "pace"}},
}


def lying(t):
    """When in the demo's story a wrist is, if it falls and never gets up."""
    return np.minimum(t, UP_AT_S - 1)


def twice(t):
    """It falls, gets up, walks, and falls again 17 s after the first time."""
    up = FALL_AT_S + 3
    return np.select([t < up, t < up + 3], [t, t - up + UP_AT_S], lying(t - 17))


class Wrist:
    """Its story is dated in the past, so a test can send the next stretch whenever it likes."""

    def __init__(self, home, device, story, ago_s=60):
        self._home, self._device, self._story = home, device, story
        self._start, self._sent_s = round(time.time()) - ago_s, 0
        self._random = np.random.default_rng(0)

    def send_until(self, end_s):
        for second in range(self._sent_s, end_s):
            xyz = wrist_story(self._story(second + np.arange(RATE_HZ) / RATE_HZ), self._random)
            channels = dict(zip("xyz", xyz.T, strict=True))
            samples = Samples(channels, t=self._start + second, rate_hz=RATE_HZ)
            self._home.send(f"fall/{self._device}", samples)
        self._sent_s = end_s
        return self


class _Webhook(BaseHTTPRequestHandler):
    """Where the wearers' contact is rung."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Home:
    """`wearers` gives each name's device in the pipeline `fall`."""

    def __init__(self, folder, wearers=None, pipelines=PIPELINES):
        need(find_mosquitto(), "Mosquitto")
        self.broker = Mosquitto(find_mosquitto(), folder / "mosquitto")
        self.broker.start()
        self.gateway = Gateway(folder / "gateway")
        for name, options in TOYS.items():
            self.gateway.config.with_name(name).write_bytes(toy_onnx(**options))
        self._webhook = ThreadingHTTPServer(("127.0.0.1", 0), _Webhook)
        threading.Thread(target=self._webhook.serve_forever, daemon=True).start()
        bob = {"name": "Bob", "url": f"json://127.0.0.1:{self._webhook.server_port}"}
        wearers = {
            name: {"device": f"fall/{device}", "contacts": [bob]}
            for name, device in (wearers or {}).items()
        }
        self.gateway.configure(self.broker.port, pipelines, wearers=wearers).start()
        self.client = self.broker.client("sensegate/state/#", "sensegate/event/#")

    def close(self):
        self.gateway.close()
        self.broker.close()
        self._webhook.shutdown()
        self._webhook.server_close()

    def send(self, device, samples):
        payload = native.encode(samples) if isinstance(samples, Samples) else samples
        self.client.publish(f"sensegate/in/{device}", payload)

    def command(self, device, command, **fields):
        self.client.publish(f"sensegate/command/{device}", {"command": command, **fields})

    def state(self, device):
        return ([{}, *self.client.json(f"sensegate/state/{device}")])[-1]

    def stages(self, device):
        return [incident["stage"] for incident in self.state(device).get("incidents", [])]

    def fall(self, device, story=lying, seconds=13):
        """Gives the wrist, and its first fall as published."""
        wrist = Wrist(self, device, story).send_until(seconds)
        until(lambda: self.stages(f"fall/{device}"), f"the fall of {device}")
        return wrist, self.state(f"fall/{device}")["incidents"][0]["events"][0]

    def end_all_alarms(self):
        for device in {m.topic.split("/", 2)[2] for m in list(self.client.messages)}:
            for incident in self.state(device).get("incidents", []):
                self.command(device, "ok", id=incident["answer_to"])
            until(lambda d=device: set(self.stages(d)) <= {"cancelled"}, f"{device} to be calm")
