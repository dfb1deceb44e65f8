"""The tables of docs/speed.md. It needs Linux, Mosquitto and two idle cores.

Run from the top of the checkout: python -m benchmarks.speed --data data
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.speed import trials
from benchmarks.speed.rig import THEIR_CORE, PeerDiedError
from sensegate.bench.traffic import Crowd, public_recordings

KINDS = {
    "sensegate": "sensegate",
    "plain": "plain loop",
    "triton": "Triton",
    "parser": "parse only",
}
OURS = ["sensegate"]
LOADS = (0.0, 0.35, 0.5, 0.7)
PROBES = 200
RUN_S = 70  # of each device's samples: long enough for each to have had a snapshot
SHORT_RUN_S = 30
# Devices, messages a second, and seconds of each device's samples.
PACES = (
    (1, 1, 40),
    (10, 10, 30),
    (50, 50, 30),
    (200, 200, 45),
    (1000, 1000, 30),
    (1000, 3000, RUN_S),
)
TARGETED = (200, 3000)


def row(name, values, digits=0):
    low, middle, high = (f"{v:,.{digits}f}" for v in np.percentile(values, [0, 50, 100]))
    print(f"| {name} | {middle} | {low} to {high} |", flush=True)


def interleaved(rounds, measures):
    """Each measure's results, a round of all at a time, so that a noisy spell hits all alike."""
    results = defaultdict(list)
    for _ in range(rounds):
        for name, measure in measures.items():
            results[name].append(measure())
            print(name, results[name][-1], file=sys.stderr)
    return {name: np.array(each) for name, each in results.items()}


def triton_share(crowd, size):
    """Triton's cost as a multiple of the plain loop's, in a short run: long ones crash it."""
    for _ in range(5):
        with suppress(PeerDiedError):
            plain, triton = trials.costs(["plain", "triton"], crowd, size)
            return triton.cpu_us / plain.cpu_us
    raise PeerDiedError


def peers(recordings, rounds, size=50):
    devices, long_s, short_s = (1000, RUN_S, 12) if size == 50 else (40, 22, 8)
    long, short = (Crowd(recordings, devices, seconds) for seconds in (long_s, short_s))
    what = "message of 50 samples" if size == 50 else "message of one sample"
    kinds = ["sensegate", "plain", "parser"]
    measures = {
        "costs": lambda: trials.costs(kinds, long, size),
        "triton": lambda: triton_share(short, size),
    }
    costs, share = interleaved(rounds, measures).values()
    cpu_us = dict(zip(kinds, costs[:, :, 0].T, strict=True))
    cpu_us["triton"] = share * cpu_us["plain"]
    for kind, name in KINDS.items():
        row(f"CPU µs a {what}: {name}", cpu_us[kind])
    ours = cpu_us["sensegate"]
    if size == 50:
        row("Wearables a core", 1e6 / ours)
        row("Memory with 1,000 devices streaming, MB", costs[:, 0, 2])
    row(f"Wearables a core, times the plain loop's ({what})", cpu_us["plain"] / ours, 2)
    row(f"Wearables a core, times Triton's ({what})", cpu_us["triton"] / ours, 2)
    row(f"CPU, times that of parsing only ({what})", ours / cpu_us["parser"], 2)


def loads(recordings, rounds):
    for devices, per_s, seconds in PACES:
        crowd, count = Crowd(recordings, devices, seconds), rounds if per_s in TARGETED else 1
        runs = [trials.paced_costs(["sensegate", "parser"], crowd, per_s) for _ in range(count)]
        (ours, parser), load = np.array(runs).T, f"{devices:,} devices, {per_s:,} a second"
        row(f"CPU µs a message, {load}: sensegate", ours)
        row(f"CPU µs a message, {load}: parse only", parser)
        row(f"CPU, times that of parsing only ({load})", ours / parser, 2)


def recovery(recordings, rounds):
    crowd = Crowd(recordings, 1000, 2 * RUN_S)
    seconds, journal_mb = np.array([trials.recovery(crowd) for _ in range(rounds)]).T
    row("Seconds to come back online after a kill, with 1,000 devices", seconds, 1)
    row("The journal then, MB", journal_mb)


def growth(recordings, rounds):
    crowds = {count: Crowd(recordings, count, 10) for count in (1000, 10_000)}
    measures = {n: lambda c=crowd: trials.costs(OURS, c)[0] for n, crowd in crowds.items()}
    few, many = interleaved(rounds, measures).values()
    row("CPU a message at 10,000 devices, times that at 1,000", many[:, 0] / few[:, 0], 2)
    row("Memory, KB a device", (many[:, 2] - few[:, 2]) / 9, 1)


def rest(rounds):
    start_s, share, memory_mb = np.array([trials.at_rest() for _ in range(rounds)]).T
    row("Seconds from start to online", start_s, 2)
    row("Idle, % of a core", 100 * share, 2)
    row("Memory with the four shipped models, MB", memory_mb)


def delay(recordings, rounds):
    [cost] = trials.costs(OURS, Crowd(recordings, 1000, RUN_S))
    capacity = 1e6 / cost.cpu_us
    for load in LOADS:
        crowd = Crowd(recordings, round(load * capacity), RUN_S if load else SHORT_RUN_S)
        runs = [trials.delays_ms(crowd, PROBES) for _ in range(rounds)]
        when = f"at {load:.0%} of {capacity:,.0f} wearables" if load else "for a lone device"
        row(f"Added delay {when}, median in ms", np.median(runs, axis=1), 1)
        row(f"Added delay {when}, p99 in ms", np.percentile(runs, 99, axis=1), 1)


def model_alone(recordings, rounds):
    from benchmarks.speed import models

    os.sched_setaffinity(0, {THEIR_CORE})
    for name, values in models.rows(rounds).items():
        row(name, values, 2 if max(values) < 10 else 0)
    with tempfile.TemporaryDirectory() as folder:
        path, crowd = str(Path(folder, "paper.onnx")), Crowd(recordings, 512, 10)
        models.paper_bundle(path, ("x", "y", "z"))
        measures = {n: lambda n=n: trials.costs(OURS, crowd, 50, path, n)[0] for n in (1, 2)}
        one, two = interleaved(rounds, measures).values()
    row("The paper's model in the daemon: gain from 2 workers", one[:, 1] / two[:, 1], 2)


def main():
    parts = ("peers", "single", "loads", "recovery", "delay", "growth", "rest", "model")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    recordings, rounds = public_recordings(options.data), options.rounds
    print("| Measure | Median | Range |\n|---|---|---|")
    if "peers" in options.only:
        peers(recordings, rounds)
    if "single" in options.only:
        peers(recordings, rounds, size=1)
    if "loads" in options.only:
        loads(recordings, rounds)
    if "recovery" in options.only:
        recovery(recordings, rounds)
    if "delay" in options.only:
        delay(recordings, rounds)
    if "growth" in options.only:
        growth(recordings, rounds)
    if "rest" in options.only:
        rest(rounds)
    if "model" in options.only:
        model_alone(recordings, rounds)


if __name__ == "__main__":
    main()
