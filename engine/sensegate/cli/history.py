import sys
from datetime import datetime
from itertools import starmap
from typing import Annotated, Any

import typer

from sensegate.cli.options import GatewayFile
from sensegate.errors import SensegateError
from sensegate.pipelines.config import load_config
from sensegate.pipelines.wearers import wearer_names
from sensegate.storage.history import COLUMNS, Verdict, reading, with_verdicts, write_events_csv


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
    """List or export stored events and each alarm's answer, oldest first. The gateway may run."""
    if as_json and as_csv:
        raise SensegateError("give only one of --json and --csv")
    settings = load_config(config)
    with reading(settings.state_dir) as store:
        payloads = store.history(
            since=_seconds(since), pipeline=pipeline, device=device, event_type=event_type
        )
        if as_csv:
            write_events_csv(store, payloads, wearer_names(settings.wearers), sys.stdout)
            return
        for line in payloads if as_json else starmap(_line, with_verdicts(store, payloads)):
            print(line)


def _seconds(date: str | None) -> float | None:
    try:
        return None if date is None else datetime.fromisoformat(date).timestamp()
    except ValueError as error:
        raise SensegateError(f"--since takes a date such as 2026-12-25, not {date!r}") from error


def _line(event: dict[str, Any], verdict: Verdict | None) -> str:
    hidden = {*COLUMNS, "incident"} - {"score"}
    fields = {name: value for name, value in event.items() if name not in hidden}
    fields = (verdict.columns() if verdict else {}) | fields
    details = " ".join(
        f"{name}={_word(value)}"
        for name, value in fields.items()
        if value is not None and not isinstance(value, list)
    )
    source = f"{event['pipeline']}/{event['device']}"
    return f"{event['time']}  {event['id']}  {source:<24} {event['event_type']:<12} {details}"


def _word(value: object) -> str:
    """Whoever answers chooses their own name, which must not break the line or steer a terminal."""
    return repr(value) if isinstance(value, str) and not value.isprintable() else str(value)
