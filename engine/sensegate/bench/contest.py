"""The contenders, each timed by the processor's clock on the same crowd."""

import socket
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from sensegate.bench.traffic import RATE_HZ, Crowd
from sensegate.core.engine import Engine
from sensegate.core.resampling import onto_grid
from sensegate.formats import native
from sensegate.model.bundle import Bundle, Tensor
from sensegate.mqtt.packets import READ_BYTES, Wire
from sensegate.pipelines.config import Config, Pipeline
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.router import Router
from sensegate.storage.durable import DurablePipelines

BEGAN = 1_800_000_000.0
BURST = 128  # messages between commits: what a busy daemon reads in one turn
CHECKED = 20  # devices; a larger crowd's scores are not kept, since that would slow the engine


class ContestResult(NamedTuple):
    cpu_s: float
    scores: list[Tensor]  # [steps, outputs] of each device of a small crowd


def plain_loop(bundle: Bundle, crowd: Crowd) -> ContestResult:
    """One model call a device and window. It is spared the resampling, checks and detection."""
    manifest = bundle.manifest
    t = np.arange(crowd.seconds * RATE_HZ) / RATE_HZ
    inputs = [onto_grid(t, crowd.xyz(n), manifest)[0][1] for n in range(len(crowd.names))]
    states = [bundle.zero_state(1) for _ in inputs]
    scores: list[list[Tensor]] = [[] for _ in inputs]
    began = time.process_time()
    for start in range(0, len(inputs[0]) - 2 - manifest.hop + 1, manifest.hop):
        for device, x in enumerate(inputs):
            y, _, states[device] = bundle.run(x[None, start : start + manifest.hop], states[device])
            scores[device].append(y[0])
    cpu_s = time.process_time() - began
    return ContestResult(
        cpu_s, [np.concatenate(each)[manifest.lookahead :] for each in scores[:CHECKED]]
    )


def batched(bundle: Bundle, crowd: Crowd) -> ContestResult:
    """The whole engine: from raw samples to events."""
    engine = Engine(bundle, max_devices=len(crowd.names), reorder_s=0.0)
    scores = _keep_scores(engine, crowd)
    cpu_s = 0.0
    for second in range(crowd.seconds):
        messages = [crowd.message(n, second, BEGAN) for n in range(len(crowd.names))]
        began, now = time.process_time(), BEGAN + second + 1
        for device, samples in zip(crowd.names, messages, strict=True):
            engine.push(device, samples, now)
        engine.poll(now)
        cpu_s += time.process_time() - began
    return ContestResult(cpu_s, scores())


def durable(bundle: Bundle, crowd: Crowd) -> ContestResult:
    """The daemon's own steps: packets from a socket, JSON, the engine, a commit to this machine's
    disk, and the states."""
    engine = Engine(bundle, pipeline="bench", max_devices=len(crowd.names), reorder_s=0.0)
    broker, gateway = socket.socketpair()
    with tempfile.TemporaryDirectory(prefix="sensegate-bench-") as folder, broker, gateway:
        gateway.setblocking(False)
        wire = Wire(gateway, v5=False)
        pipelines = DurablePipelines(Path(folder), {"bench": engine}, history_s=86400)
        router = Router(Config(pipelines={"bench": Pipeline(model="")}), pipelines, Counters())
        scores, cpu_s = _keep_scores(engine, crowd), 0.0
        for second, start in product(range(crowd.seconds), range(0, len(crowd.names), BURST)):
            packets = [_packet(crowd, n, second) for n in range(len(crowd.names))[start:][:BURST]]
            began, now = time.process_time(), BEGAN + second + 1
            for part in range(0, len(packets), 4):  # few enough for any system's socket buffer
                broker.sendall(b"".join(packets[part : part + 4]))
                for message in wire.read(READ_BYTES):
                    router.route(message, now)
            pipelines.poll(now)
            pipelines.commit()
            for event in pipelines.outbox.take_new():
                pipelines.outbox.confirm(event.id)
            for _, device in pipelines.take_touched() if second % 2 and not start else ():
                msgspec.json.encode(engine.status(device))
            cpu_s += time.process_time() - began
        pipelines.close()
    return ContestResult(cpu_s, scores())


def _packet(crowd: Crowd, device: int, second: int) -> bytes:
    """An MQTT 3.1.1 PUBLISH at QoS 1, whose length takes two bytes."""
    topic = f"sensegate/in/bench/{crowd.names[device]}".encode()
    payload = native.encode(crowd.message(device, second, BEGAN))
    body = len(topic).to_bytes(2) + topic + b"\0\1" + payload
    return bytes([0x32, len(body) & 0x7F | 0x80, len(body) >> 7]) + body


CONTENDERS = {"plain loop": plain_loop, "engine": batched, "engine, JSON and store": durable}


def largest_difference(one: ContestResult, other: ContestResult) -> float:
    pairs = zip(one.scores, other.scores, strict=True)
    return max(float(np.abs(a - b).max()) for a, b in pairs)


def _keep_scores(engine: Engine, crowd: Crowd) -> Callable[[], list[Tensor]]:
    if len(crowd.names) > CHECKED:
        return list
    kept: dict[str, list[Tensor]] = {name: [] for name in crowd.names}
    engine.on_trace = lambda device, trace: kept[device].append(trace.y.copy())
    return lambda: [np.concatenate(parts) for parts in kept.values()]
