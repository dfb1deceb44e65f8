import sys
from datetime import datetime
from typing import Annotated

import msgspec
import typer

from sensegate.cli.options import GatewayFile
from sensegate.errors import SensegateError
from sensegate.pipelines.config import load_config
from sensegate.storage.history import COLUMNS, reading, write_events_csv


def command(
    config: GatewayFile,
    pipeline: Annotated[str | None, typer.Option(help="Only this pipeline's events.")] = None,
    device: Annotated[str | None, typer.Option(help="Only this device's events.")] = None,
    event_type: Annotated[str | None, typer.Option("--type", help="Only this type.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="As 2026-12-25 or 2026-12-25T09:00Z.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line for each event.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="A CSV row for each event.")] = False,
) -> None:
    """List or export the stored events, oldest first. The gateway may be running."""
    if as_json and as_csv:
        raise SensegateError("give only one of --json and --csv")
    with reading(load_config(config).state_dir) as store:
        payloads = store.history(
            _seconds(since), pipeline=pipeline, device=device, event_type=event_type
        )
        if as_csv:
            write_events_csv(payloads, sys.stdout)
            return
        for payload in payloads:
            print(payload if as_json else _line(payload))


def _seconds(date: str | None) -> float | None:
    try:
        return None if date is None else datetime.fromisoformat(date).timestamp()
    except ValueError as error:
        raise SensegateError(f"--since takes a date such as 2026-12-25, not {date!r}") from error


def _line(payload: str) -> str:
    event = msgspec.json.decode(payload)
    shown = {k: v for k, v in event.items() if k not in COLUMNS or k == "score"}
    details = " ".join(f"{k}={v}" for k, v in shown.items() if not isinstance(v, list))
    source = f"{event['pipeline']}/{event['device']}"
    return f"{event['time']}  {event['id']}  {source:<24} {event['event_type']:<12} {details}"
