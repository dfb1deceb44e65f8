"""A bridge in this process, on a virtual radio, that publishes into a list."""

import asyncio

import numpy as np

from sensegate.ble import bridge, scanning
from sensegate.ble.reader import Prompt
from sensegate.ble.uplink import Uplink
from sensegate.mqtt.topics import Topics
from sensegate.pipelines.bluetooth import BluetoothSensor
from tests.ble.radio import Radio
from tests.broker import PATIENCE_S


class Recorder(Uplink):
    def __init__(self):
        super().__init__(Topics())
        self.published, self.commands, self.shown = [], [], Prompt(watched=True)

    def publish(self, key, samples):
        self.published.append((key[1], samples))

    def command(self, key, command, event_id):
        self.commands.append((command, event_id))

    def prompt(self, key):
        return self.shown

    def having(self, channel):
        return [samples for _, samples in self.published if channel in samples.channels]

    def column(self, channel):
        return np.concatenate([[], *(each.column(channel) for each in self.having(channel))])


def sensor(device, name):
    return BluetoothSensor(device=device, sensor=name, counts="strides")


def play_scene(monkeypatch, scene, *sensors):
    """Run `scene(radio, uplink)` to its end, and give the uplink."""
    monkeypatch.setattr(bridge, "RETRY_S", 0.01)
    monkeypatch.setattr(scanning, "SEARCH_S", 0.2)
    uplink = Recorder()

    async def main():
        radio = Radio(monkeypatch.setattr)
        await radio.switch_on()
        wants = {"pace": "running", "fall": "acceleration"}
        task = asyncio.create_task(bridge.bridge(sensors, wants, uplink))
        await asyncio.wait_for(scene(radio, uplink), PATIENCE_S)
        assert not task.done()
        task.cancel()
        await asyncio.wait([task])
        assert not radio.central.connections

    asyncio.run(main())
    return uplink


async def eventually(condition):
    while not condition():
        await asyncio.sleep(0.01)


async def logged(caplog, text):
    await eventually(lambda: text in caplog.text)
