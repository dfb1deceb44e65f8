from typing import Annotated

import typer

from sensegate.cli.notify import WearersFile, load_wearers
from sensegate.errors import SensegateError
from sensegate.logs import printable
from sensegate.tools.test_alarm import DEFAULT_WAIT_S, run_test_alarm


def command(
    config: WearersFile,
    wearer: Annotated[str | None, typer.Argument(help="Needed if there are several.")] = None,
    wait: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="How long to wait for an answer.")
    ] = DEFAULT_WAIT_S,
) -> None:
    """Raise a test alarm in a running gateway, and print who is asked, is rung and answers."""
    settings, brokers = load_wearers(config)
    names = [name for name in settings.wearers if (wearer or name).casefold() == name.casefold()]
    if len(names) != 1:
        raise SensegateError(f"name one of the wearers: {', '.join(settings.wearers)}")
    for line in run_test_alarm(brokers[0], settings.topics, settings.wearers[names[0]].key, wait):
        print(printable(line), flush=True)
