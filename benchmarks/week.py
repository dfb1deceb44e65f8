"""A week with devices coming and going, and the bytes that a device writes in a day.

The real decoder, engines and store run on a simulated clock. It needs Linux's /proc.
Run from the top of the checkout: python -m benchmarks.week
"""

import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np

from sensegate import Command, Samples
from sensegate.demo.devices import STORY_S, wrist_story
from sensegate.formats import native
from sensegate.gateway.commit_schedule import CommitSchedule
from sensegate.mqtt.packets import Delivery
from sensegate.pipelines.config import Config, Pipeline, build_engines
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.router import Router
from sensegate.storage.durable import DurablePipelines

BEGAN, DAY_S = 1_800_000_000, 86400
STORY = wrist_story(np.arange(0, STORY_S, 0.02), np.random.default_rng(0))


class Site:
    def __init__(self, folder, qos):
        self.schedule, self._qos = CommitSchedule(1), qos
        pipelines = {m: Pipeline(model=m, evict_after_s=DAY_S) for m in ("fall", "occupancy")}
        config, self.folder = Config(pipelines=pipelines), folder
        self.pipelines = DurablePipelines(folder, build_engines(config), history_s=2 * DAY_S)
        self.router = Router(config, self.pipelines, Counters())

    def wrist(self, device, second, story_second, length_s=1):
        xyz = STORY[story_second * 50 :][: length_s * 50]
        samples = Samples(dict(zip("xyz", xyz.T, strict=True)), t=BEGAN + second, rate_hz=50)
        self._route(f"fall/{device}", native.encode(samples), second + length_s)

    def room(self, device, second):
        lit = 8 * 3600 < second % DAY_S < 17 * 3600
        report = {"t": BEGAN + second, "light": 400 * lit, "co2": 450 + 400 * lit + second % 7}
        self._route(f"occupancy/{device}", msgspec.json.encode(report), second)

    def turn(self, second):
        """Commit if the daemon would have by then."""
        self.pipelines.poll(BEGAN + second)
        if self.pipelines.dirty:
            self.schedule.dirtied(second)
        if self.pipelines.urgent or second >= self.schedule.due():
            self.commit(second)

    def commit(self, second):
        """As the daemon does, with a broker that confirms and a carer who acknowledges."""
        pipelines = self.pipelines
        pipelines.poll(BEGAN + second)
        pipelines.commit()
        self.schedule.committed(second)
        for event in pipelines.outbox:
            pipelines.outbox.confirm(event.id)
            if event.event_type in ("fall", "unresponsive"):
                pipelines.command("fall", event.device, Command("acknowledge"), BEGAN + second)
        pipelines.outbox.take_new()  # as a publisher would
        pipelines.take_touched()
        pipelines.take_commanded()

    def _route(self, stream, payload, second):
        message = Delivery(f"sensegate/in/{stream}", payload, mid=self._qos)
        self.schedule.received(0, [message], second)
        self.router.route(message, BEGAN + second)


@contextmanager
def new_site(qos=1):
    with tempfile.TemporaryDirectory() as folder:
        yield Site(Path(folder), qos)


def proc(file, field):
    return int(re.search(rf"^{field}:\s*(\d+)", Path("/proc/self", file).read_text(), re.M)[1])


def week():
    """Ten rooms that are replaced daily; each hour, four new wearers who stay five minutes."""
    print("day  devices seen  devices kept  memory MB  store MB")
    with new_site() as site:
        for hour in range(7 * 24):
            for second in range(hour * 3600, (hour + 1) * 3600, 5):
                worn = second % 3600 < 300
                for wearer in range(4 * worn):
                    site.wrist(f"w{hour}-{wearer}", second, second % int(STORY_S), length_s=5)
                for room in range(10 * (second % 300 == 0)):
                    site.room(f"r{hour // 24}-{room}", second)
                if worn or second % 300 == 0:
                    site.commit(second + 5)
            if hour % 24 == 23:
                day, kept = hour // 24 + 1, sum(map(len, site.pipelines.engines.values()))
                memory_mb = proc("status", "VmRSS") / 1e3
                store_mb = sum(file.stat().st_size for file in site.folder.iterdir()) / 1e6
                print(f"{day:>3}{day * 106:>14}{kept:>14}{memory_mb:>11.1f}{store_mb:>10.1f}")


def wear(label, devices, seconds, period_s, send, qos=1):
    """With the daemon's own schedule of commits."""
    with new_site(qos) as site:
        before = proc("io", "write_bytes")
        for second in range(0, seconds, period_s):
            for device in range(devices):
                send(site, device, second)
                site.turn(second + 1)
            for quiet in range(2, min(period_s, 20)):
                site.turn(second + quiet)
        daily_mb = (proc("io", "write_bytes") - before) / devices / seconds * DAY_S / 1e6
    print(f"{label}: {daily_mb:.0f} MB written for each device and day")


if __name__ == "__main__":
    walk = lambda site, device, second: site.wrist(device, second, 30 + second % 10)  # noqa: E731
    wear("1 wearable", 1, 3600, 1, walk)
    wear("1 wearable at QoS 0", 1, 3600, 1, walk, qos=0)
    wear("50 wearables", 50, 900, 1, walk)
    wear("1 room", 1, DAY_S, 60, Site.room)
    week()
