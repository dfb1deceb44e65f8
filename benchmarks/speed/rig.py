"""A broker, a load generator and one contender, with the contender on a core of its own."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil

from benchmarks.speed.load import Generator
from sensegate.storage.store import FILE_NAME
from tests.broker import Mosquitto, free_port
from tests.gateway_process import Gateway

OUR_CORE, THEIR_CORE = sorted(os.sched_getaffinity(0))[:2]


class PeerDiedError(Exception):
    pass


class Contender:
    process: subprocess.Popen

    def _family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def cpu_s(self):
        """Of all its processes and threads, to the nanosecond."""
        tasks = (t for each in self._family() for t in Path(f"/proc/{each.pid}/task").iterdir())
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def memory_mb(self):
        return sum(each.memory_info().rss for each in self._family()) / 1e6


class Daemon(Contender):
    def __init__(self, folder, port, pipelines, cores, **settings):
        self._metrics = free_port()
        self._gateway, self._cores = Gateway(folder / "gateway"), cores
        self._gateway.configure(port, pipelines, metrics={"port": self._metrics}, **settings)
        self.close = self._gateway.kill
        self.start_s = self.start()

    def start(self):
        """Gives the seconds until it is online."""
        began = time.perf_counter()
        self._gateway.start(preexec_fn=lambda: os.sched_setaffinity(0, self._cores))
        self.process = self._gateway.process
        return time.perf_counter() - began

    def journal_bytes(self):
        [path] = self._gateway.config.parent.rglob(FILE_NAME)
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as store:
            return store.execute("SELECT total(length(entry)) FROM journal").fetchone()[0]

    def done(self):
        with urllib.request.urlopen(f"http://127.0.0.1:{self._metrics}/metrics") as page:
            found = re.search(rb'messages_total{pipeline="fall"} (\S+)', page.read())
        return int(float(found[1])) if found else 0


class Peer(Contender):
    def __init__(self, folder, port, kind, model):
        self._out = folder / "scores.npz"
        self.process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.speed.peers", kind, str(port), model, self._out],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, {THEIR_CORE}),
        )
        assert self.process.stdout.readline() == "ready\n", f"{kind} did not start"

    def done(self):
        print(file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            raise PeerDiedError
        return int(line)

    def scores(self):
        self.close()
        if self.process.returncode:
            raise PeerDiedError
        return dict(np.load(self._out))

    def close(self):
        self.process.stdin.close()
        self.process.wait()


@contextmanager
def rig(kind="sensegate", model="fall", pipelines=None, workers=1):
    os.sched_setaffinity(0, {OUR_CORE})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        broker = Mosquitto(shutil.which("mosquitto") or "/usr/sbin/mosquitto", folder / "broker")
        broker.settings += "persistence false\n"
        broker.start()
        with closing(broker), closing(Generator(broker.port)) as generator:
            if kind == "sensegate":
                pipelines = pipelines or {"fall": {"model": model, "max_devices": 20_000}}
                cores = {THEIR_CORE} if workers == 1 else {OUR_CORE, THEIR_CORE}
                contender = Daemon(folder, broker.port, pipelines, cores, workers=workers)
            else:
                contender = Peer(folder, broker.port, kind, model)
            with closing(contender):
                yield contender, generator
