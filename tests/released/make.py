"""Write a store in today's format, from simulated devices: python -m tests.released.make

Run it once for each new format, and never again for a released one.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sensegate import Command, Engine, Samples
from sensegate.storage.durable import DurablePipelines
from sensegate.storage.store import FILE_NAME, FORMAT
from tests import excerpts
from tests.toy import T0
from tests.wrist import falling

MODELS = ("fall", "occupancy", "pace", "activity")


def open_pipelines(folder):
    return DurablePipelines(
        folder, {model: Engine(excerpts.bundle(model)) for model in MODELS}, 1e9
    )


def live(pipelines):
    """It ends as in a crash, with `falling` just past its impact and half in the journal."""
    for minute in range(-60, 0):
        report = Samples({"light": 450 * (minute > -30), "co2": 600 + minute}, t=T0 + 60 * minute)
        pipelines.push("occupancy", "room", report, T0 + 60 * minute)
    for second, message in enumerate(falling(T0 - 6)):
        now = T0 + second - 5
        pipelines.push("pace", "runner", Samples({"cadence": 170, "speed": 3}, t=now), now)
        pipelines.push("activity", "phone", message, now)
        for device in ("latched", "taught"):
            pipelines.push("fall", device, message, now)
        if second >= 6:
            pipelines.push("fall", "falling", falling(T0)[second - 6], now)
        pipelines.poll(now)
        if second == 12:
            pipelines.command("fall", "taught", Command("false_alarm"), now)
        pipelines.commit(everything=second == 12)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        live(pipelines := open_pipelines(Path(folder)))
        with closing(sqlite3.connect(Path(folder, FILE_NAME))) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.copy(Path(folder, FILE_NAME), Path(__file__).with_name(f"store-{FORMAT}.db"))
