"""The burst reader, on a real socket pair."""

import random
import socket

import pytest

from sensegate.formats.limits import MAX_PAYLOAD_BYTES
from sensegate.mqtt.packets import MAX_PACKET_BYTES, Delivery, Wire

PINGRESP = b"\xd0\x00"


@pytest.fixture
def pair():
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    with ours, theirs:
        yield ours, theirs


def length(value):
    return bytes([value & 0x7F | 0x80]) + length(value >> 7) if value > 0x7F else bytes([value])


def packet(message, properties=None):
    topic = message.topic.encode()
    body = len(topic).to_bytes(2) + topic + (message.mid.to_bytes(2) if message.mid else b"")
    if properties is not None:
        body += length(len(properties)) + properties
    flags = 0x30 | message.dup << 3 | bool(message.mid) << 1 | message.retain
    return bytes([flags]) + length(len(body) + len(message.payload)) + body + message.payload


def trickle(data, wire, theirs, sizes):
    found = []
    while data:
        size = sizes()
        theirs.sendall(data[:size])
        data = data[size:]
        found += wire.read(1 << 20)
    return found


@pytest.mark.parametrize("seed", range(20))
def test_any_cutting_of_the_bytes_gives_the_same_messages(pair, seed):
    chance, v5 = random.Random(seed), bool(seed % 2)
    messages = [
        Delivery(
            "é/" + "a" * chance.choice([0, 300]),
            chance.randbytes(chance.choice([0, 1, 127, 20_000])),
            chance.choice([0, 1, 65535]),
            chance.random() < 0.5,
            chance.random() < 0.5,
        )
        for _ in range(20)
    ]
    properties = b"\x03\x00\xc8" + b"t" * 200 if v5 else None
    data = PINGRESP.join(packet(message, properties) for message in messages)
    wire = Wire(pair[0], v5)
    assert trickle(data, wire, pair[1], lambda: chance.choice([1, 2, 5, 3000])) == messages
    assert wire.for_paho == PINGRESP * 19


def test_a_huge_packet_is_seen_to_be_too_large_without_being_kept(pair):
    wire, after = Wire(pair[0], v5=False), Delivery("b", b"fine", 2)
    data = packet(Delivery("a", bytes(5_000_000), 1)) + packet(after)
    huge, found = trickle(data, wire, pair[1], lambda: 100_000)
    assert MAX_PAYLOAD_BYTES < len(huge.payload) <= MAX_PACKET_BYTES
    assert (huge.mid, found) == (1, after)


@pytest.mark.parametrize("junk", [b"\x30\xff\xff\xff\xff\x01", b"\x32\x02\x00\x09"])
def test_what_is_not_mqtt_breaks_the_connection(pair, junk):
    wire = Wire(pair[0], v5=True)
    pair[1].sendall(junk)
    assert wire.read(100) == []
    assert wire.broken


def test_writes_keep_their_order_through_a_full_socket(pair):
    wire, received = Wire(pair[0], v5=False), b""
    wire.send(bytes(2_000_000))
    wire.flush()
    assert wire.congested
    wire.acknowledge([1, 258])
    while len(received) < 2_000_008:
        received += pair[1].recv(1 << 20)
        wire.flush()
    assert received[2_000_000:] == b"\x40\x02\x00\x01\x40\x02\x01\x02"
