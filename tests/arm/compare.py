"""Replay real recordings with each shipped model, here and under another Python, and compare.

The arguments are the command that starts that Python. `tests/arm/run` gives one for 64-bit ARM.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests import excerpts


def replay(python, model, files):
    command = [*python, "-P", "-m", "sensegate", "replay", "--model", model, *files]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def saved(samples, path):
    table = np.column_stack((excerpts.dated(samples, 1_798_200_000).t, samples.values))
    header = ",".join(("t", *samples.channels))
    np.savetxt(path, table, fmt="%.6f", delimiter=",", header=header, comments="")
    return path


def main(python):
    data = Path(os.environ.get("SENSEGATE_DATA", "data"))
    recordings = {
        "fall": excerpts.falls(data),
        "activity": excerpts.falls(data),
        "occupancy": [excerpts.room(data)],
        "pace": [excerpts.run(data)],
    }
    probe = "import platform, sensegate; print(platform.machine())"
    subprocess.run([*python, "-c", probe], check=True)
    with TemporaryDirectory() as folder:
        for model, each in recordings.items():
            files = [saved(one, Path(folder, f"{model}{n}.csv")) for n, one in enumerate(each)]
            here, there = replay([sys.executable], model, files), replay(python, model, files)
            assert here, f"{model} gave no event to compare"
            excerpts.assert_same_events(there, here)
            print(f"{model}: the same {len(here)} events from {len(files)} recordings")


if __name__ == "__main__":
    main(sys.argv[1:])
