"""`sensegate evaluate`: a bundle's scores on labelled recordings, and a report."""

import math
from pathlib import Path
from typing import Annotated

import typer

from sensegate.cli.labelled import Part, log, print_scores, read_recordings, start_log
from sensegate.cli.options import Columns, Label, Model, Rate, Unit, column_map
from sensegate.cli.progress import progress_bar
from sensegate.errors import SensegateError
from sensegate.formats.model_file import load_model
from sensegate_export.evaluation.report import write_report
from sensegate_export.evaluation.run import run_engine
from sensegate_export.labelled.folder import LabelledFolder


def command(
    model: Model,
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA", help="A labelled CSV file, a folder of them, or a training config."
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="For the report and its figures.")
    ] = Path("evaluation"),
    part: Annotated[
        Part | None, typer.Option(help="Of a training config's split. Default: test.")
    ] = None,
    label: Label = "label",
    intervals: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Labels as file,start,end,label.")
    ] = None,
    positive: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Counts as positive. Repeatable.")
    ] = None,
    unlabelled: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The label of samples that have none.")
    ] = None,
    rate: Rate = None,
    unit: Unit = None,
    column: Columns = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="SECONDS",
            help="How far outside an episode its alarm may lie. Default: 2 s, or 5 slow steps.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Run labelled recordings through the engine, print the scores and write an HTML report."""
    bundle = load_model(model)
    source = LabelledFolder(
        folder=data,
        label=label,
        intervals=intervals,
        positive=tuple(positive or ()),
        unlabelled=unlabelled,
        rate_hz=rate,
        unit=unit,
        columns=column_map(column),
    )
    if tolerance is not None and not math.isfinite(tolerance):
        raise SensegateError("--tolerance must be a number of seconds")
    start_log()
    recordings, title = read_recordings(source, part, bundle.manifest)
    out.mkdir(parents=True, exist_ok=True)
    with progress_bar("Playing", sum(len(each.samples) for each in recordings)) as advance:
        run = run_engine(bundle, recordings, tolerance_s=tolerance, progress=advance)
    log.info("writing %s", out / "report.html")
    print_scores(write_report(run, title, out), as_json)
