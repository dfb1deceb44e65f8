import signal
from typing import Annotated

import typer

from sensegate.demo.run import run_demo


def command(
    seconds: Annotated[float | None, typer.Option(min=0, help="End after this long.")] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="The broker's; default: a free one.")
    ] = None,
    web_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The dashboard's; 0 takes a free one.")
    ] = 0,
) -> None:
    """Watch a simulated fall, room and runner go through the real daemon, all on loopback."""
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the daemon never outlives the demo
        signal.signal(number, signal.default_int_handler)
    run_demo(seconds, port, web_port)
