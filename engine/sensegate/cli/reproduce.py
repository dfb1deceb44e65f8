"""`sensegate reproduce`: a paper's tables, beside ours."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sensegate.cli.options import Data
from sensegate.errors import SensegateError
from sensegate_export.papers.tables import Table


class Experiment(StrEnum):
    SMARTFALL = "smartfall"
    ACTIVITY = "activity"
    OCCUPANCY = "occupancy"
    STATE = "state"
    PACE = "pace"


class NetworkName(StrEnum):
    LSTM = "lstm"
    ATTENTION = "attention"
    STATEFUL = "stateful"
    STATEFUL_ATTENTION = "stateful-attention"
    STREAMING = "streaming"


def command(
    experiment: Experiment,
    data: Data,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Trainings of each network.")] = 3,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON line for each row.")
    ] = False,
    out: Annotated[
        Path,
        typer.Option(
            metavar="DIR", file_okay=False, help="Where the plot, bundles and checkpoints go."
        ),
    ] = Path("reproduced"),
    paper_sizes: Annotated[
        bool,
        typer.Option("--paper-sizes", help="Use the paper's widths and epochs, which is slower."),
    ] = False,
    networks: Annotated[
        list[NetworkName] | None,
        typer.Option("--network", help="Train only this network. May be repeated."),
    ] = None,
) -> None:
    """Train a paper's networks, and print its tables as measured through the engine.

    Cells read: mean ± standard deviation over the seeds (the paper's figure).
    A run that was stopped goes on from its checkpoints in --out.
    """
    if networks and experiment in (Experiment.STATE, Experiment.PACE):
        raise SensegateError(f"`{experiment}` has its own networks: leave out --network")
    if paper_sizes and experiment == Experiment.STATE:
        raise SensegateError("`state` has one size: leave out --paper-sizes")
    out.mkdir(parents=True, exist_ok=True)
    with _fast_torch():
        tables = _run(experiment, data, seeds, out, paper_sizes, networks or list(NetworkName))
    if as_json:
        print(*(line for table in tables for line in table.json_lines()), sep="\n")
    else:
        print(*(table.markdown() for table in tables), sep="\n\n")
    typer.echo(f"The plot is {out / experiment}.png.", err=True)


@contextmanager
def _fast_torch() -> Iterator[None]:
    import torch

    torch.set_num_threads(1)  # faster at these sizes, and the figures don't depend on the cores
    torch.set_flush_denormal(True)  # an LSTM's fading gradients are otherwise slow to multiply
    try:
        yield
    finally:
        torch.set_flush_denormal(False)  # it holds for all the process, and lets 0 pass for over 0


def _run(
    experiment: str, data: Path, seeds: int, out: Path, paper_sizes: bool, networks: Collection[str]
) -> list[Table]:
    if experiment == Experiment.PACE:  # always at the paper's sizes
        from sensegate_export.papers.jin_wu.report import reproduce as reproduce_pace

        return reproduce_pace(data, seeds, out)

    from sensegate_export.papers.katrompas_metsis import activity, occupancy, smartfall, state
    from sensegate_export.papers.katrompas_metsis.report import reproduce
    from sensegate_export.papers.katrompas_metsis.study import at_paper_size

    if experiment == Experiment.STATE:
        return state.reproduce([smartfall.load(data), occupancy.load(data)], seeds, out)
    loaders = {"smartfall": smartfall.load, "occupancy": occupancy.load, "activity": activity.load}
    study = loaders[experiment](data)
    plans = [plan for plan in study.plans if plan.network in networks]
    if paper_sizes:
        plans = [at_paper_size(plan) for plan in plans]
    return reproduce(replace(study, plans=plans), seeds, out)
