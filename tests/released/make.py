"""Write one of everything that a user can store, from simulated devices.

    python -m tests.released.make COMMIT

Run it once, on the commit of a release that changed a format. Never remake a released folder.
"""

import json
import shutil
import sqlite3
import struct
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from sensegate import Command, Engine, Samples, load_bundle
from sensegate.fleet.leases import Checkpoint, LeaseRecord, Position
from sensegate.fleet.log import Entry
from sensegate.fleet.partition import Partition
from sensegate.formats import native
from sensegate.mqtt.packets import Delivery
from sensegate.pipelines.config import Config, Pipeline, build_engines
from sensegate.pipelines.counters import Counters
from sensegate.storage.durable import DurablePipelines
from sensegate.storage.store import FILE_NAME
from tests.toy import T0
from tests.wrist import falling


def config(folder):
    """A pipeline for each kind of detector."""
    models = {name: name for name in ("fall", "occupancy", "pace", "activity")}
    models["value"] = str(folder / "bundle.onnx")
    return Config(pipelines={name: Pipeline(model=model) for name, model in models.items()})


def level(second):
    return Samples({"level": np.sin(second + np.arange(10) / 10)}, t=T0 + second, rate_hz=10)


def lying(after, second):
    """A still wrist, in the posture at which the messages `after` ended."""
    xyz = after[-1].values.mean(axis=0) + np.random.default_rng(0).normal(0, 0.02, (50, 3))
    return Samples(dict(zip("xyz", xyz.T, strict=True)), t=T0 + second, rate_hz=50)


def traffic():
    """Each second's messages up to `T0 + 9`, when the device `falling` is just past its impact."""
    for minute in range(-60, -1):
        report = Samples({"light": 450 * (minute > -30), "co2": 600 + minute}, t=T0 + 60 * minute)
        yield 60 * minute, [("occupancy", "room", report)]
    falls = {"down": -50, "latched": -6, "taught": -6, "confirmed": -6, "falling": 0}
    stories = {device: falling(T0 + start) for device, start in falls.items()}
    stories["down"] += [lying(stories["down"], second) for second in range(-35, 9)]
    for second in range(-50, 9):
        messages = [
            ("fall", device, stories[device][second - start])
            for device, start in falls.items()
            if second >= start
        ]
        run = Samples({"cadence": 170, "speed": 3}, t=T0 + second)
        others = [("pace", "runner", run), ("value", "tank", level(second))]
        yield second + 1, [*messages, *others, ("activity", "phone", stories["down"][second + 50])]


ANSWERS = {"taught": "false_alarm", "confirmed": "confirmed"}
ANSWERED_AT = 7


def states(engines):
    return {name: {d: each.status(d) for d in each.devices()} for name, each in engines.items()}


def write_bundle(folder):
    import torch  # the tests that share this module have no need of it

    from sensegate_export.exporting import export_bundle
    from sensegate_export.networks import NETWORKS, Normalise

    torch.manual_seed(0)
    front = Normalise.fitted(np.array([[-1.0], [1.0]]))
    network = NETWORKS["stateful-attention"](front, 1, window=10, hidden=8)
    fields = {"task": "regression", "features": ["level"], "outputs": ["flow"], "rate_hz": 10}
    export_bundle(network, folder / "bundle.onnx", name="tank", hop=10, **fields)
    engine = Engine(load_bundle(folder / "bundle.onnx"))
    for second in range(-50, 20):
        engine.push("tank", level(second), T0 + second + 1)
    return [[event.t, event.details["value"]] for event in engine.poll(T0 + 20)]


def write_store(folder):
    """It ends as in a crash, with its last two seconds only in the journal."""
    with tempfile.TemporaryDirectory() as state:
        pipelines = DurablePipelines(Path(state), build_engines(config(folder)), 1e9)
        for second, messages in traffic():
            for message in messages:
                pipelines.push(*message, T0 + second)
            pipelines.poll(T0 + second)
            for device, word in ANSWERS.items() if second == ANSWERED_AT else ():
                pipelines.command("fall", device, Command(word), T0 + second)
            pipelines.commit(everything=second == ANSWERED_AT)
        with closing(sqlite3.connect(Path(state, FILE_NAME))) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            history = [json.loads(each) for (each,) in db.execute("SELECT payload FROM events")]
        shutil.copy(Path(state, FILE_NAME), folder / "store.db")
    for name, engine in pipelines.engines.items():
        (folder / f"{name}.snapshot").write_bytes(engine.snapshot(engine.devices()[0]))
    return states(pipelines.engines), history


def write_checkpoint(folder):
    settings = config(folder)
    partition, seq = Partition(settings, build_engines(settings), Counters(), Position()), 0
    for second, messages in traffic():
        sent = [Delivery(f"sensegate/in/{p}/{d}", native.encode(each)) for p, d, each in messages]
        for device, word in ANSWERS.items() if second == ANSWERED_AT else ():
            sent.append(Delivery(f"sensegate/command/fall/{device}", word.encode()))
        partition.apply([Entry(seq := seq + 1, T0 + second, each) for each in sent])
    (folder / "checkpoint.bin").write_bytes(partition.snapshot())
    checkpoint = Checkpoint(partition.position, "0.0123456789abcdef", 1, 0)
    record = LeaseRecord(
        owner="worker", devices=9, published=partition.position, checkpoint=checkpoint
    )
    (folder / "lease.json").write_bytes(msgspec.json.encode(record))
    return states(partition.engines)


def write_payload(folder):
    header = struct.pack("<2sBcfqf", b"SG", 1, b"h", 50.0, round(T0 * 1e6), 0.5)
    (folder / "payload.bin").write_bytes(header + b"x,y,z\0" + struct.pack("<6h", *range(-2, 4)))


if __name__ == "__main__":
    (out := Path(__file__).with_name(sys.argv[1])).mkdir()
    expected = {"values": write_bundle(out)}
    expected["states"], expected["history"] = write_store(out)
    expected["fleet_states"] = write_checkpoint(out)
    write_payload(out)
    (out / "expected.json").write_text(json.dumps(expected, sort_keys=True) + "\n")
