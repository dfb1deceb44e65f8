"""A visit to a room with a motion sensor, in each maker's messages, with the shipped model."""

import math

import pytest

from sensegate.core.engine import Engine
from sensegate.model.bundle import load_bundle
from tests.pipelines.test_router import NOW, Rig

COMES, GOES, END = 30, 130, 200  # minutes
MOTION = {0: False, 30.5: True, 33.5: False, 129.5: True, 131.5: False}  # still in between


def zigbee(moving):
    return "zigbee2mqtt/den motion", {"occupancy": moving, "battery": 90}


def esphome(moving):
    return "den/binary_sensor/pir/state", "ON" if moving else "OFF"


def tasmota_zigbee(moving):
    return "tele/bridge/SENSOR", {"ZbReceived": {"0x1": {"Name": "pir", "Occupancy": int(moving)}}}


def tasmota_wired(moving):
    return "stat/den/PIR", "ON" if moving else "OFF"


SOURCES = [
    {"topic": "zigbee2mqtt/#", "format": "zigbee2mqtt"},
    {"topic": "den/+/+/state", "format": "esphome"},
    {"topic": "tele/+/SENSOR", "format": "tasmota"},
    {"topic": "stat/den/PIR", "format": {"channels": {"motion": "."}}},
]


def ppm(minute):
    def since(start):
        return 1 - math.exp(-max(minute - start, 0) / 30)

    return round(450 + 400 * (since(COMES) - since(GOES)))


def air(minutes):
    return {m: ("tele/den/SENSOR", {"SCD40": {"CarbonDioxide": ppm(m)}}) for m in minutes}


def heard(messages, restart_at=None):
    """Each event's type, and the minute at which it came out."""
    rig, events = Rig("occupancy", device="den", sources=SOURCES), []
    poll = rig.poll
    rig.poll = lambda now: events.extend((e.event_type, (now - NOW) / 60) for e in poll(now))
    for minute in (half / 2 for half in range(2 * END)):
        if minute == restart_at:
            snapshot = rig.engines["p"].snapshot("den")
            rig.engines["p"] = Engine(load_bundle("occupancy"), pipeline="p")
            rig.engines["p"].restore("den", snapshot)
        rig.poll(NOW + 60 * minute)
        if minute in messages:
            rig.send(*messages[minute], NOW + 60 * minute)
    assert not rig.counters.refused
    return events


@pytest.mark.parametrize("sender", [zigbee, esphome, tasmota_zigbee, tasmota_wired])
def test_beside_co2_someone_is_found_at_once_and_kept_while_they_sit_still(sender):
    events = heard(air(range(END)) | {m: sender(moving) for m, moving in MOTION.items()})
    assert [event for event, _ in events] == ["vacant", "occupied", "vacant"]
    assert events[1][1] <= COMES + 1
    assert GOES < events[2][1] <= GOES + 40


@pytest.mark.parametrize("restart_at", [None, 35])
def test_alone_it_gives_vacant_without_another_report(restart_at):
    events = heard({m: esphome(moving) for m, moving in MOTION.items() if m < 100}, restart_at)
    assert [event for event, _ in events] == ["vacant", "occupied", "vacant", "silent"]
    assert events[1][1] == 30.5
    assert 33.5 < events[2][1] <= 80


def test_a_co2_sensor_that_drops_out_and_returns_is_nobody():
    fresh = ("tele/den/SENSOR", {"SCD40": {"CarbonDioxide": 450}})
    warming = ("tele/den/SENSOR", {"SCD40": {"CarbonDioxide": 0}})
    messages = dict.fromkeys([*range(40), *range(142, END)], fresh) | {140: warming, 141: warming}
    messages |= {minute + 0.5: zigbee(False) for minute in range(0, END, 50)}
    assert [event for event, _ in heard(messages)] == ["vacant"]
