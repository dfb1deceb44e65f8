import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from sensegate.errors import SensegateError
from sensegate.gateway.children import Children, subcommand
from sensegate.gateway.embedded import find_mosquitto
from sensegate.logs import printable
from sensegate.notify.services import NTFY_SH, destinations
from sensegate.pipelines.config import load_config
from sensegate.tools.init.files import check_folder, write_home
from sensegate.tools.init.instructions import instructions
from sensegate.tools.init.plan import HomePlan, make_plan, ntfy_server, recipient, sensor_kind
from sensegate.tools.test_alarm import DEFAULT_WAIT_S, await_broker, run_test_alarm

_SENSORS = """\
Sensors:
  watch              an Apple Watch or Wear OS watch, through the Sensor Logger app
  phone              a phone, through the Sensor Logger app
  bluetooth=ADDRESS  a Polar, Movesense or Bangle.js; `sensegate ble` lists them
  mqtt               a device of your own"""


def command(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")] = Path("home"),
    wearer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=URL]", help="Repeatable. With no URL, gets an ntfy topic."),
    ] = None,
    contact: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=URL]", help="Repeatable, in the order of ringing."),
    ] = None,
    sensor: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND",
            help="watch, phone, mqtt or bluetooth=ADDRESS: once, or for each wearer.",
            show_default="watch",
        ),
    ] = None,
    ntfy: Annotated[
        str | None, typer.Option(metavar="URL", help="The ntfy server.", show_default=NTFY_SH)
    ] = None,
    ping: Annotated[
        str | None, typer.Option(metavar="URL", help="A dead man's switch, for power cuts.")
    ] = None,
    lan: Annotated[
        bool | None, typer.Option(help="Let devices on the network log in to the broker.")
    ] = None,
    test: Annotated[bool | None, typer.Option(help="End with a test alarm.")] = None,
) -> None:
    """Write a home's config, broker, private topics and service units.

    With both --wearer and --contact it asks nothing. Otherwise it asks for what is missing.
    """
    folder, asking = folder.resolve(), not (wearer and contact)
    check_folder(folder)
    wearers = wearer or _ask_people("Who wears the sensor?", "Another wearer")
    contacts = contact or _ask_people("Who is rung first?", "Who is rung next")
    if asking:
        sensor = sensor or _ask_sensors(wearers)
        if lan is None and any(sensor_kind(each)[0] != "bluetooth" for each in sensor):
            lan = typer.confirm("Let it reach this machine over your home network?", default=True)
        ntfy = ntfy or _ask("Which ntfy server delivers the messages?", ntfy_server, NTFY_SH)
        if ping is None:
            ping = _ask(
                "A ping URL, as from healthchecks.io, to notice power cuts", _check_ping, ""
            )
    plan = make_plan(
        folder, wearers, sensor or ["watch"], contacts, ntfy or NTFY_SH, ping, bool(lan)
    )
    write_home(plan, check=lambda config: destinations(load_config(config).wearers))
    print(f"\nWrote {folder}. All that follows is also in its SETUP.txt.\n\n{instructions(plan)}")
    if not find_mosquitto():
        print("Install Mosquitto before you start the gateway: sudo apt install mosquitto")
    elif test or (test is None and asking and _wants_test()):
        _test(plan)


def _ask(question: str, check: Callable[[str], object], default: str | None = None) -> str:
    """Until the answer passes `check`. An empty default makes it optional."""
    while True:
        text = f"{question} (or just Enter)" if default == "" else question
        suffix = " " if text.endswith("?") and not default else ": "
        answer = typer.prompt(text, default, prompt_suffix=suffix, show_default=bool(default))
        try:
            if answer := str(answer).strip():
                check(answer)
        except SensegateError as error:
            print(f"No: {error}.", file=sys.stderr)
        else:
            if answer or default == "":
                return str(answer)


def _ask_people(first: str, further: str) -> list[str]:
    def check(text: str) -> None:
        if "," in recipient(text, NTFY_SH).name:
            raise SensegateError("give one name at a time")

    people = [_ask(first, check)]
    while person := _ask(further, check, ""):
        people.append(person)
    return people


def _ask_sensors(wearers: list[str]) -> list[str]:
    print(_SENSORS)
    names = [recipient(each, NTFY_SH).name for each in wearers]
    return [_ask(f"Which does {name} wear?", sensor_kind, "watch") for name in names]


def _check_ping(text: str) -> None:
    if not text.startswith(("http://", "https://")):
        raise SensegateError("it starts with https://")


def _wants_test() -> bool:
    try:
        return typer.confirm("Once the phones have subscribed: send a test alarm?", default=True)
    except typer.Abort:  # the home is written, so this is no failure
        return False


def _test(plan: HomePlan) -> None:
    """Run the gateway for as long as the test takes."""
    config = load_config(plan.config)
    key = next(iter(config.wearers.values())).key
    handler = logging.FileHandler(plan.folder / "test-alarm.log", encoding="utf-8")
    logging.basicConfig(handlers=[handler], format="%(message)s")
    gateway = subcommand("run", plan.config, None)._replace(log_output=True)
    print("Starting the gateway for the test. Ctrl-C cancels it.", flush=True)
    with Children() as children:
        children.run({"the gateway": gateway})
        await_broker(config.mqtt)
        try:
            for line in run_test_alarm(config.mqtt, config.topics, key, DEFAULT_WAIT_S):
                print(printable(line), flush=True)
        except SensegateError as error:
            raise SensegateError(f"{error}. The log is {handler.baseFilename}") from error
    print("The test is over, and nothing is running now: start the gateway as shown above.")
