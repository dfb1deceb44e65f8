"""Sending only what matters, against streaming everything: the figures of docs/firmware.md.

Each recording goes through a real sender into the real engine, whose state comes back, and also
straight into the engine. The bytes of streaming are the same sender's, with its bar at zero.

    python -m benchmarks.sending data c
    python -m benchmarks.sending data bangle
"""

import argparse
from collections import Counter, namedtuple
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sensegate import Samples, load_bundle
from sensegate.core.channels import AXES
from sensegate.core.playback import play
from sensegate_export.datasets.umafall import read_umafall
from sensegate_export.firmware.library import make_library
from sensegate_export.firmware.running import HostBuild, host_compiler
from sensegate_export.shipped.fall.people import read_part
from sensegate_export.shipped.fall.trials import TOLERANCE_S, falls_of, others_of, trials_of
from tests.firmware.link import (
    START,
    BangleSender,
    CompiledSender,
    Outcome,
    play_through,
    with_rest,
)

STAGED = ("fallalld", "bits2", "erciyes")
LIFE = ("exam", "wisdm", "pebble", "dsads")
REST_S = 20, 45  # before and after a fall's trial, which is too short for a call for help

Senders = namedtuple("Senders", "streaming sparing")


def signal(trial, rate_hz):
    """With `rate_hz`, as a sensor that has no filter would sample it."""
    t, first = np.unique(trial.samples.stamps(), return_index=True)
    xyz = trial.samples.select(AXES)[first]
    t = t - t[0]
    if rate_hz:
        grid = np.arange(0, t[-1], 1 / rate_hz)
        grid = grid[t[t.searchsorted(grid)] - grid < 0.25]
        t, xyz = grid, np.column_stack([np.interp(grid, t, axis) for axis in xyz.T])
    return t, xyz


def streamed(bundle, signals):
    """For each, the times of its falls and of its calls for help when the engine gets it all."""
    devices = {
        str(index): Samples(dict(zip(AXES, xyz.T, strict=True)), t=START + t)
        for index, (t, xyz) in enumerate(signals)
    }
    return [Outcome(each.events) for each in play(bundle, devices).values()]


def streamed_bytes(sender, t, xyz):
    for start in range(0, len(t), 1000):
        sender.feel(t[start : start + 1000], xyz[start : start + 1000], b"")
    sender.close()
    return sender.bytes


def count_falls(senders, bundle, trials, rate_hz):
    counts, signals = Counter(), [with_rest(*signal(each, rate_hz), *REST_S) for each in trials]
    for trial, each, whole in zip(trials, signals, streamed(bundle, signals), strict=True):
        impact_s = 2 + REST_S[0] + trial.impact_t - trial.samples.stamps()[0]
        outcomes = whole, play_through(senders.sparing(), bundle, *each)
        found = [any(abs(at - impact_s) <= TOLERANCE_S for at in o.times("fall")) for o in outcomes]
        called = [bool(outcome.times("needs_help")) for outcome in outcomes]
        counts["trials"] += 1
        for name, (before, after) in (("falls", found), ("calls", called)):
            counts.update({f"{name} streamed": int(before), f"{name} kept": int(before and after)})
            counts[f"{name} gained"] += after and not before
    return counts


def count_life(senders, bundle, trials, rate_hz):
    counts, signals = Counter(), [signal(each, rate_hz) for each in trials]
    signals = [(2 + t, xyz) for t, xyz in signals]
    for (t, xyz), whole in zip(signals, streamed(bundle, signals), strict=True):
        whole.bytes = streamed_bytes(senders.streaming(), t, xyz)
        counts["hours"] += np.ptp(t) / 3600
        sent = play_through(senders.sparing(), bundle, t, xyz)
        for name, outcome in (("streamed", whole), ("sent", sent)):
            counts[f"bytes {name}"] += outcome.bytes
            counts[f"false alarms {name}"] += len(outcome.times("fall"))
            counts[f"false calls {name}"] += len(outcome.times("needs_help"))
    return counts


def show(name, counts):
    if counts["bytes streamed"]:
        counts["% of the bytes"] = 100 * counts["bytes sent"] / counts["bytes streamed"]
    print(
        f"{name}:",
        ", ".join(f"{key} {round(value, 1):,}" for key, value in sorted(counts.items())),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the public recordings")
    parser.add_argument("sender", choices=("c", "bangle"))
    parser.add_argument("--part", default="test", help="choose bars on `validation`, never on this")
    parser.add_argument("--every", type=int, default=1, help="take one recording in this many")
    parser.add_argument("--model", default="fall")
    parser.add_argument("--score-bar", type=float)
    options = parser.parse_args()
    bundle, data, part = load_bundle(options.model), options.data, options.part

    with TemporaryDirectory() as folder:
        if options.sender == "c":
            build = HostBuild(make_library(bundle), Path(folder), host_compiler())
            bar = [f"-DSCORE_BAR={options.score_bar}"] if options.score_bar else []
            programs = build.driver("-DSENDER", "-DBLOW_G=0"), build.driver("-DSENDER", *bar)
            senders, rate_hz = Senders(*(partial(CompiledSender, each) for each in programs)), None
        else:
            senders, rate_hz = Senders(partial(BangleSender, blow_g=0), BangleSender), 25

        staged = {name: read_part(data, name, part) for name in STAGED}
        staged |= {"umafall": read_umafall(data)} if part == "test" else {}
        life = {name: read_part(data, name, part) for name in LIFE}
        for count, select, sets in ((count_falls, falls_of, staged), (count_life, others_of, life)):
            total = Counter()
            for name, recordings in sets.items():
                trials = select(trials_of(recordings))[:: options.every]
                counts = count(senders, bundle, trials, rate_hz)
                total.update(counts)
                show(name, counts)
            show("all", total)


if __name__ == "__main__":
    main()
