"""`sensegate runner`: the cadence and stride that a runner uses at a pace."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from sensegate.cli.options import Columns, Rate, column_map
from sensegate.core.samples import Array, Samples
from sensegate.errors import SensegateError
from sensegate.formats.recordings import read_recording, recordings_in
from sensegate_export.papers.runner import (
    STRETCH_S,
    Gait,
    clock,
    parse_pace,
    steady_stretches,
    stride_m,
)

_CHANNELS = ("cadence", "speed", "stride")
_PICTURES = (".png", ".svg", ".pdf")


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="One runner's FIT, TCX, GPX or CSV, or a folder."),
    ],
    paces: Annotated[
        list[str] | None,
        typer.Option(
            "--pace",
            metavar="M:SS",
            help="A kilometre's time, or a mile's as in 8:00/mi. Repeatable. Default: a table.",
        ),
    ] = None,
    plot: Annotated[
        Path, typer.Option(metavar="FILE", dir_okay=False, help="A .png, .svg or .pdf to draw.")
    ] = Path("runner.png"),
    rate: Rate = None,
    column: Columns = None,
) -> None:
    """Fit a runner's own runs, and say what cadence and stride they use at a pace."""
    asked_s = [parse_pace(text) for text in paces or []]
    if plot.suffix.lower() not in _PICTURES:
        raise SensegateError(f"--plot must end in {', '.join(_PICTURES)}, unlike {plot}")
    columns = column_map(column)
    read = partial(read_recording, rate_hz=rate, columns=columns, wanted=_CHANNELS)
    runs = [
        run
        for path in files
        for run in (_folder(path, read) if path.is_dir() else [_usable(path, read(path))])
    ]
    gait = Gait.fitted(np.concatenate(runs))
    pace_s = np.array(asked_s or gait.round_paces(), np.float64)
    _print_answers(gait, pace_s, sum(1 for run in runs if len(run)))

    from sensegate_export.papers.runner_plot import plot_gait  # the answer needs no matplotlib

    plot_gait(gait, pace_s).savefig(plot)
    print(f"The plot is {plot}.", file=sys.stderr)


def _folder(folder: Path, read: Callable[[Path], Samples]) -> list[Array]:
    """An account's export also holds rides, swims and lists, so a refusal skips only that file."""
    runs = []
    for path in recordings_in(folder):
        try:
            runs.append(_usable(path, read(path)))
        except SensegateError as error:
            print(f"Left out: {error}", file=sys.stderr)
    if not runs:
        raise SensegateError(f"{folder} holds no FIT, TCX, GPX or CSV file of a run")
    return runs


def _usable(path: Path, run: Samples) -> Array:
    stretches = steady_stretches(run)
    if not len(stretches):
        absent = [name for name in ("cadence", "speed") if name not in run.channels]
        print(
            f"Left out {path}: it has no {' or '.join(absent) or 'steady running'}.",
            file=sys.stderr,
        )
    return stretches


def _print_answers(gait: Gait, paces_s: Array, runs: int) -> None:
    fastest, slowest = gait.seen_s
    seen = f"{clock(fastest)} to {clock(slowest)} /km"
    minutes = len(gait.speed) * STRETCH_S / 60
    print(f"{minutes:.0f} minutes of steady running in {runs} run{'s' * (runs > 1)}, at {seen}.")
    cadences = gait.cadence_at(paces_s)
    for pace_s, cadence, stride in zip(paces_s, cadences, stride_m(paces_s, cadences), strict=True):
        low, high = cadence + gait.usual_offsets
        inside = fastest <= round(pace_s) <= slowest
        note = f"usually {low:.0f} to {high:.0f}" if inside else "extrapolated"
        print(
            f"{clock(pace_s)} /km: cadence {cadence:.0f} steps a minute ({note}), "
            f"stride {stride:.2f} m a step"
        )
        if not inside:
            print(
                f"Warning: {clock(pace_s)} /km is outside the range seen, {seen}.", file=sys.stderr
            )
