import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sensegate.formats.sources import Source
from tests.formats.decoding import NOW, decoded, refusal


def mapped(text):
    return msgspec.convert({"format": yaml.safe_load(f"{{{text}}}")}, Source, strict=False)


@pytest.mark.parametrize(
    ("mapping", "payload", "expected"),
    [
        ("channels: {x: {path: a.x, unit: g, scale: 0.5}}", {"a": {"x": 2}}, {"x": [9.80665]}),
        ("channels: {temperature: {path: ., unit: °F}}", "68", {"temperature": [20]}),
        ("channels: {x: v.1, y: v.9}", {"v": [1, "2.5"]}, {"x": [2.5]}),
        (r"channels: {x: a\.b, y: 'y [m/s2]'}", {"a.b": 1, "y [m/s2]": 2}, {"x": [1], "y": [2]}),
        (
            "channels: {co2: r.type=co2.v, light: r.type=lux.v}",
            {"r": [7, {"type": "pm", "v": 3}, {"type": "co2", "v": "640"}]},
            {"co2": [640]},
        ),
        ("channels: {co2: {path: [a, b, c]}}", {"a": None, "b": 5, "c": 6}, {"co2": [5]}),
        ("channels: {x: a}, rate: 2, t: s", {"a": [1, 2], "s": 7}, {"x": [1, 2], "t": [7, 7.5]}),
        (
            "channels: {x: a}, rate: hz, t: s",
            {"a": [1, None], "hz": 4, "s": 7},
            {"x": [1, None], "t": [7, 7.25]},
        ),
        (
            "channels: {x: s.*.ax, y: s.*.ay}, t: {path: s.*.ms, unit: ms}",
            {"s": [{"ax": 1, "ms": 20}, {"ms": 40}]},
            {"x": [1, None], "t": [0.02, 0.04]},
        ),
        (
            "channels: {x: a}, t: {path: at, unit: iso}",
            {"a": 1, "at": "2026-12-25T13:00:00+01:00"},
            {"x": [1], "t": [NOW]},
        ),
    ],
)
def test_values(mapping, payload, expected):
    assert decoded(mapped(mapping), "lab/w1", payload) == {"w1": expected}


@pytest.mark.parametrize(
    ("naming", "device"),
    [
        ("{level: 0}", "lab"),
        ("{level: -2}", "east"),
        ("{path: id}", "a%2F%23"),
        ("{path: a}", "7"),
    ],
)
def test_devices(naming, device):
    source = mapped(f"channels: {{x: a}}, device: {naming}")
    assert list(decoded(source, "lab/east/imu", {"a": 7, "id": "a/#"})) == [device]


@pytest.mark.parametrize(
    ("settings", "payload", "words"),
    [
        ("", {"b": 1}, "nothing at the mapping's paths: a"),
        ("", {"a": "high"}, "must hold numbers"),
        ("", {"a": [1, 2]}, "need a rate"),
        ("t: s", {"a": 1}, "no stamp at 's'"),
        ("t: s", {"a": [1, 2], "s": 5}, "need a rate"),
        ("t: s", {"a": 1, "s": NOW * 1000}, "not ms or ns"),
        ("t: {path: s, unit: iso}", {"a": 1, "s": "2026-12-25T09:30"}, "has no zone"),
        ("rate: r", {"a": 1, "r": [1]}, "one number"),
        ("device: {path: id}", {"a": 1, "id": "../../etc"}, "device id"),
        ("device: {path: id}", {"a": 1, "id": ["w"]}, "text or a number"),
        ("device: {level: 2}", {"a": 1}, "no level 2"),
        pytest.param("rate: 50", {"a": [0] * 50_001}, "over the limit", id="samples"),
    ],
)
def test_refusals_name_the_cause(settings, payload, words):
    assert words in str(refusal(mapped(f"channels: {{x: a}}, {settings}"), "lab/w1", payload))


@given(st.lists(st.tuples(st.integers(0, 10**9), st.floats(-99, 99)), min_size=1))
def test_rows_and_columns_equal_the_native_payload(rows):
    t, x = zip(*rows, strict=True)
    expected = decoded(Source(), "w", {"t": t, "x": x})
    assert decoded(mapped("channels: {x: '*.1'}, t: '*.0'"), "w", rows) == expected
    assert decoded(mapped("channels: {x: '1'}, t: '0'"), "w", [t, x]) == expected
