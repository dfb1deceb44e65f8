"""Each measurement of a running contender."""

import json
import math
import time
from contextlib import ExitStack
from itertools import chain
from typing import NamedTuple

import numpy as np

from benchmarks.speed import load
from benchmarks.speed.rig import rig
from sensegate import Samples, load_bundle
from sensegate.bench.traffic import RATE_HZ
from sensegate.core.playback import play
from sensegate.demo.devices import wrist_story
from sensegate.storage.snapshot_schedule import JOURNAL_BYTES, JOURNAL_BYTES_A_STREAM

WARM_S = 2  # of each device's samples, sent before the clock starts
REORDER_S = 2.8  # the engine's wait at a stream's start, and a margin
SETTLE_S = 10  # for a crowd that starts all at once


class Cost(NamedTuple):
    cpu_us: float  # a message
    wall_us: float
    memory_mb: float


def _recording(xyz, began):
    return Samples(dict(zip("xyz", xyz.T, strict=True)), t=began, rate_hz=RATE_HZ)


def _second(generator, crowd, second, began, size):
    messages = [crowd.message(number, second, began) for number in range(len(crowd.names))]
    return [
        generator.packet(name, message if size == RATE_HZ else message[start : start + size])
        for start in range(0, RATE_HZ, size)
        for name, message in zip(crowd.names, messages, strict=True)
    ]


def _await(contender, generator, messages):
    end = time.monotonic() + 60
    while contender.done() < messages:
        assert time.monotonic() < end, "the contender lost messages"
        generator.listen(0.1)


def _deliver(contender, generator, packets):
    """Gives the seconds that it took."""
    wanted, began = contender.done() + len(packets), time.monotonic()
    generator.send(b"".join(packets))
    generator.listen(0.15)
    _await(contender, generator, wanted)
    return time.monotonic() - began


def costs(kinds, crowd, size=RATE_HZ, model="fall", workers=1):
    """What a message of `size` samples costs each contender. The answers are checked too.

    They take turns at each second's messages, because a shared machine's speed drifts.
    """
    began = float(round(time.time()) - crowd.seconds)
    with ExitStack() as stack:
        rigs = [stack.enter_context(rig(kind, model, workers=workers)) for kind in kinds]
        seconds = [_second(rigs[0][1], crowd, s, began, size) for s in range(crowd.seconds)]
        for second, packets in enumerate(seconds[:WARM_S]):
            for each in rigs[:: 1 if second else -1]:  # the daemon is first, and must not stall
                _deliver(*each, packets)
            time.sleep(0 if second else REORDER_S)
        timed, before = seconds[WARM_S:], [contender.cpu_s() for contender, _ in rigs]
        wall_s = np.sum([[_deliver(*each, packets) for each in rigs] for packets in timed], axis=0)
        cpu_s = np.subtract([contender.cpu_s() for contender, _ in rigs], before)
        to_us = 1e6 / sum(map(len, timed))
        memory_mb = [contender.memory_mb() for contender, _ in rigs]
        for kind, each in zip(kinds, rigs, strict=True):
            if kind != "parser" and model == "fall":
                _check(*each, crowd, began)
    return [Cost(*each) for each in zip(cpu_s * to_us, wall_s * to_us, memory_mb, strict=True)]


