"""The `sensegate` command. Each subcommand is a module here with a `command` function."""

import os
import sys
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import Annotated

import typer

from sensegate.errors import SensegateError

# Only the chosen module is imported, so the daemon never pays for torch or a plot.
COMMANDS = {
    "demo": "Watch simulated devices through the real daemon, with no set-up.",
    "init": "Set up a home: config, broker, phones and service units.",
    "run": "Run the gateway daemon.",
    "notify": "Ask wearers and ring their contacts, apart from the gateway.",
    "test-alarm": "Send a test alarm to a wearer's phones, and follow it.",
    "check": "Check a gateway config, and its models, without starting.",
    "doctor": "Listen to a broker, explain its traffic and suggest a config.",
    "record": "Save live samples as CSV recordings.",
    "replay": "Turn recordings into events, or play them into a broker.",
    "simulate": "Send a simulated device's samples to one of a gateway's pipelines.",
    "history": "List or export the events that a gateway has stored.",
    "shadow": "Show where a pipeline's model and its shadow disagree.",
    "examples": "Export the alarms that wearers have labelled, for training.",
    "web": "Serve the live dashboard.",
    "fleet": "Run a worker of a fleet on NATS JetStream.",
    "ble": "Bridge Bluetooth wearables, foot pods and straps to MQTT.",
    "train": "Train a model on labelled recordings.",
    "export": "Turn a checkpoint or an ONNX file into a bundle.",
    "quantise": "Make an int8 bundle, if it scores as well.",
    "firmware": "Write a model as plain C for a microcontroller.",
    "evaluate": "Score a bundle on labelled recordings.",
    "inspect": "Print a bundle's manifest.",
    "calibrate": "Choose a fall threshold for a budget of false alarms.",
    "scorecard": "Measure the shipped models beside their baselines.",
    "rebuild": "Train a shipped model again from the public recordings.",
    "reproduce": "Reproduce a paper's tables.",
    "runner": "Fit a runner's own runs, and say what a pace takes.",
    "bench": "Time the engine beside a plain loop.",
}

# These write only models and figures from public data, which other users may need to read.
# What any other command writes is private, since it may hold samples, events or secrets.
_WRITE_NOTHING_PRIVATE = [
    "train",
    "export",
    "quantise",
    "firmware",
    "calibrate",
    "scorecard",
    "rebuild",
    "reproduce",
]
_NEED_POSIX = ("demo", "run", "notify", "fleet")

_EXTRAS = {
    "bleak": "ble",
    "polar_python": "ble",
    "emx_onnx_cgen": "firmware",
    "matplotlib": "plot",
    "nats": "fleet",
    **dict.fromkeys(("jinja2", "plotly", "starlette", "uvicorn"), "web"),
    **dict.fromkeys(("onnx", "onnx_ir", "onnxscript", "scipy", "sklearn", "torch"), "train"),
}


def main() -> None:
    chosen = sys.argv[1] if sys.argv[1:] else ""
    if chosen in _NEED_POSIX and not find_spec("fcntl"):
        _fail(f"{chosen} needs a POSIX system, such as Linux or macOS; on Windows, use WSL")
    if chosen not in _WRITE_NOTHING_PRIVATE:
        os.umask(0o077)
    try:
        _app(chosen)()
    except SensegateError as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        _fail(f"this needs {error.name}: in the checkout, run pip install '.[{extra}]'")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _app(chosen: str) -> typer.Typer:
    app = typer.Typer(
        help="Fall, occupancy, activity and pace events from sensor streams.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for name, summary in COMMANDS.items():
        if name == chosen:
            app.command(name)(import_module(f"{__name__}.{name.replace('-', '_')}").command)
        else:
            app.command(name, help=summary)(lambda: None)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sensegate {metadata.version('sensegate')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Print the version and exit."),
    ] = False,
) -> None:
    pass


def _fail(message: str) -> None:
    print(f"sensegate: {message}", file=sys.stderr)
    sys.exit(2)
