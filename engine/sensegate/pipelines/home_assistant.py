"""Home Assistant's MQTT discovery: one message that describes a device and its entities."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

import msgspec

from sensegate.core.incidents import OPEN
from sensegate.core.wear import LOW_BATTERY
from sensegate.mqtt.topics import Topics

_READINGS = ("pace", "value")  # sensors show these; as events they would flood the logbook
_BUTTONS = {
    "acknowledge": "Acknowledge",
    "false_alarm": "False alarm",
    "confirmed": "Real alarm",
    "ok": "Wearer is OK",
    "sos": "Call for help",
    "test": "Test alarm",
    "pause": "Pause",
    "resume": "Resume",
}

# Templates hold no user's text. A state is empty once the gateway has forgotten its device.
_STATE = "{% set state = value_json | default({}) %}"
_HEALTHY = "state.get('health') == 'ok'"
_LATCHED = "state.get('alarm')"
_NEEDS_HELP = "'needs_help' in state.get('incidents', []) | map(attribute='stage')"
_PUT_DOWN = (
    "state.get('worn') is false or (state.get('charging') is true and state.get('worn') is none)"
    " or state.get('paused_until') is number"
)
# Sets `open.incidents` and `first`, the opening event of the newest incident.
_OPEN_INCIDENTS = (
    "{% set open = namespace(incidents=[]) %}"
    f"{{% for each in state.get('incidents', []) if each.stage in {OPEN} %}}"
    "{% set open.incidents = open.incidents + [{"
    "'id': each.id, 'stage': each.stage, 'reason': each.reason, 'test': each.test,"
    " 'answer_to': each.answer_to, 'event_type': each.events[0].event_type, 't': each.events[0].t"
    "}] %}{% endfor %}"
    "{% set first = state.incidents[-1].events[0] if state.get('incidents') else none %}"
)

Component = dict[str, Any]


def discovery(
    *,
    prefix: str,
    discovery_prefix: str,
    pipeline: str,
    device: str,
    kind: str,
    event_types: Sequence[str],
    has_alarms: bool,
) -> tuple[str, bytes]:
    """The topic and payload to publish, retained, for a device with a detector of this `kind`."""
    identifier = _identifier(prefix, pipeline, device)
    topics, key = Topics(prefix), (pipeline, device)
    event, state, command = topics.event(*key), topics.state(*key), topics.command(*key)
    gateway_up = {
        "topic": topics.status,
        "value_template": "{{ 'online' if value == 'online' else 'offline' }}",
    }
    # A dead sensor must not read as safe or vacant. An alarm stays, as a fall may break the watch.
    trusted = {
        "topic": state,
        "value_template": _template(f"'online' if {_HEALTHY} or {_LATCHED} else 'offline'"),
    }
    readings = _alarm(state) if has_alarms else _readings(kind, event_types[0], state)
    components = {
        name: component | {"state_topic": state, "availability": [gateway_up, trusted]}
        for name, component in readings.items()
    }
    components["problem"] = _problem(state)
    components["coverage"] = _coverage(state)
    components["event"] = _event(event, event_types)
    if has_alarms:
        components["help"] = _help(topics, state, gateway_up)
        components |= _device_readings(state)
        components |= {name: _button(command, name) for name in _BUTTONS}
    for name, component in components.items():
        component["unique_id"] = f"{identifier}_{name}"
    return discovery_topic(prefix, discovery_prefix, pipeline, device), msgspec.json.encode(
        {
            "device": {
                "identifiers": [identifier],
                "name": f"{unquote(device)} {pipeline}",
                "manufacturer": "sensegate",
                "model": pipeline,
            },
            "origin": {"name": "sensegate"},
            "availability": [gateway_up],
            "availability_mode": "all",
            "qos": 1,
            "components": components,
        }
    )


def discovery_topic(prefix: str, discovery_prefix: str, pipeline: str, device: str) -> str:
    return f"{discovery_prefix}/device/{_identifier(prefix, pipeline, device)}/config"


def _identifier(prefix: str, pipeline: str, device: str) -> str:
    """Letters, digits, `_` and `-` only. The hash keeps apart names that differ in the rest."""
    digest = hashlib.sha256(msgspec.json.encode([prefix, pipeline, device])).hexdigest()[:12]
    return f"sensegate_{re.sub(r'[^A-Za-z0-9-]+', '_', f'{pipeline}_{device}')[:64]}_{digest}"


def _template(expression: str, statements: str = "") -> str:
    return f"{_STATE}{statements}{{{{ {expression} }}}}"


def _alarm(state_topic: str) -> dict[str, Component]:
    alarm = _binary_sensor("Alarm", "safety", f"'ON' if {_LATCHED} else 'OFF'")
    return {"alarm": alarm | _attributes(state_topic, f"{_LATCHED} or {{}}")}


def _help(topics: Topics, state_topic: str, gateway_up: Component) -> Component:
    """On while help is wanted, even if the gateway dies. It is off only for a healthy device."""
    value = f"'ON' if {_NEEDS_HELP} else 'OFF' if {_HEALTHY} else none"
    calling = _template(f"'online' if {_NEEDS_HELP} else 'offline'")
    # The blueprint answers on this topic, since a button can't name an incident.
    root = topics.command("", "").rstrip("/")
    topic = f"first and '{root}/' ~ first.pipeline ~ '/' ~ first.device"
    attributes = f"{{'incidents': open.incidents, 'command_topic': {topic}}} | to_json"
    return _binary_sensor("Needs help", "safety", value) | {
        "state_topic": state_topic,
        "availability": [gateway_up, {"topic": state_topic, "value_template": calling}],
        "availability_mode": "any",
        "json_attributes_topic": state_topic,
        "json_attributes_template": _template(attributes, _OPEN_INCIDENTS),
    }


def _device_readings(state_topic: str) -> dict[str, Component]:
    battery = _measurement("Battery", "state.get('battery')", "%")
    paused = _sensor("Paused", "'ON' if state.get('paused_until') else 'OFF'")
    shared = {"state_topic": state_topic}
    return {
        "battery": battery | shared | {"device_class": "battery", "suggested_display_precision": 0},
        "paused": paused | shared | {"platform": "binary_sensor"},
    }


def _readings(kind: str, on_event: str, state_topic: str) -> dict[str, Component]:
    match kind:
        case "presence":
            on = "{true: 'ON', false: 'OFF'}.get(state.get('occupied', state.get('active')))"
            if on_event == "occupied":
                return {"occupancy": _binary_sensor("Occupancy", "occupancy", on)}
            named = _sensor(on_event.replace("_", " ").capitalize(), on)
            return {"occupancy": named | {"platform": "binary_sensor"}}  # the key is in its id
        case "activity":
            return {"activity": _sensor("Activity", "state.get('activity')")}
        case "pace":
            minutes = "state.pace_s_per_km / 60 if state.get('pace_s_per_km') else none"
            speed = _measurement("Speed", "state.get('speed')", "m/s") | {"device_class": "speed"}
            source = _attributes(state_topic, "{'source': state.get('source')}")
            return {"pace": _measurement("Pace", minutes, "min/km") | source, "speed": speed}
        case _:
            return {"value": _sensor("Value", "state.get('value')")}


def _problem(state_topic: str) -> Component:
    fine = f"{_HEALTHY} and not state.get('unwatched')"
    problem = _binary_sensor("Problem", "problem", f"'OFF' if {fine} else 'ON'")
    low = f"state.get('battery') is number and state.battery <= {max(LOW_BATTERY)}"
    why = _attributes(
        state_topic,
        "{'health': state.get('health'), 'cause': state.get('cause'),"
        f" 'put_down': {_PUT_DOWN}, 'unwatched': state.get('unwatched', false),"
        f" 'battery_low': {low} and not state.get('charging')}}",
    )
    return problem | why | {"state_topic": state_topic}


def _coverage(state_topic: str) -> Component:
    percent = "(state.coverage * 100) | round if state.get('coverage') is number else none"
    return _measurement("Coverage", percent, "%") | {
        "state_topic": state_topic,
        "entity_category": "diagnostic",
        "suggested_display_precision": 0,
    }


def _event(topic: str, event_types: Iterable[str]) -> Component:
    types = dict.fromkeys(event_types)
    return {
        "platform": "event",
        "name": "Event",
        "state_topic": topic,
        "event_types": [name for name in types if name not in _READINGS],
        "value_template": f"{{{{ value if value_json.event_type not in {_READINGS} else '' }}}}",
    }


def _button(topic: str, command: str) -> Component:
    return {
        "platform": "button",
        "name": _BUTTONS[command],
        "command_topic": topic,
        "payload_press": msgspec.json.encode({"command": command}).decode(),
    }


def _sensor(name: str, value: str) -> Component:
    return {"platform": "sensor", "name": name, "value_template": _template(value)}


def _binary_sensor(name: str, device_class: str, value: str) -> Component:
    return _sensor(name, value) | {"platform": "binary_sensor", "device_class": device_class}


def _measurement(name: str, value: str, unit: str) -> Component:
    return _sensor(name, value) | {
        "unit_of_measurement": unit,
        "state_class": "measurement",
        "suggested_display_precision": 2,
    }


def _attributes(topic: str, value: str) -> Component:
    return {
        "json_attributes_topic": topic,
        "json_attributes_template": _template(f"({value}) | to_json"),
    }
