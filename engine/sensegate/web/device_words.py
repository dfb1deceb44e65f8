"""A device's state in a carer's words."""

from typing import Literal, NamedTuple

from sensegate.pipelines.live_traces import LoadedModel
from sensegate.web import words
from sensegate.web.device_list import DeviceRow
from sensegate.web.messages import State


class Status(NamedTuple):
    """Whether a wearer is being watched. `tone` names an icon and a colour."""

    tone: Literal["alarm", "fault", "silent", "unknown", "paused", "ok"]
    title: str
    detail: str = ""
    until: float | None = None


def status(row: DeviceRow, model: LoadedModel | None, gateway_online: bool) -> Status:
    state = row.device.state
    if real := [each for each in row.alarms if not each.test]:
        needs_help = real[0].stage == "needs_help"
        return Status("alarm", "Needs help" if needs_help else words.title(real[0].alarm))
    if not gateway_online:
        return Status("unknown", "Can't tell", "The gateway is not answering.")
    if state is None or (row.health == "unknown" and not time_off(state)):
        return Status("silent", "Not watched", "The gateway has had no signal from their device.")
    if row.going_on:
        blind = "" if row.health == "ok" else " The sensor can't tell what is happening now."
        return Status("alarm", decision(state, model), f"It has not been seen to end.{blind}")
    if reason := time_off(state):
        return Status("paused", reason, "They are not being watched.", state.paused_until)
    if row.health == "fault":  # which may be as little as a lossy link
        return Status("fault", "Not watched reliably", words.full_sentence(row.cause or "fault"))
    if row.health == "silent":
        return Status("silent", "Not watched", words.full_sentence(row.cause or "silent"))
    return Status("ok", "Being watched")


def time_off(state: State) -> str:
    """Why a device is not watching on purpose, if so."""
    if state.paused_until:
        return "Paused"
    if state.off_body:
        return "On its charger" if state.charging else "Not being worn"
    return ""


def decision(state: State, model: LoadedModel | None) -> str:
    if state.down is not None:
        return "Down after a fall" if state.down else "No fall"
    if state.occupied is not None or state.active is not None:
        settings = model.detector if model else {}
        on, off = settings.get("on_event", "occupied"), settings.get("off_event", "vacant")
        return words.heading(on if state.occupied or state.active else off)
    measured = {name: getattr(state, name) for name in state.__struct_fields__}
    resting = "Not running" if model and model.detector["kind"] == "pace" else "No decision yet"
    return words.sentence(words.measurement(measured)) or resting


def missed(row: DeviceRow, model: LoadedModel | None) -> str:
    """What a broken device would miss. Nothing if its model raises no alarm."""
    if not (model and (alarms := model.settings().alarm_events())):
        return ""
    name = alarms[0].replace("_", " ")
    article, verb = "An" if name[0] in "aeiou" else "A", "may" if row.health == "fault" else "would"
    return f"{article} {name} {verb} be missed"


def battery(state: State | None) -> str:
    if state is None or state.battery is None:
        return ""
    return f"{state.battery:.0f}%" + (", charging" if state.charging else "")


def coverage(row: DeviceRow) -> str:
    """Rounded down, so that 100% means all of it."""
    state = row.device.state
    if state is None or state.coverage is None or row.health == "unknown":
        return ""
    return f"{int(round(state.coverage * 100, 6))}%"
