from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from sensegate.cli.options import GatewayFile
from sensegate.core.examples import Example
from sensegate.core.packing import unpack
from sensegate.core.samples import Samples
from sensegate.formats.recordings import write_csv
from sensegate.pipelines.config import load_config
from sensegate.storage.history import reading

FALL_S = 0.5  # labelled on each side of a confirmed impact


def command(
    config: GatewayFile,
    out: Annotated[Path, typer.Option(help="Gets a folder for each device.")] = Path("examples"),
) -> None:
    """Export each alarm marked false or confirmed as a labelled CSV that `train` reads."""
    with reading(load_config(config).state_dir) as store:
        examples = [unpack(each, Example) for each in store.examples()]
    examples = [example for example in examples if example.confirmed is not None]
    for example in examples:
        event = example.event
        path = out / event.device / f"{event.id}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        samples = Samples(dict(zip(example.channels, example.x.T, strict=True)), t=example.t)
        labels = (np.abs(example.t - event.t) <= FALL_S) & bool(example.confirmed)
        write_csv(path, samples, labels.astype(np.float64))
        print(path)
    if not examples:
        typer.echo("no alarm has been marked false_alarm or confirmed yet", err=True)
