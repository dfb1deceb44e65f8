"""Runs the demo: a daemon in a child process, and everything else through its broker."""

import queue
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
import paho.mqtt.client as mqtt
from rich.console import Console
from rich.live import Live

from sensegate.core.events import Command
from sensegate.demo import devices
from sensegate.demo.view import View, describe, instructions
from sensegate.errors import SensegateError
from sensegate.formats import native
from sensegate.mqtt.broker import Broker, connected
from sensegate.mqtt.topics import Topics
from sensegate.pipelines.config import load_config

START_TIMEOUT_S = 60.0
TOPICS = Topics()
WEARER_OK = Command("ok", by="the wearer")
WEB_MODULES = ("jinja2", "plotly", "starlette", "uvicorn")
SIMULATED = {
    "fall/wrist": devices.wrist,
    "occupancy/office": devices.room,
    "pace/runner": devices.runner,
}


def run_demo(seconds: float | None, port: int | None, web_port: int) -> None:
    port = port or _free_port()
    with (
        suppress(KeyboardInterrupt),
        _daemon(port) as config,
        _dashboard(config, web_port) as dashboard,
        connected(Broker(port=port)) as client,
    ):
        console, view = Console(), View(port, dashboard)
        if console.is_terminal:
            with Live(view, console=console, auto_refresh=False) as live:
                for _ in _run_ticks(client, view, seconds):
                    live.refresh()
            return
        print("Simulated devices; real daemon and models. Try it yourself:")
        print(instructions(port), dashboard, sep="\n", flush=True)
        for lines in _run_ticks(client, view, seconds):
            for line in lines:
                print(line, flush=True)


def _run_ticks(client: mqtt.Client, view: View, seconds: float | None) -> Iterator[list[str]]:
    """After each tick, give a line for each event that was heard."""
    inbox: queue.SimpleQueue[mqtt.MQTTMessage] = queue.SimpleQueue()
    client.on_message = lambda _client, _data, message: inbox.put(message)
    client.subscribe([(TOPICS.event(), 1), (TOPICS.state(), 1)])
    for elapsed_s in _publish_ticks(client, view, seconds):
        lines = [_hear(inbox.get(), view, elapsed_s) for _ in range(inbox.qsize())]
        yield [line for line in lines if line]


def _publish_ticks(client: mqtt.Client, view: View, seconds: float | None) -> Iterator[float]:
    """Publish each tick's samples once their time has come, and give the time so far."""
    began, random = time.monotonic(), np.random.default_rng(0)
    streams = {stream: device(int(time.time()), random) for stream, device in SIMULATED.items()}
    for number in count(1):
        elapsed_s = number * devices.TICK_S
        if seconds is not None and elapsed_s > seconds:
            return
        time.sleep(max(began + elapsed_s - time.monotonic(), 0.0))
        for stream, ticks in streams.items():
            if tick := next(ticks):
                key = stream.split("/")
                client.publish(TOPICS.samples(*key), native.encode(tick.samples), qos=1)
                if tick.answers_ok:
                    client.publish(TOPICS.command(*key), msgspec.json.encode(WEARER_OK), qos=1)
                view.sent(stream, tick)
        yield elapsed_s


def _hear(message: mqtt.MQTTMessage, view: View, elapsed_s: float) -> str | None:
    if not message.payload:
        return None
    _, branch, stream = message.topic.split("/", 2)
    payload = msgspec.json.decode(message.payload)
    if branch == "state":
        view.heard_state(stream, payload)
        return None
    line = f"{elapsed_s:5.1f} s  {describe(payload)}"
    view.heard_event(line, payload)
    return line


@contextmanager
def _daemon(port: int) -> Iterator[Path]:
    pipelines = {name: {"model": name} for name in ("fall", "occupancy", "pace", "activity")}
    with tempfile.TemporaryDirectory(prefix="sensegate-demo-") as folder:
        config, log = Path(folder, "demo.yaml"), Path(folder, "log")
        settings = {"mqtt": {"embedded": True, "port": port}, "pipelines": pipelines}
        config.write_bytes(msgspec.yaml.encode(settings))
        command = [sys.executable, "-P", "-m", "sensegate", "run", str(config)]
        with log.open("w") as file, subprocess.Popen(command, stderr=file) as daemon:
            try:
                deadline = time.monotonic() + START_TIMEOUT_S
                while "online at" not in (said := log.read_text()):
                    if daemon.poll() is not None or time.monotonic() > deadline:
                        raise SensegateError(f"the daemon did not start: {said.strip()}")
                    time.sleep(0.05)
                yield config
            finally:
                daemon.terminate()


@contextmanager
def _dashboard(config: Path, port: int) -> Iterator[str]:
    """Gives the line that says where it is, or how to get it."""
    if not all(map(find_spec, WEB_MODULES)):
        yield "For a dashboard in your browser: in the checkout, run pip install '.[web]'"
        return
    from sensegate.web.server import Dashboard

    with Dashboard(load_config(config), config, port=port).in_background() as url:
        yield f"Dashboard: {url}"


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port: int = server.getsockname()[1]
        return port
