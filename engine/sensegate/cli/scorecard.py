"""`sensegate scorecard`: the shipped models' figures, beside baselines and targets."""

import sys
from dataclasses import asdict
from typing import Annotated

import msgspec
import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from sensegate.cli.options import Data
from sensegate.model.bundle import load_bundle
from sensegate_export.shipped import MODELS, Figure, recipe


def command(
    data: Data,
    models: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[MODEL]...",
            help=f"{', '.join(MODELS)}, or a bundle that `rebuild` wrote. Default: all four.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line for each figure.")] = False,
) -> None:
    """Measure the shipped models through the engine, beside their baselines and targets."""
    bundles = [load_bundle(model) for model in models or MODELS]
    recipes = [recipe(bundle.manifest.name) for bundle in bundles]
    for bundle, steps in zip(bundles, recipes, strict=True):
        print(f"Measuring {bundle.id}", file=sys.stderr)
        figures = steps.score(data, bundle)
        if not as_json:
            Console().print(_table(bundle.id, figures))
            continue
        for figure in figures:
            row = {"model": bundle.id, **asdict(figure), "met": figure.met}
            print(msgspec.json.encode(row, enc_hook=float).decode(), flush=True)


def _table(title: str, figures: list[Figure]) -> Table:
    note = "* Needs training, so it was measured when the bundle was built."
    table = Table(
        "Measure",
        Column("Model", justify="right", no_wrap=True),
        Column("95% interval", no_wrap=True),
        Column("Target", no_wrap=True),
        Column("Baseline", justify="right", no_wrap=True),
        "Method",
        title=title,
        title_justify="left",
        caption=note if any(figure.at_build for figure in figures) else None,
        caption_justify="left",
        box=None,
    )
    for figure in figures:
        table.add_row(
            Text(figure.measure),
            _number(figure.value) + ("*" if figure.at_build else " "),
            " to ".join(map(_number, figure.interval or ())),
            _target(figure),
            _number(figure.baseline_value),
            Text(figure.baseline),
        )
    return table


def _target(figure: Figure) -> Text:
    if figure.target is None:
        return Text()
    verdict = ("met", "green") if figure.met else ("missed", "bold red")
    return Text.assemble(f"{'≤' if figure.lower_is_better else '≥'} {figure.target:.3g} ", verdict)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"