def paced_costs(kinds, crowd, per_s):
    """What a message costs each contender when they come evenly, `per_s` a second.

    At a light load all run at once. At a heavy one, which is sent faster than it was recorded,
    they take turns of a second.
    """
    speed = per_s / len(crowd.names)
    in_turns = speed >= len(kinds)
    began = float(round(time.time()) - (crowd.seconds if in_turns else 0))
    with ExitStack() as stack:
        rigs = [stack.enter_context(rig(kind)) for kind in kinds]
        seconds = [_second(rigs[0][1], crowd, s, began, RATE_HZ) for s in range(crowd.seconds)]

        def send(packets, done):
            timetable = []
            for place, (_, generator) in enumerate(rigs):
                at_s = (np.arange(len(packets)) + place / len(rigs)) / per_s
                at_s += (at_s // 1 * (len(rigs) - 1) + place) * in_turns
                timetable += [(t, generator, p, None) for t, p in zip(at_s, packets, strict=True)]
            load.play(timetable)
            time.sleep(1 / per_s)
            cpu_s = [contender.cpu_s() for contender, _ in rigs]
            for each in rigs:
                _await(*each, done + len(packets))
            return np.array(cpu_s)

        warm_s = math.ceil((REORDER_S + 1) * speed)
        warm, timed = (list(chain(*part)) for part in (seconds[:warm_s], seconds[warm_s:]))
        send(warm, 0)
        before = [contender.cpu_s() for contender, _ in rigs]
        return (send(timed, len(warm)) - before) * 1e6 / len(timed)


def _check(contender, generator, crowd, began):
    """Peers give the engine's scores, and the daemon the engine's falls."""
    bundle, peer = load_bundle("fall"), hasattr(contender, "scores")
    names = crowd.names[: 20 if peer else 200]
    played = play(bundle, {name: _recording(crowd.xyz(n), began) for n, name in enumerate(names)})
    if peer:
        scores = contender.scores()
        assert scores.keys() == played.keys()
        for name, y in scores.items():
            y = y[bundle.manifest.lookahead :]
            np.testing.assert_allclose(y, played[name].y[: len(y)], atol=1e-4)
        return
    generator.listen_out()
    heard = {event["id"]: event for event in (json.loads(each) for _, each in generator.heard)}
    for event in (event for each in played.values() for event in each.events):
        # An earlier fall may have been decided in the pause, as the end of a stream.
        if event.event_type == "fall" and WARM_S <= event.t - began < crowd.seconds - 4.5:
            assert abs(heard[event.id]["score"] - event.details["score"]) <= 1e-4


def delays_ms(crowd, probes):
    """From publishing a fall's deciding message to hearing its event, while `crowd` streams."""
    began = float(round(time.time()))
    story = _recording(wrist_story(np.arange(0, 15, 1 / RATE_HZ), np.random.default_rng(0)), began)
    [decided_t] = play(load_bundle("fall"), {"probe": story}, chunk_s=1)["probe"].decided_t
    deciding = int(decided_t - began) * RATE_HZ
    chance, span_s = np.random.default_rng(0), crowd.seconds - SETTLE_S
    with rig() as (daemon, generator):
        timetable = []
        for n in range(probes):
            name, at_s = f"probe{n}", SETTLE_S + (n + chance.random() / 2) / probes * span_s
            lead_in, last = story[:deciding], story[deciding:][:RATE_HZ]
            timetable.append((at_s - REORDER_S, generator, generator.packet(name, lead_in), None))
            timetable.append((at_s, generator, generator.packet(name, last), name))
        for second in range(crowd.seconds):
            packets = _second(generator, crowd, second, began, RATE_HZ)
            for n, packet in enumerate(packets):
                timetable.append((second + n / len(packets), generator, packet, None))
        sent = load.play(timetable)
        _await(daemon, generator, len(timetable))
        generator.listen_out()
    events = [(at, json.loads(payload)) for at, payload in generator.heard]
    falls = {event["device"]: at for at, event in events if event["event_type"] == "fall"}
    return np.array([falls[name] - at for name, at in sent.items()]) * 1000


def recovery(crowd):
    """From starting a killed daemon to `online`, in seconds, and the journal's megabytes. It is
    killed when that is at its longest: within a second of the first trim."""
    limit = JOURNAL_BYTES + JOURNAL_BYTES_A_STREAM * len(crowd.names)
    began, size = float(round(time.time()) - crowd.seconds), 0
    with rig() as (daemon, generator):
        for second in range(crowd.seconds):
            _deliver(daemon, generator, _second(generator, crowd, second, began, RATE_HZ))
            time.sleep(0 if second else REORDER_S)
            before, size = size, daemon.journal_bytes()
            if 2 * size - before > limit or size < before:
                daemon.close()
                return daemon.start(), size / 1e6
    raise AssertionError("the journal never filled")


def at_rest(seconds=10):
    """With all four shipped models: seconds to come online, share of a core, and megabytes."""
    pipelines = {model: {"model": model} for model in ("fall", "occupancy", "pace", "activity")}
    with rig(pipelines=pipelines) as (daemon, _):
        time.sleep(0.5)
        cpu_s = daemon.cpu_s()
        time.sleep(seconds)
        return daemon.start_s, (daemon.cpu_s() - cpu_s) / seconds, daemon.memory_mb()
