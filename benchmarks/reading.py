"""The CPU time and peak memory of `sensegate replay` on days of acceleration at 50 Hz.

python benchmarks/reading.py                  # one day and ten
python benchmarks/reading.py --days 1 --all   # one day, in each form that people have

The replay is timed as a whole process, with its start. `numpy.loadtxt` is timed alone, on the
same file's columns of numbers. For a form that it can't read, it is given the plainest one.
Ten days need 5 GB of disk, and 2 GB of memory for `loadtxt`.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensegate.demo.devices import wrist_story

START_S, RATE_HZ = 1_798_200_000, 50

LOADTXT = """
import sys, time, numpy
started = time.process_time()
numpy.loadtxt(sys.argv[1], delimiter=",", skiprows=1, usecols=range(-int(sys.argv[2]), 0))
print(time.process_time() - started)
"""


class Form(NamedTuple):
    header: str = "t,x,y,z"
    second: str = "%s"  # how a row starts, for `strftime`
    rest: str = ".{:03},{:.3f},{:.3f},{:.3f}"  # from its milliseconds, x, y and z
    numbers: int = 4  # how many of the last columns `loadtxt` can read
    options: tuple[str, ...] = ()
    suffix: str = ".csv"
    order: int = 1


FORMS = {
    "Unix seconds": Form(),
    "Unix milliseconds": Form("timestamp,x,y,z", rest="{:03},{:.3f},{:.3f},{:.3f}"),
    "ISO dates": Form("time,x,y,z", "%Y-%m-%dT%H:%M:%S", ".{:03}Z,{:.3f},{:.3f},{:.3f}", 3),
    "no times": Form("x,y,z", "", "{1:.3f},{2:.3f},{3:.3f}", 3, ("--rate", str(RATE_HZ))),
    "25.12.2026, decimal commas": Form(
        "time;x;y;z", "%d.%m.%Y %H:%M:%S", ".{:03};{:.3f};{:.3f};{:.3f}", 0
    ),
    "a device's name on each row": Form("device,t,x,y,z", "w1,%s"),
    "newest first": Form(order=-1),
    "gzip": Form(suffix=".csv.gz"),
    "zip": Form(numbers=0, suffix=".zip"),
    "with --scores": Form(options=("--scores", "scores.csv")),
}


def text(form: Form, days: float) -> Iterator[bytes]:
    """A simulated wrist that walks, and falls once an hour."""
    hour = wrist_story(np.arange(3600 * RATE_HZ) / RATE_HZ, random := np.random.default_rng(0))
    hour += random.uniform(-0.005, 0.005, hour.shape)
    ends = []  # for each second of the hour: its rows, less their starts
    for samples in hour.reshape(3600, RATE_HZ, 3):
        rows = [
            form.rest.format(n * 1000 // RATE_HZ, *xyz) for n, xyz in enumerate(samples.tolist())
        ]
        rows = [row.replace(".", ",") for row in rows] if ";" in form.header else rows
        ends.append("".join(f"@{row}\n" for row in rows[:: form.order]).encode())
    yield f"{form.header}\n".encode()
    for second in range(round(days * 86400))[:: form.order]:
        t = START_S + second
        start = time.strftime(form.second.replace("%s", str(t)), time.gmtime(t))
        yield ends[second % 3600].replace(b"@", start.encode())


def write(folder: Path, form: Form, days: float) -> Path:
    path = folder / f"wrist{form.suffix}"
    if form.suffix == ".zip":
        archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        with archive, archive.open("wrist.csv", "w", force_zip64=True) as file:
            file.writelines(text(form, days))
        return path
    with gzip.open(path, "wb", 1) if form.suffix == ".csv.gz" else path.open("wb") as file:
        file.writelines(text(form, days))
    return path


def loadtxt_s(path: Path, columns: int) -> float:
    return float(subprocess.check_output([sys.executable, "-c", LOADTXT, path, str(columns)]))


def replay(path: Path, options: tuple[str, ...]) -> tuple[float, float, int]:
    """Its CPU seconds, its peak megabytes, and the falls that it found."""
    command = [sys.executable, "-m", "sensegate", "replay", path, "--model", "fall", *options]
    with subprocess.Popen(command, cwd=path.parent, stdout=subprocess.PIPE) as process:
        falls = process.stdout.read().count(b'"event_type":"fall"')
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the replay of {path.name} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, falls  # KiB on Linux


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--days", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--all", action="store_true", help="every form of file")
    arguments = parser.parse_args()
    print("| File | Days | MB | Falls | Replay, s | `loadtxt`, s | Ratio | Peak, MB |")
    print("|---|---|---|---|---|---|---|---|")
    for name, form in list(FORMS.items())[: None if arguments.all else 1]:
        for days in arguments.days:
            with tempfile.TemporaryDirectory() as folder:
                path = write(Path(folder), form, days)
                size_mb = path.stat().st_size / 1e6
                cpu_s, peak_mb, falls = replay(path, form.options)
                plain = path if form.numbers else write(Path(folder), Form(), days)
                floor_s = loadtxt_s(plain, form.numbers or 4)
            print(
                f"| {name} | {days:g} | {size_mb:.0f} | {falls} | {cpu_s:.1f} | {floor_s:.1f} "
                f"| {cpu_s / floor_s:.1f} | {peak_mb:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
