import pytest
from bumble.profiles.heart_rate_service import HeartRateService
from hypothesis import given
from hypothesis import strategies as st

from sensegate.ble.running import FootPod, heart_rate
from sensegate.errors import RefusedError
from sensegate.formats.recordings import read_recording
from tests.ble.radio import running


def settled(data, counts="auto"):
    pod = FootPod(counts)
    return [pod.read(data) for _ in range(3)][-1]


def test_a_measurement_with_every_field():
    data = bytes.fromhex("07 8003 aa 7c00 10270000")
    assert settled(data) == {"speed": 3.5, "cadence": 170, "stride": 1.24}


@pytest.mark.parametrize(
    ("speed", "cadence"), [(0.9, 90), (1.4, 112), (2.0, 156), (3.5, 176), (8.5, 244)]
)
@pytest.mark.parametrize("steps_a_count", [1, 2])
@pytest.mark.parametrize("steps_a_length", [1, 2])
def test_a_pod_may_count_one_foot_or_both(speed, cadence, steps_a_count, steps_a_length):
    step_m = speed * 60 / cadence
    channels = settled(running(speed, cadence // steps_a_count, step_m * steps_a_length))
    assert channels == pytest.approx(
        {"speed": speed, "cadence": cadence, "stride": step_m}, abs=0.01
    )


def test_cadence_waits_until_it_can_be_told():
    assert FootPod().read(running(3, 85)) == {"speed": 3}
    assert settled(running(0, 85, flags=0)) == {"speed": 0}
    assert settled(running(0, 85))["cadence"] == 170
    assert settled(running(0, 0)) == {"speed": 0, "cadence": 0}


def test_the_user_may_say_what_it_counts():
    assert FootPod("steps").read(running(3, 85))["cadence"] == 85
    assert FootPod("strides").read(running(0, 50, flags=0))["cadence"] == 100


@pytest.mark.parametrize("steps_a_count", [1, 2])
def test_real_runs_with_their_stops_are_told_apart(data, steps_a_count):
    for path in sorted((data / "runs-stryder").glob("*.csv"))[:4]:
        rows = read_recording(path).select(["speed", "cadence"]).tolist()
        pod = FootPod()
        read = [pod.read(running(v, int(c / steps_a_count), flags=0)) for v, c in rows]
        right = [
            abs(got.get("cadence", -9) - c) <= 1 for got, (_, c) in zip(read, rows, strict=True)
        ]
        assert sum(right) > 0.99 * len(right), path.name


@given(st.integers(0, 400), st.sampled_from([None, True, False]), st.sampled_from([None, [0.5]]))
def test_heart_rate_as_another_stack_writes_it(bpm, contact, intervals):
    data = bytes(HeartRateService.HeartRateMeasurement(bpm, contact, 12, intervals))
    assert heart_rate(data) == ({"heart_rate": bpm} if bpm and contact is not False else {})


@given(st.binary(max_size=12))
def test_any_bytes_are_read_or_refused_as_short(data):
    for read in (heart_rate, FootPod("steps").read):
        try:
            assert all(value >= 0 for value in read(data).values())
        except RefusedError:
            assert len(data) < 6
