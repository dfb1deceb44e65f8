import time
from pathlib import Path
from typing import Annotated

import typer

from sensegate.fleet.config import load_fleet
from sensegate.fleet.leases import LeaseRecord, Position, is_online
from sensegate.fleet.status import read_records
from sensegate.fleet.worker import run
from sensegate.logs import printable


def command(
    config: Annotated[Path, typer.Argument(help="The workers' YAML file.")],
    status: Annotated[
        bool,
        typer.Option("--status", help="Show who holds what, and the lag. Exits 1 unless online."),
    ] = False,
    instance: Annotated[
        int,
        typer.Option(min=0, max=999, help="Added to `metrics.port`, for workers on one machine."),
    ] = 0,
) -> None:
    """Run a worker of a fleet on NATS JetStream. SIGTERM or Ctrl-C hands its partitions over."""
    if status:
        raise typer.Exit(0 if _show(read_records(load_fleet(config)), time.time()) else 1)
    run(config, instance)


def _show(records: list[LeaseRecord], now: float) -> bool:
    def age_s(position: Position) -> str:
        return f"{max(now - position.time, 0):.1f}" if position.seq else "-"

    print("partition  devices    lag_s  saved_s  owner")
    for number, record in enumerate(records):
        lag = age_s(record.published)
        saved = age_s(record.checkpoint.position if record.checkpoint else Position())
        owner = printable(record.owner or "-")
        print(f"{number:9}  {record.devices:7}  {lag:>7}  {saved:>7}  {owner}")
    online = is_online(records, now)
    print("online" if online else "offline")
    return online
