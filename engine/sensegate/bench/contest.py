"""The contenders, each timed by the processor's clock on the same crowd."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensegate.bench.traffic import RATE_HZ, Crowd
from sensegate.core.detectors.base import Trace
from sensegate.core.engine import Engine
from sensegate.core.resampling import onto_grid
from sensegate.formats import native
from sensegate.model.bundle import Bundle, Tensor
from sensegate.mqtt.packets import Delivery
from sensegate.pipelines.config import Config, Pipeline
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.router import Router
from sensegate.storage.durable import DurablePipelines

BEGAN = 1_800_000_000.0
BURST = 128  # messages between commits: what a busy daemon reads in one turn
CHECKED = 20  # devices whose scores are compared


class ContestResult(NamedTuple):
    cpu_s: float
    scores: list[Tensor]  # [steps, outputs] of the first few devices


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
    """The daemon without its socket: JSON in, the engine, and a commit to this machine's disk."""
    engine = Engine(bundle, pipeline="bench", max_devices=len(crowd.names), reorder_s=0.0)
    cpu_s = 0.0
    with tempfile.TemporaryDirectory(prefix="sensegate-bench-") as folder:
        pipelines = DurablePipelines(Path(folder), {"bench": engine}, history_s=86400)
        router = Router(Config(pipelines={"bench": Pipeline(model="")}), pipelines, Counters())
        scores = _keep_scores(engine, crowd)
        for second in range(crowd.seconds):
            messages = [
                Delivery(
                    f"sensegate/in/bench/{name}", native.encode(crowd.message(n, second, BEGAN))
                )
                for n, name in enumerate(crowd.names)
            ]
            began, now = time.process_time(), BEGAN + second + 1
            for start in range(0, len(messages), BURST):
                for message in messages[start : start + BURST]:
                    router.route(message, now)
                pipelines.poll(now)
                pipelines.commit()
            cpu_s += time.process_time() - began
        pipelines.close()
    return ContestResult(cpu_s, scores())


CONTENDERS = {"plain loop": plain_loop, "engine": batched, "engine, JSON and store": durable}


def largest_difference(one: ContestResult, other: ContestResult) -> float:
    pairs = zip(one.scores, other.scores, strict=True)
    return max(float(np.abs(a - b).max()) for a, b in pairs)


def _keep_scores(engine: Engine, crowd: Crowd) -> Callable[[], list[Tensor]]:
    kept: dict[str, list[Tensor]] = {name: [] for name in crowd.names[:CHECKED]}

    def keep(device: str, trace: Trace) -> None:
        if device in kept:
            kept[device].append(trace.y.copy())

    engine.on_trace = keep
    return lambda: [np.concatenate(parts) for parts in kept.values()]
