from pathlib import Path
from statistics import median
from typing import Annotated

import msgspec
import numpy as np
import typer

from sensegate.bench.contest import CHECKED, CONTENDERS, ContestResult, largest_difference
from sensegate.bench.traffic import RATE_HZ, Crowd, public_recordings
from sensegate.cli.options import Columns, Rate, Unit, column_map
from sensegate.cli.progress import progress_bar
from sensegate.core.channels import AXES
from sensegate.core.samples import Samples
from sensegate.demo.devices import STORY_S, wrist_story
from sensegate.errors import SensegateError
from sensegate.formats.model_file import load_model
from sensegate.formats.recordings import read_recording

HEADROOM = 0.7


def command(
    files: Annotated[list[Path] | None, typer.Argument(help="Recordings of x, y and z.")] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", envvar="SENSEGATE_DATA", help="Or the public recordings."),
    ] = None,
    model: Annotated[str, typer.Option(help="A model of x, y and z.")] = "fall",
    devices: Annotated[int, typer.Option(min=1, max=100_000)] = 1000,
    seconds: Annotated[int, typer.Option(min=5, max=3600, help="Of each device.")] = 10,
    rounds: Annotated[int, typer.Option(min=1)] = 3,
    rate: Rate = None,
    unit: Unit = None,
    column: Columns = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="A JSON line for each contender.")
    ] = False,
) -> None:
    """Time the engine beside a plain loop, and say how many wearables one core can carry."""
    bundle = load_model(model)
    if bundle.manifest.channels != AXES or bundle.manifest.resampling != "filter":
        raise SensegateError("the benchmark needs a model of x, y and z, such as fall")
    if files:
        columns, source = column_map(column), "your recordings"
        recordings = [read_recording(f, rate_hz=rate, unit=unit, columns=columns) for f in files]
    elif data:
        recordings, source = public_recordings(data), "FallAllD recordings"
    else:
        recordings, source = (
            [_simulated()],
            "a simulated wrist (give files or --data for real ones)",
        )
    crowd = Crowd(recordings, devices, seconds)

    results: dict[str, list[ContestResult]] = {name: [] for name in CONTENDERS}
    with progress_bar("Timing", rounds * len(CONTENDERS)) as advance:
        for _ in range(rounds):  # interleaved, so that a busy spell hits all alike
            for name, contender in CONTENDERS.items():
                results[name].append(contender(bundle, crowd))
                advance(1)
    few = Crowd(recordings, min(devices, CHECKED), seconds)
    checks = {name: contender(bundle, few) for name, contender in CONTENDERS.items()}
    rows = _rows(results, checks, devices * seconds)
    if as_json:
        print(msgspec.json.Encoder().encode_lines(rows).decode(), end="")
        return
    print(f"{bundle.id}, {devices} devices at {RATE_HZ} Hz with a message a second, on {source}")
    print(f"{'':<24}{'CPU µs a message':>17}{'range':>12}{'speed-up':>10}{'scores off by':>15}")
    for row in rows:
        spread = f"{row.fastest_us:.0f}-{row.slowest_us:.0f}"
        print(
            f"{row.contender:<24}{row.cpu_us:>17.0f}{spread:>12}"
            f"{row.speed_up:>9.2f}x{row.score_difference:>15.0e}"
        )
    capacity = float(f"{HEADROOM * 1e6 / rows[-1].cpu_us:.2g}")
    print(f"One core can carry about {capacity:,.0f} such wearables at {HEADROOM:.0%} load.")
    print("That leaves out the broker's own work.")


class Row(msgspec.Struct):
    contender: str
    cpu_us: float  # a message: the median of the rounds
    fastest_us: float
    slowest_us: float
    speed_up: float
    score_difference: float


def _rows(
    results: dict[str, list[ContestResult]], checks: dict[str, ContestResult], messages: int
) -> list[Row]:
    plain, rows = results["plain loop"], []
    for name, runs in results.items():
        us = [run.cpu_s / messages * 1e6 for run in runs]
        speed_up = median(base.cpu_s / run.cpu_s for base, run in zip(plain, runs, strict=True))
        difference = largest_difference(checks["plain loop"], checks[name])
        rows.append(Row(name, median(us), min(us), max(us), speed_up, difference))
    return rows


def _simulated() -> Samples:
    xyz = wrist_story(np.arange(0, STORY_S, 1 / RATE_HZ), np.random.default_rng(0))
    return Samples(dict(zip(AXES, xyz.T, strict=True)), rate_hz=RATE_HZ)
