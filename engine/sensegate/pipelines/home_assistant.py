"""Home Assistant's MQTT discovery: one message that describes a device and its entities."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

import msgspec

from sensegate.mqtt.topics import Topics

_READINGS = ("pace", "value")  # sensors show these; as events they would flood the logbook
_BUTTONS = {"acknowledge": "Acknowledge", "false_alarm": "False alarm", "confirmed": "Real alarm"}

# Templates hold no user's text. A state is empty once the gateway has forgotten its device.
_STATE = "{% set state = value_json | default({}) %}"
_HEALTHY = "state.get('health') == 'ok'"
_LATCHED = "state.get('alarm')"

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
    components["event"] = _event(event, event_types)
    if has_alarms:
        components |= {name: _button(command, name) for name in _BUTTONS}
    for name, component in components.items():
        component["unique_id"] = f"{identifier}_{name}"
    return f"{discovery_prefix}/device/{identifier}/config", msgspec.json.encode(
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


def _identifier(prefix: str, pipeline: str, device: str) -> str:
    """Letters, digits, `_` and `-` only. The hash keeps apart names that differ in the rest."""
    digest = hashlib.sha256(msgspec.json.encode([prefix, pipeline, device])).hexdigest()[:12]
    return f"sensegate_{re.sub(r'[^A-Za-z0-9-]+', '_', f'{pipeline}_{device}')[:64]}_{digest}"


def _template(expression: str) -> str:
    return f"{_STATE}{{{{ {expression} }}}}"


def _alarm(state_topic: str) -> dict[str, Component]:
    alarm = _binary_sensor("Alarm", "safety", f"'ON' if {_LATCHED} else 'OFF'")
    return {"alarm": alarm | _attributes(state_topic, f"{_LATCHED} or {{}}")}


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
    problem = _binary_sensor("Problem", "problem", f"'OFF' if {_HEALTHY} else 'ON'")
    why = _attributes(state_topic, "{'health': state.get('health'), 'cause': state.get('cause')}")
    return problem | why | {"state_topic": state_topic}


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
