"""A real Home Assistant, under its own Python: `instance.py FOLDER BROKER_PORT`.

It has the MQTT integration and the blueprint, but no web server. Each line of stdin is a JSON
request, answered by a line on stdout. It shuts down cleanly when stdin ends.
"""

import asyncio
import json
import logging
import sys

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.components.mqtt import const as mqtt
from homeassistant.setup import async_setup_component

INPUTS = {
    "help": "binary_sensor.ann_fall_needs_help",
    "problem": "binary_sensor.ann_fall_problem",
    "notify": "notify.carer",
    "ask": "notify.wearer",
    "problem_after": {"seconds": 3},
}
CONFIG = {"automation": [{"use_blueprint": {"path": "fall_notification.yaml", "input": INPUTS}}]}


class Phones:
    """As `mobile_app`'s notifier does, it only logs a push that fails, and returns normally."""

    def __init__(self):
        self.notifications, self.reachable = [], True

    async def notify(self, call):
        if self.reachable:
            self.notifications.append({"to": call.service, **call.data})
        else:
            logging.getLogger("mobile_app").error("out of reach: %s", call.data.get("title"))


async def start(folder, port, phones):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update({"http", "file_upload"})  # MQTT needs them only for its forms
    for name in ("carer", "wearer"):
        hass.services.async_register("notify", name, phones.notify)
    for domain in (*CONFIG, "mqtt"):
        assert await async_setup_component(hass, domain, CONFIG), domain
    if not hass.config_entries.async_entries("mqtt"):
        await hass.config_entries.async_add(mqtt_entry(port))
    await hass.async_start()
    return hass


def mqtt_entry(port):
    return config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
        options={},
        version=mqtt.CONFIG_ENTRY_VERSION,
        minor_version=mqtt.CONFIG_ENTRY_MINOR_VERSION,
        source="user",
        unique_id=None,
        discovery_keys={},
        subentries_data=None,
    )


async def answer(hass, phones, request):
    match request:
        case ["call", domain, service, data]:
            await hass.services.async_call(domain, service, data, blocking=True)
        case ["fire", event_type, data]:
            hass.bus.async_fire(event_type, data)
        case ["reachable", reachable]:
            phones.reachable = reachable
    await hass.async_block_till_done()
    states = {s.entity_id: {"state": s.state, **s.attributes} for s in hass.states.async_all()}
    return {"states": states, "notifications": phones.notifications}


async def main(folder, port):
    phones = Phones()
    hass = await start(folder, int(port), phones)
    while line := await asyncio.to_thread(sys.stdin.readline):
        print(json.dumps(await answer(hass, phones, json.loads(line)), default=str), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(main(*sys.argv[1:]))
