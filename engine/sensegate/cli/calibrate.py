"""`sensegate calibrate`: a fall threshold for a budget of false alarms, and what it costs."""

import re
import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from sensegate.cli.options import Columns, Rate, Unit, column_map
from sensegate.cli.progress import progress_bar, reading_bar
from sensegate.core.calibration import Calibration, Outlook, calibrate
from sensegate.core.channels import AXES
from sensegate.core.detectors.fall import Placement
from sensegate.errors import SensegateError
from sensegate.formats.model_file import load_model
from sensegate.formats.recordings import Options, Spool, spool_recording

_DAYS = {"h": 1 / 24, "hour": 1 / 24, "d": 1, "day": 1, "week": 7, "month": 30}
_BUDGET = re.compile(rf"(\d{{0,9}}\.?\d{{1,9}})\s*(?:/|per)\s*({'|'.join(_DAYS)})")
_POOR = 0.7  # a share of falls found that is worth a warning


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="One wearer's ordinary life, with no fall in it."),
    ],
    budget: Annotated[
        str,
        typer.Option(metavar="N/PERIOD", help="False alarms to allow: 2/day, 0.25/hour, 1/week."),
    ] = "1/day",
    model: Annotated[str, typer.Option(help="A shipped model's name, or a bundle.")] = "fall",
    placement: Annotated[Placement, typer.Option(help="Where the sensor is worn.")] = "wrist",
    rate: Rate = None,
    unit: Unit = None,
    column: Columns = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object.")] = False,
) -> None:
    """Choose a fall threshold for a budget of false alarms, and say what it is expected to cost."""
    per_day = _per_day(budget)
    bundle = load_model(model)
    options, spool = Options(rate, unit, column_map(column), AXES), Spool()
    with reading_bar() as show:
        recordings = {str(path): spool_recording(path, options, spool, show) for path in files}
    with progress_bar("Replaying twice", 2 * sum(map(len, recordings.values()))) as advance:
        result = calibrate(bundle, recordings, per_day, placement, advance)
    print(msgspec.json.encode(result).decode() if as_json else _report(result))
    for warning in _warnings(result):
        print(f"Warning: {warning}", file=sys.stderr)


def _per_day(budget: str) -> float:
    match = _BUDGET.fullmatch(budget.strip().lower())
    if not match or not float(match[1]):
        raise SensegateError(
            f"--budget takes a number above zero and a period, such as 2/day, not {budget[:40]!r}"
        )
    return float(match[1]) / _DAYS[match[2]]


def _report(result: Calibration) -> str:
    return "\n".join(
        [
            f"{result.hours:.1f} hours, with a budget of {result.budget_per_day:.3g} a day\n",
            "         threshold  false alarms   a day  at most (95%)  staged falls found",
            _row("default", result.default),
            _row("chosen", result.chosen),
            "\nIn the wearer's pipeline, set",
            f"  detector: {{threshold: {result.chosen.threshold:g}}}",
        ]
    )


def _row(name: str, outlook: Outlook) -> str:
    found = "unknown" if outlook.falls_found is None else f"{outlook.falls_found:.0%}"
    return (
        f"{name:8}{outlook.threshold:10g}{outlook.false_alarms:14}"
        f"{outlook.per_day:8.1f}{outlook.per_day_at_most:15.1f}{found:>20}"
    )


def _warnings(result: Calibration) -> list[str]:
    chosen, warnings = result.chosen, []
    if result.hours < result.hours_needed:
        warnings.append(
            f"{result.hours:.1f} hours is too short to show that this budget is kept; "
            f"that takes {result.hours_needed:.0f} or more."
        )
    if chosen.per_day > result.budget_per_day:
        warnings.append("even this threshold exceeds the budget. Is there a fall in the recording?")
    elif chosen.falls_found is not None and chosen.falls_found < _POOR:
        warnings.append(
            "this threshold misses many falls. Check that there is none in the recording, "
            "or allow more false alarms."
        )
    return warnings
