import asyncio
import logging

import pytest

from sensegate.ble import bridge, scanning
from sensegate.ble.running import StrapReader
from sensegate.errors import SensegateError
from tests.ble.radio import BATTERY, POD, STRAP, Radio, running
from tests.ble.scenes import Recorder, logged, play_scene, sensor


@pytest.fixture
def play(monkeypatch):
    """Run a scene beside a bridge for some sensors, and give what the bridge published."""

    def play(scene, *sensors):
        uplink = play_scene(monkeypatch, lambda radio, _: scene(radio), *sensors)
        return [
            (device, dict(zip(samples.channels, samples.values[0], strict=True)))
            for device, samples in uplink.published
        ]

    return play


def test_a_scan_lists_only_what_can_be_bridged(monkeypatch):
    async def main():
        radio = Radio(monkeypatch.setattr)
        await radio.switch_on()
        for name, kind in (
            ("Pod", POD),
            ("Strap", STRAP),
            ("Tag", BATTERY),
            ("Polar H10 1", STRAP),
        ):
            await radio.sensor(name, kind)
        return await scanning.scan(1.0)

    assert sorted(found[:3] for found in asyncio.run(main())) == [
        ("F0:00:00:00:00:02", "Pod", ["speed and cadence"]),
        ("F0:00:00:00:00:03", "Strap", ["heart rate"]),
        ("F0:00:00:00:00:05", "Polar H10 1", ["acceleration", "heart rate"]),
    ]


def test_only_the_chosen_sensors_are_bridged_and_an_absent_one_blocks_none(play, caplog):
    async def scene(radio):
        pod, strap = await radio.sensor("Pod", POD), await radio.sensor("Strap", STRAP)
        strangers = await radio.sensor("Pod 2", POD)
        await logged(caplog, "Lost: not found")
        await pod.send(b"\x01\x00", b"\x01\x00", running(3, 85))
        await strap.send(bytes([0b100, 70]), bytes([0b110, 150]))
        assert not strangers.subscribed.is_set()

    sensors = (
        sensor("pace/cy", "Lost"),
        sensor("pace/ann", "pod"),
        sensor("pace/bo", "f0:00:00:00:00:03"),
    )
    assert play(scene, *sensors) == [
        ("ann", {"speed": 3, "cadence": 170}),
        ("bo", {"heart_rate": 150}),
    ]
    assert caplog.text.count("Lost: not found") == caplog.text.count("cut short") == 1


def test_it_reconnects_after_a_sensor_sleeps(play, caplog):
    caplog.set_level(logging.INFO, "sensegate")

    async def scene(radio):
        pod = await radio.sensor("Pod", POD)
        for speed in (2, 3, 4):
            await pod.send(running(speed, 85))
            caplog.clear()
            await pod.sleep()
            await logged(caplog, "not found")
            await pod.wake()
        await pod.subscribed.wait()

    assert [sample["speed"] for _, sample in play(scene, sensor("pace/ann", "Pod"))] == [2, 3, 4]


def test_a_link_that_goes_quiet_is_made_again(play, caplog, monkeypatch):
    monkeypatch.setattr(StrapReader, "quiet_s", 0.5)

    async def scene(radio):
        strap = await radio.sensor("Strap", STRAP)
        await logged(caplog, "gone quiet")
        monkeypatch.setattr(StrapReader, "quiet_s", 30)
        await logged(caplog, "not found")
        strap.subscribed.clear()
        await strap.wake()
        await strap.send(bytes([0, 140]))

    assert play(scene, sensor("pace/ann", "Strap")) == [("ann", {"heart_rate": 140})]


def test_a_sensor_of_another_kind_is_named(play, caplog):
    async def scene(radio):
        await radio.sensor("Tag", BATTERY)
        await logged(caplog, "Tag: it sends nothing that the pipeline pace can use")
        await logged(caplog, "not found")

    assert play(scene, sensor("pace/ann", "Tag")) == []


def test_no_adapter_is_an_error_at_once(monkeypatch):
    Radio(monkeypatch.setattr)
    with pytest.raises(SensegateError, match=r"can't use Bluetooth \(No Bluetooth adapters"):
        asyncio.run(bridge.bridge([sensor("pace/ann", "Pod")], {"pace": "running"}, Recorder()))
