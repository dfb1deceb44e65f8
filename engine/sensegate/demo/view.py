"""The demo's screen. Every decision that it shows came from the daemon, through the broker."""

from collections import defaultdict, deque
from typing import Any

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from sensegate.core.incidents import OPEN
from sensegate.demo.devices import Tick
from sensegate.picture.panels import minutes

BARS = "▁▂▃▄▅▆▇█"
CHART = 16
EVENTS = 6

Payload = dict[str, Any]


def describe(event: Payload) -> str:
    kind = event["event_type"]
    if kind == "pace":
        detail = _pace(event)
    elif "score" in event:
        detail = f"score {event['score']:.2f}"
    else:
        detail = event.get("cause") or event.get("reason") or event.get("command") or ""
    return f"{event['pipeline'] + '/' + event['device']:<22}{kind:<14}{detail}".rstrip()


def instructions(port: int) -> str:
    topic, sample = "sensegate/in/pace/me", '{"cadence":170,"speed":3.2}'
    return (
        f"mosquitto_sub -p {port} -v -t 'sensegate/event/#'\n"
        f"mosquitto_pub -p {port} -t {topic} -m '{sample}'\n"
        f"mosquitto_pub -p {port} -t sensegate/command/fall/wrist -m acknowledge"
    )


class View:
    def __init__(self, port: int, dashboard: str) -> None:
        self._port, self._dashboard = port, dashboard
        self._doing: dict[str, str] = {}
        self._charts: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=CHART))
        self._states: dict[str, Payload] = {}
        self._events: deque[Text] = deque(maxlen=EVENTS)

    def sent(self, stream: str, tick: Tick) -> None:
        self._doing[stream] = tick.doing
        self._charts[stream].append(BARS[min(int(tick.level * len(BARS)), len(BARS) - 1)])

    def heard_state(self, stream: str, state: Payload) -> None:
        self._states[stream] = state

    def heard_event(self, line: str, event: Payload) -> None:
        # A runner's pace comes every few seconds, and the table above already shows it.
        if event["event_type"] != "pace" or f"pace/{event['device']}" not in self._doing:
            style = "bold red" if _is_alarm(event) else ""
            self._events.append(Text(line, style, no_wrap=True, overflow="ellipsis"))

    def __rich__(self) -> RenderableType:
        table = Table("simulated device", "acting out", "signal", "decided", box=None, expand=True)
        for column, width in zip(table.columns, (17, 16, CHART, 20), strict=True):
            column.width, column.no_wrap = width, True
        for stream, doing in self._doing.items():
            chart = Text("".join(self._charts[stream]), "cyan")
            table.add_row(stream, doing, chart, _decision(self._states.get(stream, {})))
        return Group(
            Panel(table, title="sensegate demo: simulated devices, real daemon and models"),
            Panel(Group(*self._events), title="events", height=EVENTS + 2),
            Panel(Text(instructions(self._port)), title="try it yourself", subtitle="Ctrl-C ends"),
            Text(self._dashboard, "bold"),
        )


def _is_alarm(event: Payload) -> bool:
    return bool(event.get("incident") == event["id"] or event["event_type"] == "needs_help")


def _decision(state: Payload) -> Text:
    if incidents := [each for each in state.get("incidents", []) if each["stage"] in OPEN]:
        newest = incidents[-1]
        if any(each["stage"] == "needs_help" for each in incidents):
            return Text("NEEDS HELP", "bold white on red")
        alarm = newest["events"][0]["event_type"].upper()
        return Text(alarm if newest["down"] else f"{alarm} (up again)", "bold white on red")
    if state.get("speed"):
        return Text(_pace(state), "green")
    if state.get("occupied") is not None:
        return Text("occupied", "yellow") if state["occupied"] else Text("vacant", "green")
    return Text("no fall", "green") if "down" in state else Text("listening", "dim")


def _pace(payload: Payload) -> str:
    return f"{minutes(payload['pace_s_per_km'])}/km {payload['source']}"
