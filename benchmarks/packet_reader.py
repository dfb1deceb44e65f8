"""Does `mqtt/packets.py` pay? The daemon as it is, beside the daemon with paho's own reader.

Both get the same messages from one Mosquitto, and take turns at each second of them, so that a
busy machine slows both alike. Cost is processor time. It needs Linux's /proc.
Run from the top of the checkout: python -m benchmarks.packet_reader
"""

import argparse
import re
import select
import signal
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import paho.mqtt.client as mqtt

from benchmarks.speed.load import Generator
from sensegate import Samples
from sensegate.gateway.daemon import run
from sensegate.mqtt import connection
from sensegate.mqtt.packets import Delivery
from tests.broker import Mosquitto, find_mosquitto, free_port, until
from tests.gateway_process import Gateway, get
from tests.wrist import falling, joined

WALK = joined(falling(0, 5))  # before its fall


class PlainClient(mqtt.Client):
    """What `Connection` needs of a `Wire`, from paho's public methods alone."""

    for_paho, buffered, broken, has_more = b"", False, False, False

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, manual_ack=True, **options)
        self.wire, self._arrived = self, []
        self.on_message = lambda _client, _data, message: self._arrived.append(message)

    @property
    def congested(self):
        return self.want_write()

    def fileno(self):
        return self.socket().fileno()

    def flush(self):
        self.loop_write()

    def read(self, most_bytes):
        messages = []
        while most_bytes > 0:
            self.loop_read()
            if not self._arrived and not select.select([self.socket()], [], [], 0)[0]:
                break
            for each in self._arrived:
                messages.append(Delivery(each.topic, each.payload, each.mid, each.dup, each.retain))
                most_bytes -= len(each.payload)
            self._arrived.clear()
        return messages

    def acknowledge(self, mids):
        for mid in mids:
            self.ack(mid, 1)


class Contender:
    def __init__(self, folder, port, command=None):
        self._metrics, self.costs_us = free_port(), []
        self.gateway = Gateway(folder, command)
        self.gateway.configure(port, metrics={"port": self._metrics}, mqtt={"keepalive_s": 3600})
        self.gateway.start().signal(signal.SIGSTOP)

    def take_turn(self, count, total):
        began_ns = self._cpu_ns()
        self.gateway.signal(signal.SIGCONT)
        until(lambda: self._idle() and self._done() >= total and self._idle())
        self.gateway.signal(signal.SIGSTOP)
        self.costs_us.append((self._cpu_ns() - began_ns) / count / 1000)

    def _idle(self):
        """Asleep, and not merely waiting for a core or the disk."""
        before_ns = self._cpu_ns()
        time.sleep(0.04)
        state = Path(f"/proc/{self.gateway.process.pid}/stat").read_text().split()[2]
        return state == "S" and self._cpu_ns() == before_ns

    def _cpu_ns(self):
        """Of the main thread, which leaves out our own questions."""
        return int(Path(f"/proc/{self.gateway.process.pid}/schedstat").read_text().split()[0])

    def _done(self):
        found = re.search(
            r'messages_total{pipeline="fall"} (\S+)', get(self._metrics, "/metrics")[1]
        )
        return float(found[1]) if found else 0


def compare(label, devices, samples_a_message, rounds):
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        broker = Mosquitto(find_mosquitto(), folder / "broker")
        broker.start()
        stack.callback(broker.close)
        contenders = []
        for command in (None, [sys.executable, "-m", "benchmarks.packet_reader", "--daemon"]):
            contenders.append(Contender(folder / str(len(contenders)), broker.port, command))
            stack.callback(contenders[-1].gateway.kill)
        generator, start = stack.enter_context(closing(Generator(broker.port))), round(time.time())
        for second in range(rounds):
            packets = []
            for first in range(0, 50, samples_a_message):
                xyz = WALK.values[second % 5 * 50 + first :][:samples_a_message].round(3)
                columns = dict(zip("xyz", xyz.T, strict=True))
                samples = Samples(columns, t=start + second + first / 50, rate_hz=50)
                packets += [generator.packet(f"w{device}", samples) for device in range(devices)]
            generator.send(b"".join(packets))
            generator.listen(0.1)
            for each in contenders[:: 1 if second % 2 else -1]:
                each.take_turn(len(packets), len(packets) * (second + 1))
    ours, pahos = (each.costs_us[2:] for each in contenders)  # the first rounds add the devices
    low, ratio, high = statistics.quantiles(b / a for a, b in zip(ours, pahos, strict=True))
    print(
        f"{label}: {statistics.median(ours):.0f} µs a message, and {statistics.median(pahos):.0f} "
        f"with paho's reader: {ratio:.2f} times as much (quartiles {low:.2f} and {high:.2f})"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--daemon"]:
        connection.WiredClient = PlainClient
        run(Path(sys.argv[-1]))
    else:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("--rounds", type=int, default=22)
        rounds = parser.parse_args().rounds
        compare("A second in each message", 300, 50, rounds)
        compare("A sample in each message", 20, 1, rounds)
