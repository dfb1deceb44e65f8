"""Arguments and options that several commands take, so that all spell and read them alike."""

from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

import typer

from sensegate.errors import SensegateError
from sensegate.mqtt.topics import Topics

GatewayFile = Annotated[Path, typer.Argument(help="The gateway's YAML file.")]
Model = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="A shipped model's name, a bundle, or a YAML manifest."),
]
Data = Annotated[
    Path,
    typer.Option(
        metavar="DIR",
        envvar="SENSEGATE_DATA",
        exists=True,
        file_okay=False,
        help="The folder of public recordings (docs/datasets.md).",
    ),
]
Label = Annotated[str, typer.Option("--label", metavar="HEADER", help="The label column.")]
Rate = Annotated[
    float | None,
    typer.Option("--rate", metavar="HZ", help="Samples a second, for files with no stamps."),
]
Unit = Annotated[
    str | None,
    typer.Option(
        "--unit", metavar="UNIT", help="Of x, y and z, where the header names none: g or m/s2."
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="CHANNEL=HEADER[:UNIT]",
        help="Read a channel, or t, from this column, as in co2=S5_CO2 or t=uptime:ms. Repeatable.",
    ),
]


def column_map(columns: list[str] | None) -> dict[str, str]:
    """The values of `--column`, as the readers' `columns`."""
    mapping: dict[str, str] = {}
    for text in columns or []:
        channel, equals, header = (part.strip() for part in text.partition("="))
        if not (channel and equals):
            raise SensegateError(f"--column takes CHANNEL=HEADER, such as x=ax, not {text!r}")
        if mapping.setdefault(channel.lower(), header) != header:
            raise SensegateError(f"--column names {channel!r} twice")
    return mapping


def publish_root(prefix: str, pipeline: str) -> str:
    """The topic under which `--prefix` and `--pipeline` put each device's samples."""
    root = Topics(prefix).samples_root(pipeline)
    if "+" in root or "#" in root:
        raise SensegateError(f"--prefix and --pipeline can't hold + or #, as {root!r} does")
    return root


def check_writable(out: Path) -> None:
    """Training takes minutes, so find out first whether its result can be written."""
    out.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=out.parent).close()
